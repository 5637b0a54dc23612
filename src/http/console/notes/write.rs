//! Adding a note, trying its page or summary again, and deleting it.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::NEW;
use crate::builtin::notes::{Item, Status};
use crate::builtin::{self, Loss, refused};
use crate::http::console::state::NotePages;
use crate::http::html::page::{Fields, render_refused};
use crate::http::html::text::Quoting;
use crate::http::html::{Problem, Visitor, render};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Form {
    content: String,
    #[serde(rename = "type")]
    kind: String,
    title: String,
    tags: String,
}

#[derive(Deserialize)]
pub struct Deletion {
    #[serde(default)]
    loss: String,
}

#[derive(Template)]
#[template(path = "notes/new.html")]
struct NewPage<'a> {
    visitor: &'a Visitor,
    form: &'a Form,
    refusal: Option<String>,
}

pub async fn form(visitor: Visitor) -> Response {
    render(&NewPage { visitor: &visitor, form: &Form::default(), refusal: None })
}

pub async fn add(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Fields(form): Fields<Form>,
) -> Result<Response, Problem> {
    let (is_url, tags) = (form.kind == "url", form.tags.split([',', '，', '、']).map(|tag| tag.trim().to_owned()));
    let tags = Vec::from_iter(tags.filter(|tag| !tag.is_empty()));
    // Browsers send each line break as CRLF.
    let content = form.content.replace("\r\n", "\n");
    let arguments =
        json!({ "content": content, "type": if is_url { "url" } else { "text" }, "title": form.title, "tags": tags });
    let again = |refusal| render_refused(&NewPage { visitor: &visitor, form: &form, refusal: Some(refusal) });
    let notes = match pages.notes_for(&visitor, "add_item", arguments).await {
        // What was typed is not lost to a quota.
        Err(Problem::Page { status, message, .. }) => return Ok((status, again(message)).into_response()),
        notes => notes?,
    };
    let saved =
        match notes.save(&visitor.author()?, Item { content, is_url, title: Some(form.title.clone()), tags }).await {
            Err(builtin::Problem::Refused(why)) => return Ok(again(why)),
            saved => saved?,
        };
    let notice = match saved.status {
        Status::Duplicate => "This was saved before, so nothing was added.".into(),
        Status::Split => format!("Saved, in {} parts.", saved.parts.len()),
        Status::Created if saved.parts[0].unread.is_some() => "The link is saved.".into(),
        Status::Created => "Saved.".into(),
    };
    Ok(pages.notices.done(&visitor, &format!("/notes/{}", saved.parts[0].id), &notice))
}

pub async fn retry(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let (note, _) = pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?.get(id).await?;
    let arguments = json!({ "content": note.url.as_ref().unwrap_or(&note.content), "type": note.kind });
    pages.notes_for(&visitor, "add_item", arguments).await?.retry(&visitor.author()?, id).await?;
    Ok(pages.notices.done(&visitor, &format!("/notes/{id}"), "It was tried again."))
}

pub async fn delete(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(Deletion { loss: shown }): Fields<Deletion>,
) -> Result<Response, Problem> {
    let (id, mut has_changed) = (super::id(&id)?, false);
    let notes = pages.notes_for(&visitor, "delete_note", json!({ "id": id })).await?;
    let check = |loss: &Loss| {
        has_changed = loss.digest != shown;
        match has_changed {
            true => Err(refused("It has changed since your page showed it. Open it again, and read what is new.")),
            false => Ok(()),
        }
    };
    match notes.delete(&visitor.author()?, id, check).await {
        Ok(_) => Ok(pages.notices.done(&visitor, "/notes", "The note is deleted.")),
        Err(why) if has_changed => {
            Err(Problem::page(StatusCode::CONFLICT, "The note was not deleted", why.to_string()))
        }
        Err(why) => Err(why.into()),
    }
}
