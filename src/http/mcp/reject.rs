//! A request that is turned away with an HTTP error status.

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};

use super::respond;
use crate::calls::ResumeError;
use crate::db;
use crate::gate::Refusal;
use crate::mcp::{self, RpcError};

pub struct Rejection {
    pub status: StatusCode,
    pub error: Box<RpcError>,
    /// The request's id, if it could be read.
    pub id: Option<String>,
    pub challenge: Option<String>,
}

impl Rejection {
    pub fn new(status: StatusCode, error: RpcError) -> Rejection {
        Rejection { status, error: Box::new(error), id: None, challenge: None }
    }

    pub fn unavailable(refusal: &Refusal) -> Rejection {
        Rejection::new(StatusCode::SERVICE_UNAVAILABLE, refusal.to_rpc_error())
    }

    pub fn of_request(self, id: &str) -> Rejection {
        Rejection { id: Some(id.to_owned()), ..self }
    }

    pub fn into_message(self) -> String {
        mcp::response(self.id.as_deref().unwrap_or("null"), &(*self.error).into())
    }
}

impl From<RpcError> for Rejection {
    fn from(error: RpcError) -> Rejection {
        Rejection::new(StatusCode::BAD_REQUEST, error)
    }
}

impl From<db::Error> for Rejection {
    fn from(error: db::Error) -> Rejection {
        tracing::error!(%error, "the database failed during a request");
        Rejection::unavailable(&Refusal::unavailable())
    }
}

impl From<ResumeError> for Rejection {
    fn from(error: ResumeError) -> Rejection {
        match error {
            ResumeError::NoSuchCall => RpcError::invalid_state().into(),
            ResumeError::TooOften(refusal) => Rejection::new(StatusCode::TOO_MANY_REQUESTS, refusal.to_rpc_error()),
            ResumeError::Db(error) => error.into(),
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(mut self) -> Response {
        let challenge = self.challenge.take().map(|challenge| [(header::WWW_AUTHENTICATE, challenge)]);
        (self.status, challenge, respond::json(self.into_message())).into_response()
    }
}
