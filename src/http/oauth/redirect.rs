//! Where a code may be sent.

use url::Url;

use crate::net::is_loopback;

/// Schemes that run or show content instead of handing the code to an app.
const NOT_APPS: [&str; 14] = [
    "javascript",
    "vbscript",
    "livescript",
    "data",
    "blob",
    "file",
    "filesystem",
    "about",
    "view-source",
    "jar",
    "intent",
    "ftp",
    "ws",
    "wss",
];

/// OAuth 2.1 §2.3 and §8.4: https, http on loopback, or an app's own scheme.
pub fn parse(uri: &str) -> Result<Url, &'static str> {
    // The parser would drop these silently, and two spellings would pass for one.
    if uri.len() > 2000 || uri.contains(|c: char| c.is_control() || c.is_whitespace() || c == '\\') {
        return Err("is too long, or has a space, backslash or control character");
    }
    let url = Url::parse(uri).map_err(|_| "is not an absolute URL")?;
    if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        Err("has a fragment or a user name")
    } else if url.scheme() == "http" && !is_loopback(&url) {
        Err("uses plain http off loopback")
    } else if NOT_APPS.contains(&url.scheme()) || wraps_web_address(&url) {
        Err("has a scheme that cannot receive a code")
    } else {
        Ok(url)
    }
}

/// As `microsoft-edge:https://…` does: it looks like an app, and opens a website.
fn wraps_web_address(url: &Url) -> bool {
    let text = url.as_str().to_lowercase();
    !matches!(url.scheme(), "http" | "https")
        && ["http:", "https:", "http%3a", "https%3a"].iter().any(|web| text.contains(web))
}

/// Exact, except that a native app picks its loopback port at the last moment (RFC 8252 §7.3).
pub fn matches(registered: &str, asked: &str) -> bool {
    registered == asked || around_port(registered).is_some_and(|registered| Some(registered) == around_port(asked))
}

/// A loopback redirect's host, and its text after the port. Parsed, `0x7f.1/a/%2e%2e/b` would pass for `127.0.0.1/b`.
fn around_port(uri: &str) -> Option<(String, &str)> {
    let (scheme, rest) = uri.split_once("://")?;
    parse(uri).ok().filter(|_| scheme.eq_ignore_ascii_case("http"))?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host = authority.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(authority);
    Some((host.to_ascii_lowercase(), path.strip_prefix('/').unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_port_may_differ() {
        assert!(matches("http://localhost/callback", "http://localhost:50123/callback"));
        assert!(matches("HTTP://LocalHost/callback", "http://localhost:50123/callback"));
        assert!(matches("http://127.0.0.1:33418/", "http://127.0.0.1:9"));
        for asked in [
            "http://127.0.0.1/callback",
            "http://localhost:1/callback/",
            "http://localhost:1/callback?x",
            "http://localhost:1/x/../callback",
            "http://localhost:1@evil.example/callback",
            "http://localhost.evil.example/callback",
            "https://localhost/callback",
        ] {
            assert!(!matches("http://localhost/callback", asked), "{asked}");
        }
        assert!(!matches("https://app.example/cb", "https://app.example:8443/cb"));
    }

    #[test]
    fn a_path_may_have_a_dot_but_no_other_spelling_matches() {
        assert!(matches("http://[::1]/.well-known/cb", "http://[::1]:9/.well-known/cb"));
        for asked in ["http://0x7f.1:9/cb", "http:127.0.0.1:9/cb", "http://127.0.0.1:9/a/%2e%2e/cb"] {
            assert!(!matches("http://127.0.0.1/cb", asked), "{asked}");
        }
    }
}
