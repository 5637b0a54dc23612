//! The `resource` parameter (RFC 8707): which endpoint a token is for.

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::OAuth;
use super::error::Error;
use super::params::Params;
use crate::mcp::Endpoint;

impl OAuth {
    /// The default is `/mcp`.
    pub(super) fn resource(&self, params: &Params) -> Result<Endpoint, Error> {
        let invalid = || {
            Error::new(
                "invalid_target",
                format!("`resource` must be {}/mcp, or an upstream's or toolset's URL under it", self.base),
            )
        };
        let mut endpoints = params.all("resource").iter().map(|resource| self.endpoint_named(resource));
        let first = endpoints.next().unwrap_or(Some(Endpoint::All));
        let all_agree = endpoints.all(|other| other == first);
        first.filter(|_| all_agree).ok_or_else(invalid)
    }

    /// Parsing settles letter case, default ports and dot segments.
    pub(super) fn endpoint_named(&self, resource: &str) -> Option<Endpoint> {
        let url = Url::parse(resource).ok()?;
        let is_ours = url[..Position::BeforePath] == self.base && matches!(&url[Position::AfterPath..], "" | "?");
        let path = url.path().strip_prefix('/').filter(|path| is_ours && !path.to_lowercase().contains("%2f"))?;
        self.endpoint_at(&percent_decode_str(path).decode_utf8().ok()?)
    }

    /// `path` has no leading slash. The bare origin stands for `/mcp`.
    pub(super) fn endpoint_at(&self, path: &str) -> Option<Endpoint> {
        match path.strip_suffix('/').unwrap_or(path) {
            "" | "mcp" => Some(Endpoint::All),
            path => Some(Endpoint::at(path.strip_prefix("mcp/")?))
                .filter(|endpoint| self.upstreams.has_endpoint(endpoint, &self.policies.get())),
        }
    }
}
