//! The home page: how to connect, what waits for approval, and what is connected.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{Redirect, Response};

use super::accounts::Account;
use super::approval::Row;
use super::editors::{self, Editor};
use super::state::HomePages;
use super::toolsets::Offered;
use crate::approval::Allowance;
use crate::guard::Remembered;
use crate::http::html::text::{self, ago, until};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::grants::{self, Grant};
use crate::mcp::Endpoint;
use crate::upstream::AccountState;
use crate::util::clock::{self, Time};

/// Home's second address, for when the session cookie is not sent to `/`.
pub const PATH: &str = "/home";

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    visitor: &'a Visitor,
    now: Time,
    url: &'a str,
    toolsets: Vec<Offered>,
    editors: Vec<Editor>,
    pending: Vec<Row>,
    allowances: Vec<Allowance>,
    remembered: Vec<Remembered>,
    accounts: Vec<Account>,
    grants: Vec<Grant>,
    /// Zero for anyone but an admin.
    waiting_tools: usize,
    without_reviewer: usize,
}

pub async fn show(State(pages): State<HomePages>, visitor: Visitor) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    let url = Endpoint::All.url(&pages.config.public_url());
    Ok(render(&HomePage {
        visitor: &visitor,
        now,
        url: &url,
        toolsets: pages.toolsets.offered(&visitor)?,
        editors: editors::all(&url),
        pending: pages.approvals.rows(pages.approvals.to_decide(&visitor, now).await?).await?,
        allowances: pages.approvals.allowances(user, now).await?,
        remembered: pages.approvals.memory.remembered(user.into(), now).await?,
        without_reviewer: pages.approvals.count_without_reviewer(&visitor).await?,
        accounts: pages.accounts.of(user).await?,
        grants: grants::of_user(&pages.db, user, now)
            .await?
            .into_iter()
            .filter(|grant| grant.client_id.is_some())
            .collect(),
        waiting_tools: if visitor.is_admin() { pages.admin.tool_views.waiting() } else { 0 },
    }))
}

pub async fn revoke(
    State(pages): State<HomePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Redirect, Problem> {
    pages.revoker.revoke_own(&visitor, &id).await?;
    Ok(Redirect::to("/"))
}
