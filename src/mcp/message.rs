//! JSON-RPC envelopes. Ids, params, results and errors are JSON text.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Version, json};

pub enum Message<'a> {
    Request { id: &'a str, method: Cow<'a, str>, params: Option<&'a str> },
    Notification { method: Cow<'a, str>, params: Option<&'a str> },
    Response { id: Option<&'a str>, reply: Reply<&'a str> },
}

#[derive(Clone, Copy, Debug)]
pub enum Reply<Text = String> {
    Result(Text),
    Error(Text),
}

impl<Text> Reply<Text> {
    pub fn map<Other>(self, convert: impl FnOnce(Text) -> Other) -> Reply<Other> {
        match self {
            Reply::Result(result) => Reply::Result(convert(result)),
            Reply::Error(error) => Reply::Error(convert(error)),
        }
    }
}

#[derive(Default)]
struct Envelope<'a> {
    jsonrpc: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Option<&'a str>,
    result: Option<&'a str>,
    error: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    fn parse(text: &'a str) -> Result<Envelope<'a>, RpcError> {
        let not_an_object = || match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => RpcError::invalid_request("a message must be a JSON object"),
            Err(error) => RpcError::parse(error),
        };
        let mut envelope = Envelope::default();
        for [key, value] in json::without_stalling(text, || json::parse_object(text).ok_or_else(not_an_object))? {
            let name = json::unquote(&text[key]).unwrap_or_default();
            let field = match &*name {
                "jsonrpc" => &mut envelope.jsonrpc,
                "id" => &mut envelope.id,
                "method" => &mut envelope.method,
                "params" => &mut envelope.params,
                "result" => &mut envelope.result,
                "error" => &mut envelope.error,
                _ => continue,
            };
            if field.replace(&text[value]).is_some() {
                return Err(RpcError::invalid_request(format!("duplicate field `{name}`")));
            }
        }
        Ok(envelope)
    }
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Result<Message<'a>, RpcError> {
        let (envelope, invalid) = (Envelope::parse(text)?, RpcError::invalid_request);
        if envelope.jsonrpc.and_then(json::unquote).as_deref() != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let given = |field: Option<&'a str>| field.filter(|value| *value != "null");
        let (id, params) = (envelope.id, given(envelope.params));
        let Some(method) = given(envelope.method) else {
            let reply = match (given(envelope.result), given(envelope.error)) {
                (Some(result), None) => Reply::Result(result),
                (None, Some(error)) => Reply::Error(error),
                _ => return Err(invalid("a message needs one of `method`, `result` and `error`")),
            };
            return Ok(Message::Response { id: given(id), reply });
        };
        let method = json::unquote(method).ok_or_else(|| invalid("`method` must be a string"))?;
        match id {
            None => Ok(Message::Notification { method, params }),
            Some(id) if id.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) => {
                Ok(Message::Request { id, method, params })
            }
            Some(_) => Err(invalid("`id` must be a string or a number")),
        }
    }
}

pub fn request(id: &str, method: &str, params: &str) -> String {
    [r#"{"jsonrpc":"2.0","id":"#, id, r#","method":""#, method, r#"","params":"#, params, "}"].concat()
}

pub fn notification(method: &str, params: &str) -> String {
    [r#"{"jsonrpc":"2.0","method":""#, method, r#"","params":"#, params, "}"].concat()
}

pub fn response(id: &str, reply: &Reply<impl AsRef<str>>) -> String {
    let (key, body) = match reply {
        Reply::Result(result) => (r#","result":"#, result),
        Reply::Error(error) => (r#","error":"#, error),
    };
    [r#"{"jsonrpc":"2.0","id":"#, id, key, body.as_ref(), "}"].concat()
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RpcError {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl RpcError {
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;

    pub fn new(code: i64, message: impl Into<String>) -> RpcError {
        RpcError { code, message: message.into(), data: None }
    }

    pub fn parse(cause: impl std::fmt::Display) -> RpcError {
        RpcError::new(-32700, format!("the body is not JSON: {cause}"))
    }

    pub fn invalid_request(message: impl Into<String>) -> RpcError {
        RpcError::new(-32600, message)
    }

    pub fn method_not_found(method: &str) -> RpcError {
        RpcError::new(RpcError::METHOD_NOT_FOUND, format!("method not found: {method:.80}"))
    }

    pub fn invalid_params(message: impl Into<String>) -> RpcError {
        RpcError::new(RpcError::INVALID_PARAMS, message)
    }

    pub fn invalid_state() -> RpcError {
        RpcError::invalid_params("`requestState` is used, expired or not from this call")
    }

    /// The legacy era's code. The endpoint changes it for a modern client.
    pub fn resource_not_found(uri: &str) -> RpcError {
        RpcError { data: Some(json!({ "uri": uri })), ..RpcError::new(-32002, "resource not found") }
    }

    pub fn header_mismatch(header: &str) -> RpcError {
        RpcError::new(-32020, format!("the {header} header is missing, repeated or differs from the body"))
    }

    pub fn unsupported_version(requested: &str) -> RpcError {
        let data = json!({ "supported": Version::SERVED.map(Version::as_str), "requested": requested });
        RpcError { data: Some(data), ..RpcError::new(-32022, "unsupported protocol version") }
    }
}

impl From<RpcError> for Reply {
    fn from(error: RpcError) -> Reply {
        Reply::Error(json!(error).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_member_is_ignored_whatever_its_key() {
        let message = Message::parse(r#"{"jsonrpc":"2.0","\ud800":1,"\u0069d":7,"method":"ping","params":null}"#);
        assert!(matches!(message, Ok(Message::Request { id: "7", params: None, .. })));
    }

    #[test]
    fn a_repeated_member_or_trailing_text_is_refused() {
        let code = |text: &str| Message::parse(text).err().map(|error| error.code);
        assert_eq!(code(r#"{"jsonrpc":"2.0","id":null,"\u0069d":7,"result":{}}"#), Some(-32600));
        assert_eq!(code(r#"{"jsonrpc":"2.0","id":7,"result":{}}{}"#), Some(-32700));
    }
}
