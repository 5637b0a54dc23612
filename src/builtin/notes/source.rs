//! The files that notes were imported from, so that an edited file updates its note.

use std::path::Path;

use super::{Note, store};
use crate::crypto;
use crate::db::{self, Tx, sql};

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

    /// A note follows the last file that held its text, and so also a file that is renamed.
    pub async fn point_to(&self, tx: &mut Tx, item: i64) -> db::Result<()> {
        sql("DELETE FROM note_sources WHERE source = $1 OR item = $2").bind(&self.key).bind(item).run(tx).await?;
        let add = sql("INSERT INTO note_sources (source, item, digest) VALUES ($1, $2, $3)");
        add.bind(&self.key).bind(item).bind(&self.digest).run(tx).await.map(drop)
    }
}
