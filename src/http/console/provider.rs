//! Signing in through the team's identity provider.

use std::net::SocketAddr;

use axum::Form;
use axum::extract::{ConnectInfo, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderMap, StatusCode, header};
use url::form_urlencoded::byte_serialize;

use super::sign_in::Fields;
use super::state::SignInPages;
use crate::config::{Config, Oidc};
use crate::crypto::Token;
use crate::http::html::text::sentence;
use crate::http::html::{Problem, SessionCookie, Visitor};
use crate::identity::passkeys;
use crate::identity::provider::{Callback, Failure};
use crate::util::clock;

/// How people can sign in here.
#[derive(Clone, Copy)]
pub struct Ways<'a> {
    pub password: bool,
    pub passkey: bool,
    /// Its name.
    pub provider: Option<&'a str>,
}

pub async fn leave(
    State(pages): State<SignInPages>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Redirect, Problem> {
    // The provider sends the browser back to the public address, where this one's cookie would be missing.
    let base = pages.config.public_url();
    if headers.get(header::ORIGIN).is_some_and(|origin| *origin != base && origin != "null") {
        return Ok(Redirect::to(&format!(
            "{base}/sign-in?next={}",
            String::from_iter(byte_serialize(fields.next().as_bytes()))
        )));
    }
    let url = pages.identity.leave_for_provider(&browser(&visitor), fields.next(), peer.ip(), clock::now()).await?;
    Ok(Redirect::to(url.as_str()))
}

pub async fn callback(
    State(pages): State<SignInPages>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    Query(callback): Query<Callback>,
) -> Result<Response, Problem> {
    let (session, next) =
        pages.identity.return_from_provider(&browser(&visitor), callback, peer.ip(), clock::now()).await?;
    Ok((SessionCookie::new(&pages.config).set(&session), Redirect::to(&next)).into_response())
}

/// The CSRF token follows from the cookie, so no other browser can show it.
fn browser(visitor: &Visitor) -> Token {
    visitor.browser.as_str().into()
}

impl Ways<'_> {
    pub fn of(config: &Config) -> Ways<'_> {
        let passkey = config.local_passwords && passkeys::unavailable(config).is_none();
        Ways { password: config.local_passwords, passkey, provider: config.oidc.as_ref().map(Oidc::name) }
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
                "Postern got no usable answer from it. Try again in a moment. An admin can find the cause in the log, or with `postern oidc check`.",
            ),
            Failure::Db(error) => error.into(),
        }
    }
}
