//! Redirect matching. An input is a registered URI, a newline, and the URI that is asked for.

use std::sync::LazyLock;

use postern::parsers::{is_loopback, redirect};
use regex::Regex;
use url::{Position, Url};

pub fn check(input: &str) {
    let (registered, asked) = input.split_once('\n').unwrap_or((input, input));
    for uri in [registered, asked] {
        if let Ok(url) = redirect::parse(uri) {
            is_safe(&url);
            takes_another_port_only_on_loopback(&url);
        }
    }
    let matches = redirect::matches(registered, asked);
    assert_eq!(matches, redirect::matches(asked, registered));
    assert!(matches || registered != asked);
    if matches && registered != asked {
        let [a, b] = [registered, asked].map(|uri| redirect::parse(uri).unwrap());
        assert!(a.scheme() == "http" && is_loopback(&a));
        assert_eq!((a.scheme(), a.host(), a.path(), a.query()), (b.scheme(), b.host(), b.path(), b.query()));
        assert_eq!(around_port(registered), around_port(asked), "two spellings passed for one");
    }
}

/// Judges the address that a browser is sent to, which has the code in it.
fn is_safe(url: &Url) {
    let mut sent = url.clone();
    sent.query_pairs_mut().append_pair("code", "c");
    assert!(sent.as_str().bytes().all(|byte| byte.is_ascii_graphic()), "{sent}");
    let read = Url::parse(sent.as_str()).unwrap();
    assert_eq!((read.scheme(), read.host(), read.port()), (url.scheme(), url.host(), url.port()));
    assert_eq!((read.username(), read.password(), read.fragment()), ("", None, None));
    assert_eq!(read.query_pairs().last(), Some(("code".into(), "c".into())));
    assert!(!["javascript", "data", "file", "blob"].contains(&read.scheme()));
    if read.scheme() == "http" {
        assert!(is_loopback(&read));
    }
}

fn takes_another_port_only_on_loopback(url: &Url) {
    let port = if url.port() == Some(50123) { 9 } else { 50123 };
    let moved = format!("{}:{port}{}", &url[..Position::AfterHost], &url[Position::BeforePath..]);
    // Escapes and the port can take either past the limit on length.
    if redirect::parse(url.as_str()).is_ok() && redirect::parse(&moved).is_ok() {
        assert_eq!(redirect::matches(url.as_str(), &moved), url.scheme() == "http", "{url} and {moved}");
    }
}

/// The text before the port, in any letter case, and after it. An empty path is the same as `/`.
fn around_port(uri: &str) -> (String, &str) {
    static PARTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([^/]*//[^/?]*?)(?::[0-9]*)?(?:/(.*)|(\?.*)|())$").unwrap());
    let [before, after] = PARTS.captures(uri).map_or([uri, ""], |found| found.extract().1);
    (before.to_ascii_lowercase(), after)
}
