//! One call with all that its approver needs, on its own page or among others.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::response::Response;
use http::StatusCode;

use super::call;
use super::summary::shortened;
use crate::approval::{Approval, State};
use crate::builtin::Loss;
use crate::gate::Offer;
use crate::guard::Findings;
use crate::http::console::state::ApprovalPages;
use crate::http::html::text::{exactly, sentence};
use crate::http::html::{Problem, Visitor};
use crate::identity::passkeys;
use crate::limits::{MemoryPermit, SMALL_REQUEST};
use crate::mcp::{Object, json};
use crate::util::clock::Time;

/// How many times over a call is held while its page is made and sent.
const COPIES: usize = 12;
const USUAL_LENGTHS: [u64; 3] = [15 * 60, 3600, 8 * 3600];

pub struct Card {
    pub approval: Approval,
    pub is_own: bool,
    pub may_decide: bool,
    pub description: Option<String>,
    pub call_html: String,
    /// Set if a guard has stopped the call.
    pub findings: Option<Findings>,
    pub lost: Option<Loss>,
    pub earlier_denial: Option<Approval>,
    pub offer: Option<Offer>,
    pub passkey: Passkey,
}

#[derive(PartialEq)]
pub enum Passkey {
    NotNeeded,
    Needed,
    /// It is needed, and the visitor has none.
    Missing,
    /// It is needed, and this is why nobody can have one.
    Unavailable(String),
}

impl ApprovalPages {
    pub(super) async fn card(
        &self,
        visitor: &Visitor,
        approval: Approval,
        may_decide: bool,
        as_json: bool,
        now: Time,
    ) -> Result<Card, Problem> {
        let (user, stored) = (visitor.signed_in()?, self.approvals.stored_call(&approval).await?);
        // An approval of arguments that were not shown would be worthless.
        let call_html = call::html(&approval.id, &stored, as_json).map_err(|_| {
            Problem::page(
                StatusCode::UNPROCESSABLE_ENTITY,
                "This call cannot be shown",
                "Its arguments are not readable.",
            )
        })?;
        let is_to_approve = may_decide && approval.state == State::Pending;
        let passkey = match is_to_approve && self.coverage.needs_passkey(&approval, &visitor.member).await? {
            false => Passkey::NotNeeded,
            true if let Some(why) = passkeys::unavailable(&self.config) => Passkey::Unavailable(sentence(&why)),
            true if passkeys::of_user(&self.db, user).await?.is_empty() => Passkey::Missing,
            true => Passkey::Needed,
        };
        Ok(Card {
            is_own: approval.user_id == user.id,
            may_decide,
            description: Object::parse(&stored.definition).and_then(|it| Some(it.text("description")?.into_owned())),
            call_html,
            findings: self.approvals.findings(&approval).await?,
            lost: if approval.state.is_open() { self.coverage.loss(&approval).await? } else { None },
            earlier_denial: self.approvals.earlier_denial(&approval, now).await?,
            offer: self.coverage.offer(&approval, &stored, &visitor.member).filter(|_| may_decide),
            passkey,
            approval,
        })
    }

    /// For a page that shows calls of this many bytes.
    pub(super) async fn reserve(&self, visitor: &Visitor, bytes: i64) -> Result<MemoryPermit, Problem> {
        let size = usize::try_from(bytes).ok().filter(|size| *size > SMALL_REQUEST).unwrap_or(0);
        self.upstreams.memory.reserve(&visitor.signed_in()?.id, size * COPIES).await.ok_or_else(|| {
            Problem::page(StatusCode::SERVICE_UNAVAILABLE, "Postern is busy", "This page is large. Reload in a moment.")
        })
    }
}

/// Keeps the memory until the browser has the page.
pub async fn holding(memory: MemoryPermit, page: Response) -> Response {
    let (head, body) = page.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    Response::from_parts(head, Body::from(Arc::new(memory).attach(body)))
}

impl Card {
    pub fn can_approve(&self) -> bool {
        self.may_decide
            && self.approval.state == State::Pending
            && matches!(self.passkey, Passkey::NotNeeded | Passkey::Needed)
    }

    pub fn needs_passkey(&self) -> bool {
        self.passkey == Passkey::Needed
    }

    pub fn loss_digest(&self) -> &str {
        self.lost.as_ref().map_or("", |lost| &lost.digest)
    }

    /// The lengths of allowance to choose from, each as a form's value and in words.
    pub fn lengths(&self) -> Vec<(String, String)> {
        let Some(Offer { longest, .. }) = self.offer else { return Vec::new() };
        let shorter = USUAL_LENGTHS.map(Duration::from_secs).into_iter().filter(|length| *length < longest);
        shorter
            .chain([longest])
            .map(|length| (humantime::format_duration(length).to_string(), exactly(length)))
            .collect()
    }
}

/// Each name, with its value shortened.
pub fn values(of: &Object) -> Vec<(&str, String)> {
    of.iter().map(|(name, value)| (name, shortened(&json::unquote(value).unwrap_or(value.into())))).collect()
}
