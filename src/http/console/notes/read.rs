//! Searching, listing and reading notes.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use crate::builtin::notes::{Kind, Listing, Note, Progress, Relation, Searched};
use crate::http::console::state::NotePages;
use crate::http::html::text::{ago, count};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

const HITS: usize = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    q: String,
    tag: String,
    page: Option<u32>,
}

#[derive(Template)]
#[template(path = "notes/list.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    asked: &'a Asked,
    page: u32,
    shown: Shown,
    /// While notes are being indexed, or the model fails.
    progress: Option<Progress>,
    may_add: bool,
}

enum Shown {
    Hits(Searched),
    Newest(Listing),
}

#[derive(Template)]
#[template(path = "notes/note.html")]
struct NotePage<'a> {
    visitor: &'a Visitor,
    now: Time,
    note: &'a Note,
    relations: Vec<Relation>,
    parts: usize,
    may_retry: bool,
    may_delete: bool,
    /// The digest of what the delete button would take away.
    loss: String,
}

pub async fn list(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Query(asked): Query<Asked>,
) -> Result<Response, Problem> {
    let page = asked.page.unwrap_or(1).clamp(1, 1_000_000);
    let (notes, shown) = if asked.q.trim().is_empty() {
        let notes = pages.notes_for(&visitor, "list_notes", json!({ "tag": asked.tag, "page": page })).await?;
        (notes, Shown::Newest(notes.list(Some(&asked.tag), None, page).await?))
    } else {
        let notes = pages.notes_for(&visitor, "search_knowledge", json!({ "query": asked.q, "limit": HITS })).await?;
        (notes, Shown::Hits(notes.search(&asked.q, HITS).await?))
    };
    let progress =
        notes.progress().await?.filter(|progress| progress.done < progress.total || progress.problem.is_some());
    let may_add = pages.offers(&visitor, "add_item");
    Ok(render(&ListPage { visitor: &visitor, now: clock::now(), asked: &asked, page, shown, progress, may_add }))
}

pub async fn show(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let notes = pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?;
    // Read first, so that it never covers more than the page shows.
    let loss = notes.lost_with(id).await?.digest;
    let (note, parts) = notes.get(id).await?;
    Ok(render(&NotePage {
        visitor: &visitor,
        now: clock::now(),
        relations: if pages.offers(&visitor, "get_relations") { notes.relations(id).await? } else { Vec::new() },
        parts: parts.len(),
        may_retry: pages.offers(&visitor, "add_item"),
        may_delete: visitor.author()?.may_delete(&note) && pages.offers(&visitor, "delete_note"),
        note: &note,
        loss,
    }))
}
