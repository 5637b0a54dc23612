//! Rendering a page, and the ways in which a request can fail to get one.

use askama::Template;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::StatusCode;
use serde::Deserialize;
use url::form_urlencoded;

use super::Visitor;
use crate::db;

/// There is no `form-action`: browsers apply it to every redirect after the consent form, and
/// editors' callbacks redirect onward.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'",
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

pub enum Problem {
    Page { status: StatusCode, title: &'static str, message: String },
    Elsewhere(Redirect),
}

#[derive(Template)]
#[template(path = "message.html")]
struct MessagePage<'a> {
    visitor: &'a Visitor,
    title: &'a str,
    message: &'a str,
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

impl Problem {
    pub fn page(status: StatusCode, title: &'static str, message: impl Into<String>) -> Problem {
        Problem::Page { status, title, message: message.into() }
    }

    pub fn not_found() -> Problem {
        Problem::page(StatusCode::NOT_FOUND, "There is no such page", "Check the address, or start from the home page.")
    }

    pub fn sign_in_first(then: &str) -> Problem {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("next", then).finish();
        Problem::Elsewhere(Redirect::to(&format!("/sign-in?{query}")))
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

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        match self {
            Problem::Elsewhere(redirect) => redirect.into_response(),
            Problem::Page { status, title, message } => {
                (status, render(&MessagePage { visitor: &Visitor::default(), title, message: &message }))
                    .into_response()
            }
        }
    }
}
