//! The files that notes were imported from, so that an edited file updates its note.

use std::path::Path;

use sqlx::AssertSqlSafe;

use super::{Note, store};
use crate::crypto;
use crate::db::{self, Db, Tx, sql};

pub struct Source {
    /// Each person's own, so that no import changes a colleague's note.
    key: String,
    /// Of the file's text.
    digest: String,
}

impl Source {
    pub fn new(author: &str, file: &Path, text: &str) -> Source {
        let key = crypto::sha256_hex([author.as_bytes(), b"\0", file.as_os_str().as_encoded_bytes()].concat());
        Source { key, digest: crypto::sha256_hex(text) }
    }

    /// The parts of the note that the file became, and whether the file has been edited since.
    pub async fn find(&self, tx: &mut Tx) -> db::Result<Option<(Vec<Note>, bool)>> {
        let find = sql("SELECT item, digest FROM note_sources WHERE source = $1").bind(&self.key);
        let Some((item, digest)) = find.optional::<(i64, String)>(&mut *tx).await? else { return Ok(None) };
        Ok(Some((store::parts(tx, item).await?, digest != self.digest)))
    }
}

/// Ties each file to its note. A note follows the last file that held its text, and so also a file that is renamed.
pub async fn point(db: &Db, tx: &mut Tx, all: &[(&Source, i64)]) -> db::Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let clear = |column: &str| {
        sql(AssertSqlSafe(format!("DELETE FROM note_sources WHERE {column} IN {}", db.placeholders(1, all.len()))))
    };
    clear("source").bind_all(all.iter().map(|(source, _)| (&source.key).into())).run(tx).await?;
    clear("item").bind_all(all.iter().map(|(_, item)| (*item).into())).run(tx).await?;
    let rows = all.iter().map(|(source, item)| [(&source.key).into(), (*item).into(), (&source.digest).into()]);
    db.insert_rows(tx, "note_sources", "ON CONFLICT DO NOTHING", rows.collect()).await
}
