//! The `resource` parameter (RFC 8707): which endpoint a token is for.

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::OAuth;
use super::error::Error;
use super::params::Params;

impl OAuth {
    /// The upstream whose own endpoint is asked for, or `None` for `/mcp`, which is the default.
    pub(super) fn resource(&self, params: &Params) -> Result<Option<String>, Error> {
        let invalid =
            || Error::new("invalid_target", format!("`resource` must be {0}/mcp or one {0}/mcp/UPSTREAM", self.base));
        let mut endpoints = params.all("resource").iter().map(|resource| self.endpoint_named(resource));
        let first = endpoints.next().unwrap_or(Some(None));
        let all_agree = endpoints.all(|other| other == first);
        first.filter(|_| all_agree).ok_or_else(invalid)
    }

    /// Parsing settles letter case, default ports and dot segments.
    pub(super) fn endpoint_named(&self, resource: &str) -> Option<Option<String>> {
        let url = Url::parse(resource).ok()?;
        let is_ours = url[..Position::BeforePath] == self.base && matches!(&url[Position::AfterPath..], "" | "?");
        let path = url.path().strip_prefix('/').filter(|path| is_ours && !path.to_lowercase().contains("%2f"))?;
        self.endpoint_at(&percent_decode_str(path).decode_utf8().ok()?)
    }

    /// `path` has no leading slash. The bare origin stands for `/mcp`.
    pub(super) fn endpoint_at(&self, path: &str) -> Option<Option<String>> {
        match path.strip_suffix('/').unwrap_or(path) {
            "" | "mcp" => Some(None),
            path => path.strip_prefix("mcp/").filter(|name| self.upstreams.has(name)).map(|name| Some(name.to_owned())),
        }
    }
}
