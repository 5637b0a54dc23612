//! The page on which a person approves or denies one call.

use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::{Path, State as Shared};
use axum::response::{Redirect, Response};
use http::StatusCode;
use serde::Deserialize;

use super::text::roughly;
use super::{Choice, Console, Problem, Visible, Visitor, render};
use crate::approval::{Approval, State};
use crate::clock;
use crate::identity::User;
use crate::mcp::{Object, json};

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    visitor: &'a Visitor,
    email: &'a str,
    approval: &'a Approval,
    description: Option<&'a str>,
    arguments: Vec<Argument<'a>>,
    extras: Option<String>,
    lost: Option<String>,
    age: String,
    time_left: String,
}

struct Argument<'a> {
    name: &'a str,
    /// So that the text `5` is not taken for the number.
    is_text: bool,
    value: String,
}

#[derive(Deserialize)]
pub struct Decided {
    decision: Choice,
}

pub async fn show(
    Shared(console): Shared<Arc<Console>>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    let approval = console.own_approval(user, &id).await?;
    let stored = console.approvals.stored_call(&approval).await?;
    let (definition, arguments) =
        (Object::parse(&stored.definition).unwrap_or_default(), Object::parse(&stored.arguments));
    // An approval of arguments that were not shown would be worthless.
    let arguments = arguments.ok_or_else(|| {
        Problem::page(
            StatusCode::UNPROCESSABLE_ENTITY,
            "This call cannot be shown",
            "Its arguments are not readable text.",
        )
    })?;
    let lost = match approval.state {
        State::Pending | State::Approved => console.upstreams.preview(&approval.tool, &stored.arguments).await?,
        _ => None,
    };
    Ok(render(&ApprovalPage {
        visitor: &visitor,
        email: &user.email,
        approval: &approval,
        description: definition.text("description").as_deref(),
        arguments: arguments.iter().map(argument).collect(),
        extras: (stored.extras != "{}").then(|| json::indent(&stored.extras)),
        lost,
        age: roughly(now.since(approval.created_at)),
        time_left: roughly(approval.expires_at.since(now)),
    }))
}

pub async fn decide(
    Shared(console): Shared<Arc<Console>>,
    visitor: Visitor,
    Path(id): Path<String>,
    Form(form): Form<Decided>,
) -> Result<Redirect, Problem> {
    let user = visitor.signed_in()?;
    let approval = console.own_approval(user, &id).await?;
    console.approvals.decide(&approval.id, user, form.decision == Choice::Approve, clock::now()).await?;
    Ok(Redirect::to(&approval.url("")))
}

impl Console {
    async fn own_approval(&self, user: &User, id: &str) -> Result<Approval, Problem> {
        self.approvals.get(id, clock::now()).await?.filter(|approval| approval.user_id == user.id).ok_or_else(|| {
            let message =
                format!("Only the person who made a call can approve it, and you are signed in as {}.", user.email);
            Problem::page(StatusCode::NOT_FOUND, "You have no such approval", message)
        })
    }
}

fn argument<'a>((name, value): (&'a str, &str)) -> Argument<'a> {
    match serde_json::from_str(value) {
        Ok(text) => Argument { name, is_text: true, value: text },
        Err(_) => Argument { name, is_text: false, value: json::indent(value) },
    }
}
