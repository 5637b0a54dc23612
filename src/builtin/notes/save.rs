//! The one path by which a text or a page is saved, whichever door it comes through.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::analysis::Analysis;
use super::model::{self, Kind, LONGEST_TITLE, Note, title_of};
use super::page::Page;
use super::source::Source;
use super::store::{self, Turn};
use super::{Author, Notes, Visibility, blocking, link, split};
use crate::builtin::{Result, refused};
use crate::util::text::{one_line, shortened};
use crate::{crypto, db};

/// These two are in bytes.
pub const LONGEST_ITEM: usize = 2 << 20;
const LONGEST_PART: usize = 12_000;
const NOT_YET: &str = "the fetch has not finished";
const PAGES_AT_ONCE: usize = 4;

#[derive(Clone, Default)]
pub struct Item {
    pub content: String,
    pub is_url: bool,
    pub title: Option<String>,
    pub tags: Vec<String>,
    pub visibility: Visibility,
    /// The file that it is all of, by its full path.
    pub file: Option<PathBuf>,
}

pub struct Saved {
    pub status: Status,
    /// In order. There is at least one.
    pub parts: Vec<Note>,
    /// A fetch or an analysis that had failed was tried again.
    pub was_retried: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Created,
    Duplicate,
    Split,
    Updated,
    /// An update that asked for nothing new.
    Unchanged,
}

impl Notes {
    /// What is stored already is left as it is, unless its fetch or analysis had failed.
    pub async fn save(self: &Arc<Notes>, by: &Author, item: Item) -> Result<Saved> {
        let (notes, by) = (self.clone(), by.clone());
        to_its_end(async move {
            let saved = notes.save_all(&by, vec![item]).await?.pop();
            let mut saved = saved.ok_or_else(|| db::corrupt("nothing came of a save"))??;
            saved.was_retried |= notes.summarise(&mut saved.parts).await?;
            Ok(saved)
        })
        .await
    }

    /// One transaction for all, and a verdict for each. A language model's summaries are left for later.
    pub async fn save_all(&self, by: &Author, items: Vec<Item>) -> db::Result<Vec<Result<Saved>>> {
        let (author, viewer, is_waiting) = (by.name.clone(), by.viewer.clone(), self.llm.is_some());
        let blank = Note { author, created: by.now, version: 1, is_waiting, ..Note::default() };
        let source = |item: &Item| Some(Source::new(&by.name, item.file.as_ref()?, &item.content));
        let sources = Vec::from_iter(items.iter().map(source));
        let prepare = move |item: Item| {
            let blank = Note { owner: viewer.owner(item.visibility)?, ..blank.clone() };
            Ok(Saved { status: Status::Created, parts: prepare(item, blank)?, was_retried: false })
        };
        let mut all: Vec<Result<Saved>> = blocking(move || items.into_iter().map(prepare).collect()).await?;

        // A link is stored before its page is fetched, so that no failure can lose it.
        let prepared = all.iter_mut().zip(sources).filter_map(|(saved, source)| Some((saved.as_mut().ok()?, source)));
        self.store(by, Vec::from_iter(prepared)).await?;
        let finish = |saved: Result<Saved>| async move {
            let Ok(mut saved) = saved else { return Ok(saved) };
            if let [link] = &saved.parts[..]
                && link.unread.is_some()
            {
                saved.was_retried = saved.status == Status::Duplicate;
                saved.parts = self.read_page(link).await?;
            }
            if saved.status == Status::Created && saved.parts.len() > 1 {
                saved.status = Status::Split;
            }
            Ok(Ok(saved))
        };
        stream::iter(all).map(finish).buffered(PAGES_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// Tries a failed fetch or analysis again.
    pub async fn retry(self: &Arc<Notes>, by: &Author, id: i64) -> Result<Vec<Note>> {
        let (notes, note) = (self.clone(), store::seen(&self.db, &by.viewer, id).await?);
        // On record before anything is fetched or sent to a model.
        self.commit(self.db.begin().await?, by, "notes.retried", json!({ "id": id })).await?;
        to_its_end(async move {
            let mut parts = match note.unread {
                Some(_) => notes.read_page(&note).await?,
                None => store::parts(&notes.db, note.item).await?,
            };
            notes.summarise(&mut parts).await?;
            Ok(parts)
        })
        .await
    }

    /// Gives the parts that the link has become, or the link with why its page is still unread.
    async fn read_page(&self, link: &Note) -> db::Result<Vec<Note>> {
        let page = self.pages.read(link.url.as_deref().unwrap_or_default()).await;
        let (link, version, is_waiting) = (link.clone(), link.version, self.llm.is_some());
        let mut parts = blocking(move || match page {
            Ok(Page { title, text }) => {
                let has_no_title = link.url.as_ref() == Some(&link.title);
                let found = Some(shortened(&one_line(&title), LONGEST_TITLE)).filter(|title| !title.is_empty());
                let title = if has_no_title { found.unwrap_or_else(|| title_of(&text)) } else { link.title.clone() };
                parts(&text, Note { title, unread: None, is_waiting, written: 0, ..link })
            }
            Err(why) => vec![Note { unread: Some(why), ..link }],
        })
        .await?;

        let mut turn = Turn::take(&self.db).await?;
        match store::parts(&mut turn.tx, parts[0].id).await? {
            // It was deleted meanwhile, and stays so.
            now if now.is_empty() => return Ok(vec![parts.swap_remove(0)]),
            // Its owner may be another by now, and the caller is told only what they knew.
            now if now[0].version != version => return Ok(vec![parts.swap_remove(0)]),
            now if now[0].unread.is_none() || now[0].unread == parts[0].unread => return Ok(now),
            _ => {}
        }
        number(&mut turn, &mut parts);
        turn.put(&mut Vec::from_iter(&mut parts)).await?;
        turn.end().await?.commit().await?;
        Ok(parts)
    }
}

/// On a task of its own, so that it goes on when its caller leaves.
async fn to_its_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(db::corrupt)?
}

pub(super) fn checked_title(title: Option<String>) -> Result<Option<String>> {
    match title.as_deref().map(one_line).filter(|title| !title.is_empty()) {
        Some(title) if title.chars().count() > LONGEST_TITLE => {
            Err(refused(format!("A title can have {LONGEST_TITLE} characters. Nothing was saved.")))
        }
        title => Ok(title),
    }
}

pub(super) fn check_content(content: &str) -> Result<()> {
    match content.trim().is_empty() || content.len() > LONGEST_ITEM || content.contains('\0') {
        true => Err(refused("The content must have some text, at most 2 MiB, and no NUL. Nothing was saved.")),
        false => Ok(()),
    }
}

fn prepare(Item { content, is_url, title, tags, .. }: Item, blank: Note) -> Result<Vec<Note>> {
    let title = checked_title(title)?;
    check_content(&content)?;
    let blank = Note { given_tags: model::tags(&tags)?, ..blank };
    if !is_url {
        let digest = Some(owned_digest(text_digest(&content), &blank.owner));
        return Ok(parts(&content, Note { title: title.unwrap_or_else(|| title_of(&content)), digest, ..blank }));
    }
    let url = link::parse(&content)?;
    Ok(vec![Note {
        kind: Kind::Url,
        digest: Some(owned_digest(link_digest(&url), &blank.owner)),
        title: title.unwrap_or_else(|| url.to_string()),
        url: Some(url.to_string()),
        unread: Some(NOT_YET.into()),
        is_waiting: false,
        content: url.into(),
        ..blank
    }])
}

pub(super) fn text_digest(text: &str) -> String {
    let lines = Vec::from_iter(text.trim_start_matches('\u{feff}').trim().lines().map(str::trim_end));
    crypto::sha256_hex(format!("text {}", lines.join("\n")))
}

/// A private note is a duplicate only of its owner's other private notes.
pub(super) fn owned_digest(digest: String, owner: &Option<String>) -> String {
    owner.as_ref().map(|owner| crypto::sha256_hex(format!("private {owner} {digest}"))).unwrap_or(digest)
}

pub(super) fn link_digest(url: &url::Url) -> String {
    crypto::sha256_hex(format!("url {}", link::canonical(url)))
}

/// The first takes the place of `whole`.
pub(super) fn parts(text: &str, whole: Note) -> Vec<Note> {
    let pieces = split::pieces(text, LONGEST_PART);
    let parts = pieces.iter().zip(1..).map(|(piece, nth)| {
        let (analysis, mut part) = (Analysis::extracted(piece), whole.clone());
        if pieces.len() > 1 {
            part.title = format!("{} ({nth}/{})", whole.title, pieces.len());
        }
        if nth > 1 {
            (part.id, part.digest) = (0, None);
        }
        Note { is_waiting: part.is_waiting && analysis.summary.is_some(), content: piece.to_string(), analysis, ..part }
    });
    parts.collect()
}

pub(super) fn number(turn: &mut Turn<'_>, parts: &mut [Note]) {
    let mut first = None;
    for part in parts {
        part.id = if part.id == 0 { turn.next_id() } else { part.id };
        part.item = *first.get_or_insert(part.id);
    }
}
