//! Correcting a note.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use crate::builtin;
use crate::builtin::notes::{Update, Visibility};
use crate::http::console::state::NotePages;
use crate::http::html::page::{Fields, render_refused};
use crate::http::html::text::Quoting;
use crate::http::html::{Problem, Visitor, render};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Form {
    content: String,
    title: String,
    tags: String,
    private: bool,
    version: i64,
}

#[derive(Template)]
#[template(path = "notes/edit.html")]
struct EditPage<'a> {
    visitor: &'a Visitor,
    id: i64,
    form: &'a Form,
    refusal: Option<String>,
}

pub async fn form(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let parts =
        pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?.whole(&visitor.viewer(), id).await?;
    let form = &Form {
        content: parts.iter().map(|part| part.content.as_str()).collect(),
        title: parts[0].whole_title(parts.len()).into(),
        tags: parts[0].given_tags().join(", "),
        private: parts[0].is_private(),
        version: parts[0].version,
    };
    Ok(render(&EditPage { visitor: &visitor, id: parts[0].id, form, refusal: None }))
}

pub async fn submit(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(form): Fields<Form>,
) -> Result<Response, Problem> {
    // Browsers send each line break as CRLF.
    let (id, content, tags) = (super::id(&id)?, form.content.replace("\r\n", "\n"), super::tags(&form.tags));
    let visibility = if form.private { Visibility::Private } else { Visibility::Team };
    let arguments =
        json!({ "id": id, "content": content, "title": form.title, "tags": tags, "visibility": visibility });
    let again = |refusal| render_refused(&EditPage { visitor: &visitor, id, form: &form, refusal: Some(refusal) });
    let notes = match pages.notes_for(&visitor, "update_note", arguments).await {
        // What was typed is not lost to a quota.
        Err(Problem::Page { status, message, .. }) => return Ok((status, again(message)).into_response()),
        notes => notes?,
    };
    let update = Update {
        content: Some(content),
        title: Some(form.title.clone()),
        tags: Some(tags),
        visibility: Some(visibility),
        expected_version: Some(form.version),
        ..Update::default()
    };
    match notes.update(&visitor.author()?, id, update).await {
        Ok(_) => Ok(pages.notices.done(&visitor, &format!("/notes/{id}"), "Saved.")),
        Err(builtin::Problem::Refused(why)) => Ok(again(why)),
        Err(error) => Err(error.into()),
    }
}
