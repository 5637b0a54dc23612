//! One card's page, with its comments and history.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::builtin::board::activity::{Activity, LONGEST_COMMENT, PAGE};
use crate::builtin::board::address::path;
use crate::builtin::board::{Card, Schema};
use crate::http::console::state::BoardPages;
use crate::http::html::markdown::formatted;
use crate::http::html::page::Fields;
use crate::http::html::text::{Quoting, ago};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

#[derive(Template)]
#[template(path = "boards/card.html")]
struct CardPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    board: &'a str,
    schema: &'a Schema,
    card: &'a Card,
    /// The parts of which only the start is shown.
    cut: Vec<String>,
    activity: Activity,
    page: u32,
    has_more: bool,
    may_edit: bool,
    may_move: bool,
    may_comment: bool,
    /// Why a form was refused, and the comment that was typed in it.
    refusal: Option<(String, String)>,
}

#[derive(Deserialize)]
pub struct Paging {
    page: Option<u32>,
}

/// What the page's small forms send.
#[derive(Deserialize)]
pub struct Action {
    version: i64,
    column: Option<String>,
    archived: Option<bool>,
    #[serde(default)]
    comment: String,
}

pub async fn show(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path((name, id)): Path<(String, String)>,
    Query(Paging { page }): Query<Paging>,
) -> Result<Response, Problem> {
    pages.card_page(&visitor, &name, &id, page.unwrap_or(1).clamp(1, 1_000_000), None).await
}

/// Moves, archives or comments on it.
pub async fn act(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path((name, id)): Path<(String, String)>,
    Fields(Action { version, column, archived, comment }): Fields<Action>,
) -> Result<Response, Problem> {
    let change = |key: &str, value: Value| json!({ "board": name, "id": id, key: value, "expected_version": version });
    let (tool, arguments, notice) = match (column, archived) {
        (Some(column), _) => ("move_task", change("column", column.into()), "The card is moved."),
        (_, Some(true)) => ("update_task", change("archived", true.into()), "The card is archived."),
        (_, Some(false)) => ("update_task", change("archived", false.into()), "The card is back on the board."),
        (None, None) => ("add_comment", json!({ "board": name, "id": id, "text": comment }), "Your comment is added."),
    };
    match pages.call(&visitor, tool, arguments).await? {
        Ok(reply) => Ok(pages.notices.done(&visitor, &super::edit::card_path(&name, &reply), notice)),
        Err(why) => {
            let why = super::edit::in_plain_words(why);
            Ok((StatusCode::BAD_REQUEST, pages.card_page(&visitor, &name, &id, 1, Some((why, comment))).await?)
                .into_response())
        }
    }
}

impl BoardPages {
    async fn card_page(
        &self,
        visitor: &Visitor,
        name: &str,
        id: &str,
        page: u32,
        refusal: Option<(String, String)>,
    ) -> Result<Response, Problem> {
        let (boards, reach) = self.boards(visitor)?;
        let found = boards.card(&reach, name, id).await?;
        let ((card, cut), activity) = (found.card.bounded(), boards.activity(&found, page).await?);
        Ok(render(&CardPage {
            now: clock::now(),
            board: &found.board,
            schema: &found.schema,
            card: &card,
            has_more: activity.comment_count.max(activity.history_count) > page as usize * PAGE,
            may_edit: self.offers(visitor, "update_task", name),
            may_move: self.offers(visitor, "move_task", name),
            may_comment: self.offers(visitor, "add_comment", name),
            visitor,
            cut,
            activity,
            page,
            refusal,
        }))
    }
}
