//! A request that a server turned away with a 3xx or 4xx status, and so did not run.

use http::StatusCode;

use crate::mcp::{Message, Object, Reply, Version};
use crate::net::{self, Response};
use crate::upstream::Failure;
use crate::upstream::backend::session::{id_of, is_well_formed};

pub struct Rejection {
    pub status: StatusCode,
    /// The JSON-RPC error in the body, if there is one.
    pub error: Option<String>,
    /// That error carries an id, so the server had read the request.
    names_request: bool,
}

impl Rejection {
    pub async fn read(response: Response) -> Rejection {
        let status = response.status();
        let body = net::read(response.into_body(), net::SMALL_BODY).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let (error, names_request) = match Message::parse(&text) {
            Ok(Message::Response { id, reply: reply @ Reply::Error(error) }) if is_well_formed(reply) => {
                (Some(error.to_owned()), id.and_then(id_of).is_some())
            }
            _ => (None, false),
        };
        Rejection { status, error, names_request }
    }

    /// For a lost session the specification says 404, and servers built from the SDKs' examples answer 400.
    pub fn may_mean_lost(&self, version: Version) -> bool {
        // The modern era sends ordinary errors about a request with these statuses.
        let is_ordinary = version.is_modern() && self.names_request && self.code().as_deref() != Some("-32022");
        matches!(self.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) && !is_ordinary
    }

    pub fn is_like(&self, other: &Rejection) -> bool {
        self.status == other.status && self.code() == other.code()
    }

    fn code(&self) -> Option<String> {
        Object::parse(self.error.as_deref()?)?.remove("code")
    }
}

impl From<Rejection> for Failure {
    fn from(Rejection { status, .. }: Rejection) -> Failure {
        let advice = match status.as_u16() {
            401 | 403 => "; an admin should check its `headers` or `auth`",
            300..=399 | 404 | 405 => "; an admin should check its `url`",
            _ => "",
        };
        Failure::NotRun(format!("it answered HTTP {status}{advice}"))
    }
}
