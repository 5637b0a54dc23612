//! A request's parameters, from its query or its form body.

use std::collections::HashMap;

use axum::body::Body;
use http::HeaderMap;
use url::form_urlencoded;

use super::OAuth;
use super::error::Error;
use crate::net;

pub struct Params(HashMap<String, Vec<String>>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Params {
        let mut params: HashMap<String, Vec<String>> = HashMap::new();
        // RFC 6749 §3.1: a parameter without a value counts as left out.
        for (name, value) in form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.is_empty()) {
            params.entry(name).or_default().push(value);
        }
        Params(params)
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn optional(&self, name: &str) -> Result<Option<&str>, Error> {
        match self.all(name) {
            [] => Ok(None),
            [value] => Ok(Some(value)),
            _ => Err(Error::invalid_request(format!("`{name}` is given more than once"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str, Error> {
        self.optional(name)?.ok_or_else(|| Error::invalid_request(format!("`{name}` is missing")))
    }
}

impl OAuth {
    pub(super) async fn read_form(&self, headers: &HeaderMap, body: Body) -> Result<Params, Error> {
        if !net::has_media_type(headers, "application/x-www-form-urlencoded") {
            return Err(Error::invalid_request("Content-Type must be application/x-www-form-urlencoded"));
        }
        Ok(Params::parse(&net::read_request(body, net::SMALL_BODY, self.config.limits.body_timeout.0).await?))
    }
}
