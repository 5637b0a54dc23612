//! A board that is a Markdown file. The file is the truth, and is read for every call.

mod file;
mod history;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::activity::{Comment, Edited, Thread};
use super::address::card_id;
use super::draft::{Draft, Edit};
use super::markdown::Document;
use super::model::folded;
use super::{Board, Snapshot, blocking, loss};
use crate::builtin::{BuiltinContext, Problem, Result, refused};
use crate::crypto;
use crate::db::{self, Db};
use file::{Contents, Lock};
use history::{History, News};

const MAX_ATTEMPTS: usize = 10;

pub struct Live {
    pub name: String,
    path: PathBuf,
    db: Db,
    /// Callers queue here, and so hold no thread while they wait for the file's lock.
    turn: tokio::sync::Mutex<()>,
    last: Mutex<Option<(Arc<Contents>, Arc<Snapshot>)>>,
}

/// The file as one caller found it, who holds its lock.
struct Reading {
    lock: Lock,
    contents: Contents,
    document: Document,
    history: History,
}

impl Live {
    pub fn new(name: &str, path: &Path, db: Db) -> Arc<Live> {
        Arc::new(Live { name: name.into(), path: path.into(), db, turn: Default::default(), last: Mutex::default() })
    }

    pub async fn open(self: &Arc<Live>) -> Result<Arc<Snapshot>> {
        if let Some(board) = self.unchanged().await? {
            return Ok(board);
        }
        let _turn = self.turn.lock().await;
        if let Some(board) = self.unchanged().await? {
            return Ok(board);
        }
        let reading = self.read().await?;
        self.blocking(|live| Ok(live.remember(reading))).await
    }

    pub async fn edit(self: &Arc<Live>, edit: Edit<'_>, context: &BuiltinContext) -> Result<Edited> {
        let _turn = self.turn.lock().await;
        for _ in 0..MAX_ATTEMPTS {
            let (reading, owned, own_context) = (self.read().await?, OwnedEdit::from(edit), context.clone());
            let id = match edit {
                Edit::Add(_) => None,
                Edit::Update(id, _) | Edit::Delete(id) => card_id(id),
            };
            let comments = self.thread(id.as_deref().unwrap_or_default()).comment_count(&self.db).await?;
            if let Some((edited, news, _lock)) =
                self.blocking(move |live| live.write(reading, owned.borrow(), comments, &own_context)).await?
            {
                // The change is made, and the next reading notes its time if this could not.
                if let Err(error) = news.save(&self.db).await.and(self.note(edit, id, &edited, context).await) {
                    tracing::error!(%error, board = self.name, "a live board's change could not be noted");
                }
                return Ok(edited);
            }
        }
        Err(refused(format!("The file of the board {:?} keeps changing. Nothing was written. Try again.", self.name)))
    }

    pub async fn comment(self: &Arc<Live>, id: &str, text: &str, context: &BuiltinContext) -> Result<Comment> {
        let thread = self.thread(&self.open().await?.card(id)?.id);
        let mut tx = self.begin().await?;
        let comment = thread.add_comment(&mut tx, context, text).await?;
        tx.commit().await?;
        Ok(comment)
    }

    pub fn thread(&self, card: &str) -> Thread {
        Thread::new(format!("file {}", folded(&self.name)), card)
    }

    async fn begin(&self) -> db::Result<db::Tx> {
        let mut tx = self.db.begin().await?;
        tx.advisory_lock("card_events").await?;
        Ok(tx)
    }

    /// In the card's history. `id` is the one that it had.
    async fn note(
        &self,
        edit: Edit<'_>,
        id: Option<String>,
        edited: &Edited,
        context: &BuiltinContext,
    ) -> db::Result<()> {
        let (mut tx, thread) = (self.begin().await?, self.thread(&edited.card.id));
        if let Some(old) = id.filter(|old| *old != edited.card.id) {
            self.thread(&old).move_to(&mut tx, &edited.card.id).await?;
        }
        match edit {
            Edit::Delete(_) => thread.delete(&mut tx).await?,
            Edit::Update(..) if edited.changes.is_empty() => {}
            _ => thread.add_change(&mut tx, context, edited).await?,
        }
        tx.commit().await
    }

    /// Compares the text itself, since an edit may change neither the file's size nor its time.
    async fn unchanged(self: &Arc<Live>) -> Result<Option<Arc<Snapshot>>> {
        self.blocking(|live| {
            let Some((known, board)) = live.last.lock().clone() else { return Ok(None) };
            Ok((file::read(&live.path).map_err(live.cannot("read"))? == *known).then_some(board))
        })
        .await
    }

    async fn read(self: &Arc<Live>) -> Result<Reading> {
        let parse = |live: &Live| {
            let lock = Lock::take(&live.path).map_err(live.cannot("read"))?;
            let contents = lock.read().map_err(live.cannot("read"))?;
            let document = Document::parse(&contents.text).map_err(live.cannot("read"))?;
            Ok((lock, contents, document))
        };
        let (lock, contents, mut document) = self.blocking(parse).await?;
        // Under the lock, or another Postern's last number could be missed.
        let mut history = History::load(&self.db, folded(&self.name)).await?;
        let (reading, news) = blocking(move || {
            let last_number = document.last_number();
            let news = history.update(&mut document.cards, last_number, contents.modified);
            (Reading { lock, contents, document, history }, news)
        })
        .await?;
        news.save(&self.db).await?;
        Ok(reading)
    }

    /// `None` if the file changed since it was read.
    fn write(
        &self,
        reading: Reading,
        edit: Edit,
        comments: usize,
        context: &BuiltinContext,
    ) -> Result<Option<(Edited, News, Lock)>> {
        let Reading { lock, contents, document: old, mut history } = reading;
        let edited = old.edit(edit, history.last_number, context.now)?;
        if let (Edit::Delete(_), Some(from)) = (edit, edited.from) {
            context.check_loss(&loss::of_card(&self.name, &old.cards[from], comments))?;
        }
        let mut new = Document::parse(&edited.text)?;
        let written = match edited.text == contents.text {
            true => Some(contents.modified),
            false => lock.replace(&contents.text, &edited.text).map_err(self.cannot("written"))?,
        };
        let Some(modified) = written else { return Ok(None) };
        let before = edited.from.map(|from| &old.cards[from]);
        if let (Some(before), Some(to)) = (before, edited.to) {
            history.rename(&before.id, &new.cards[to].id);
        }
        let last_number = new.last_number();
        let news = history.update(&mut new.cards, last_number, modified);
        let card = edited.to.map(|to| &new.cards[to]).or(before).cloned().unwrap_or_default();
        Ok(Some((Edited::new(before, card), news, lock)))
    }

    fn remember(
        &self,
        Reading { contents, document: Document { schema, cards, .. }, history, .. }: Reading,
    ) -> Arc<Snapshot> {
        let changed = history.changed_at.unwrap_or(contents.modified);
        let version = format!("{}-{}", crypto::sha256_hex(&contents.text), contents.modified.0);
        let cards = cards.into_iter().map(Arc::new).collect();
        let board = Arc::new(Snapshot::from(Board { name: self.name.clone(), schema, cards, changed, version }));
        *self.last.lock() = Some((Arc::new(contents), board.clone()));
        board
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Live>,
        work: impl FnOnce(&Live) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let live = self.clone();
        blocking(move || work(&live)).await?
    }

    fn cannot<E: std::fmt::Display>(&self, what: &str) -> impl FnOnce(E) -> Problem {
        move |why| {
            let why = why.to_string();
            refused(format!("The file of the board {:?} cannot be {what}: {}.", self.name, why.trim_end_matches('.')))
        }
    }
}

/// An [`Edit`] that can go to another thread.
enum OwnedEdit {
    Add(Draft),
    Update(String, Draft),
    Delete(String),
}

impl OwnedEdit {
    fn from(edit: Edit) -> OwnedEdit {
        match edit {
            Edit::Add(draft) => OwnedEdit::Add(draft.clone()),
            Edit::Update(id, draft) => OwnedEdit::Update(id.into(), draft.clone()),
            Edit::Delete(id) => OwnedEdit::Delete(id.into()),
        }
    }

    fn borrow(&self) -> Edit<'_> {
        match self {
            OwnedEdit::Add(draft) => Edit::Add(draft),
            OwnedEdit::Update(id, draft) => Edit::Update(id, draft),
            OwnedEdit::Delete(id) => Edit::Delete(id),
        }
    }
}
