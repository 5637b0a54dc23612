//! What a note was before each update.

use serde::Serialize;
use serde_json::json;
use sqlx::AssertSqlSafe;

use super::privacy::IS_SEEN;
use super::store::parsed;
use super::{Note, Notes, Viewer};
use crate::builtin::{Result, refused};
use crate::db::{self, Query, Tx, sql};
use crate::util::clock::Time;

const MAX_LISTED: i64 = 50;

#[derive(Serialize, sqlx::FromRow)]
pub struct Version {
    pub version: i64,
    /// Who wrote this version.
    pub author: String,
    pub created: Time,
}

/// An earlier version in full.
#[derive(Serialize)]
pub struct Edition {
    #[serde(flatten)]
    pub version: Version,
    pub title: String,
    pub tags: Vec<String>,
    pub content: String,
}

/// `parts` are all of a note that is about to change.
pub(super) async fn keep(tx: &mut Tx, parts: &[Note]) -> db::Result<()> {
    let (first, content) = (&parts[0], String::from_iter(parts.iter().map(|part| part.content.as_str())));
    let (author, created) = first.edited.as_ref().map_or((&first.author, first.created), |(by, at)| (by, *at));
    let keep = sql("INSERT INTO note_versions (item, version, owner, author, created_at, title, tags, content)
                    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)");
    let keep = keep.bind(first.item).bind(first.version).bind(&first.owner).bind(author).bind(created);
    keep.bind(first.whole_title(parts.len()))
        .bind(&json!(first.given_tags).to_string())
        .bind(&content)
        .run(tx)
        .await
        .map(drop)
}

fn select<'a>(columns: &str, viewer: &'a Viewer, note: &Note, rest: &str) -> Query<'a> {
    let text = format!("SELECT {columns} FROM note_versions WHERE {IS_SEEN} AND item = $2 {rest}");
    sql(AssertSqlSafe(text)).bind(&viewer.0).bind(note.item)
}

impl Notes {
    /// The latest earlier versions, newest first.
    pub async fn history(&self, viewer: &Viewer, note: &Note) -> db::Result<Vec<Version>> {
        if note.version == 1 {
            return Ok(Vec::new());
        }
        let versions = select("version, author, created_at AS created", viewer, note, "ORDER BY version DESC LIMIT $3");
        versions.bind(MAX_LISTED).all(&self.db).await
    }

    pub async fn edition(&self, viewer: &Viewer, note: &Note, version: i64) -> Result<Edition> {
        let find = select("author, created_at, title, tags, content", viewer, note, "AND version = $3").bind(version);
        let found: Option<(_, _, _, String, _)> = find.optional(&self.db).await?;
        let (author, created, title, tags, content) =
            found.ok_or_else(|| refused(format!("Note {} has no earlier version {version}.", note.id)))?;
        Ok(Edition { version: Version { version, author, created }, title, tags: parsed(&tags)?, content })
    }
}
