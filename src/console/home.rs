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
use crate::identity::users;
use crate::mcp;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    visitor: &'a Visitor,
    now: Time,
    roles: Vec<String>,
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
        roles: users::roles(&console.db, &user.id).await?,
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
    let (user, now) = (visitor.user.as_ref().ok_or_else(|| Problem::sign_in_first("/"))?, clock::now());
    if let Some(grant) = grants::find(&console.db, &id, now).await? {
        if grant.user_id != user.id {
            return Err(Problem::not_found());
        }
        console.identity.revoke(&grant, Some(&user.email), "revoked by its owner", now).await?;
    }
    Ok(Redirect::to("/"))
}
