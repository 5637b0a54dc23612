//! A service's reply as a tool's result. Its body stays text, so every digit is kept.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::{Encoding, UTF_8};
use http::header::CONTENT_TYPE;
use http::response::Parts;
use serde_json::{Value, json};

use super::operation::{Format, Operation, essence};
use crate::crypto::MASK;
use crate::util::text::shortened;

/// Shown even where the document does not declare them, since they say where the rest is.
const USEFUL_HEADERS: [&str; 3] = ["link", "location", "x-total-count"];
/// An error page can be long, and says little.
const LONGEST_ERROR: usize = 32 << 10;

/// `secrets` are the credentials that the request had. An error or a link may quote them.
pub fn result(operation: &Operation, reply: &Parts, body: &[u8], secrets: &[&str]) -> Value {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let masked = |shown: &str| {
        secrets.iter().flat_map(|it| spellings(it)).fold(shown.to_owned(), |shown, it| shown.replace(&it, MASK))
    };
    let (status, media_type) = (reply.status, reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()));
    let media_type = media_type.unwrap_or_default();
    let mut content = vec![match decoded(media_type, body) {
        words if !status.is_success() => {
            let is_read = matches!(operation.method.as_str(), "GET" | "HEAD");
            let remark = match status.as_u16() {
                302 | 303 | 408 | 499.. if !is_read => ". The change may have been made: check before you try again.",
                300..400 if status != 304 => ". Postern follows no redirect.",
                _ => "",
            };
            let words = shortened(&masked(&words.unwrap_or_default()), LONGEST_ERROR);
            text(format!("HTTP {status}{remark}\n\n{words}").trim_end())
        }
        _ if body.is_empty() => text(&format!("HTTP {status}")),
        Some(words) => text(&words),
        None => bytes(&essence(media_type), body),
    }];
    let is_shown = |name: &str| {
        USEFUL_HEADERS.contains(&name)
            || operation.reply_headers.iter().any(|declared| declared == name)
            || operation.method == "HEAD" && ["content-length", "content-type", "etag", "last-modified"].contains(&name)
    };
    let shown = reply.headers.iter().filter(|(name, _)| is_shown(name.as_str()));
    let lines = String::from_iter(
        shown.map(|(name, value)| format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes()))),
    );
    content.extend((!lines.is_empty()).then(|| text(&format!("Headers:{}", masked(&lines)))));
    json!({ "content": content, "isError": !status.is_success() })
}

/// As it is, as PHP and .NET write it in JSON, and as it stands in a link.
fn spellings(secret: &str) -> BTreeSet<String> {
    let in_link = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    [secret.into(), secret.replace('/', r"\/"), secret.replace('+', r"\u002B"), in_link].into()
}

/// `None` if it is not text.
fn decoded(media_type: &str, body: &[u8]) -> Option<String> {
    let charset = media_type
        .split(';')
        .find_map(|part| part.trim().to_ascii_lowercase().strip_prefix("charset=").map(String::from));
    let encoding = charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, _, is_malformed) = encoding.unwrap_or(UTF_8).decode(body);
    let is_named_text = matches!(Format::of(media_type), Format::Json | Format::Form | Format::Text);
    (is_named_text || !is_malformed && !text.contains('\0')).then(|| text.into_owned())
}

fn bytes(media_type: &str, body: &[u8]) -> Value {
    let data = BASE64_STANDARD.encode(body);
    match media_type {
        // Models' APIs refuse a request that has an image of another kind.
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" => {
            json!({ "type": "image", "data": data, "mimeType": media_type })
        }
        _ => {
            let media_type = if media_type.is_empty() { "application/octet-stream" } else { media_type };
            json!({ "type": "resource", "resource": { "uri": "postern:reply", "mimeType": media_type, "blob": data } })
        }
    }
}
