//! The session cookie, and the paths that a browser sends it to.
//!
//! Cookies ignore ports (RFC 6265 §8.5), so on loopback one for `/` would also go to an editor's
//! callback. There it is set once for each section of the pages instead.

use axum::response::AppendHeaders;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use http::{HeaderMap, HeaderName, header};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::Config;
use crate::crypto::Token;
use crate::identity::sessions;
use crate::net;

/// The first segment of every page's path. A test checks these against the routes.
const SECTIONS: [&str; 14] = [
    "/account",
    "/admin",
    "/approvals",
    "/authorize",
    "/boards",
    "/calls",
    "/connect",
    "/editors",
    "/home",
    "/invite",
    "/notes",
    "/setup",
    "/sign-in",
    "/sign-out",
];

type SetCookies = AppendHeaders<Vec<(HeaderName, String)>>;

#[derive(Clone, Copy)]
pub struct SessionCookie {
    is_secure: bool,
    /// Set for each of [`SECTIONS`], and not for `/`.
    pub is_scoped: bool,
}

impl SessionCookie {
    pub fn new(config: &Config) -> SessionCookie {
        let base = config.public_url();
        let is_secure = base.starts_with("https:");
        // A gateway on plain http may also be opened on loopback, through a tunnel.
        SessionCookie { is_secure, is_scoped: !is_secure || Url::parse(&base).is_ok_and(|url| net::is_loopback(&url)) }
    }

    /// Whether a browser could send it to this redirect URI.
    pub fn reaches(self, callback: &Url) -> bool {
        let path = percent_decode_str(callback.path()).decode_utf8_lossy();
        let is_under =
            |section: &str| path.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_local = matches!(callback.scheme(), "http" | "https") && net::is_loopback(callback);
        self.is_scoped && is_local && SECTIONS.into_iter().any(is_under)
    }

    pub fn read(self, headers: &HeaderMap) -> Option<Token> {
        values(headers, self.name()).find(|value| !self.is_exposed(value)).map(|value| value.as_str().into())
    }

    pub fn set(self, token: &Token) -> SetCookies {
        let paths = if self.is_scoped { &SECTIONS[..] } else { &["/"] };
        let set = |path: &&str| (header::SET_COOKIE, self.cookie(self.name(), token.expose(), path).to_string());
        AppendHeaders(paths.iter().map(set).collect())
    }

    /// Removes the cookie that an earlier version set for `/`, if the request has one.
    pub fn remove_exposed(self, headers: &HeaderMap) -> Option<SetCookies> {
        let name = self.name_for_root();
        values(headers, name).any(|value| self.is_exposed(&value)).then(|| {
            let mut removal = self.cookie(name, "", "/");
            removal.set_max_age(Duration::ZERO);
            AppendHeaders(vec![(header::SET_COOKIE, removal.to_string())])
        })
    }

    /// A session without the prefix was set for `/`, so any callback may have it.
    fn is_exposed(self, value: &str) -> bool {
        self.is_scoped && !value.starts_with(sessions::PREFIX)
    }

    fn name(self) -> &'static str {
        if self.is_secure && self.is_scoped { "__Secure-postern" } else { self.name_for_root() }
    }

    /// `__Host-` keeps a neighbouring subdomain from planting a cookie, and needs the path `/`.
    fn name_for_root(self) -> &'static str {
        if self.is_secure { "__Host-postern" } else { "postern" }
    }

    fn cookie<'a>(self, name: &'a str, value: &'a str, path: &'a str) -> Cookie<'a> {
        // Lax, because editors open the consent and approval pages from other sites.
        Cookie::build((name, value)).path(path).http_only(true).same_site(SameSite::Lax).secure(self.is_secure).build()
    }
}

fn values(headers: &HeaderMap, name: &str) -> impl Iterator<Item = String> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.filter(move |cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}
