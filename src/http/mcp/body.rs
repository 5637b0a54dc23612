//! Reads a request's body, once there is memory for it.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Post, Rejection};
use crate::config::Limits;
use crate::gate::Refusal;
use crate::limits::{MemoryBudget, REQUEST_COPIES, SMALL_REQUEST};
use crate::mcp::RpcError;
use crate::net::{self, BodyError};

const FREE: u64 = SMALL_REQUEST as u64;

pub(super) async fn read(
    limits: &Limits,
    budget: &Arc<MemoryBudget>,
    post: &mut Post,
    body: Body,
) -> Result<Bytes, Rejection> {
    let (limit, timeout) = (limits.request_body, limits.body_timeout.0);
    match body.size_hint().exact() {
        Some(size) if size <= FREE || size > limit.as_u64() => Ok(net::read_request(body, limit, timeout).await?),
        _ => tokio::time::timeout(timeout, Box::pin(read_large(limits, budget, post, body)))
            .await
            .map_err(|_| BodyError::TooSlow)?,
    }
}

async fn read_large(
    limits: &Limits,
    budget: &Arc<MemoryBudget>,
    post: &mut Post,
    body: Body,
) -> Result<Bytes, Rejection> {
    let declared = body.size_hint().exact();
    let (mut rest, mut head, mut size) = (body.into_data_stream().fuse(), Vec::new(), declared.unwrap_or(0));
    while size <= FREE.min(limits.request_body.as_u64())
        && let Some(chunk) = rest.next().await
    {
        let chunk = chunk.map_err(|_| BodyError::Broken)?;
        size += chunk.len() as u64;
        head.push(Ok(chunk));
    }
    let mut memory = None;
    if size > FREE {
        let expected = usize::try_from(declared.unwrap_or(limits.request_body.as_u64())).unwrap_or(usize::MAX);
        let reserved = budget.reserve(&post.source.caller.user_id, expected.saturating_mul(REQUEST_COPIES));
        memory = Some(reserved.await.ok_or_else(|| Rejection::unavailable(&Refusal::overloaded()))?);
    }
    let body = Body::from_stream(stream::iter(head).chain(rest));
    let body = net::read_request(body, limits.request_body, limits.body_timeout.0).await?;
    post.source.memory = memory.inspect(|memory| memory.shrink_to(body.len() * REQUEST_COPIES)).map(Arc::new);
    Ok(body)
}

impl From<BodyError> for Rejection {
    fn from(error: BodyError) -> Rejection {
        Rejection::new(error.status(), RpcError::invalid_request(error.to_string()))
    }
}
