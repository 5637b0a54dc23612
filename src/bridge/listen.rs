//! The stream on which a legacy server speaks unasked.

use std::sync::Arc;
use std::time::Duration;

use super::exchange;
use super::relay::Shared;
use super::remote::BOUNDS;
use crate::upstream::mcp_client::{Events, Position, is_event_stream};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Keeps the GET stream open (2025-11-25, Transports, "Listening for Messages from the Server").
pub async fn listen(shared: Arc<Shared>) {
    let (headers, mut position, mut pause) = (shared.session.headers(), Position::default(), SHORTEST_PAUSE);
    loop {
        match shared.remote.listen(&headers, &position).await {
            Ok(response) if is_event_stream(&response) => {
                let mut events = Events::of(response, BOUNDS);
                while let Ok(Some(message)) = events.next(&mut position).await {
                    if exchange::messages(&message).is_some() {
                        shared.stdout.write(&message);
                    }
                }
                pause = position.retry.unwrap_or_default().max(SHORTEST_PAUSE);
            }
            // The server offers no stream, or the session is over.
            Ok(response) if matches!(response.status().as_u16(), 200..400 | 404 | 405) => return,
            Ok(_) | Err(_) => pause = pause.saturating_mul(2).min(LONGEST_PAUSE),
        }
        tokio::time::sleep(pause).await;
    }
}
