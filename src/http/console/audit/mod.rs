//! The audit for admins, and each person's own calls: one list and one detail view serve both.

mod changes;
pub mod export;
pub mod list;
pub mod record;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;
use url::form_urlencoded;

use super::guard::plain_query;
use crate::audit::Criteria;
use crate::audit::outcome::{FAILURES, REFUSALS};
use crate::http::html::Problem;
use crate::http::html::text::sentence;
use crate::util::clock::Time;

/// The query string, less the console's own messages. A misspelt filter is refused, or it would find too much.
pub struct Search(Criteria);

impl<S: Sync> FromRequestParts<S> for Search {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Search, Problem> {
        let query = plain_query(parts.uri.query().unwrap_or_default());
        serde_html_form::from_str(&query).map(Search).map_err(|error| misread(error.to_string()))
    }
}

fn misread(cause: String) -> Problem {
    Problem::page(StatusCode::BAD_REQUEST, "This search cannot be read", sentence(&cause))
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Everyone,
    Own,
}

impl View {
    fn path(self) -> &'static str {
        match self {
            View::Everyone => "/admin/audit",
            View::Own => "/calls",
        }
    }

    fn title(self) -> &'static str {
        match self {
            View::Everyone => "Audit",
            View::Own => "Your calls",
        }
    }

    fn link(self, field: &str, value: &str) -> String {
        link(self.path(), [(field, value)])
    }
}

/// The audit, narrowed by these fields.
pub fn search<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    link(View::Everyone.path(), pairs)
}

fn link<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// A tag's class.
pub fn tone(outcome: &str) -> &'static str {
    match outcome {
        _ if REFUSALS.contains(&outcome) => "warn",
        _ if FAILURES.contains(&outcome) => "bad",
        _ => "",
    }
}

/// In UTC.
pub fn written(time: &Time, format: &str) -> String {
    jiff::Timestamp::from_millisecond(time.0)
        .map_or_else(|_| time.to_string(), |time| time.strftime(format).to_string())
}
