//! Adding a note, trying its page or summary again, and deleting it.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::NEW;
use crate::builtin::notes::{Item, Note, Status, Visibility};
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
    private: bool,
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
    let (is_url, tags) = (form.kind == "url", super::tags(&form.tags));
    let visibility = if form.private { Visibility::Private } else { Visibility::Team };
    // Browsers send each line break as CRLF.
    let content = form.content.replace("\r\n", "\n");
    let arguments = json!({ "content": content, "type": if is_url { "url" } else { "text" }, "title": form.title, "tags": tags, "visibility": visibility });
    let again = |refusal| render_refused(&NewPage { visitor: &visitor, form: &form, refusal: Some(refusal) });
    let notes = match pages.notes_for(&visitor, "add_item", arguments).await {
        // What was typed is not lost to a quota.
        Err(Problem::Page { status, message, .. }) => return Ok((status, again(message)).into_response()),
        notes => notes?,
    };
    let saved = match notes
        .save(
            &visitor.author()?,
            Item { content, is_url, title: Some(form.title.clone()), tags, visibility, file: None },
        )
        .await
    {
        Err(builtin::Problem::Refused(why)) => return Ok(again(why)),
        saved => saved?,
    };
    let (id, page) = (saved.parts[0].id, &format!("/notes/{}", saved.parts[0].id));
    let notice = match saved.status {
        _ if saved.was_retried => return Ok(pages.after_retry(&visitor, id, &saved.parts)),
        _ if saved.parts[0].unread.is_some() => {
            return Ok(pages.notices.failed(&visitor, page, "Only the link is saved."));
        }
        Status::Duplicate => "This was saved before, so nothing was added.".into(),
        Status::Split => format!("Saved, in {} parts.", saved.parts.len()),
        _ => "Saved.".into(),
    };
    Ok(pages.notices.done(&visitor, page, &notice))
}

pub async fn retry(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let (note, _) =
        pages.notes_for(&visitor, "get_item", json!({ "item_id": id })).await?.get(&visitor.viewer(), id).await?;
    let arguments = json!({ "content": note.url.as_ref().unwrap_or(&note.content), "type": note.kind });
    let parts = pages.notes_for(&visitor, "add_item", arguments).await?.retry(&visitor.author()?, id).await?;
    Ok(pages.after_retry(&visitor, id, &parts))
}

impl NotePages {
    fn after_retry(&self, visitor: &Visitor, id: i64, parts: &[Note]) -> Response {
        let page = &format!("/notes/{id}");
        match parts.iter().find(|part| part.failure().is_some()) {
            Some(part) if part.unread.is_some() => self.notices.failed(visitor, page, "The page still cannot be read."),
            Some(_) => self.notices.failed(visitor, page, "The model has still written no summary."),
            None => self.notices.done(visitor, page, "It was tried again, and is complete now."),
        }
    }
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
        Ok(deleted) if deleted.given_back.is_empty() => {
            Ok(pages.notices.done(&visitor, "/notes", "The note is deleted."))
        }
        Ok(_) => Ok(pages.notices.done(
            &visitor,
            "/notes",
            "The memory is deleted. Your colleagues' lessons are memories of their own now.",
        )),
        Err(why) if has_changed => {
            Err(Problem::page(StatusCode::CONFLICT, "The note was not deleted", why.to_string()))
        }
        Err(why) => Err(why.into()),
    }
}
