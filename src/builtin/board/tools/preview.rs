//! What the destructive tools would take away, for the approval page.

use super::params::*;
use super::write::{card_of, only_card_of};
use crate::builtin::board::address::board_name;
use crate::builtin::board::reshape::Plan;
use crate::builtin::board::{Boards, loss, store};
use crate::builtin::{self, Loss, Problem, Result};
use crate::db;
use crate::policy::Partitions;

impl Boards {
    /// What a call would destroy if it ran now. The gate has let it ask.
    pub async fn preview(&self, _user_id: &str, tool: &str, arguments: &str) -> db::Result<Option<Loss>> {
        builtin::preview(match tool {
            "delete_task" => async { self.lost_card(builtin::arguments(arguments)?).await }.await,
            "delete_property" => async { self.lost_values(builtin::arguments(arguments)?).await }.await,
            "delete_board" => async { self.lost_board(builtin::arguments(arguments)?).await }.await,
            _ => return Ok(None),
        })
    }

    /// Why a delete does not say which card it means, so that nobody is asked to approve it.
    pub async fn ambiguity(&self, reach: &Partitions, tool: &str, arguments: &str) -> db::Result<Option<String>> {
        let asked = builtin::arguments::<DeleteTask>(arguments).ok().filter(|_| tool == "delete_task");
        let Some(DeleteTask { id, board }) = asked.filter(|asked| !asked.id.contains("://")) else { return Ok(None) };
        match only_card_of(self, reach, &id, board.as_deref()).await {
            Ok(_) => Ok(None),
            Err(Problem::Refused(why)) => Ok(Some(why)),
            Err(Problem::Db(error)) => Err(error),
        }
    }

    async fn lost_card(&self, asked: DeleteTask) -> Result<Loss> {
        let (name, id) = card_of(&asked.id, asked.board.as_deref())?;
        let found = self.card(&Partitions::only(&name), &name, &id).await?;
        Ok(loss::of_card(&found.board, &found.card, found.thread.comment_count(&self.db).await?))
    }

    async fn lost_values(&self, asked: DeleteProperty) -> Result<Loss> {
        let name = board_name(asked.board.as_deref());
        let board = self.open_stored(&Partitions::only(&name), &name).await?;
        Ok(Plan::new(&board).add(&asked.change(&board.schema)?).await?.into_loss(&asked.what(&name)))
    }

    async fn lost_board(&self, asked: DeleteBoard) -> Result<Loss> {
        let name = board_name(Some(&asked.board));
        self.check_deletable(&name)?;
        Ok(store::loss(&self.db, &self.stored(&Partitions::only(&name), &name).await?).await?.0)
    }
}
