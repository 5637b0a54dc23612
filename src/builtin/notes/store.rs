//! Notes in the database.

use serde::de::DeserializeOwned;
use serde_json::json;
use sqlx::AssertSqlSafe;

use super::Viewer;
use super::model::{Kind, Note, no_note};
use crate::builtin;
use crate::db::{self, Db, Query, Source, Tx, sql};
use crate::util::clock::Time;

const COLUMNS: &str = "id, item, revision, written, kind, digest, title, url, unread, author, created_at, is_waiting, \
                       owner, version, edited_by, edited_at, tags, analysis, lesson, content";
const ROWS_AT_ONCE: usize = 100;

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    item: i64,
    revision: i64,
    written: i64,
    kind: String,
    digest: Option<String>,
    title: String,
    url: Option<String>,
    unread: Option<String>,
    author: String,
    created_at: Time,
    is_waiting: i64,
    owner: Option<String>,
    version: i64,
    edited_by: Option<String>,
    edited_at: Option<Time>,
    tags: String,
    analysis: String,
    lesson: Option<String>,
    content: String,
}

pub fn parsed<T: DeserializeOwned>(json: &str) -> db::Result<T> {
    serde_json::from_str(json).map_err(db::corrupt)
}

impl Row {
    fn note(self) -> db::Result<Note> {
        let Row { id, item, revision, written, digest, title, url, unread, author, content, .. } = self;
        let kind = [Kind::Text, Kind::Url, Kind::Memory].into_iter().find(|kind| kind.as_str() == self.kind);
        Ok(Note {
            kind: kind.ok_or_else(|| db::corrupt("an unknown kind of note"))?,
            created: self.created_at,
            is_waiting: self.is_waiting != 0,
            owner: self.owner,
            version: self.version,
            edited: self.edited_by.zip(self.edited_at),
            given_tags: parsed(&self.tags)?,
            analysis: parsed(&self.analysis)?,
            lesson: self.lesson.as_deref().map(parsed).transpose()?,
            id,
            item,
            revision,
            written,
            digest,
            title,
            url,
            unread,
            author,
            content,
        })
    }
}

/// `rest` follows `WHERE`, and is never a user's text.
pub fn select<'a>(rest: &str) -> Query<'a> {
    sql(AssertSqlSafe(format!("SELECT {COLUMNS} FROM notes WHERE {rest}")))
}

pub async fn notes<'s>(query: Query<'_>, source: impl Into<Source<'s>>) -> db::Result<Vec<Note>> {
    query.all(source).await?.into_iter().map(Row::note).collect()
}

pub async fn note<'s>(source: impl Into<Source<'s>>, id: i64) -> db::Result<Option<Note>> {
    Ok(notes(select("id = $1").bind(id), source).await?.pop())
}

/// Refused alike if there is none, or if it is someone else's private one.
pub async fn seen<'s>(source: impl Into<Source<'s>>, viewer: &Viewer, id: i64) -> builtin::Result<Note> {
    note(source, id).await?.filter(|note| viewer.sees(&note.owner)).ok_or_else(|| no_note(id))
}

/// In the order of `ids`, without those that are gone.
pub async fn these(db: &Db, ids: &[i64]) -> db::Result<Vec<Note>> {
    by_ids(db, COLUMNS, ids).await
}

/// As [`these`], for a list: a memory comes without its lesson, and with only the start of a long text.
pub async fn listed(db: &Db, viewer: &Viewer, ids: &[i64]) -> db::Result<Vec<Note>> {
    let light = "CAST(NULL AS TEXT) AS lesson, substr(content, 1, 20000) AS content";
    let mut notes = by_ids(db, &COLUMNS.replace("lesson, content", light), ids).await?;
    // It may have become private since it was found.
    notes.retain(|note| viewer.sees(&note.owner));
    Ok(notes)
}

async fn by_ids(db: &Db, columns: &str, ids: &[i64]) -> db::Result<Vec<Note>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let query =
        sql(AssertSqlSafe(format!("SELECT {columns} FROM notes WHERE id IN {}", db.placeholders(1, ids.len()))));
    let mut found = notes(ids.iter().fold(query, |query, id| query.bind(*id)), db).await?;
    found.sort_by_key(|note| ids.iter().position(|id| *id == note.id));
    Ok(found)
}

pub async fn parts<'s>(source: impl Into<Source<'s>>, item: i64) -> db::Result<Vec<Note>> {
    notes(select("item = $1 ORDER BY id").bind(item), source).await
}

pub async fn part_ids(db: &Db, item: i64) -> db::Result<Vec<i64>> {
    let ids = sql("SELECT id FROM notes WHERE item = $1 ORDER BY id").bind(item).all(db).await?;
    Ok(ids.into_iter().map(|(id,)| id).collect())
}

pub async fn with_digest<'s>(source: impl Into<Source<'s>>, digest: &str) -> db::Result<Option<i64>> {
    Ok(sql("SELECT id FROM notes WHERE digest = $1").bind(digest).optional(source).await?.map(|(id,)| id))
}

pub async fn remove(tx: &mut Tx, id: i64, revision: i64) -> db::Result<Vec<i64>> {
    let gone = sql("DELETE FROM notes WHERE item = $1 OR id = $1 RETURNING id").bind(id).all(&mut *tx).await?;
    sql("INSERT INTO note_deletions (revision, item) VALUES ($1, $2)").bind(revision).bind(id).run(tx).await?;
    let mut ids = Vec::from_iter(gone.into_iter().map(|(id,): (i64,)| id));
    ids.sort_unstable();
    Ok(ids)
}

/// One writer's turn. Ids and revisions are never used again.
pub struct Turn<'a> {
    db: &'a Db,
    pub tx: Tx,
    last_revision: i64,
    last_id: i64,
}

impl Turn<'_> {
    pub async fn take(db: &Db) -> db::Result<Turn<'_>> {
        let mut tx = db.begin().await?;
        let lock = sql("UPDATE note_counter SET last_id = last_id RETURNING last_revision, last_id");
        let (last_revision, last_id) = lock.one(&mut tx).await?;
        Ok(Turn { db, tx, last_revision, last_id })
    }

    pub fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn next_revision(&mut self) -> i64 {
        self.last_revision += 1;
        self.last_revision
    }

    /// Adds the notes, or replaces those of their ids. One whose `written` is 0 has new text.
    pub async fn put(&mut self, notes: &mut [&mut Note]) -> db::Result<()> {
        for note in notes.iter_mut() {
            note.revision = self.next_revision();
            note.written = if note.written == 0 { note.revision } else { note.written };
        }
        for notes in notes.chunks(ROWS_AT_ONCE) {
            self.put_rows(notes).await?;
            self.put_tags(notes).await?;
        }
        Ok(())
    }

    async fn put_rows(&mut self, notes: &[&mut Note]) -> db::Result<()> {
        let changes = Vec::from_iter(COLUMNS.split(", ").skip(1).map(|column| format!("{column} = excluded.{column}")));
        let (rows, changes) = (self.db.placeholders(notes.len(), changes.len() + 1), changes.join(", "));
        let as_json = |note: &&mut Note| {
            let lesson = note.lesson.as_ref().map(|lesson| json!(lesson).to_string());
            (json!(note.given_tags).to_string(), json!(note.analysis).to_string(), lesson)
        };
        let documents = Vec::from_iter(notes.iter().map(as_json));
        let mut put = sql(AssertSqlSafe(format!(
            "INSERT INTO notes ({COLUMNS}) VALUES {rows} ON CONFLICT (id) DO UPDATE SET {changes}"
        )));
        for (note, (tags, analysis, lesson)) in notes.iter().zip(&documents) {
            put = put.bind(note.id).bind(note.item).bind(note.revision).bind(note.written).bind(note.kind.as_str());
            put = put.bind(&note.digest).bind(&note.title).bind(&note.url).bind(&note.unread).bind(&note.author);
            put = put
                .bind(note.created)
                .bind(i64::from(note.is_waiting))
                .bind(&note.owner)
                .bind(note.version)
                .bind(note.edited.as_ref().map(|(by, _)| by.as_str()))
                .bind(note.edited.as_ref().map(|(_, at)| *at))
                .bind(tags)
                .bind(analysis)
                .bind(lesson)
                .bind(&note.content);
        }
        put.run(&mut self.tx).await.map(drop)
    }

    async fn put_tags(&mut self, notes: &[&mut Note]) -> db::Result<()> {
        let clear = sql(AssertSqlSafe(format!(
            "DELETE FROM note_tags WHERE note_id IN {}",
            self.db.placeholders(1, notes.len())
        )));
        notes.iter().fold(clear, |clear, note| clear.bind(note.id)).run(&mut self.tx).await?;
        let tags =
            Vec::from_iter(notes.iter().flat_map(|note| note.tags().into_iter().map(|tag| (tag, note.item, note.id))));
        for tags in tags.chunks(ROWS_AT_ONCE) {
            let rows = self.db.placeholders(tags.len(), 3);
            let insert = sql(AssertSqlSafe(format!(
                "INSERT INTO note_tags (tag, item, note_id) VALUES {rows} ON CONFLICT DO NOTHING"
            )));
            tags.iter()
                .fold(insert, |insert, (tag, item, id)| insert.bind(*tag).bind(*item).bind(*id))
                .run(&mut self.tx)
                .await?;
        }
        Ok(())
    }

    /// Takes a part, or by the id of the first all parts. Gives their ids.
    pub async fn remove(&mut self, id: i64) -> db::Result<Vec<i64>> {
        let revision = self.next_revision();
        remove(&mut self.tx, id, revision).await
    }

    /// Gives the transaction to commit.
    pub async fn end(mut self) -> db::Result<Tx> {
        let count = sql("UPDATE note_counter SET last_revision = $1, last_id = $2");
        count.bind(self.last_revision).bind(self.last_id).run(&mut self.tx).await?;
        Ok(self.tx)
    }
}
