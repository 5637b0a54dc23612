//! Keeps an open Approvals page up to date. Its script asks, and is answered once something has changed.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, header};
use serde::Deserialize;
use serde_json::json;

use crate::approval::{Approval, WATCH_POLL};
use crate::cluster::Area;
use crate::crypto;
use crate::http::console::state::ApprovalPages;
use crate::http::html::{Problem, Visitor};
use crate::util::clock;

/// A timer in the page would not do: browsers run those of a hidden tab once a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(8);
const TIME_TO_ASK_AGAIN: Duration = Duration::from_secs(3);
/// Sent while the page is in view, or may notify. No link or form on another site can set a header.
const WATCHING: &str = "x-postern-watching";

#[derive(Deserialize)]
pub struct Seen {
    #[serde(default)]
    seen: String,
}

pub async fn changes(
    State(pages): State<ApprovalPages>,
    visitor: Visitor,
    headers: HeaderMap,
    Query(Seen { seen }): Query<Seen>,
) -> Result<Response, Problem> {
    let (user, started) = (visitor.signed_in()?, Instant::now());
    if headers.contains_key(WATCHING) {
        pages.approvals.mark_watching(&user.id, clock::now() + LONGEST_WAIT + TIME_TO_ASK_AGAIN).await?;
    }
    loop {
        let digest = pages.digest(&visitor).await?;
        if digest != seen || started.elapsed() >= LONGEST_WAIT || pages.stopping.is_cancelled() {
            return Ok(([(header::CACHE_CONTROL, "no-store")], Json(json!({ "digest": digest }))).into_response());
        }
        tokio::time::sleep(WATCH_POLL).await;
    }
}

impl ApprovalPages {
    /// Changes with the open approvals and allowances that could be on the visitor's page.
    pub(super) async fn digest(&self, visitor: &Visitor) -> Result<String, Problem> {
        let (user, policy) = (visitor.signed_in()?, self.policies.get());
        let is_theirs = |approval: &&Approval| {
            let may_review = |role: &String| visitor.is_admin() || policy.may_review(&visitor.member, role);
            approval.user_id == user.id || approval.review_role.as_ref().is_some_and(may_review)
        };
        let open = self.approvals.recently_open(clock::now()).await?;
        let open = Vec::from_iter(open.iter().filter(is_theirs));
        let mut shown = Vec::from_iter(open.iter().map(|approval| format!("{} {:?}", approval.id, approval.state)));
        // A change to anyone's roles may give a review its reviewer, or take them away.
        if open.iter().any(|approval| approval.review_role.is_some()) {
            shown.push(Area::Identity.revision(&self.db).await?.to_string());
        }
        let allowances = self.approvals.allowances_of_user(&user.id, clock::now()).await?;
        shown.extend(allowances.iter().map(|allowance| format!("{} {}", allowance.id, allowance.calls)));
        Ok(crypto::sha256_hex([shown.join(" "), visitor.roles.join(" ")].join(" ")))
    }
}
