//! Signing in and out.

use std::net::SocketAddr;

use askama::Template;
use axum::Form;
use axum::extract::{ConnectInfo, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::{StatusCode, header};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::ceremony::WithPasskey;
use super::provider::Ways;
use super::state::SignInPages;
use crate::http::html::text::sentence;
use crate::http::html::{Problem, SessionCookie, Visitor, render};
use crate::identity::passkeys::PasskeyError;
use crate::identity::{SignInError, members, sessions};
use crate::util::clock;

/// It is stored while a stranger is at the provider. Proxies refuse a longer address anyway.
const MAX_NEXT: usize = 8192;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    visitor: &'a Visitor,
    ways: Ways<'a>,
    next: &'a str,
    email: &'a str,
    error: Option<String>,
    needs_setup: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    email: String,
    password: SecretString,
    next: String,
}

impl Fields {
    /// A path of ours, which no browser would read as another host.
    pub fn next(&self) -> &str {
        let is_plain = self.next.len() <= MAX_NEXT && self.next.bytes().all(|byte| byte.is_ascii_graphic());
        let is_path = self.next.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']));
        if is_plain && is_path { &self.next } else { "/" }
    }
}

pub async fn show(
    State(pages): State<SignInPages>,
    visitor: Visitor,
    Query(fields): Query<Fields>,
) -> Result<Response, Problem> {
    if visitor.user.is_some() {
        return Ok(Redirect::to(fields.next()).into_response());
    }
    let needs_setup = !members::has_admin(&pages.db).await?;
    Ok(render(&SignInPage {
        visitor: &visitor,
        ways: Ways::of(&pages.config),
        next: fields.next(),
        email: "",
        error: None,
        needs_setup,
    }))
}

pub async fn submit(
    State(pages): State<SignInPages>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> Result<Response, Problem> {
    let again = |error: String| {
        render(&SignInPage {
            visitor: &visitor,
            ways: Ways::of(&pages.config),
            next: fields.next(),
            email: &fields.email,
            error: Some(error),
            needs_setup: false,
        })
    };
    if !pages.config.local_passwords {
        return Ok((StatusCode::FORBIDDEN, again("Passwords are switched off.".into())).into_response());
    }
    Ok(match pages.identity.sign_in(&fields.email, fields.password.clone(), peer.ip(), clock::now()).await {
        Ok(session) => (SessionCookie::new(&pages.config).set(&session), Redirect::to(fields.next())).into_response(),
        Err(SignInError::Wrong) => {
            (StatusCode::UNAUTHORIZED, again("The email or password is wrong.".into())).into_response()
        }
        Err(SignInError::Throttled(wait)) => {
            let seconds = clock::whole_seconds(wait);
            let page = again(format!("Too many failed attempts. Try again in {seconds} seconds."));
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, seconds)], page).into_response()
        }
        Err(SignInError::Busy) => {
            let page = again("Too many people are signing in. Try again in a moment.".into());
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, 1)], page).into_response()
        }
        Err(SignInError::Db(error)) => return Err(error.into()),
    })
}

pub async fn with_passkey(
    State(pages): State<SignInPages>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    WithPasskey(fields, ceremony): WithPasskey<Fields>,
) -> Result<Response, Problem> {
    let (identity, subject) = (&pages.identity, |_: &str| json!({ "action": "sign in" }));
    if ceremony.is_asking() {
        return Ok(ceremony.ask(identity, &visitor, None, subject).await);
    }
    let signing_in = async {
        let (_, statement) = ceremony.statement(identity, &visitor, subject)?;
        identity.sign_in_with_passkey(statement, &ceremony.assertion, peer.ip(), clock::now()).await
    };
    match signing_in.await {
        Ok(session) => {
            Ok((SessionCookie::new(&pages.config).set(&session), Redirect::to(fields.next())).into_response())
        }
        Err(PasskeyError::Refused(why)) => {
            let (ways, error) = (Ways::of(&pages.config), Some(sentence(&why)));
            let page =
                SignInPage { visitor: &visitor, ways, next: fields.next(), email: "", error, needs_setup: false };
            Ok((StatusCode::UNAUTHORIZED, render(&page)).into_response())
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn sign_out(
    State(pages): State<SignInPages>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> Result<Response, Problem> {
    if let Some(session) = &visitor.cookie {
        pages.identity.sign_out(session, clock::now()).await?;
    }
    let onward = if fields.next.is_empty() {
        Problem::Redirect(Redirect::to("/sign-in"))
    } else {
        Problem::sign_in_first(fields.next())
    };
    Ok((SessionCookie::new(&pages.config).set(&sessions::new_cookie()), onward).into_response())
}
