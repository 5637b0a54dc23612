//! Event streams: a reply's, and the one on which a legacy server speaks unasked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use super::exchange;
use super::relay::Link;
use crate::net::{self, BodyError};

/// Well above what a gateway lets through by default.
pub const LARGEST_MESSAGE: ByteSize = ByteSize::mib(256);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Events {
    stream: BoxStream<'static, Result<Sse>>,
    /// Bytes since the last event. A stream may last for days, so the limit is on each event.
    unfinished: Arc<AtomicU64>,
}

impl Events {
    pub fn of(response: Response) -> Events {
        let unfinished = Arc::new(AtomicU64::new(0));
        let count = unfinished.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|_| BodyError::Broken)?;
            let before = count.fetch_add(chunk.len() as u64, Ordering::Relaxed);
            if before > LARGEST_MESSAGE.as_u64() { Err(BodyError::TooLarge(LARGEST_MESSAGE)) } else { Ok(chunk) }
        });
        let stream = SseByteStream::new(chunks).map(|event| event.context("the event stream could not be read"));
        Events { stream: stream.boxed(), unfinished }
    }

    pub async fn next(&mut self) -> Result<Option<Sse>> {
        self.unfinished.store(0, Ordering::Relaxed);
        self.stream.try_next().await
    }

    /// Reading to the end returns the connection to the pool.
    pub fn drain(self) {
        tokio::spawn(tokio::time::timeout(SHORTEST_PAUSE, self.stream.try_for_each(|_| async { Ok(()) })));
    }
}

pub fn is_stream(response: &Response) -> bool {
    net::has_media_type(response.headers(), "text/event-stream")
}

/// Empty for an event that carries no message.
pub fn message(event: &Sse) -> &str {
    let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
    event.data.as_deref().filter(|_| is_message).unwrap_or_default()
}

/// Keeps the GET stream open (2025-11-25, Transports, "Listening for Messages from the Server").
pub async fn listen(link: Arc<Link>) {
    let mut headers = link.session.headers();
    let (mut usual_pause, mut pause) = (SHORTEST_PAUSE, SHORTEST_PAUSE);
    loop {
        match link.remote.get(&headers).await {
            Ok(response) if response.status().is_success() && is_stream(&response) => {
                let mut events = Events::of(response);
                while let Ok(Some(event)) = events.next().await {
                    if exchange::messages(message(&event)).is_some() {
                        link.stdout.write(message(&event));
                    }
                    if let Some(id) = event.id.and_then(|id| id.parse().ok()) {
                        headers.insert("last-event-id", id);
                    }
                    usual_pause = event.retry.map_or(usual_pause, Duration::from_millis).max(SHORTEST_PAUSE);
                }
                pause = usual_pause;
            }
            // The server offers no stream, or the session is over.
            Ok(response) if matches!(response.status().as_u16(), 200..400 | 404 | 405) => return,
            Ok(_) | Err(_) => pause = pause.saturating_mul(2).min(LONGEST_PAUSE),
        }
        tokio::time::sleep(pause).await;
    }
}
