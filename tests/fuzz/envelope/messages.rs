//! Which texts are JSON-RPC messages, and that their parts arrive as they were sent.

use postern::parsers::mcp::{self as message, Message, Reply};

use super::tree::Tree;

const FIELDS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// The id, method, params, result and error.
type Parts = [Option<String>; 5];

pub fn check(text: &str, tree: Option<&Tree>) {
    let expected = tree.and_then(expected);
    let message = match Message::parse(text) {
        Ok(message) => message,
        Err(error) => {
            assert_eq!(expected, None, "{error:?}");
            return assert_eq!(error.code, if tree.is_some() { -32600 } else { -32700 });
        }
    };
    assert_eq!(Some(parts(&message)), expected);
    // Postern writes only methods that it names itself.
    let written = match &message {
        Message::Request { id, method, params } if method == "ping" => {
            message::request(id, method, params.unwrap_or("null"))
        }
        Message::Notification { method, params } if method == "ping" => {
            message::notification(method, params.unwrap_or("null"))
        }
        Message::Response { id, reply } => message::response(id.unwrap_or("null"), reply),
        _ => return,
    };
    assert_eq!(parts(&Message::parse(&written).unwrap()), parts(&message));
}

fn expected(tree: &Tree) -> Option<Parts> {
    let is_single = |field: &&str| tree.members().filter(|(key, _)| key == field).count() < 2;
    let is_envelope = FIELDS.iter().all(is_single) && tree.get("jsonrpc")?.string()? == "2.0";
    let given = |key| tree.get(key).filter(|value| value.text != "null");
    let [id, params, result, error] = ["id", "params", "result", "error"].map(|key| Some(given(key)?.text.into()));
    let has_valid_id = tree.get("id").is_none_or(|id| id.is('"') || id.text.parse::<f64>().is_ok());
    match given("method") {
        Some(method) if is_envelope && has_valid_id => Some([id, Some(method.string()?), params, None, None]),
        None if is_envelope && result.is_some() != error.is_some() => Some([id, None, None, result, error]),
        _ => None,
    }
}

fn parts(message: &Message) -> Parts {
    let parts = match message {
        Message::Request { id, method, params } => [Some(*id), Some(method), *params, None, None],
        Message::Notification { method, params } => [None, Some(&**method), *params, None, None],
        Message::Response { id, reply: Reply::Result(result) } => [*id, None, None, Some(*result), None],
        Message::Response { id, reply: Reply::Error(error) } => [*id, None, None, None, Some(*error)],
    };
    parts.map(|part| part.map(String::from))
}
