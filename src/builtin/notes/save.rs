//! The one path by which a text or a page is saved, whichever door it comes through.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::analysis::Analysis;
use super::model::{self, Kind, LONGEST_TITLE, Note, no_note, title_of};
use super::page::Page;
use super::store::{self, Turn};
use super::{Author, Notes, blocking, link, split};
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
}

impl Notes {
    /// What is stored already is left as it is, unless its fetch or analysis had failed.
    pub async fn save(self: &Arc<Notes>, by: &Author, item: Item) -> Result<Saved> {
        let mut saved =
            self.save_all(by, vec![item]).await?.pop().ok_or_else(|| db::corrupt("nothing came of a save"))??;
        saved.was_retried |= self.summarise(&mut saved.parts).await?;
        Ok(saved)
    }

    /// One transaction for all, and a verdict for each. A language model's summaries are left for later.
    pub async fn save_all(&self, by: &Author, items: Vec<Item>) -> db::Result<Vec<Result<Saved>>> {
        let blank =
            Note { author: by.name.clone(), created: by.now, is_waiting: self.llm.is_some(), ..Note::default() };
        let prepare =
            move |item| Ok(Saved { status: Status::Created, parts: prepare(item, &blank)?, was_retried: false });
        let mut all: Vec<Result<Saved>> = blocking(move || items.into_iter().map(prepare).collect()).await?;

        // A link is stored before its page is fetched, so that no failure can lose it.
        self.store_new(by, all.iter_mut().flatten().collect()).await?;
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
        let note = store::note(&self.db, id).await?.ok_or_else(|| no_note(id))?;
        // On record before anything is fetched or sent to a model.
        self.commit(self.db.begin().await?, by, "notes.retried", json!({ "id": id })).await?;
        let mut parts = match note.unread {
            Some(_) => self.read_page(&note).await?,
            None => store::parts(&self.db, note.item).await?,
        };
        self.summarise(&mut parts).await?;
        Ok(parts)
    }

    async fn store_new(&self, by: &Author, all: Vec<&mut Saved>) -> db::Result<()> {
        let (mut turn, mut new) = (Turn::take(&self.db).await?, Vec::<&mut Note>::new());
        let mut repeats = Vec::new();
        for saved in all {
            let digest = saved.parts[0].digest.clone();
            let known = match new.iter().find(|note| note.digest == digest) {
                Some(twin) => Some(twin.id),
                None => store::with_digest(&mut turn.tx, digest.as_deref().unwrap_or_default()).await?,
            };
            match known {
                Some(item) => repeats.push((item, saved)),
                None => {
                    number(&mut turn, &mut saved.parts);
                    new.extend(&mut saved.parts);
                }
            }
        }
        turn.put(&mut new).await?;
        for (item, saved) in repeats {
            (saved.status, saved.parts) = (Status::Duplicate, store::parts(&mut turn.tx, item).await?);
        }
        if new.is_empty() {
            return Ok(());
        }
        let ids = Vec::from_iter(new.iter().map(|note| note.id));
        self.commit(turn.end().await?, by, "notes.added", json!({ "ids": ids })).await
    }

    /// Gives the parts that the link has become, or the link with why its page is still unread.
    async fn read_page(&self, link: &Note) -> db::Result<Vec<Note>> {
        let page = self.pages.read(link.url.as_deref().unwrap_or_default()).await;
        let (link, is_waiting) = (link.clone(), self.llm.is_some());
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
            now if now[0].unread.is_none() || now[0].unread == parts[0].unread => return Ok(now),
            _ => {}
        }
        number(&mut turn, &mut parts);
        turn.put(&mut Vec::from_iter(&mut parts)).await?;
        turn.end().await?.commit().await?;
        Ok(parts)
    }
}

fn prepare(Item { content, is_url, title, tags }: Item, blank: &Note) -> Result<Vec<Note>> {
    let title = title.as_deref().map(one_line).filter(|title| !title.is_empty());
    if title.as_ref().is_some_and(|title| title.chars().count() > LONGEST_TITLE) {
        return Err(refused(format!("A title can have {LONGEST_TITLE} characters. Nothing was saved.")));
    }
    if content.trim().is_empty() || content.len() > LONGEST_ITEM || content.contains('\0') {
        return Err(refused("The content must have some text, at most 2 MiB, and no NUL. Nothing was saved."));
    }
    let blank = Note { given_tags: model::tags(&tags)?, ..blank.clone() };
    if !is_url {
        let lines = Vec::from_iter(content.trim_start_matches('\u{feff}').trim().lines().map(str::trim_end));
        let digest = Some(crypto::sha256_hex(format!("text {}", lines.join("\n"))));
        return Ok(parts(&content, Note { title: title.unwrap_or_else(|| title_of(&content)), digest, ..blank }));
    }
    let url = link::parse(&content)?;
    Ok(vec![Note {
        kind: Kind::Url,
        digest: Some(link_digest(&url)),
        title: title.unwrap_or_else(|| url.to_string()),
        url: Some(url.to_string()),
        unread: Some(NOT_YET.into()),
        is_waiting: false,
        content: url.into(),
        ..blank
    }])
}

pub(super) fn link_digest(url: &url::Url) -> String {
    crypto::sha256_hex(format!("url {}", link::canonical(url)))
}

/// The first takes the place of `whole`.
fn parts(text: &str, whole: Note) -> Vec<Note> {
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

fn number(turn: &mut Turn<'_>, parts: &mut [Note]) {
    let mut first = None;
    for part in parts {
        part.id = if part.id == 0 { turn.next_id() } else { part.id };
        part.item = *first.get_or_insert(part.id);
    }
}
