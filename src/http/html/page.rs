//! Rendering a page, and the ways in which a request can fail to get one.

use askama::Template;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::text::sentence;
use super::{Visible, Visitor};
use crate::{admin, db};

/// There is no `form-action`: browsers apply it to every redirect after the consent form, and
/// editors' callbacks redirect onward.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The `decision` field of the consent and approval forms.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    Approve,
    Deny,
}

/// A form. Ticked boxes of one name make a `Vec`.
pub struct Fields<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Fields<T>, Problem> {
        parse_form(&read_form(request, state).await?).map(Fields)
    }
}

pub async fn read_form<S: Send + Sync>(request: Request, state: &S) -> Result<Bytes, Problem> {
    Bytes::from_request(request, state).await.map_err(|error| not_accepted(&error.body_text()))
}

pub fn parse_form<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    serde_html_form::from_bytes(body).map_err(|error| not_accepted(&error.to_string()))
}

fn not_accepted(why: &str) -> Problem {
    Problem::page(StatusCode::BAD_REQUEST, "The form was not accepted", sentence(why))
}

pub enum Problem {
    Page { status: StatusCode, title: &'static str, message: String },
    Redirect(Redirect),
}

#[derive(Template)]
#[template(path = "message.html")]
struct MessagePage<'a> {
    visitor: &'a Visitor,
    title: &'a str,
    message: &'a str,
}

/// Shows a new token or link. It is the answer to the form itself, so that no address holds it.
#[derive(Template)]
#[template(path = "secret.html")]
pub struct SecretPage<'a> {
    pub visitor: &'a Visitor,
    pub title: &'a str,
    pub advice: &'a str,
    pub secret: &'a str,
    pub back: &'a str,
}

pub fn render(page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (HEADERS, Html(html)).into_response(),
        Err(error) => {
            tracing::error!(%error, "a page could not be rendered");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

/// A form once more, as it was filled in, under the reason why it was refused.
pub fn render_refused(page: &impl Template) -> Response {
    (StatusCode::BAD_REQUEST, render(page)).into_response()
}

/// The reason to show above a form. Any other error is a page of its own.
pub fn why_refused(error: admin::Error) -> Result<String, Problem> {
    match error {
        admin::Error::Refused(why) => Ok(sentence(&why)),
        other => Err(other.into()),
    }
}

impl Problem {
    pub fn page(status: StatusCode, title: &'static str, message: impl Into<String>) -> Problem {
        Problem::Page { status, title, message: message.into() }
    }

    pub fn not_found() -> Problem {
        Problem::page(StatusCode::NOT_FOUND, "There is no such page", "Check the address, or start from the home page.")
    }

    pub fn sign_in_first(then: &str) -> Problem {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("next", then).finish();
        Problem::Redirect(Redirect::to(&format!("/sign-in?{query}")))
    }
}

impl From<db::Error> for Problem {
    fn from(error: db::Error) -> Problem {
        tracing::error!(%error, "the database failed during a page");
        Problem::page(
            StatusCode::SERVICE_UNAVAILABLE,
            "Postern is unavailable",
            "It cannot reach its database. Try again in a moment.",
        )
    }
}

impl From<admin::Error> for Problem {
    fn from(error: admin::Error) -> Problem {
        match error {
            admin::Error::Refused(why) => Problem::page(StatusCode::BAD_REQUEST, "Nothing was changed", sentence(&why)),
            admin::Error::Missing(what) => Problem::page(StatusCode::NOT_FOUND, "Not found", sentence(&what)),
            admin::Error::Db(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        match self {
            Problem::Redirect(redirect) => redirect.into_response(),
            Problem::Page { status, title, message } => {
                (status, render(&MessagePage { visitor: &Visitor::default(), title, message: &message }))
                    .into_response()
            }
        }
    }
}
