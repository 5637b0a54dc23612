//! Changes to boards, whether they are stored or are files.

use std::sync::Arc;

use super::activity::{Comment, Edited};
use super::draft::Edit;
use super::loss::LostValues;
use super::model::folded;
use super::reshape::{Change, Plan};
use super::rows::Permit;
use super::store::bulk::{self, Hidden};
use super::{Board, Boards, address, store};
use crate::builtin::{BuiltinContext, Problem, Result, refused};
use crate::db::{self, Tx};
use crate::policy::Partitions;
use crate::util::clock::Time;

const MAX_ATTEMPTS: usize = 5;

impl Boards {
    pub(super) async fn edit(&self, context: &BuiltinContext, name: &str, edit: Edit<'_>) -> Result<(Edited, Permit)> {
        let reach = &context.boards;
        if let Some(live) = self.live(name).filter(|_| reach.has(name)) {
            return Ok((live.edit(edit, context).await?, None));
        }
        let head = self.stored(reach, name).await?;
        let permit = match edit {
            Edit::Add(_) => None,
            Edit::Update(id, _) | Edit::Delete(id) => self.snapshots.rows(&head)?.permit_for(id).await?,
        };
        match store::cards::edit(&self.db, name, edit, context).await? {
            Some(edited) => Ok((edited, permit)),
            None => Err(self.unknown(reach, name).await),
        }
    }

    pub(super) async fn comment(&self, context: &BuiltinContext, name: &str, id: &str, text: &str) -> Result<Comment> {
        let comment = match self.live(name) {
            _ if !context.boards.has(name) => None,
            Some(live) => Some(live.comment(id, text, context).await?),
            None => store::cards::comment(&self.db, name, id, text, context).await?,
        };
        match comment {
            Some(comment) => Ok(comment),
            None => Err(self.unknown(&context.boards, name).await),
        }
    }

    /// Adds all of a board or nothing. `commit` ends the transaction in which it appears.
    pub async fn add<E: From<Problem>, F: Future<Output = std::result::Result<(), E>>>(
        &self,
        reach: &Partitions,
        board: &Board,
        author: &str,
        commit: impl FnOnce(Tx) -> F,
    ) -> std::result::Result<(), E> {
        self.check_new_name(reach, &board.name).await?;
        let hidden = Hidden::new();
        let publish = async {
            hidden.fill(&self.db, board, author).await?;
            let mut tx = self.db.begin().await.map_err(Problem::from)?;
            hidden.publish(&mut tx, &board.name).await?;
            commit(tx).await
        };
        let Err(error) = publish.await else { return Ok(()) };
        let _ = hidden.purge(&self.db).await;
        Err(error)
    }

    pub async fn check_new_name(&self, reach: &Partitions, name: &str) -> Result<()> {
        address::check_board_name(name)?;
        if !reach.has(name) {
            return Err(refused(format!("Your role does not reach a board named {name:?}.")));
        }
        let stored = store::head(&self.db, name).await?.map(|head| head.name);
        match self.live(name).map(|live| live.name.clone()).or(stored) {
            Some(taken) => Err(refused(format!("There is a board {taken:?} already."))),
            None => Ok(()),
        }
    }

    /// Returns how many cards went with it.
    pub(super) async fn delete(&self, context: &BuiltinContext, name: &str) -> Result<usize> {
        let reach = &context.boards;
        if !reach.has(name) {
            return Err(self.unknown(reach, name).await);
        }
        self.check_deletable(name)?;
        let Some((hidden, cards)) = bulk::hide(&self.db, name, context).await? else {
            return Err(self.unknown(reach, name).await);
        };
        self.snapshots.forget(name);
        // It is deleted either way, and `tidy` takes what this leaves.
        let _ = hidden.purge(&self.db).await;
        Ok(cards)
    }

    pub(super) fn check_deletable(&self, name: &str) -> Result<()> {
        if self.live(name).is_some() {
            return Err(refused("That board is a Markdown file, which only the settings can take away."));
        }
        match folded(name) == address::DEFAULT {
            true => Err(refused("The default board cannot be deleted. Name another in `board`.")),
            false => Ok(()),
        }
    }

    /// Makes all of the changes or none. `allow` is shown what each would lose.
    pub(super) async fn reshape(
        &self,
        context: &BuiltinContext,
        name: &str,
        changes: &[Change],
        mut allow: impl FnMut(&Change, LostValues) -> Result<()>,
    ) -> Result<Arc<super::Snapshot>> {
        for _ in 0..MAX_ATTEMPTS {
            let board = self.open_stored(&context.boards, name).await?;
            let mut plan = Plan::new(&board);
            for change in changes {
                allow(change, plan.add(change).await?)?;
            }
            if store::schema::replace(&self.db, &board, &plan.schema()?, &plan.rewrites, context.now).await? {
                return self.open(&context.boards, name).await;
            }
        }
        Err(refused("The board keeps changing. Nothing was changed. Try again."))
    }

    pub(super) async fn open_stored(&self, reach: &Partitions, name: &str) -> Result<Arc<super::Snapshot>> {
        match self.open(reach, name).await? {
            board if board.is_stored() => Ok(board),
            _ => Err(refused("That board is a Markdown file. Its columns are the headings there: edit the file.")),
        }
    }

    /// Does what changes to whole boards have left for later.
    pub async fn tidy(&self, now: Time) -> db::Result<()> {
        for name in store::schema::unfinished(&self.db).await? {
            if let Some(head) = store::head(&self.db, &name).await? {
                store::schema::finish(&self.db, &head, &self.snapshots.rows(&head)?).await?;
            }
        }
        bulk::purge_abandoned(&self.db, now).await
    }
}
