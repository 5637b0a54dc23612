//! The home page: how to connect, what waits for approval, and what is connected.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{Redirect, Response};

use super::accounts::Account;
use super::editors::{self, Editor};
use super::text::roughly;
use super::{Console, Problem, Visible, Visitor, render};
use crate::approval::Approval;
use crate::clock::{self, Time};
use crate::identity::grants::{self, Grant};
use crate::mcp;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    visitor: &'a Visitor,
    now: Time,
    url: &'a str,
    editors: Vec<Editor>,
    pending: Vec<Approval>,
    accounts: Vec<Account>,
    grants: Vec<Grant>,
}

impl HomePage<'_> {
    fn ago(&self, time: &Time) -> String {
        format!("{} ago", roughly(self.now.since(*time)))
    }
}

pub async fn show(State(console): State<Arc<Console>>, visitor: Visitor) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    let url = mcp::endpoint_url(&console.config.public_url(), None);
    Ok(render(&HomePage {
        visitor: &visitor,
        now,
        url: &url,
        editors: editors::all(&url),
        pending: console.approvals.pending(&user.id, now).await?,
        accounts: console.accounts(user).await?,
        grants: grants::of_user(&console.db, user, now).await?,
    }))
}

pub async fn revoke(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Redirect, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    if let Some(grant) = grants::find(&console.db, &id, now).await? {
        if grant.user_id != user.id {
            return Err(Problem::not_found());
        }
        console.admin.revoke(&visitor.by()?, &id.as_str().into()).await?;
    }
    Ok(Redirect::to("/"))
}
