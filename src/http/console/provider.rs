//! Signing in through the team's identity provider.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Form;
use axum::extract::{ConnectInfo, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;

use super::Console;
use super::sign_in::Fields;
use crate::config::Oidc;
use crate::crypto::Token;
use crate::http::html::text::sentence;
use crate::http::html::{Problem, Visitor};
use crate::identity::provider::{Callback, Failure};
use crate::identity::{Unconfirmed, User};
use crate::util::clock;

/// How people can sign in here.
#[derive(Clone, Copy)]
pub struct Ways<'a> {
    pub password: bool,
    /// Its name.
    pub provider: Option<&'a str>,
}

pub async fn leave(
    State(console): State<Arc<Console>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> Result<Redirect, Problem> {
    let url = console.identity.leave_for_provider(&browser(&visitor), fields.next(), peer.ip(), clock::now()).await?;
    Ok(Redirect::to(url.as_str()))
}

pub async fn callback(
    State(console): State<Arc<Console>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    Query(callback): Query<Callback>,
) -> Result<Response, Problem> {
    let (session, next) =
        console.identity.return_from_provider(&browser(&visitor), callback, peer.ip(), clock::now()).await?;
    Ok((console.cookie().set(&session), Redirect::to(&next)).into_response())
}

/// The CSRF token follows from the cookie, so no other browser can show it.
fn browser(visitor: &Visitor) -> Token {
    visitor.browser.as_str().into()
}

impl Console {
    pub(super) fn ways(&self) -> Ways<'_> {
        Ways { password: self.config.local_passwords, provider: self.config.oidc.as_ref().map(Oidc::name) }
    }

    /// Whose session this is, for a request to `path`.
    pub(super) async fn user_of(&self, session: &Token, path: &str) -> Result<Option<User>, Problem> {
        match self.identity.session_user(session, clock::now()).await {
            Ok(user) => Ok(user),
            Err(Unconfirmed::SignInAgain) => Ok(None),
            // While the provider is down, a person can still sign out, or in to a local account.
            Err(Unconfirmed::Unreachable) if path == "/sign-out" || path.starts_with("/sign-in") => Ok(None),
            Err(Unconfirmed::Unreachable) => Err(Failure::Unreachable.into()),
            Err(Unconfirmed::Db(error)) => Err(error.into()),
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Problem {
        let title = "You were not signed in";
        match failure {
            Failure::NotSetUp => Problem::not_found(),
            Failure::Throttled(wait) => {
                let advice = format!("Too many attempts. Try again in {} seconds.", clock::whole_seconds(wait));
                Problem::page(StatusCode::TOO_MANY_REQUESTS, title, advice)
            }
            Failure::Stale => {
                let advice = "This attempt is used or expired, or it began in another browser. Sign in again.";
                Problem::page(StatusCode::BAD_REQUEST, title, advice)
            }
            Failure::Refused(why) => Problem::page(StatusCode::FORBIDDEN, title, sentence(&why)),
            Failure::Unreachable => Problem::page(
                StatusCode::SERVICE_UNAVAILABLE,
                "The identity provider is unavailable",
                "Postern got no usable answer from it. Try again in a moment. An admin can find the cause in the log.",
            ),
            Failure::Db(error) => error.into(),
        }
    }
}
