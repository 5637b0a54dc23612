//! The two halves of `tools/call`, opened only as far as a gateway needs.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Object, RpcError, json, meta};

const PER_REQUEST: [&str; 2] = ["progressToken", "traceparent"];

pub struct ToolCall {
    pub name: String,
    /// The state and answers with which a modern client repeats a call that asked for input.
    pub request_state: Option<String>,
    pub input_responses: Option<Object>,
    params: Object,
    meta: Object,
}

impl ToolCall {
    pub fn parse(mut params: Object, mut meta: Object) -> Result<ToolCall, RpcError> {
        let name = params.text("name").ok_or_else(|| RpcError::invalid_params("`name` must be a string"))?.into_owned();
        if params.get("arguments").is_some_and(|arguments| arguments != "null" && !arguments.starts_with('{')) {
            return Err(RpcError::invalid_params("`arguments` must be an object"));
        }
        // Some decoders match keys in any case, and would take `Name` for the name that was checked.
        for (key, _) in params.iter() {
            let lookalike = |own: &str| {
                key != own && key.chars().flat_map(char::to_uppercase).eq(own.chars().flat_map(char::to_uppercase))
            };
            if let Some(own) = ["name", "arguments", "_meta"].into_iter().find(|own| lookalike(own)) {
                return Err(RpcError::invalid_params(format!("`{key}` could be read as `{own}`")));
            }
        }
        // These speak of the hop from the client to Postern, or of features that it does not relay.
        for key in [meta::VERSION, meta::CAPABILITIES, meta::CLIENT, meta::LOG_LEVEL] {
            meta.remove(key);
        }
        params.remove("task");
        let request_state =
            params.remove("requestState").map(|state| json::unquote(&state).unwrap_or_default().into_owned());
        let input_responses = params.remove("inputResponses").and_then(|responses| Object::parse(&responses));
        Ok(ToolCall { name, request_state, input_responses, params, meta })
    }

    /// An object's text; `{}` when the call has none.
    pub fn arguments(&self) -> &str {
        self.params.get("arguments").filter(|arguments| *arguments != "null").unwrap_or("{}")
    }

    /// An object with whatever else would be forwarded, apart from what changes with each request.
    pub fn extras(&self) -> String {
        let meta = self.meta.with(&PER_REQUEST.map(|key| (key, None)));
        self.params.with(&[("name", None), ("arguments", None), ("_meta", (meta != "{}").then_some(&meta))])
    }

    /// Becomes the call that was stored, so that nothing goes out which the person did not see.
    pub fn restore(&mut self, arguments: String, extras: &str) {
        let extras = Object::parse(extras).unwrap_or_default();
        let mut meta = extras.object("_meta").unwrap_or_default();
        self.meta.iter().filter(|(key, _)| PER_REQUEST.contains(key)).for_each(|(key, value)| meta.set(key, value));
        (self.params, self.meta) = (Object::default(), meta);
        self.params.set("name", json::quote(&self.name));
        self.params.set("arguments", arguments);
        extras.iter().for_each(|(key, value)| self.params.set(key, value));
    }

    pub fn progress_token(&self) -> Option<&str> {
        self.meta.get("progressToken")
    }

    /// The params to send on, under the upstream's name for the tool.
    pub fn forwarded(&self, name: &str, meta: &[(&str, Option<&str>)]) -> String {
        let meta = self.meta.with(meta);
        let meta = (meta != "{}").then_some(meta.as_str());
        self.params.with(&[("name", Some(&json::quote(name))), ("_meta", meta)])
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Members<'a> {
    #[serde(borrow)]
    is_error: Option<&'a RawValue>,
    #[serde(borrow)]
    result_type: Option<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
}

/// A tool's result, with the few facts about it that the gateway acts on.
#[derive(Debug)]
pub struct ToolResult {
    text: String,
    pub is_error: bool,
    /// `resultType` says that this is not the final result.
    pub is_incomplete: bool,
    has_type: bool,
    /// `structuredContent` is not an object, which only the modern era allows.
    has_modern_content: bool,
}

impl ToolResult {
    pub fn parse(text: String) -> Option<ToolResult> {
        let members: Members<'_> = serde_json::from_str(&text).ok().filter(|_| text.starts_with('{'))?;
        let result_type = members.result_type.and_then(|kind| json::unquote(kind.get()));
        Some(ToolResult {
            is_error: members.is_error.is_some_and(|flag| flag.get() == "true"),
            is_incomplete: result_type.as_deref().is_some_and(|kind| kind != "complete"),
            has_type: result_type.is_some(),
            has_modern_content: members.structured_content.is_some_and(|content| !content.get().starts_with('{')),
            text,
        })
    }

    /// One of Postern's own results: `value` as text, and as `structuredContent` if wanted.
    pub fn own(value: &serde_json::Value, structured: bool, is_error: bool) -> ToolResult {
        let mut result =
            serde_json::json!({ "content": [{ "type": "text", "text": value.to_string() }], "isError": is_error });
        if structured {
            result["structuredContent"] = value.clone();
        }
        ToolResult {
            text: result.to_string(),
            is_error,
            is_incomplete: false,
            has_type: false,
            has_modern_content: false,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The result's text, changed only where the caller's era could not read it.
    pub fn for_era(self, modern: bool) -> String {
        let change = match modern {
            true if !self.has_type => ("resultType", Some("\"complete\"")),
            false if self.has_modern_content => ("structuredContent", None),
            _ => return self.text,
        };
        Object::parse(&self.text).map_or(self.text, |result| result.with(&[change]))
    }
}
