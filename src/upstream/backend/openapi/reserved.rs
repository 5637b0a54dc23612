//! The names that no argument may have: they carry credentials, or say where and what a request is.

use super::operation::Place;

/// Proxies and frameworks go by these for the host, the path, the method or who is asking.
const HEADERS: &str = "accept accept-encoding authorization connection content-encoding content-length content-type cookie \
    expect forwarded host keep-alive te trailer transfer-encoding upgrade x-host x-http-method x-http-method-override \
    x-method-override x-original-host x-original-uri x-original-url x-real-ip x-rewrite-url";
const HEADER_STARTS: [&str; 2] = ["proxy-", "x-forwarded-"];
/// Frameworks take the first for the method, and RFC 6750 §2.3 the second for a token.
const FIELDS: [&str; 2] = ["_method", "access_token"];

#[derive(Clone, Default)]
pub struct Reserved(Vec<(Place, String)>);

impl Reserved {
    pub fn add(&mut self, place: Place, name: &str) {
        self.0.push((place, name.into()));
    }

    pub fn names(&self, place: Place) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| *own == place).map(|(_, name)| name.as_str())
    }

    pub fn has(&self, place: Place, name: &str) -> bool {
        let is_always = match place {
            Place::Header => {
                let name = name.to_ascii_lowercase().replace('_', "-");
                HEADERS.split(' ').any(|own| own == name) || HEADER_STARTS.iter().any(|start| name.starts_with(start))
            }
            Place::Query => FIELDS.iter().any(|own| is_alike(own, name)),
            Place::Field => is_alike(FIELDS[0], name),
            _ => false,
        };
        is_always || self.names(place).any(|own| is_alike(own, name))
    }
}

/// As some server would read them: CGI and PHP make `_` of other signs, and `name[]` is `name`.
pub fn is_alike(one: &str, other: &str) -> bool {
    let read =
        |name: &str| name.trim().split('[').next().unwrap_or_default().to_lowercase().replace(['-', '.', ' '], "_");
    read(one) == read(other)
}
