//! Which era the editor speaks, and what a legacy handshake settled.

use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::outgoing::Outgoing;
use crate::mcp::headers;

#[derive(Default)]
pub struct Session(Mutex<State>);

#[derive(Default)]
struct State {
    /// The session id and the negotiated version.
    headers: HeaderMap,
    /// The version of the latest request, if that was modern.
    modern: Option<String>,
    /// Dropping it closes the GET stream.
    listening: Option<DropGuard>,
}

impl Session {
    /// `None` in the legacy era. A notification names no version, so it follows the requests.
    pub fn modern_version(&self, message: &Outgoing) -> Option<String> {
        let mut state = self.0.lock();
        if message.ids.is_empty() {
            return message.declared.clone().or_else(|| state.modern.clone());
        }
        let negotiated = headers::single(&state.headers, &headers::VERSION);
        let is_modern = !message.is("initialize") && message.declared.as_deref() != negotiated;
        state.modern = message.declared.clone().filter(|_| is_modern);
        state.modern.clone()
    }

    pub fn headers(&self) -> HeaderMap {
        self.0.lock().headers.clone()
    }

    pub fn begin(&self, id: Option<HeaderValue>) {
        let mut state = self.0.lock();
        state.headers = id.map(|id| (headers::SESSION, id)).into_iter().collect();
        state.listening = None;
    }

    /// Gives a token that fires when this session ends.
    pub fn agree(&self, version: Option<&str>) -> CancellationToken {
        let (mut state, ended) = (self.0.lock(), CancellationToken::new());
        if let Some(version) = version.and_then(headers::encode) {
            state.headers.insert(headers::VERSION, version);
        }
        state.listening = Some(ended.clone().drop_guard());
        ended
    }

    /// Gives the session's headers, if the server keeps one and so should be told.
    pub fn end(&self) -> Option<HeaderMap> {
        let state = std::mem::take(&mut *self.0.lock());
        state.headers.contains_key(headers::SESSION).then_some(state.headers)
    }
}
