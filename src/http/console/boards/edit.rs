//! The form that adds a card, or edits one.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use http::StatusCode;
use serde_json::Value;

use super::fields::{self, Field, Typed};
use crate::builtin::board::address::path;
use crate::builtin::board::draft::HAS_CHANGED;
use crate::builtin::board::freshness::entrance;
use crate::builtin::board::{Card, Kind, Schema};
use crate::http::console::state::BoardPages;
use crate::http::html::page::{Fields, render_refused};
use crate::http::html::text::Quoting;
use crate::http::html::{Problem, Visible, Visitor, render};

pub const CHANGED_MEANWHILE: &str = "Someone has changed this card meanwhile, so nothing was saved. This is the card as it is now, with what you typed.";

#[derive(Template)]
#[template(path = "boards/edit.html")]
struct EditPage<'a> {
    visitor: &'a Visitor,
    board: &'a str,
    /// Without an id if it is new.
    card: &'a Card,
    fields: Vec<Field<'a>>,
    refusal: Option<String>,
}

fn page(
    visitor: &Visitor,
    board: &str,
    schema: &Schema,
    card: &Card,
    typed: &Typed,
    refusal: Option<String>,
) -> Response {
    let page = EditPage { visitor, board, card, fields: fields::of(schema, card, typed), refusal };
    if page.refusal.is_some() { render_refused(&page) } else { render(&page) }
}

fn blank(schema: &Schema, column: Option<&String>) -> Card {
    let column = column.and_then(|name| schema.column(name).ok()).or(entrance(schema.columns()));
    Card { column: column.cloned().unwrap_or_default(), ..Card::default() }
}

pub async fn new(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Query(query): Query<Typed>,
) -> Result<Response, Problem> {
    let (boards, reach) = pages.boards(&visitor)?;
    let board = boards.open(&reach, &name).await?;
    Ok(page(&visitor, &board.name, &board.schema, &blank(&board.schema, query.get("column")), &Typed::new(), None))
}

pub async fn add(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(typed): Fields<Typed>,
) -> Result<Response, Problem> {
    let (boards, reach) = pages.boards(&visitor)?;
    let board = boards.open(&reach, &name).await?;
    let status = board.schema.properties().iter().find(|property| property.kind == Kind::Status);
    let column = status.and_then(|status| typed.get(&format!("value.{}", status.name)));
    let card = blank(&board.schema, column);
    if let Some(why) =
        fields::outdated(&board.schema, &card, &typed).or_else(|| Some(board.schema.column(column?).err()?.to_string()))
    {
        return Ok(page(&visitor, &board.name, &board.schema, &card, &typed, Some(why)));
    }
    let mut arguments = fields::arguments(&board.schema, &typed);
    arguments["title"] = arguments["title"].as_str().unwrap_or_default().into();
    (arguments["board"], arguments["column"]) = (board.name.as_str().into(), card.column.as_str().into());
    Ok(match pages.call(&visitor, "create_task", arguments).await? {
        Ok(reply) => pages.notices.done(&visitor, &card_path(&board.name, &reply), "The card is added."),
        Err(why) => page(&visitor, &board.name, &board.schema, &card, &typed, Some(why)),
    })
}

pub async fn form(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path((name, id)): Path<(String, String)>,
) -> Result<Response, Problem> {
    pages.edit_page(&visitor, &name, &id, &Typed::new(), None).await
}

pub async fn submit(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path((name, id)): Path<(String, String)>,
    Fields(typed): Fields<Typed>,
) -> Result<Response, Problem> {
    let (boards, reach) = pages.boards(&visitor)?;
    let (outdated, mut arguments) = {
        let found = boards.card(&reach, &name, &id).await?;
        (fields::outdated(&found.schema, &found.card, &typed), fields::arguments(&found.schema, &typed))
    };
    if outdated.is_some() {
        return pages.edit_page(&visitor, &name, &id, &typed, outdated).await;
    }
    (arguments["board"], arguments["id"]) = (name.as_str().into(), id.as_str().into());
    arguments["expected_version"] =
        typed.get("version").and_then(|version| version.parse().ok()).unwrap_or(0_i64).into();
    match pages.call(&visitor, "update_task", arguments).await? {
        Ok(reply) => Ok(pages.notices.done(&visitor, &card_path(&name, &reply), "Saved.")),
        Err(why) => pages.edit_page(&visitor, &name, &id, &typed, Some(in_plain_words(why))).await,
    }
}

impl BoardPages {
    async fn edit_page(
        &self,
        visitor: &Visitor,
        name: &str,
        id: &str,
        typed: &Typed,
        refusal: Option<String>,
    ) -> Result<Response, Problem> {
        let (boards, reach) = self.boards(visitor)?;
        let found = boards.card(&reach, name, id).await?;
        if !found.card.bounded().1.is_empty() {
            let advice = "It has more than 1 MiB. `update_task` can shrink it.";
            return Err(Problem::page(StatusCode::BAD_REQUEST, "This card is too large for a form", advice));
        }
        Ok(page(visitor, &found.board, &found.schema, &found.card, typed, refusal))
    }
}

/// Of the card that a tool has answered with.
pub fn card_path(board: &str, reply: &Value) -> String {
    format!("{}/{}", path(board), reply["id"].as_str().unwrap_or_default())
}

/// A tool's refusal speaks to a model.
pub fn in_plain_words(refusal: String) -> String {
    match refusal.ends_with(HAS_CHANGED) {
        true => CHANGED_MEANWHILE.into(),
        false => refusal,
    }
}
