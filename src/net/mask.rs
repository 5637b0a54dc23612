//! A URL without the parts that may hold a key.

use std::sync::LazyLock;

use http::HeaderMap;
use http::header::LOCATION;
use regex::Regex;
use url::{Position, Url};

use crate::util::text::pattern;

pub const HIDDEN: &str = "***";

/// A key can look like any word, so only a path segment made of these is shown.
static ORDINARY: LazyLock<Regex> = LazyLock::new(|| {
    let word = concat!(
        r"mcp|sse|api|apis|http|stream|streamable|streaming|rpc|jsonrpc|json|messages?|events?|servers?|services?|",
        r"tools?|toolsets?|gateway|proxy|connect|endpoint|public|internal|latest|alpha|beta|preview|read|only|readonly|",
        r"all|default|docs|openapi|swagger|spec|ya?ml|rest|keys?|tokens?|[a-z]|v[0-9]{1,2}((alpha|beta)[0-9]?)?",
    );
    pattern(&format!(r"^_?(({word})([-_.]({word})){{0,2}})?$"))
});

/// With `***` for its credentials, its query, and each segment of its path that is not an ordinary word.
pub fn masked(url: &Url) -> String {
    let (mut url, has_user) = (url.clone(), !url.username().is_empty() || url.password().is_some());
    let _ = (url.set_password(None), url.set_username(if has_user { HIDDEN } else { "" }));
    let segments = url.path().split('/').map(|segment| if ORDINARY.is_match(segment) { segment } else { HIDDEN });
    url.set_path(&Vec::from_iter(segments).join("/"));
    url.set_query(url.query().map(|_| HIDDEN));
    url.set_fragment(None);
    url.into()
}

pub fn has_mask(url: &Url) -> bool {
    let mut parts = url.path().split('/').chain(url.query().unwrap_or_default().split('&'));
    url.username() == HIDDEN || parts.any(|part| part == HIDDEN)
}

/// Where a redirect leads, without its query or what it repeats of the hidden parts of `configured`.
pub fn redirect_target(configured: &Url, from: &Url, headers: &HeaderMap) -> Option<String> {
    let to = from.join(headers.get(LOCATION)?.to_str().ok()?).ok().filter(Url::has_host)?;
    let given = configured.path().split('/').chain(configured.query().unwrap_or_default().split(['&', '=']));
    let hidden = Vec::from_iter(given.filter(|part| !ORDINARY.is_match(part)));
    let path = to.path().split('/').map(|part| if hidden.iter().any(|key| part.contains(key)) { HIDDEN } else { part });
    let (host, path) = (&to[Position::BeforeHost..Position::AfterPort], Vec::from_iter(path).join("/"));
    Some(format!("{}://{host:.300}{path:.200}", to.scheme()))
}
