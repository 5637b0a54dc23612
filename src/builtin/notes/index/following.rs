//! Keeps the index as the database is, whichever process wrote to that.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::Mutex;

use super::{Entry, Index, View};
use crate::builtin::notes::{Viewer, blocking, store};
use crate::db::{self, Db, sql};
use crate::search::Vector;
use crate::search::terms::Tokenizer;

/// So that no reading holds a connection, or the index, for long.
const ROWS_AT_ONCE: usize = 1000;

pub struct Following {
    index: Arc<RwLock<Index>>,
    /// The index has every change up to this one.
    revision: Mutex<i64>,
    /// Whose vectors count.
    model: Option<String>,
}

impl Following {
    pub fn new(model: Option<String>) -> Following {
        Following { index: Arc::default(), revision: Mutex::new(0), model }
    }

    /// Runs `work` on an index that has every change committed so far.
    pub async fn read<T: Send + 'static>(
        &self,
        db: &Db,
        work: impl FnOnce(&Index) -> T + Send + 'static,
    ) -> db::Result<T> {
        self.catch_up(db).await?;
        let index = self.index.clone();
        blocking(move || work(&index.read())).await
    }

    /// The same, on what one person sees of it.
    pub async fn view<T: Send + 'static>(
        &self,
        db: &Db,
        viewer: &Viewer,
        work: impl FnOnce(&View) -> T + Send + 'static,
    ) -> db::Result<T> {
        let viewer = viewer.clone();
        self.read(db, move |index| work(&View::new(index, &viewer))).await
    }

    /// Has the notes that the model refused wait for their vectors once more.
    pub async fn requeue_refused(&self, db: &Db) -> db::Result<()> {
        self.catch_up(db).await?;
        let index = self.index.clone();
        blocking(move || {
            let Index { unembedded, refused, .. } = &mut *index.write();
            unembedded.append(refused);
        })
        .await
    }

    pub async fn catch_up(&self, db: &Db) -> db::Result<()> {
        let (last,): (i64,) = sql("SELECT last_revision FROM note_counter").one(db).await?;
        let mut known = self.revision.lock().await;
        while *known < last {
            *known = self.step(db, *known, last).await?;
        }
        Ok(())
    }

    /// Applies the next changes after `known`, and gives the revision that they reach. Doing it twice does no harm.
    async fn step(&self, db: &Db, known: i64, last: i64) -> db::Result<i64> {
        let changed = store::select("revision > $1 ORDER BY revision LIMIT $2").bind(known).bind(ROWS_AT_ONCE as i64);
        let notes = store::notes(changed, db).await?;
        let reached = notes.get(ROWS_AT_ONCE - 1).map_or(last, |note| note.revision.min(last));
        let deleted =
            sql("SELECT item FROM note_deletions WHERE revision > $1 AND revision <= $2").bind(known).bind(reached);
        let deleted = HashSet::from_iter(deleted.all(db).await?.into_iter().map(|(item,): (i64,)| item));
        let changed = Vec::from_iter(notes.iter().map(|note| note.id));

        let index = self.index.clone();
        blocking(move || {
            let mut tokenizer = Tokenizer::default();
            let entries = Vec::from_iter(notes.iter().map(|note| Entry::of(&mut tokenizer, note)));
            let mut index = index.write();
            entries.into_iter().for_each(|entry| index.put(entry));
            if !deleted.is_empty() {
                index.remove(&deleted);
            }
        })
        .await?;
        self.take_vectors(db, known..reached, &changed).await?;
        Ok(reached)
    }

    /// Those that were written in `revisions`, and the older ones of notes that have only now been read.
    async fn take_vectors(&self, db: &Db, revisions: std::ops::Range<i64>, changed: &[i64]) -> db::Result<()> {
        let Some(model) = &self.model else { return Ok(()) };
        let mut after = revisions.start;
        while after < revisions.end {
            let part = sql("SELECT note_id, written, vectors, revision FROM note_vectors
                            WHERE model = $1 AND revision > $2 AND revision <= $3 ORDER BY revision LIMIT $4");
            let rows: Vec<VectorRow> =
                part.bind(model).bind(after).bind(revisions.end).bind(ROWS_AT_ONCE as i64).all(db).await?;
            after = rows.get(ROWS_AT_ONCE - 1).map_or(revisions.end, |row| row.3);
            self.put_vectors(rows).await?;
        }
        if changed.is_empty() || revisions.start == 0 {
            return Ok(());
        }
        let ids = Vec::from_iter(changed.iter().map(i64::to_string)).join(",");
        let older = format!(
            "SELECT note_id, written, vectors, revision FROM note_vectors WHERE model = $1 AND revision <= $2 AND note_id IN ({ids})"
        );
        self.put_vectors(sql(sqlx::AssertSqlSafe(older)).uncached().bind(model).bind(revisions.start).all(db).await?)
            .await
    }

    async fn put_vectors(&self, rows: Vec<VectorRow>) -> db::Result<()> {
        let index = self.index.clone();
        blocking(move || {
            rows.iter()
                .for_each(|(id, written, text, _)| index.write().put_vectors(*id, *written, Vector::read_all(text)))
        })
        .await
    }
}

type VectorRow = (i64, i64, String, i64);
