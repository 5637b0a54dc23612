//! Which revision a request speaks, and what its client can do.
//!
//! A modern request says so itself. A legacy one carries back the signed note that `initialize`
//! gave it as `Mcp-Session-Id`, and is served without one too.

use super::{Endpoint, Post};
use crate::mcp::{Elicitation, Object, RpcError, Version, headers, meta};
use crate::secret;

const PURPOSE: &str = "mcp session";

pub struct Client {
    pub modern: bool,
    pub elicitation: Elicitation,
}

impl Endpoint {
    pub(super) fn client(&self, post: &Post, method: &str, params: &Object, meta: &Object) -> Result<Client, RpcError> {
        let header = headers::single(&post.headers, &headers::VERSION);
        let missing = |key: &str| RpcError::invalid_params(format!("`params._meta` must carry `{key}`"));
        let Some(declared) = meta.text(meta::VERSION) else {
            if method != "initialize" && (self.legacy_version(post)?.is_modern() || method == "server/discover") {
                return Err(missing(meta::VERSION));
            }
            let offered = self.session(post).is_some_and(|(_, opens_links)| opens_links);
            return Ok(Client {
                modern: false,
                elicitation: if offered { Elicitation::ByRequest } else { Elicitation::NotOffered },
            });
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
        if method == "tools/call"
            && params.text("name").is_some_and(|name| headers::decoded(&post.headers, &headers::NAME) != Some(name))
        {
            return Err(RpcError::header_mismatch("Mcp-Name"));
        }
        Ok(Client {
            modern: true,
            elicitation: if opens_links(&capabilities) { Elicitation::InResult } else { Elicitation::NotOffered },
        })
    }

    /// The version of a request whose body names none.
    pub(super) fn legacy_version(&self, post: &Post) -> Result<Version, RpcError> {
        match post.headers.get(headers::VERSION).map(|value| String::from_utf8_lossy(value.as_bytes())) {
            Some(named) => Version::served(&named).ok_or_else(|| RpcError::unsupported_version(&named)),
            None => Ok(self.session(post).map_or(Version::V2025_03_26, |(version, _)| version)),
        }
    }

    pub(super) fn new_session(&self, version: Version, capabilities: &Object) -> String {
        let opens_links = version >= Version::V2025_11_25 && opens_links(capabilities);
        self.gate.signer.sign(PURPOSE, &format!("{}.{}.{}", version.as_str(), u8::from(opens_links), secret::new_id()))
    }

    fn session(&self, post: &Post) -> Option<(Version, bool)> {
        let note = self.gate.signer.verify(PURPOSE, headers::single(&post.headers, &headers::SESSION)?)?;
        let (version, rest) = note.split_once('.')?;
        Some((Version::served(version)?, rest.starts_with('1')))
    }
}

fn opens_links(capabilities: &Object) -> bool {
    capabilities.object("elicitation").is_some_and(|modes| modes.object("url").is_some())
}
