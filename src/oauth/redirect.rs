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
    let without_port = |uri: &str| {
        let mut url = parse(uri).ok().filter(|url| url.scheme() == "http" && !uri.contains("/."))?;
        url.set_port(None).ok().map(|()| url)
    };
    registered == asked || without_port(registered).is_some_and(|registered| Some(registered) == without_port(asked))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_port_may_differ() {
        assert!(matches("http://localhost/callback", "http://localhost:50123/callback"));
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
}
