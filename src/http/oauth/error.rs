//! OAuth's errors, and the one place where they become replies. Inner causes go to the log only.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde_json::{Value, json};

use crate::db;
use crate::identity::Unconfirmed;
use crate::net::BodyError;
use crate::quota::ThrottleError;
use crate::util::clock::whole_seconds;

#[derive(Debug)]
pub struct Error {
    pub status: StatusCode,
    pub code: &'static str,
    pub description: String,
    retry_after: Option<Duration>,
}

impl Error {
    pub fn new(code: &'static str, description: impl Into<String>) -> Error {
        Error { status: StatusCode::BAD_REQUEST, code, description: description.into(), retry_after: None }
    }

    pub fn invalid_request(description: impl Into<String>) -> Error {
        Error::new("invalid_request", description)
    }

    pub fn invalid_grant(description: &str) -> Error {
        Error::new("invalid_grant", description)
    }

    pub fn invalid_client(description: impl Into<String>) -> Error {
        Error { status: StatusCode::UNAUTHORIZED, ..Error::new("invalid_client", description) }
    }

    fn throttled(wait: Duration) -> Error {
        let error = Error::new("temporarily_unavailable", "too many requests; try again shortly");
        Error { status: StatusCode::TOO_MANY_REQUESTS, retry_after: Some(wait), ..error }
    }

    pub fn internal(cause: impl std::fmt::Display) -> Error {
        tracing::error!(%cause, "an OAuth request failed");
        Error {
            status: StatusCode::SERVICE_UNAVAILABLE,
            ..Error::new("temporarily_unavailable", "Postern cannot answer now; try again later")
        }
    }
}

impl From<db::Error> for Error {
    fn from(error: db::Error) -> Error {
        Error::internal(error)
    }
}

impl From<ThrottleError> for Error {
    fn from(error: ThrottleError) -> Error {
        match error {
            ThrottleError::Exceeded(wait) => Error::throttled(wait),
            ThrottleError::Busy => Error::throttled(Duration::from_secs(1)),
            ThrottleError::Db(error) => error.into(),
        }
    }
}

impl From<Unconfirmed> for Error {
    fn from(why: Unconfirmed) -> Error {
        match why {
            Unconfirmed::SignInAgain(_) => Error::invalid_grant(&why.to_string()),
            Unconfirmed::Unreachable => Error {
                status: StatusCode::SERVICE_UNAVAILABLE,
                ..Error::new("temporarily_unavailable", why.to_string())
            },
            Unconfirmed::Db(error) => error.into(),
        }
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Error {
        Error { status: error.status(), ..Error::invalid_request(error.to_string()) }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        // RFC 6749 §5.2.
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Basic realm=\"postern\"")]);
        let retry = self.retry_after.map(|wait| [(header::RETRY_AFTER, whole_seconds(wait))]);
        (self.status, challenge, retry, private(json!({ "error": self.code, "error_description": self.description })))
            .into_response()
    }
}

/// RFC 6749 §5.1: no cache may keep it.
pub fn private(body: Value) -> Response {
    ([(header::CACHE_CONTROL, "no-store"), (header::PRAGMA, "no-cache")], Json(body)).into_response()
}
