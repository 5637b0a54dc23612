//! Searching, listing and reading notes.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use crate::builtin::notes::{Edition, Kind, Listing, Note, Progress, Relation, Searched, Version, Visibility};
use crate::http::console::state::NotePages;
use crate::http::html::markdown::formatted;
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
    history: Vec<Version>,
    may_edit: bool,
    may_retry: bool,
    may_delete: bool,
    /// The digest of what the delete button would take away.
    loss: String,
}

#[derive(Template)]
#[template(path = "notes/version.html")]
struct VersionPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    id: i64,
    edition: Edition,
}

pub async fn list(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Query(asked): Query<Asked>,
) -> Result<Response, Problem> {
    let (page, viewer) = (asked.page.unwrap_or(1).clamp(1, 1_000_000), &visitor.viewer());
    let (notes, shown) = if asked.q.trim().is_empty() {
        let notes = pages.notes_for(&visitor, "list_notes", json!({ "tag": asked.tag, "page": page })).await?;
        (notes, Shown::Newest(notes.list(viewer, Some(&asked.tag), None, page).await?))
    } else {
        let notes = pages
            .notes_for(&visitor, "search_knowledge", json!({ "query": asked.q, "limit": HITS, "page": page }))
            .await?;
        (notes, Shown::Hits(notes.search(viewer, &asked.q, HITS, page as usize).await?))
    };
    let progress = notes
        .progress_for(viewer)
        .await?
        .filter(|progress| progress.done < progress.total || progress.problem.is_some());
    let may_add = pages.offers(&visitor, "add_item");
    Ok(render(&ListPage { visitor: &visitor, now: clock::now(), asked: &asked, page, shown, progress, may_add }))
}

pub async fn show(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let (id, viewer) = (super::id(&id)?, &visitor.viewer());
    let notes = pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?;
    // Read first, so that it never covers more than the page shows.
    let loss = notes.lost_with(viewer, id).await?.digest;
    let (note, parts) = notes.get(viewer, id).await?;
    let may_change = visitor.author()?.may_change(&note);
    Ok(render(&NotePage {
        visitor: &visitor,
        now: clock::now(),
        relations: if pages.offers(&visitor, "get_relations") {
            notes.relations(viewer, id).await?
        } else {
            Vec::new()
        },
        parts: parts.len(),
        history: notes.history(viewer, &note).await?,
        may_edit: may_change && note.kind != Kind::Memory && pages.offers(&visitor, "update_note"),
        may_retry: pages.offers(&visitor, "add_item"),
        may_delete: may_change && pages.offers(&visitor, "delete_note"),
        note: &note,
        loss,
    }))
}

pub async fn version(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path((id, version)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let (id, version, viewer) = (super::id(&id)?, super::id(&version)?, &visitor.viewer());
    let notes = pages.notes_for(&visitor, "get_item", json!({ "item_id": id, "version": version })).await?;
    let edition = notes.edition(viewer, &notes.get(viewer, id).await?.0, version).await?;
    Ok(render(&VersionPage { visitor: &visitor, now: clock::now(), id, edition }))
}
