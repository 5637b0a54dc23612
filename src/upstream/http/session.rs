//! Finds out which era a server speaks, and opens a session where it needs one.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::Server;
use super::exchange::{Fault, Rejection, Request};
use crate::mcp::{self, Object, Reply, Version, json, meta};
use crate::upstream::Failure;

/// Some older servers never answer a method that they do not know.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);
const OPEN_PATIENCE: Duration = Duration::from_secs(15);

pub struct Session {
    pub version: Version,
    pub id: Option<HeaderValue>,
    pub has_tools: bool,
}

impl Session {
    /// What this era adds to each request's `_meta`. Postern relays no client capability, so declares none.
    pub fn meta(&self) -> Vec<(&'static str, Option<&'static str>)> {
        static VERSION: LazyLock<String> = LazyLock::new(|| json::quote(Version::MODERN.as_str()));
        static CLIENT: LazyLock<String> = LazyLock::new(|| mcp::implementation().to_string());
        if self.version.is_modern() {
            vec![(meta::VERSION, Some(&VERSION)), (meta::CAPABILITIES, Some("{}")), (meta::CLIENT, Some(&CLIENT))]
        } else {
            Vec::new()
        }
    }

    pub fn params(&self, cursor: Option<&str>) -> String {
        let meta = Some(Object::default().with(&self.meta())).filter(|_| self.version.is_modern());
        Object::default().with(&[("cursor", cursor), ("_meta", meta.as_deref())])
    }

    /// Whether a rejection means that the server restarted, perhaps into the other era.
    pub fn is_lost(&self, rejection: &Rejection) -> bool {
        match rejection.status {
            StatusCode::NOT_FOUND => self.id.is_some(),
            // The specification says 404, but servers built from the SDKs' examples answer 400. The
            // call is then sent again, so this must be the transport's error and not a tool's.
            StatusCode::BAD_REQUEST => {
                let code = rejection.error.as_deref().and_then(|error| Object::parse(error)?.get("code")?.parse().ok());
                let says = |phrases: &[&str]| phrases.iter().any(|words| rejection.text.to_lowercase().contains(words));
                let forgot_ours = self.id.is_some() && says(&["no valid session id", "invalid session id"]);
                let never_read_it = code.is_some()
                    && !rejection.names_request
                    && says(&["session", "not initialized", "protocol version"]);
                code == Some(-32022)
                    || (matches!(code, None | Some(-32000 | -32001 | -32600)) && (forgot_ours || never_read_it))
            }
            _ => false,
        }
    }
}

impl Server {
    pub(super) async fn session(&self, deadline: Instant) -> Result<Arc<Session>, Failure> {
        match self.session.load_full() {
            Some(session) => Ok(session),
            None => {
                let late = |_| Failure::NotRun("it did not answer in time".into());
                timeout_at(deadline, Box::pin(self.open_once())).await.map_err(late)?
            }
        }
    }

    /// Callers who arrive during an attempt share its outcome.
    async fn open_once(&self) -> Result<Arc<Session>, Failure> {
        let arrived = Instant::now();
        let mut last_failure = self.opening.lock().await;
        if let Some(session) = self.session.load_full() {
            return Ok(session);
        }
        if let Some((_, failure)) = last_failure.as_ref().filter(|(at, _)| *at > arrived) {
            return Err(failure.clone());
        }
        let failure = match timeout(OPEN_PATIENCE, self.open()).await {
            Ok(Ok(session)) => {
                let session = Arc::new(session);
                self.session.store(Some(session.clone()));
                return Ok(session);
            }
            // Whatever became of the handshake, no call has been sent.
            Ok(Err(Fault::Failed(Failure::MayHaveRun(cause)))) => Failure::NotRun(cause),
            Ok(Err(Fault::Failed(failure))) => failure,
            Ok(Err(Fault::Rejected(rejection))) => rejection.into(),
            Err(_) => Failure::NotRun(super::late(OPEN_PATIENCE)),
        };
        *last_failure = Some((Instant::now(), failure.clone()));
        Err(failure)
    }

    async fn open(&self) -> Result<Session, Fault> {
        let modern = Session { version: Version::MODERN, id: None, has_tools: true };
        let patience = PROBE_PATIENCE.min(self.settings.timeout.0 / 2);
        match timeout(patience, self.handshake(&modern, "server/discover", modern.params(None))).await {
            Ok(Ok((result, _)))
                if result["supportedVersions"]
                    .as_array()
                    .is_some_and(|all| all.contains(&json!(Version::MODERN.as_str()))) =>
            {
                return Ok(Session { has_tools: has_tools(&result), ..modern });
            }
            Ok(Err(fault @ Fault::Failed(Failure::NotRun(_) | Failure::RateLimited(_)))) => return Err(fault),
            _ => {}
        }

        // The oldest revision has no version header, and `initialize` is sent without one.
        let unopened = Session { version: Version::V2024_11_05, ..modern };
        let hello = json!({ "protocolVersion": Version::NEWEST_LEGACY.as_str(), "capabilities": {}, "clientInfo": mcp::implementation() });
        let (result, id) = self.handshake(&unopened, "initialize", hello.to_string()).await?;
        let version =
            (result["protocolVersion"].as_str().and_then(Version::known).filter(|version| !version.is_modern()))
                .ok_or_else(|| Failure::NotRun("it speaks no revision of MCP that Postern knows".into()))?;
        let session = Session { version, id, has_tools: has_tools(&result) };
        let initialized = self.post(&session, mcp::notification("notifications/initialized", "{}"));
        initialized.send().await.map_err(|error| Failure::NotRun(crate::net::cause(error)))?;
        Ok(session)
    }

    async fn handshake(
        &self,
        session: &Session,
        method: &'static str,
        params: String,
    ) -> Result<(Value, Option<HeaderValue>), Fault> {
        let refused = || Failure::MayHaveRun(format!("it refused `{method}`")).into();
        match self.exchange(session, Request::plain(&self.next_id(), method, params)).await? {
            (Reply::Result(result), id) => Ok((serde_json::from_str(&result).map_err(|_| refused())?, id)),
            (Reply::Error(_), _) => Err(refused()),
        }
    }
}

fn has_tools(handshake: &Value) -> bool {
    !handshake["capabilities"]["tools"].is_null()
}
