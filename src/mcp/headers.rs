//! The headers that mirror a request's body (2026-07-28, Streamable HTTP, "Request Metadata").

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::{Object, RpcError, json};

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");

const ANNOTATION: &str = "x-mcp-header";

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub fn encode(text: &str) -> Option<HeaderValue> {
    let safe = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && wrapped(text).is_none();
    if safe { text.try_into().ok() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).try_into().ok() }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = single(headers, &http::header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The header's text, if it is there exactly once.
pub fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

pub fn decoded<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<Cow<'a, str>> {
    let text = single(headers, name)?;
    match wrapped(text) {
        Some(base64) => Some(String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok()?.into()),
        None => Some(text.into()),
    }
}

/// The arguments that a tool's schema asks to have repeated as `Mcp-Param-*` headers.
#[derive(Debug, Default)]
pub struct Mirrored(Vec<(HeaderName, Vec<String>)>);

impl Mirrored {
    /// Annotations that are not reached through `properties` alone mirror nothing.
    pub fn of(schema: &Value) -> Result<Mirrored, String> {
        let mut mirrored = Mirrored::default();
        mirrored.collect(schema, &[])?;
        Ok(mirrored)
    }

    fn collect(&mut self, schema: &Value, path: &[String]) -> Result<(), String> {
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = [path, std::slice::from_ref(key)].concat();
            if let Some(annotation) = property.get(ANNOTATION) {
                let name = (annotation.as_str().filter(|name| !name.is_empty()))
                    .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
                    .filter(|name| self.0.iter().all(|(other, _)| other != name))
                    .filter(|_| !matches!(property["type"].as_str(), Some("number" | "object" | "array")))
                    .ok_or_else(|| format!("the {ANNOTATION} of {key:?} is not valid"))?;
                self.0.push((name, path.clone()));
            }
            self.collect(property, &path)?;
        }
        Ok(())
    }

    /// Each header with the JSON text of its argument, if that is a string, number or boolean.
    fn values<'a>(&'a self, arguments: &'a str) -> impl Iterator<Item = (&'a HeaderName, Option<String>)> {
        self.0.iter().map(move |(name, path)| {
            let value = path.iter().try_fold(arguments.to_owned(), |json, key| Object::parse(&json)?.remove(key));
            (name, value.filter(|value| value != "null" && !value.starts_with(['{', '['])))
        })
    }

    pub fn write(&self, arguments: &str, headers: &mut HeaderMap) {
        for (name, value) in self.values(arguments) {
            if let Some(value) = value.and_then(|value| encode(json::unquote(&value).as_deref().unwrap_or(&value))) {
                headers.insert(name, value);
            }
        }
    }

    pub fn check(&self, arguments: &str, headers: &HeaderMap) -> Result<(), RpcError> {
        for (name, value) in self.values(arguments) {
            let agrees = match (value, decoded(headers, name)) {
                (None, _) => !headers.contains_key(name),
                (Some(_), None) => false,
                (Some(value), Some(header)) => match json::unquote(&value) {
                    Some(text) => text == header,
                    None => value == header || is_same_number(&value, &header),
                },
            };
            if !agrees {
                return Err(RpcError::header_mismatch(name.as_str()));
            }
        }
        Ok(())
    }
}

/// As `42` and `42.0` are. From 2^53 on, a float no longer tells two integers apart.
fn is_same_number(value: &str, header: &str) -> bool {
    value.parse::<f64>().is_ok_and(|number| number.abs() < (1u64 << 53) as f64 && header.parse() == Ok(number))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_number_does_not_agree_with_one_that_it_rounds_to() {
        let mirrored = Mirrored::of(&json!({ "properties": { "a": { ANNOTATION: "A" } } })).unwrap();
        let agrees = |value: &str, header: &str| {
            let headers = HeaderMap::from_iter([(HeaderName::from_static("mcp-param-a"), encode(header).unwrap())]);
            mirrored.check(&format!(r#"{{"a":{value}}}"#), &headers).is_ok()
        };
        assert!(agrees("42", "42.0") && agrees("9007199254740993", "9007199254740993"));
        assert!(!agrees("9007199254740993", "9007199254740992") && !agrees("1e999", "inf"));
    }
}
