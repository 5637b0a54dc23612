//! The first words of a session, in either era.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use serde_json::json;
use tokio::time::timeout;

use super::{Fault, HttpSession, PROBE_TIMEOUT, Request, Session, Transport};
use crate::mcp::{self, Capabilities, Object, Reply, Version, json};
use crate::upstream::Failure;
use crate::upstream::backend::SharedReply;

const LONGEST_INSTRUCTIONS: usize = 64 << 10;

impl Session {
    /// Whether the server speaks the modern era.
    pub(super) async fn discover(&mut self, max_wait: Duration) -> Result<bool, Fault> {
        self.version = Version::MODERN;
        let result = match timeout(max_wait, self.own_exchange(self.own_request("server/discover", &[]))).await {
            Ok(Ok(Reply::Result(result))) => Object::parse(&result).unwrap_or_default(),
            Ok(Err(fault @ Fault::Failed(Failure::NotRun(_) | Failure::RateLimited(_))))
                if matches!(self.transport, Transport::Http(_)) =>
            {
                return Err(fault);
            }
            _ => return Ok(false),
        };
        self.note(&result);
        let versions = result.get("supportedVersions").and_then(json::elements).unwrap_or_default();
        Ok(versions.into_iter().any(|version| json::unquote(version).as_deref() == Some(Version::MODERN.as_str())))
    }

    /// False if the server refuses.
    pub(super) async fn initialize(&mut self, max_wait: Duration) -> Result<bool, Fault> {
        // The oldest revision has no version header, and `initialize` is sent without one.
        self.version = Version::V2024_11_05;
        let answer = timeout(max_wait, self.own_exchange(self.hello()))
            .await
            .map_err(|_| Failure::NotRun(super::late(max_wait)))?;
        let Reply::Result(result) = answer? else {
            return Ok(false);
        };
        let result = Object::parse(&result).unwrap_or_default();
        self.note(&result);
        self.version = (result.text("protocolVersion").and_then(|version| Version::known(&version)))
            .filter(|version| !version.is_modern())
            .ok_or_else(|| Failure::NotRun("it speaks no revision of MCP that Postern knows".into()))?;

        let initialized = mcp::notification("notifications/initialized", "{}");
        match self.http() {
            Some(http) => http.deliver(self.version, initialized).await?,
            None => self.send(initialized),
        }
        if self.offers("logging") {
            // Each caller's own level is applied on the way to them.
            let _ = self.ask("logging/setLevel", &[("level", Some("\"debug\""))], PROBE_TIMEOUT).await;
        }
        Ok(true)
    }

    /// The server's instructions as JSON text, or `None` if they are not known to be current. A server
    /// without sessions can be replaced unnoticed, so it is asked again.
    pub(super) async fn current_instructions(&self) -> Option<String> {
        if let Some(from_handshake) = self.instructions.lock().take() {
            return Some(from_handshake);
        }
        let http = self.http().filter(|_| matches!(self.transport, Transport::Http(_)) && !self.has_id())?;
        let result = match self.version.is_modern() {
            true => result_of(self.ask("server/discover", &[], PROBE_TIMEOUT).await.ok()?),
            false => self.greet(http.fresh()).await,
        };
        result.as_ref().map(instructions_in)
    }

    /// What the server says to `initialize` on another session, which is then ended.
    pub(super) async fn greet(&self, other: HttpSession) -> Option<Object> {
        let memory = Arc::new(self.demux.memory());
        let answer =
            timeout(PROBE_TIMEOUT, other.exchange(Version::V2024_11_05, self.hello(), &self.demux, &memory)).await;
        other.end(self.version).await;
        result_of(answer.ok()?.ok()?)
    }

    fn hello(&self) -> Request {
        let params = Object::default().with(&[
            ("protocolVersion", Some(&json!(Version::NEWEST_LEGACY.as_str()).to_string())),
            ("capabilities", Some(Capabilities::OWN.as_json())),
            ("clientInfo", Some(&mcp::implementation().to_string())),
        ]);
        Request { id: self.next_id(), method: "initialize", params, headers: HeaderMap::new() }
    }

    fn note(&mut self, result: &Object) {
        self.capabilities = result.object("capabilities").unwrap_or_default();
        *self.instructions.get_mut() = Some(instructions_in(result));
    }
}

fn result_of(reply: SharedReply) -> Option<Object> {
    let Reply::Result(result) = reply else { return None };
    Object::open(result)
}

fn instructions_in(result: &Object) -> String {
    let text = result.text("instructions").unwrap_or_default();
    json::quote(&text[..text.floor_char_boundary(LONGEST_INSTRUCTIONS)])
}
