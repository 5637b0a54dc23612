//! Reads a whole body, up to a size.

use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;

/// Enough for any form or OAuth document.
pub const SMALL_BODY: ByteSize = ByteSize::kib(64);
/// An admin may send a whole policy or tick every tool, and a note may be long.
pub const ADMIN_BODY: ByteSize = ByteSize::mib(1);

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the body is larger than the limit of {0}")]
    TooLarge(ByteSize),
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("the connection broke before the body ended")]
    Broken,
}

impl BodyError {
    pub fn status(&self) -> StatusCode {
        match self {
            BodyError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            BodyError::TooSlow => StatusCode::REQUEST_TIMEOUT,
            BodyError::Broken => StatusCode::BAD_REQUEST,
        }
    }
}

pub async fn read_request(body: axum::body::Body, limit: ByteSize, timeout: Duration) -> Result<Bytes, BodyError> {
    tokio::time::timeout(timeout, read(body, limit)).await.unwrap_or(Err(BodyError::TooSlow))
}

pub async fn read_reply(reply: reqwest::Response, limit: ByteSize) -> Result<Bytes, BodyError> {
    read(reqwest::Body::from(reply), limit).await
}

pub async fn read<B>(body: B, limit: ByteSize) -> Result<Bytes, BodyError>
where
    B: Body<Error: Into<tower::BoxError>>,
{
    if body.size_hint().lower() > limit.as_u64() {
        return Err(BodyError::TooLarge(limit));
    }
    match Limited::new(body, limit.as_u64().try_into().unwrap_or(usize::MAX)).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(BodyError::TooLarge(limit)),
        Err(_) => Err(BodyError::Broken),
    }
}

/// Whether `Content-Type` is `expected`, whatever its parameters.
pub fn has_media_type(headers: &HeaderMap, expected: &str) -> bool {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value.and_then(|value| value.split(';').next()).is_some_and(|found| found.trim().eq_ignore_ascii_case(expected))
}
