//! A header says what the body says, or the request is refused.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use postern::parsers::mcp::headers::{self, Mirrored, NAME};
use serde_json::json;

use super::tree::Tree;

pub fn check_text(text: &str) {
    let encoded = headers::encode(text).unwrap();
    assert_eq!(encoded.as_bytes().trim_ascii(), encoded.as_bytes(), "HTTP would drop the spaces");
    let mut map = HeaderMap::from_iter([(NAME, encoded.clone())]);
    assert_eq!(headers::decoded(&map, &NAME).unwrap(), text);
    map.append(NAME, encoded);
    assert_eq!(headers::decoded(&map, &NAME), None);

    let Ok(raw) = HeaderValue::from_bytes(text.as_bytes()) else { return };
    let map = HeaderMap::from_iter([(NAME, raw.clone()), (AUTHORIZATION, raw)]);
    if let Some(decoded) = headers::decoded(&map, &NAME) {
        assert!(decoded == text || text.starts_with("=?base64?") && text.ends_with("?="));
    }
    if let Some(token) = headers::bearer(&map) {
        assert!(text[..7].eq_ignore_ascii_case("bearer ") && text[7..].trim() == token);
    }
}

/// The object is a call's arguments. It may bring its own `schema`, and the `header` that came with it.
pub fn check_mirrored(arguments: &Tree) {
    let schema = arguments.get("schema").and_then(|schema| serde_json::from_str(schema.text).ok());
    if let Some(mirrored) = schema.and_then(|schema| Mirrored::of(&schema).ok()) {
        written(&mirrored, arguments);
    }

    let mirrored = Mirrored::of(&json!({ "properties": { "a": { "x-mcp-header": "A" } } })).unwrap();
    let value = arguments.get("a").filter(|value| value.is_scalar() && value.text != "null");
    let said = value.map(|value| value.string().unwrap_or(value.text.into()));
    let name = "mcp-param-a".try_into().unwrap();
    assert_eq!(headers::decoded(&written(&mirrored, arguments), &name).as_deref(), said.as_deref());
    assert_eq!(mirrored.check(arguments.text, &HeaderMap::new()).is_ok(), said.is_none());

    let Some(header) = arguments.get("header").and_then(Tree::string) else { return };
    let map = HeaderMap::from_iter([(name, headers::encode(&header).unwrap())]);
    let agrees = mirrored.check(arguments.text, &map).is_ok();
    match value.map(|value| value.text) {
        _ if said.as_ref() == Some(&header) => assert!(agrees),
        // A number has other spellings, such as `42.0`.
        Some(number) if number.parse::<f64>().is_ok() && agrees => {
            assert!(header.parse::<f64>().is_ok_and(|read| read.is_finite() && Ok(read) == number.parse()));
            if let (Ok(header), Ok(number)) = (header.parse::<i128>(), number.parse::<i128>()) {
                assert_eq!(header, number);
            }
        }
        _ => assert!(!agrees),
    }
}

fn written(mirrored: &Mirrored, arguments: &Tree) -> HeaderMap {
    let mut map = HeaderMap::new();
    mirrored.write(arguments.text, &mut map);
    assert!(map.keys().all(|name| name.as_str().starts_with("mcp-param-")));
    mirrored.check(arguments.text, &map).unwrap();
    map
}
