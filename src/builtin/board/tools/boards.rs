//! The tools that change a board as a whole.

use serde_json::{Value, json};

use super::params::*;
use super::view;
use crate::builtin::board::address::board_name;
use crate::builtin::board::reshape::Change;
use crate::builtin::board::{Board, Boards, Kind, Property, Schema};
use crate::builtin::{BuiltinContext, Problem, Result, refused};

const MAX_CHANGES: usize = 50;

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
    boards.add(&context.boards, &board, &context.email, |tx| async { Ok::<_, Problem>(tx.commit().await?) }).await?;
    Ok(view::definition(boards, &board))
}

pub async fn update_board(boards: &Boards, context: &BuiltinContext, asked: UpdateBoard) -> Result<Value> {
    if !(1..=MAX_CHANGES).contains(&asked.changes.len()) {
        return Err(refused(format!("`changes` takes 1 to {MAX_CHANGES}.")));
    }
    let name = board_name(asked.board.as_deref());
    let board = boards.reshape(context, &name, &asked.changes, |change, lost| {
        let advice = match (&change.column, &change.option, &change.options) {
            _ if lost.cards == 0 => return Ok(()),
            (Some(_), ..) => "Give `move_to`, the column for them.",
            (_, None, None) => "`delete_property` deletes it with their values.",
            _ => "Give `move_to`, the option that they get instead, or delete it with `delete_property`.",
        };
        let what = change.column.as_ref().or(change.property.as_ref()).map_or("", String::as_str);
        Err(refused(format!(
            "Cards that would lose a value with {what:?}, archived ones too: {}. {advice} Nothing was changed.",
            lost.cards
        )))
    });
    let board = board.await?;
    context.note("board", name);
    Ok(view::definition(boards, &board))
}

pub async fn delete_property(boards: &Boards, context: &BuiltinContext, asked: DeleteProperty) -> Result<Value> {
    let (name, mut cards) = (board_name(asked.board.as_deref()), 0);
    let change = asked.change(&boards.open_stored(&context.boards, &name).await?.schema)?;
    boards
        .reshape(context, &name, &[change], |_, lost| {
            cards = lost.cards;
            context.check_loss(&lost.into_loss(&asked.what(&name)))
        })
        .await?;
    context.note("board", name);
    context.note("cards", cards);
    Ok(json!({ "deleted": asked.options.map_or(json!(asked.property), |options| json!(options)), "cards": cards }))
}

impl DeleteProperty {
    pub fn change(&self, schema: &Schema) -> Result<Change> {
        if matches!(schema.property(&self.property)?.kind, Kind::Title | Kind::Status) {
            return Err(refused("Every card needs its title and its column. `update_board` removes a column."));
        }
        if self.options.as_ref().is_some_and(Vec::is_empty) {
            return Err(refused("`options` is empty. Name some, or leave it out to delete the whole property."));
        }
        Ok(Change { property: Some(self.property.clone()), options: self.options.clone(), ..Change::default() })
    }

    pub fn what(&self, board: &str) -> String {
        match &self.options {
            Some(options) => format!("The options {} of {} on the board {board}", options.join(", "), self.property),
            None => format!("The property {} of the board {board}", self.property),
        }
    }
}

pub async fn delete_board(boards: &Boards, context: &BuiltinContext, asked: DeleteBoard) -> Result<Value> {
    let name = board_name(Some(&asked.board));
    let cards = boards.delete(context, &name).await?;
    context.note("cards", cards);
    Ok(json!({ "deleted": name, "cards": cards }))
}
