//! Boards from files.

use std::sync::Arc;

use serde_json::json;

use super::commit::Committer;
use super::{By, Error, Result, refused};
use crate::builtin::Problem;
use crate::builtin::board::Boards;
use crate::builtin::board::import::{File, Report};
use crate::db::Db;
use crate::policy::Partitions;
use crate::upstream::Upstreams;

impl From<Problem> for Error {
    fn from(problem: Problem) -> Error {
        match problem {
            Problem::Refused(sentence) => refused(sentence.trim_end_matches('.')),
            Problem::Db(error) => error.into(),
        }
    }
}

pub struct BoardAdmin {
    pub(super) committer: Arc<Committer>,
    pub(super) db: Db,
    pub(super) upstreams: Arc<Upstreams>,
}

impl BoardAdmin {
    pub fn boards(&self) -> Result<&Arc<Boards>> {
        self.upstreams.boards().ok_or_else(|| refused("boards are switched off: the setting `builtin` lacks \"board\""))
    }

    /// Makes a new board of all that the file holds, or changes nothing.
    pub async fn import_board(&self, by: &By, name: &str, file: File) -> Result<Report> {
        let (boards, name, file_name, now) = (self.boards()?, name.trim().to_owned(), file.name.clone(), by.now);
        let reading = tokio::task::spawn_blocking(move || file.read(&name, now));
        let (board, report) = reading.await.map_err(|_| refused("the file could not be read"))??;
        let mut tx = self.db.begin().await?;
        boards.add(&mut tx, &Partitions::all(), &board, by.email.as_ref().unwrap_or(&by.door)).await?;
        let after = json!({ "cards": report.cards, "archived": report.archived, "properties": report.properties });
        let detail = json!({ "board": board.name, "file": file_name, "before": null, "after": after });
        self.committer.commit(tx, by.event("board.imported", detail)).await?;
        Ok(report)
    }
}
