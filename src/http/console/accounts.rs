//! Connecting a person's own account at an upstream, and disconnecting it.

use std::sync::Arc;

use askama::Template;
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::future::join_all;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::state::AccountPages;
use crate::audit::Record;
use crate::crypto::Token;
use crate::db;
use crate::http::html::page::{Fields, render_refused};
use crate::http::html::text::{Quoting, sentence};
use crate::http::html::{Problem, Visitor, render};
use crate::identity::{User, members};
use crate::upstream::AccountState;
use crate::upstream::credentials::{Callback, ConnectError, OAuth, connect_path, is_connect_tag};
use crate::util::clock;

/// A row of the home page.
pub struct Account {
    pub upstream: String,
    pub takes_key: bool,
    pub state: AccountState,
    /// In full, because the server sends the browser back to the public address, wherever it set out from.
    pub connect_url: String,
}

#[derive(Template)]
#[template(path = "key.html")]
struct KeyPage<'a> {
    visitor: &'a Visitor,
    upstream: &'a str,
    error: Option<String>,
}

#[derive(Deserialize)]
pub struct Link {
    #[serde(rename = "for")]
    tag: Option<String>,
    scope: Option<String>,
}

#[derive(Deserialize)]
pub struct Entered {
    key: Token,
}

/// A GET may begin this, because its link is signed for the one user who may follow it.
pub async fn connect(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
    Query(link): Query<Link>,
) -> Result<Response, Problem> {
    let (user, session) = visitor.session()?;
    pages.check_reaches(user, &upstream).await?;
    let (scope, takes_key) = (link.scope.as_deref(), pages.upstreams.takes_key(&upstream));
    match link.tag {
        Some(tag) if !is_connect_tag(&pages.signer, &tag, &upstream, &user.id, scope) => {
            let message = format!(
                "It was made for someone other than {}. Connect your own account on the home page.",
                user.email
            );
            Err(Problem::page(StatusCode::FORBIDDEN, "This link is not yours", message))
        }
        _ if takes_key => Ok(render(&KeyPage { visitor: &visitor, upstream: &upstream, error: None })),
        None => Ok(Redirect::to("/").into_response()),
        Some(_) => Ok(Redirect::to(pages.oauth(&upstream)?.begin(user, session, scope, clock::now()).await?.as_str())
            .into_response()),
    }
}

pub async fn set_key(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
    Fields(Entered { key }): Fields<Entered>,
) -> Result<Response, Problem> {
    let user = visitor.signed_in()?;
    pages.check_reaches(user, &upstream).await?;
    match pages.upstreams.set_key(&upstream, user, &key, event("upstream.connected", user, &upstream)).await {
        Ok(()) => {
            let is_tested = pages.upstreams.tests_keys(&upstream);
            let news = if is_tested { "works, and is stored" } else { "is stored. Your first call will try it" };
            Ok(pages.notices.done(&visitor, "/", &format!("Your key for {upstream} {news}.")))
        }
        Err(ConnectError::Db(error)) => Err(error.into()),
        Err(error) => Ok(render_refused(&KeyPage {
            visitor: &visitor,
            upstream: &upstream,
            error: Some(sentence(&error.to_string())),
        })),
    }
}

pub async fn callback(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
    Query(callback): Query<Callback>,
) -> Result<Redirect, Problem> {
    let (user, session) =
        visitor.session().map_err(|_| ConnectError::Refused("this attempt began in another browser"))?;
    pages.oauth(&upstream)?.finish(user, session, callback, clock::now()).await?;
    pages.upstreams.await_listing(&upstream, &user.id).await;
    Ok(Redirect::to("/"))
}

pub async fn disconnect(
    State(pages): State<AccountPages>,
    visitor: Visitor,
    Path(upstream): Path<String>,
) -> Result<Redirect, Problem> {
    let user = visitor.signed_in()?;
    pages.upstreams.credentials(&upstream).ok_or_else(Problem::not_found)?;
    pages.upstreams.disconnect(&upstream, user, event("upstream.disconnected", user, &upstream)).await?;
    Ok(Redirect::to("/"))
}

pub async fn client_document(
    State(pages): State<AccountPages>,
    Path(upstream): Path<String>,
) -> Result<Json<Value>, Problem> {
    Ok(Json(pages.oauth(&upstream)?.client_document()))
}

fn event(name: &str, user: &User, upstream: &str) -> Record {
    Record::event(clock::now(), name, Some(&user.email), json!({ "upstream": upstream }))
}

impl AccountPages {
    /// Each as it is now. They are asked together, so a slow one holds up the page only once.
    pub(super) async fn of(&self, user: &User) -> db::Result<Vec<Account>> {
        let account = async |name: String| Account {
            state: self.upstreams.account_state(&name, &user.id).await,
            takes_key: self.upstreams.takes_key(&name),
            connect_url: self.connect_url(&name, user),
            upstream: name,
        };
        Ok(join_all(self.names(user).await?.into_iter().map(account)).await)
    }

    /// `None` unless they have yet to connect there.
    pub(super) async fn link_if_needed(&self, user: &User, upstream: &str) -> db::Result<Option<String>> {
        let is_needed = self.upstreams.needs_connecting(upstream, &user.id)
            && self.names(user).await?.iter().any(|name| name == upstream);
        Ok(is_needed.then(|| self.connect_url(upstream, user)))
    }

    fn connect_url(&self, upstream: &str, user: &User) -> String {
        let scope = self.upstreams.missing_scope(upstream, &user.id);
        self.config.public_url() + &connect_path(&self.signer, upstream, &user.id, scope.as_deref())
    }

    /// The upstreams that take an account of one's own, where the person's roles reach or one is connected.
    async fn names(&self, user: &User) -> db::Result<Vec<String>> {
        let (member, policy) = (members::of(&self.db, &user.id).await?, self.policies.get());
        let personal = self.upstreams.names().filter(|name| self.upstreams.credentials(name).is_some());
        Ok(personal
            .filter(|name| !self.upstreams.needs_connecting(name, &user.id) || policy.reaches(&member, name))
            .collect())
    }

    async fn check_reaches(&self, user: &User, upstream: &str) -> Result<(), Problem> {
        self.names(user).await?.iter().any(|name| name == upstream).then_some(()).ok_or_else(Problem::not_found)
    }

    fn oauth(&self, upstream: &str) -> Result<Arc<OAuth>, Problem> {
        self.upstreams
            .credentials(upstream)
            .and_then(|credentials| credentials.oauth().cloned())
            .ok_or_else(Problem::not_found)
    }
}

impl From<ConnectError> for Problem {
    fn from(error: ConnectError) -> Problem {
        let title = "The account was not connected";
        match error {
            ConnectError::Refused(why) => Problem::page(StatusCode::BAD_REQUEST, title, sentence(why)),
            ConnectError::NotGranted(_) | ConnectError::KeyFailed(_) => {
                Problem::page(StatusCode::BAD_REQUEST, title, sentence(&error.to_string()))
            }
            ConnectError::Upstream(cause) => {
                tracing::warn!(cause, "an account could not be connected");
                Problem::page(StatusCode::BAD_GATEWAY, title, format!("The server could not be used: {cause}."))
            }
            ConnectError::Db(error) => error.into(),
        }
    }
}
