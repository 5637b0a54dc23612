//! Boards from files.

use std::sync::Arc;

use serde_json::json;

use super::commit::Committer;
use super::{By, Error, Result, refused};
use crate::builtin::Problem;
use crate::builtin::board::import::{File, Report};
use crate::builtin::board::{Board, Boards};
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
    pub(super) upstreams: Arc<Upstreams>,
}

impl BoardAdmin {
    pub fn boards(&self) -> Result<&Arc<Boards>> {
        self.upstreams.boards().ok_or_else(|| refused("boards are switched off: the setting `builtin` lacks \"board\""))
    }

    /// What an import would make. It changes nothing.
    pub async fn preview_import(&self, by: &By, name: &str, file: File) -> Result<Report> {
        Ok(self.read(by, name, file).await?.1)
    }

    /// Makes a new board of all that the file holds, or changes nothing.
    pub async fn import_board(&self, by: &By, name: &str, file: File) -> Result<Report> {
        let file_name = file.name.clone();
        let (board, report) = self.read(by, name, file).await?;
        let after = json!({ "cards": report.cards, "archived": report.archived, "properties": report.properties });
        let event = by
            .event("board.imported", json!({ "board": board.name, "file": file_name, "before": null, "after": after }));
        let commit = |tx| self.committer.commit(tx, event);
        self.boards()?.add(&Partitions::all(), &board, by.email.as_ref().unwrap_or(&by.door), commit).await?;
        Ok(report)
    }

    async fn read(&self, by: &By, name: &str, file: File) -> Result<(Board, Report)> {
        let (name, now) = (name.trim().to_owned(), by.now);
        self.boards()?.check_new_name(&Partitions::all(), &name).await?;
        let reading = tokio::task::spawn_blocking(move || file.read(&name, now));
        Ok(reading.await.map_err(|_| refused("the file could not be read"))??)
    }
}
