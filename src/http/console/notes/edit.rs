//! Correcting a note.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::builtin;
use crate::builtin::notes::{Note, Update, Visibility};
use crate::http::console::edited::{Typed, changed, hash};
use crate::http::console::state::NotePages;
use crate::http::html::page::{Fields, render_refused};
use crate::http::html::text::Quoting;
use crate::http::html::{Problem, Visitor, render};

const FIELDS: [&str; 4] = ["content", "title", "tags", "private"];

struct Form {
    content: String,
    title: String,
    tags: String,
    private: bool,
    version: i64,
    /// Each field's name, and a hash of what the note has in it.
    originals: Vec<(&'static str, String)>,
}

impl Form {
    /// The note, with what the person has changed.
    fn of(parts: &[Note], typed: &Typed) -> Form {
        let (first, content) = (&parts[0], parts.iter().map(|part| part.content.as_str()).collect());
        let private = if first.is_private() { "true" } else { "" }.into();
        let own: [String; 4] = [content, first.whole_title(parts.len()).into(), first.given_tags().join(", "), private];
        let originals = FIELDS.into_iter().zip(own.iter().map(|text| hash(text))).collect();
        let [content, title, tags, private] =
            std::array::from_fn(|nth| changed(typed, FIELDS[nth]).unwrap_or_else(|| own[nth].clone()));
        Form { content, title, tags, private: !private.is_empty(), version: first.version, originals }
    }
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
    Ok(render(&EditPage { visitor: &visitor, id: parts[0].id, form: &Form::of(&parts, &Typed::new()), refusal: None }))
}

pub async fn submit(
    State(pages): State<NotePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(typed): Fields<Typed>,
) -> Result<Response, Problem> {
    let id = super::id(&id)?;
    let notes =
        pages.upstreams.notes().filter(|_| pages.offers(&visitor, "get_item")).ok_or_else(Problem::not_found)?;
    let form = &Form::of(&notes.whole(&visitor.viewer(), id).await?, &typed);
    let again = |refusal| render_refused(&EditPage { visitor: &visitor, id, form, refusal: Some(refusal) });
    if typed.get("version") != Some(&form.version.to_string()) {
        let why = "Someone has changed this note meanwhile, so nothing was saved. Read it in another tab: what you typed will replace theirs.";
        return Ok(again(why.into()));
    }
    let [content, title, tags, private] = FIELDS.map(|name| changed(&typed, name));
    let visibility = private.map(|private| if private.is_empty() { Visibility::Team } else { Visibility::Private });
    let tags = tags.as_deref().map(super::tags);
    let mut arguments = json!({ "id": id, "content": content, "title": title, "tags": tags, "visibility": visibility });
    arguments.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    let notes = match pages.notes_for(&visitor, "update_note", arguments).await {
        // What was typed is not lost to a quota.
        Err(Problem::Page { status, message, .. }) => return Ok((status, again(message)).into_response()),
        notes => notes?,
    };
    let update = Update { content, title, tags, visibility, expected_version: Some(form.version), ..Update::default() };
    match notes.update(&visitor.author()?, id, update).await {
        Ok(_) => Ok(pages.notices.done(&visitor, &format!("/notes/{id}"), "Saved.")),
        Err(builtin::Problem::Refused(why)) => Ok(again(why)),
        Err(error) => Err(error.into()),
    }
}
