//! The page on which a person approves or denies one call.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, State as Shared};
use axum::response::{Redirect, Response};
use http::StatusCode;
use serde::Deserialize;

use super::page::Fields;
use super::text::roughly;
use super::{Choice, Console, Problem, Visible, Visitor, render};
use crate::approval::{Approval, Place, State, Verdict};
use crate::clock;
use crate::mcp::{Object, json};

const LONGEST_REASON: usize = 1000;

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    visitor: &'a Visitor,
    approval: &'a Approval,
    is_own: bool,
    may_decide: bool,
    reviewers: String,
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
    #[serde(default)]
    reason: String,
}

pub async fn show(
    Shared(console): Shared<Arc<Console>>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    let (approval, may_decide) = console.approval_for(&visitor, &id).await?;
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
        approval: &approval,
        is_own: approval.user_id == user.id,
        may_decide,
        reviewers: console.policies.get().reviewers(approval.review_role.as_deref().unwrap_or_default()).join(" or "),
        description: definition.text("description").as_deref(),
        arguments: arguments.iter().map(argument).collect(),
        extras: (stored.extras != "{}").then(|| json::indent(&stored.extras)),
        lost: lost.map(|loss| loss.text),
        age: roughly(now.since(approval.created_at)),
        time_left: roughly(approval.expires_at.since(now)),
    }))
}

pub async fn decide(
    Shared(console): Shared<Arc<Console>>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(form): Fields<Decided>,
) -> Result<Redirect, Problem> {
    let (approval, may_decide) = console.approval_for(&visitor, &id).await?;
    if !may_decide {
        let message = "A review is decided by one of the role’s reviewers, and never by the person who made the call.";
        return Err(Problem::page(StatusCode::FORBIDDEN, "Someone else must decide", message));
    }
    // A browser counts a line break as one character, and sends two.
    let reason = form.reason.trim().replace("\r\n", "\n");
    if reason.chars().count() > LONGEST_REASON {
        let message = format!("A reason has at most {LONGEST_REASON} characters. Go back and shorten it.");
        return Err(Problem::page(StatusCode::BAD_REQUEST, "Nothing was decided", message));
    }
    let verdict = Verdict {
        by: visitor.signed_in()?,
        approve: form.decision == Choice::Approve,
        place: Place::Browser,
        comment: Some(&*reason).filter(|reason| !reason.is_empty()),
    };
    console.approvals.decide(&approval, verdict, clock::now()).await?;
    Ok(Redirect::to(&approval.url("")))
}

impl Console {
    /// An approval that the visitor may see, and whether it is theirs to decide.
    async fn approval_for(&self, visitor: &Visitor, id: &str) -> Result<(Approval, bool), Problem> {
        let (user, policy) = (visitor.signed_in()?, self.policies.get());
        if let Some(approval) = self.approvals.get(id, clock::now()).await?
            && let may_decide = approval.may_be_decided_by(user, &visitor.member, &policy)
            && (may_decide || approval.user_id == user.id || approval.decided_by.as_ref() == Some(&user.email))
        {
            return Ok((self.gate.settled(approval).await?, may_decide));
        }
        let message =
            format!("Only its caller and their reviewers can see a call, and you are signed in as {}.", user.email);
        Err(Problem::page(StatusCode::NOT_FOUND, "You have no such approval", message))
    }
}

fn argument<'a>((name, value): (&'a str, &str)) -> Argument<'a> {
    match serde_json::from_str(value) {
        Ok(text) => Argument { name, is_text: true, value: text },
        Err(_) => Argument { name, is_text: false, value: json::indent(value) },
    }
}
