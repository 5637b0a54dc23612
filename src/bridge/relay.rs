//! Takes the editor's lines, and runs each at once unless the protocol orders it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::exchange::Exchange;
use super::mirror::Mirror;
use super::outgoing::{self, Outgoing};
use super::remote::Remote;
use super::session::Session;
use super::stdio::{self, Stdout};
use crate::mcp::response;

/// How long requests may go on after stdin closes.
const GRACE: Duration = Duration::from_secs(5);
const FAREWELL: Duration = Duration::from_secs(1);

/// What every exchange shares.
pub struct Shared {
    pub remote: Remote,
    pub session: Session,
    pub mirror: Mirror,
    pub stdout: Stdout,
}

struct Relay {
    shared: Arc<Shared>,
    tasks: TaskTracker,
    pending: HashMap<String, Pending>,
    /// Fires when the latest step of a legacy handshake is over.
    handshake: Option<CancellationToken>,
    /// Ends subscriptions, which would never finish by themselves.
    closing: CancellationToken,
    out_of_time: CancellationToken,
}

struct Pending {
    /// Fires when the request is cancelled or done.
    over: CancellationToken,
    modern: bool,
}

pub async fn run(remote: Remote) {
    let shared = Shared { remote, session: Session::default(), mirror: Mirror::default(), stdout: Stdout::default() };
    let mut relay = Relay {
        shared: Arc::new(shared),
        tasks: TaskTracker::new(),
        pending: HashMap::new(),
        handshake: None,
        closing: CancellationToken::new(),
        out_of_time: CancellationToken::new(),
    };
    let mut lines = stdio::lines();
    while let Some(line) = relay.shared.stdout.closed.run_until_cancelled(lines.recv()).await.flatten() {
        match line.trim_ascii() {
            [] => {}
            line => match Outgoing::parse(line) {
                Ok(message) => relay.forward(message),
                Err(error) => relay.shared.stdout.write(&response("null", &error.into())),
            },
        }
    }
    relay.finish().await;
}

impl Relay {
    fn forward(&mut self, message: Outgoing) {
        self.pending.retain(|_, pending| !pending.over.is_cancelled());
        let mut modern = self.shared.session.modern_version(&message);
        if message.is("notifications/cancelled") {
            let pending = message.params.get("requestId").and_then(|id| self.pending.remove(&outgoing::key(id)));
            // Closing the connection is the whole of a modern cancellation. A legacy server is told too.
            if pending.inspect(|pending| pending.over.cancel()).map_or(modern.is_some(), |pending| pending.modern) {
                return;
            }
            modern = None;
        }

        let over =
            if message.is("subscriptions/listen") { self.closing.child_token() } else { CancellationToken::new() };
        if let [id] = message.ids.as_slice() {
            self.pending.insert(outgoing::key(id), Pending { over: over.clone(), modern: modern.is_some() });
        }
        // An answer never waits, since the handshake may be waiting for it.
        let after = self.handshake.clone().filter(|_| message.method.is_some() || !message.ids.is_empty());
        if message.is("initialize") || message.is("notifications/initialized") {
            self.handshake = Some(over.clone());
        }

        let (shared, out_of_time) = (self.shared.clone(), self.out_of_time.clone());
        self.tasks.spawn(async move {
            let _done = over.clone().drop_guard();
            let mut exchange = Exchange::new(&shared, &message, modern);
            let run = async {
                if let Some(after) = after {
                    after.cancelled().await;
                }
                exchange.run().await
            };
            let outcome = tokio::select! {
                biased;
                () = over.cancelled() => Ok(()),
                () = out_of_time.cancelled() => Err(anyhow::anyhow!("stdin closed before the server answered")),
                outcome = run => outcome,
            };
            if let Err(cause) = outcome {
                exchange.fail(&cause);
            }
        });
    }

    async fn finish(self) {
        self.closing.cancel();
        self.tasks.close();
        let _ = timeout(GRACE, self.tasks.wait()).await;
        self.out_of_time.cancel();
        let _ = timeout(FAREWELL, self.tasks.wait()).await;
        if let Some(headers) = self.shared.session.end() {
            let _ = timeout(FAREWELL, self.shared.remote.delete(&headers)).await;
        }
    }
}
