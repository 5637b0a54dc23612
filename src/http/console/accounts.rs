//! Connecting a person's own account at an upstream, and disconnecting it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::Redirect;
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::state::AccountPages;
use crate::db;
use crate::http::html::text::sentence;
use crate::http::html::{Problem, Visitor};
use crate::identity::{User, members};
use crate::upstream::credentials::{Callback, ConnectError, Credentials, connect_path, is_connect_tag};
use crate::util::clock;

/// A row of the home page.
pub struct Account {
    pub upstream: String,
    pub is_connected: bool,
    pub connect_path: String,
}

#[derive(Deserialize)]
pub struct Link {
    #[serde(default, rename = "for")]
    tag: String,
    scope: Option<String>,
}

/// A GET may begin this, because its link is signed for the one user who may follow it.
pub async fn connect(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
    Query(link): Query<Link>,
) -> Result<Redirect, Problem> {
    let (user, session) = visitor.session()?;
    if !pages.of(user).await?.iter().any(|account| account.upstream == upstream) {
        return Err(Problem::not_found());
    }
    let scope = link.scope.as_deref();
    if !is_connect_tag(&pages.signer, &link.tag, &upstream, &user.id, scope) {
        let message =
            format!("It was made for someone other than {}. Connect your own account on the home page.", user.email);
        return Err(Problem::page(StatusCode::FORBIDDEN, "This link is not yours", message));
    }
    Ok(Redirect::to(pages.credentials(&upstream)?.begin(user, session, scope, clock::now()).await?.as_str()))
}

pub async fn callback(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
    Query(callback): Query<Callback>,
) -> Result<Redirect, Problem> {
    let (user, session) =
        visitor.session().map_err(|_| ConnectError::Refused("this attempt began in another browser"))?;
    pages.credentials(&upstream)?.finish(user, session, callback, clock::now()).await?;
    // So that the editor finds the tools when the person turns back to it.
    let _ = tokio::time::timeout(std::time::Duration::from_secs(5), pages.upstreams.settle(&upstream, &user.id)).await;
    Ok(Redirect::to("/"))
}

pub async fn disconnect(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
) -> Result<Redirect, Problem> {
    let user = visitor.signed_in()?;
    pages.credentials(&upstream)?.disconnect(user, clock::now()).await?;
    // Closes the session that the old token had opened.
    pages.upstreams.refresh_for(&user.id);
    Ok(Redirect::to("/"))
}

pub async fn client_document(
    State(pages): State<AccountPages>,
    Path(upstream): Path<String>,
) -> Result<Json<Value>, Problem> {
    Ok(Json(pages.credentials(&upstream)?.client_document()))
}

impl AccountPages {
    /// The upstreams that take an account of one's own, where the person's roles reach or one is connected.
    pub(super) async fn of(&self, user: &User) -> db::Result<Vec<Account>> {
        let (member, policy) = (members::of(&self.db, &user.id).await?, self.policies.get());
        let accounts =
            self.upstreams.names().filter(|name| self.upstreams.credentials(name).is_some()).map(|name| Account {
                is_connected: !self.upstreams.needs_connecting(&name, &user.id),
                connect_path: connect_path(
                    &self.signer,
                    &name,
                    &user.id,
                    self.upstreams.missing_scope(&name, &user.id).as_deref(),
                ),
                upstream: name,
            });
        Ok(accounts.filter(|account| account.is_connected || policy.reaches(&member, &account.upstream)).collect())
    }

    fn credentials(&self, upstream: &str) -> Result<Arc<Credentials>, Problem> {
        self.upstreams.credentials(upstream).ok_or_else(Problem::not_found)
    }
}

impl From<ConnectError> for Problem {
    fn from(error: ConnectError) -> Problem {
        let title = "The account was not connected";
        match error {
            ConnectError::Refused(why) => Problem::page(StatusCode::BAD_REQUEST, title, sentence(why)),
            ConnectError::NotGranted(_) => Problem::page(StatusCode::BAD_REQUEST, title, sentence(&error.to_string())),
            ConnectError::Upstream(cause) => {
                tracing::warn!(cause, "an account could not be connected");
                Problem::page(StatusCode::BAD_GATEWAY, title, format!("The server could not be used: {cause}."))
            }
            ConnectError::Db(error) => error.into(),
        }
    }
}
