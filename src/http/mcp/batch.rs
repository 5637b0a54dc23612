//! Batches, which only 2025-03-26 has. Each member passes the gate as it would alone.

use std::collections::BTreeMap;
use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use bytestring::ByteString;
use futures_util::future::join_all;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use http::StatusCode;

use super::methods::Methods;
use super::respond::{self, Handled};
use super::{Post, Rejection};
use crate::limits::SMALL_REPLY;
use crate::mcp::{Message, RpcError, Version, json};

const LARGEST_BATCH: usize = 100;

pub(super) async fn serve(methods: &Methods, post: &Post, text: &ByteString) -> Result<Response, Rejection> {
    let is_too_long = || RpcError::invalid_request(format!("a batch holds 1 to {LARGEST_BATCH} messages"));
    let Some(members) = json::elements(text) else {
        return Err(Message::parse(text).err().unwrap_or_else(|| RpcError::parse("a broken array")).into());
    };
    if methods.eras.legacy_version(post)? != Version::V2025_03_26 {
        return Err(RpcError::invalid_request("this protocol version has no batches").into());
    }
    if !(1..=LARGEST_BATCH).contains(&members.len()) {
        return Err(is_too_long().into());
    }
    let handled = join_all(members.into_iter().map(|member| async {
        let mut handled = methods.handle(post, text.slice_ref(member), false).await;
        // Replies are taken only as fast as the client reads them.
        if let Ok(Handled::Call(call)) = &mut handled {
            call.detach();
        }
        handled
    }))
    .await;
    let handled = handled.into_iter().map(|handled| {
        handled.unwrap_or_else(|rejection| Handled::Reply { message: rejection.into_message(), session: None })
    });
    let answered = handled.filter(|handled| !matches!(handled, Handled::Accepted | Handled::Stream(_)));
    let replies = FuturesUnordered::from_iter(answered.enumerate().map(|(place, handled)| {
        let calls = methods.calls.clone();
        async move { (place, respond::message(&calls, handled).await) }
    }));
    if replies.is_empty() {
        return Ok(StatusCode::ACCEPTED.into_response());
    }

    // Small replies keep their order. A large one goes first, since others may be waiting for its memory.
    let messages = stream::unfold((replies, BTreeMap::new()), async |(mut replies, mut small)| {
        while let Some((place, message)) = replies.next().await {
            if message.iter().map(Bytes::len).sum::<usize>() > SMALL_REPLY {
                return Some((message, (replies, small)));
            }
            small.insert(place, message);
        }
        small.pop_first().map(|(_, message)| (message, (replies, small)))
    });
    let parts = messages.enumerate().flat_map(|(count, message)| {
        stream::iter([Bytes::from(if count == 0 { "[" } else { "," })].into_iter().chain(message))
    });
    Ok(respond::json(Body::from_stream(parts.chain(stream::iter(["]".into()])).map(Ok::<_, Infallible>))))
}
