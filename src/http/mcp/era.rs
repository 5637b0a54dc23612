//! Which revision a request speaks, and what its client can do.
//!
//! A modern request says so itself. A legacy one carries back the signed note that `initialize`
//! gave it as `Mcp-Session-Id`, and is served without one too.

use std::sync::Arc;

use super::{Post, Sessions};
use crate::calls::Client;
use crate::crypto::{self, Signer};
use crate::mcp::{Capabilities, Kind, LogLevel, Object, RpcError, Version, headers, meta};

const PURPOSE: &str = "mcp session";

#[derive(Clone)]
pub struct Eras {
    pub signer: Signer,
    pub sessions: Arc<Sessions>,
}

impl Eras {
    pub(super) fn client<'a>(
        &self,
        post: &'a Post,
        method: &str,
        params: &Object,
        meta: &Object,
    ) -> Result<Client<'a>, RpcError> {
        let header = headers::single(&post.headers, &headers::VERSION);
        let missing = |key: &str| RpcError::invalid_params(format!("`params._meta` must carry `{key}`"));
        let Some(declared) = meta.text(meta::VERSION) else {
            if method != "initialize" && (self.legacy_version(post)?.is_modern() || method == "server/discover") {
                return Err(missing(meta::VERSION));
            }
            let capabilities = self.session(post).map(|(_, capabilities)| capabilities).unwrap_or_default();
            let log_level = self.sessions.cache.log_level(post).or(Some(LogLevel::INFO));
            return Ok(Client { modern: false, capabilities, log_level, session: post.session() });
        };

        if header != Some(&declared) {
            return Err(RpcError::header_mismatch("MCP-Protocol-Version"));
        }
        if !Version::served(&declared).ok_or_else(|| RpcError::unsupported_version(&declared))?.is_modern() {
            return self.client(post, method, params, &Object::default());
        }
        let capabilities = meta.object(meta::CAPABILITIES).ok_or_else(|| missing(meta::CAPABILITIES))?;
        if headers::single(&post.headers, &headers::METHOD) != Some(method) {
            return Err(RpcError::header_mismatch("Mcp-Method"));
        }
        let name =
            Kind::of(method, params).filter(|kind| !kind.is_completion()).and_then(|kind| params.text(kind.name_key()));
        if name.is_some() && headers::decoded(&post.headers, &headers::NAME) != name {
            return Err(RpcError::header_mismatch("Mcp-Name"));
        }
        let log_level = meta.text(meta::LOG_LEVEL).map(|level| log_level(&level)).transpose()?;
        Ok(Client { modern: true, capabilities: Capabilities::declared(&capabilities), log_level, session: "" })
    }

    /// The version of a request whose body names none.
    pub(super) fn legacy_version(&self, post: &Post) -> Result<Version, RpcError> {
        match post.headers.get(headers::VERSION).map(|value| String::from_utf8_lossy(value.as_bytes())) {
            Some(named) => Version::served(&named).ok_or_else(|| RpcError::unsupported_version(&named)),
            None => Ok(self.session(post).map_or(Version::V2025_03_26, |(version, _)| version)),
        }
    }

    pub(super) fn new_session(&self, version: Version, capabilities: &Object) -> String {
        let mut capabilities = Capabilities::declared(capabilities);
        if version < Version::V2025_11_25 {
            capabilities = capabilities.without(Capabilities::URL);
        }
        self.signer.sign(PURPOSE, &format!("{}.{}.{}", version.as_str(), capabilities.0, crypto::new_id()))
    }

    fn session(&self, post: &Post) -> Option<(Version, Capabilities)> {
        let note = self.signer.verify(PURPOSE, headers::single(&post.headers, &headers::SESSION)?)?;
        let mut parts = note.split('.');
        Some((Version::served(parts.next()?)?, Capabilities(parts.next()?.parse().ok()?)))
    }
}

pub fn log_level(name: &str) -> Result<LogLevel, RpcError> {
    LogLevel::named(name).ok_or_else(|| RpcError::invalid_params(format!("{name:.40} is not a log level")))
}
