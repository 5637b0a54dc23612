//! The tools that change a card.

use serde_json::{Value, json};

use super::params::*;
use super::{locate, view};
use crate::builtin::board::Boards;
use crate::builtin::board::address::{Address, board_name, card_id};
use crate::builtin::board::draft::{Draft, Edit};
use crate::builtin::board::model::folded;
use crate::builtin::board::value::check_exact;
use crate::builtin::{self, BuiltinContext, Result, refused};
use crate::mcp::Object;
use crate::policy::Partitions;

/// How many boards a refusal names.
const MAX_NAMED: usize = 20;

/// For a form that stands for a tool. The page has asked the policy, and keeps the audit.
pub async fn call_from_page(boards: &Boards, context: &BuiltinContext, tool: &str) -> Result<Value> {
    match tool {
        "create_task" => create_task(boards, context, builtin::arguments(&context.arguments)?).await,
        "update_task" => update_task(boards, context, builtin::arguments(&context.arguments)?).await,
        "move_task" => move_task(boards, context, builtin::arguments(&context.arguments)?).await,
        "add_comment" => add_comment(boards, context, builtin::arguments(&context.arguments)?).await,
        _ => Err(refused("No page stands for that tool.")),
    }
}

pub async fn add_inbox(boards: &Boards, context: &BuiltinContext, asked: AddInbox) -> Result<Value> {
    let draft = Draft { title: Some(asked.task), ..empty_draft(context) };
    change(boards, context, &board_name(asked.board.as_deref()), Edit::Add(&draft)).await
}

pub async fn create_task(boards: &Boards, context: &BuiltinContext, asked: CreateTask) -> Result<Value> {
    let CreateTask { title, board, column, properties, body } = asked;
    let properties = properties.unwrap_or_default();
    let draft = Draft { title: Some(title), column, body, properties, ..empty_draft(context) };
    change(boards, context, &board_name(board.as_deref()), Edit::Add(&draft)).await
}

pub async fn update_task(boards: &Boards, context: &BuiltinContext, asked: UpdateTask) -> Result<Value> {
    let UpdateTask { id, board, title, column, properties, body, archived, expected_version } = asked;
    let (board, id) = only_card_of(boards, &context.boards, &id, board.as_deref()).await?;
    let properties = properties.unwrap_or_default();
    let draft = Draft { title, column, body, archived, properties, expected_version, ..empty_draft(context) };
    change(boards, context, &board, Edit::Update(&id, &draft)).await
}

pub async fn move_task(boards: &Boards, context: &BuiltinContext, asked: MoveTask) -> Result<Value> {
    let (board, id) = only_card_of(boards, &context.boards, &asked.id, asked.board.as_deref()).await?;
    let draft = Draft { column: Some(asked.column), expected_version: asked.expected_version, ..empty_draft(context) };
    change(boards, context, &board, Edit::Update(&id, &draft)).await
}

pub async fn add_comment(boards: &Boards, context: &BuiltinContext, asked: AddComment) -> Result<Value> {
    let (board, id) = only_card_of(boards, &context.boards, &asked.id, asked.board.as_deref()).await?;
    let comment = boards.comment(context, &board, &id, &asked.text).await?;
    context.note("board", board.as_str());
    context.note("card", card_id(&id));
    Ok(json!({ "id": card_id(&id), "board": board, "comment": comment }))
}

pub async fn delete_task(boards: &Boards, context: &BuiltinContext, asked: DeleteTask) -> Result<Value> {
    let (board, id) = match context.approved_loss {
        // Its approver has seen which card it is.
        Some(_) => card_of(&asked.id, asked.board.as_deref())?,
        None => only_card_of(boards, &context.boards, &asked.id, asked.board.as_deref()).await?,
    };
    Ok(json!({ "deleted": change(boards, context, &board, Edit::Delete(&id)).await? }))
}

fn empty_draft(context: &BuiltinContext) -> Draft {
    Draft { tested_arguments: context.tested_arguments.clone(), ..Draft::default() }
}

async fn change(boards: &Boards, context: &BuiltinContext, board: &str, edit: Edit<'_>) -> Result<Value> {
    // Parsing has rounded them already, so this looks at the text.
    let sent = Object::parse(&context.arguments).and_then(|all| all.object("properties")).unwrap_or_default();
    let mut numbers = sent.iter().filter(|(_, value)| value.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
    numbers.try_for_each(|(name, number)| check_exact(name, number))?;

    let (edited, _permit) = boards.edit(context, board, edit).await?;
    if let Edit::Delete(_) = edit {
        context.note_title(&edited.card.title);
    }
    context.note("board", board);
    context.note("card", edited.card.id.as_str());
    let mut shown = view::whole(boards, board, &edited.card);
    if let Edit::Update(..) = edit {
        shown["changes"] = json!(edited.changes);
    }
    Ok(shown)
}

pub(super) fn card_of(id: &str, board: Option<&str>) -> Result<(String, String)> {
    let address = if id.contains("://") { Address::parse(id) } else { Address { board: None, card: Some(id.into()) } };
    let (board, card) = locate(address, board)?;
    Ok((board, card.ok_or_else(|| refused("`id` is the URL of a board. Give a card's."))?))
}

/// As [`card_of`], but a call that names no board is refused if the caller may have meant another's card.
pub(super) async fn only_card_of(
    boards: &Boards,
    reach: &Partitions,
    id: &str,
    board: Option<&str>,
) -> Result<(String, String)> {
    let (implied, card) = card_of(id, board)?;
    if id.contains("://") || board.is_some_and(|board| !board.trim().is_empty()) {
        return Ok((implied, card));
    }
    let names = boards.names_with(reach, &card).await?;
    if names.iter().all(|name| folded(name) == implied) {
        return Ok((implied, card));
    }
    let more = if names.len() > MAX_NAMED { ", and more" } else { "" };
    Err(refused(format!(
        "Say which board in `board`. These have a card {}: {}{more}. Nothing was changed.",
        card_id(&card).unwrap_or_default(),
        names[..names.len().min(MAX_NAMED)].join(", "),
    )))
}
