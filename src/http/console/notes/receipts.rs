//! The memories that the quality gate turned away.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use crate::builtin::notes::Receipt;
use crate::http::console::state::NotePages;
use crate::http::html::markdown::formatted;
use crate::http::html::page::Fields;
use crate::http::html::text::ago;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

#[derive(Template)]
#[template(path = "notes/receipts.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    receipts: Vec<Receipt>,
    has_more: bool,
}

#[derive(Template)]
#[template(path = "notes/receipt.html")]
struct ReceiptPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    receipt: Receipt,
    may_promote: bool,
    may_delete: bool,
}

#[derive(Deserialize)]
pub struct Paging {
    before: Option<i64>,
}

#[derive(Deserialize)]
pub struct Promotion {
    #[serde(default)]
    title: String,
}

pub async fn list(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Query(paging): Query<Paging>,
) -> Result<Response, Problem> {
    let notes = pages.notes_for(&visitor, "list_notes", json!({})).await?;
    let (receipts, has_more) = notes.receipts(&visitor.viewer(), paging.before.unwrap_or(i64::MAX)).await?;
    Ok(render(&ListPage { visitor: &visitor, now: clock::now(), receipts, has_more }))
}

pub async fn show(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let receipt =
        pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?.receipt(&visitor.viewer(), id).await?;
    let may_promote = pages.offers(&visitor, "write_task_memory");
    let may_delete = visitor.author()?.may_change(&receipt.note) && pages.offers(&visitor, "delete_note");
    Ok(render(&ReceiptPage { visitor: &visitor, now: clock::now(), receipt, may_promote, may_delete }))
}

pub async fn promote(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(Promotion { title }): Fields<Promotion>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let receipt =
        pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?.receipt(&visitor.viewer(), id).await?;
    let notes = pages.notes_for(&visitor, "write_task_memory", json!(receipt.submission)).await?;
    let written = notes.promote(&visitor.author()?, id, &title).await?;
    let notice = if written.decision == "merged" {
        "It is merged into this memory, which says much the same."
    } else {
        "It is a memory now."
    };
    Ok(pages.notices.done(&visitor, &format!("/notes/{}", written.id.unwrap_or_default()), notice))
}

pub async fn delete(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    pages.notes_for(&visitor, "delete_note", json!({ "id": id })).await?.discard(&visitor.author()?, id).await?;
    Ok(pages.notices.done(&visitor, "/notes/receipts", "The receipt is deleted."))
}
