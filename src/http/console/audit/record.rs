//! One record in full.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;

use super::changes::{self, Change, Member};
use super::{View, search, tone, written};
use crate::audit::{Entry, Recorded, outcome};
use crate::http::console::chart;
use crate::http::console::state::AuditPages;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users;
use crate::mcp::json;

#[derive(Template)]
#[template(path = "audit_record.html")]
struct RecordPage<'a> {
    visitor: &'a Visitor,
    view: View,
    entry: &'a Entry,
    changes: Option<Vec<Change>>,
    /// Each with its heading.
    sections: [(&'static str, Vec<Member>); 3],
    is_result_altered: bool,
    /// A link to the other records of its approval.
    approval: Option<String>,
}

pub async fn any(
    State(pages): State<AuditPages>,
    visitor: Visitor,
    Path(seq): Path<String>,
) -> Result<Response, Problem> {
    show(&pages, &visitor, View::Everyone, &find(&pages, &seq).await?).await
}

pub async fn own(
    State(pages): State<AuditPages>,
    visitor: Visitor,
    Path(seq): Path<String>,
) -> Result<Response, Problem> {
    let user = visitor.signed_in()?;
    let entry = find(&pages, &seq).await?;
    if entry.is_event()
        || entry.email.as_ref() != Some(&user.email)
        || entry.time < users::created(&pages.db, user).await?
    {
        return Err(Problem::not_found());
    }
    show(&pages, &visitor, View::Own, &entry).await
}

async fn find(pages: &AuditPages, seq: &str) -> Result<Entry, Problem> {
    pages.audit.find(seq.parse().map_err(|_| Problem::not_found())?).await?.ok_or_else(Problem::not_found)
}

async fn show(pages: &AuditPages, visitor: &Visitor, view: View, entry: &Entry) -> Result<Response, Problem> {
    let (result, is_result_altered) = match pages.audit.result(entry.seq, &entry.detail).await? {
        Recorded::Result(result) => (changes::result_parts(&result), false),
        other => (Vec::new(), matches!(other, Recorded::Altered)),
    };
    let changes = changes::changes(&entry.detail);
    let mut detail = changes::members(&entry.detail);
    detail.retain(|member| !["before", "after"].contains(&member.name.as_str()));
    let approval = detail.iter().find(|member| member.name == "approval_id").filter(|_| view == View::Everyone);
    let approval = approval.map(|id| related(entry, &id.value, &detail));
    // An approved call is kept whole, and can be megabytes long.
    let arguments = entry.arguments.as_deref().unwrap_or("{}");
    json::without_stalling(arguments, || {
        let sections = [("Arguments", changes::members(arguments)), ("What it returned", result), ("Detail", detail)];
        Ok(render(&RecordPage { visitor, view, entry, changes, sections, is_result_altered, approval }))
    })
}

/// From a call to its approval's events, and from one of those to the call.
fn related(entry: &Entry, id: &str, detail: &[Member]) -> String {
    let narrowed = match detail.iter().find(|member| member.name == "tool") {
        Some(tool) if entry.is_event() => ("tool", tool.value.as_str()),
        _ => ("kind", "event"),
    };
    // No approval lasts this long, and the text is looked for in far fewer records.
    let margin = std::time::Duration::from_secs(26 * 3600);
    let [from, to] = [entry.time - margin, entry.time + margin].map(|time| written(&time, "%Y-%m-%dT%H:%M"));
    search([("q", id), narrowed, ("from", &from), ("to", &to)])
}
