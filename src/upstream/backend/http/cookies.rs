//! One session's cookies, which a load balancer uses to keep the session on one node.

use std::collections::BTreeMap;

use cookie::Cookie;
use cookie::time::OffsetDateTime;
use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;

use crate::util::clock;

/// What servers take in one header.
const MAX_BYTES: usize = 8 << 10;

/// By name. A session speaks to one server, so paths and domains tell nothing apart.
#[derive(Default)]
pub struct Jar(Mutex<BTreeMap<String, String>>);

impl Jar {
    pub fn keep(&self, reply: &HeaderMap) {
        for cookie in reply.get_all(SET_COOKIE).iter().filter_map(|line| Cookie::parse(line.to_str().ok()?).ok()) {
            let has_passed = |end: OffsetDateTime| end.unix_timestamp() <= clock::now().seconds();
            let is_deleted =
                cookie.max_age().map_or(cookie.expires_datetime().is_some_and(has_passed), |age| !age.is_positive());
            let (mut jar, pair) = (self.0.lock(), cookie.stripped().to_string());
            jar.remove(cookie.name());
            if !is_deleted && jar.values().chain([&pair]).map(|pair| pair.len() + 2).sum::<usize>() <= MAX_BYTES {
                jar.insert(cookie.name().to_owned(), pair);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// With those of the `configured` header that the server has not replaced. `None` while the jar is empty.
    pub fn header<'a>(&self, configured: impl FnOnce() -> Option<&'a HeaderValue>) -> Option<HeaderValue> {
        let jar = self.0.lock();
        if jar.is_empty() {
            return None;
        }
        let configured =
            configured().and_then(|header| header.to_str().ok()).into_iter().flat_map(|header| header.split(';'));
        let kept =
            configured.map(str::trim).filter(|pair| !jar.contains_key(pair.split('=').next().unwrap_or_default()));
        let mut header =
            HeaderValue::try_from(Vec::from_iter(kept.chain(jar.values().map(String::as_str))).join("; ")).ok()?;
        header.set_sensitive(true);
        Some(header)
    }
}
