//! The tools that change a board, and what the destructive ones would take away.

use serde_json::{Value, json};

use super::params::*;
use super::{locate, view};
use crate::builtin::board::address::{Address, board_name};
use crate::builtin::board::draft::{Draft, Edit};
use crate::builtin::board::{Board, Boards, Kind, Property, Schema, loss, store};
use crate::builtin::{self, BuiltinContext, Loss, Result, refused};
use crate::db;
use crate::policy::Partitions;

pub async fn create_board(boards: &Boards, context: &BuiltinContext, asked: CreateBoard) -> Result<Value> {
    let usual = [("Due", Kind::Date), ("Tags", Kind::MultiSelect), ("Assignee", Kind::People)];
    let mut properties = asked.properties.unwrap_or_else(|| usual.map(|(name, kind)| Property::new(name, kind)).into());
    for (place, name, kind) in [(0, "Title", Kind::Title), (1, "Status", Kind::Status)] {
        if properties.iter().all(|property| property.kind != kind) {
            properties.insert(place, Property::new(name, kind));
        }
    }
    for status in properties.iter_mut().filter(|property| property.kind == Kind::Status) {
        match &asked.columns {
            Some(columns) if status.options.is_empty() || status.options == *columns => {
                status.options.clone_from(columns)
            }
            Some(_) => return Err(refused("The options of a status are the columns. Give them only once.")),
            None if status.options.is_empty() => status.options = ["Inbox", "Doing", "Done"].map(String::from).into(),
            None => {}
        }
    }
    let (name, schema) = (asked.name.trim().into(), Schema::new(properties)?);
    let board = Board { name, schema, cards: Vec::new(), changed: context.now, version: String::new() };
    let mut tx = boards.db.begin().await?;
    boards.add(&mut tx, &context.boards, &board, &context.email).await?;
    tx.commit().await?;
    Ok(view::definition(boards, &board))
}

pub async fn add_inbox(boards: &Boards, context: &BuiltinContext, asked: AddInbox) -> Result<Value> {
    let draft = Draft { title: Some(asked.task), ..Draft::default() };
    change(boards, context, &board_name(asked.board.as_deref()), Edit::Add(&draft)).await
}

pub async fn create_task(boards: &Boards, context: &BuiltinContext, asked: CreateTask) -> Result<Value> {
    let CreateTask { title, board, column, properties, body } = asked;
    let draft = Draft { title: Some(title), column, body, archived: None, properties: properties.unwrap_or_default() };
    change(boards, context, &board_name(board.as_deref()), Edit::Add(&draft)).await
}

pub async fn update_task(boards: &Boards, context: &BuiltinContext, asked: UpdateTask) -> Result<Value> {
    let UpdateTask { id, board, title, column, properties, body, archived } = asked;
    let (board, id) = card_of(&id, board.as_deref())?;
    let draft = Draft { title, column, body, archived, properties: properties.unwrap_or_default() };
    change(boards, context, &board, Edit::Update(&id, &draft)).await
}

pub async fn move_task(boards: &Boards, context: &BuiltinContext, asked: MoveTask) -> Result<Value> {
    let (board, id) = card_of(&asked.id, asked.board.as_deref())?;
    change(boards, context, &board, Edit::Update(&id, &Draft { column: Some(asked.column), ..Draft::default() })).await
}

pub async fn delete_task(boards: &Boards, context: &BuiltinContext, asked: DeleteTask) -> Result<Value> {
    let (board, id) = card_of(&asked.id, asked.board.as_deref())?;
    Ok(json!({ "deleted": change(boards, context, &board, Edit::Delete(&id)).await? }))
}

pub async fn delete_board(boards: &Boards, context: &BuiltinContext, asked: DeleteBoard) -> Result<Value> {
    let name = board_name(Some(&asked.board));
    let cards = boards.delete(context, &name).await?;
    context.note("cards", cards);
    Ok(json!({ "deleted": name, "cards": cards }))
}

async fn change(boards: &Boards, context: &BuiltinContext, board: &str, edit: Edit<'_>) -> Result<Value> {
    let is_delete = matches!(edit, Edit::Delete(_));
    let (card, _permit) = boards.edit(context, board, edit).await?;
    if is_delete {
        context.note_title(&card.title);
    }
    context.note("board", board);
    context.note("card", card.id.as_str());
    Ok(view::whole(boards, board, &card))
}

fn card_of(id: &str, board: Option<&str>) -> Result<(String, String)> {
    let address = if id.contains("://") { Address::parse(id) } else { Address { board: None, card: Some(id.into()) } };
    let (board, card) = locate(address, board)?;
    Ok((board, card.ok_or_else(|| refused("`id` is the URL of a board. Give a card's."))?))
}

impl Boards {
    /// What a call would destroy if it ran now, for the approval page. The gate has let it ask.
    pub async fn preview(&self, tool: &str, arguments: &str) -> db::Result<Option<Loss>> {
        builtin::preview(match tool {
            "delete_task" => async { self.lost_card(builtin::arguments(arguments)?).await }.await,
            "delete_board" => async { self.lost_board(builtin::arguments(arguments)?).await }.await,
            _ => return Ok(None),
        })
    }

    async fn lost_card(&self, asked: DeleteTask) -> Result<Loss> {
        let (name, id) = card_of(&asked.id, asked.board.as_deref())?;
        let found = self.card(&Partitions::only(&name), &name, &id).await?;
        Ok(loss::of_card(&found.board, &found.card))
    }

    async fn lost_board(&self, asked: DeleteBoard) -> Result<Loss> {
        let name = board_name(Some(&asked.board));
        self.check_deletable(&name)?;
        Ok(store::loss(&self.db, &self.stored(&Partitions::only(&name), &name).await?).await?)
    }
}
