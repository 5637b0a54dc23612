//! A request that is forwarded, and its result, each opened only as far as a gateway needs.

use bytestring::ByteString;
use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use super::{Object, RpcError, headers, json, meta};
use crate::telemetry::Trace;

const PER_REQUEST: [&str; 2] = ["progressToken", "traceparent"];
const TRACE_PARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACE_STATE: HeaderName = HeaderName::from_static("tracestate");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
    /// Of an argument of a prompt, or else of a resource template.
    Completion {
        of_prompt: bool,
    },
}

impl Kind {
    pub fn of(method: &str, params: &Object) -> Option<Kind> {
        let of_prompt =
            || params.object("ref").is_some_and(|target| target.text("type").as_deref() == Some("ref/prompt"));
        match method {
            "tools/call" => Some(Kind::Tool),
            "prompts/get" => Some(Kind::Prompt),
            "resources/read" => Some(Kind::Resource),
            "completion/complete" => Some(Kind::Completion { of_prompt: of_prompt() }),
            _ => None,
        }
    }

    pub fn method(self) -> &'static str {
        match self {
            Kind::Tool => "tools/call",
            Kind::Prompt => "prompts/get",
            Kind::Resource => "resources/read",
            Kind::Completion { .. } => "completion/complete",
        }
    }

    /// The key that says what is called. A completion has it inside `ref`.
    pub fn name_key(self) -> &'static str {
        match self {
            Kind::Resource | Kind::Completion { of_prompt: false } => "uri",
            _ => "name",
        }
    }

    pub fn is_completion(self) -> bool {
        matches!(self, Kind::Completion { .. })
    }
}

#[derive(Clone)]
pub struct Call {
    pub kind: Kind,
    /// A tool's or prompt's name, or a resource's URI.
    pub name: String,
    /// With these two, a modern client repeats a call that asked for input. Both are JSON text.
    pub request_state: Option<String>,
    pub input_responses: Option<String>,
    pub trace: Option<Trace>,
    params: Object,
    meta: Object,
}

impl Call {
    pub fn parse(kind: Kind, mut params: Object, mut meta: Object) -> Result<Call, RpcError> {
        let target = kind.is_completion().then(|| params.object("ref")).flatten();
        let name = target.as_ref().unwrap_or(&params).text(kind.name_key()).map(String::from);
        let name = name.ok_or_else(|| RpcError::invalid_params(format!("`{}` must be a string", kind.name_key())))?;
        if params.get("arguments").is_some_and(|arguments| arguments != "null" && !arguments.starts_with('{')) {
            return Err(RpcError::invalid_params("`arguments` must be an object"));
        }
        // Some decoders match keys in any case, and would take `Name` for the name that was checked.
        let upper = |key: &'_ str| key.chars().flat_map(char::to_uppercase).collect::<String>();
        let own = [kind.name_key(), "arguments", "_meta", "requestState", "inputResponses"];
        for (key, _) in params.iter().filter(|(key, _)| !own.contains(key)) {
            if let Some(own) = own.into_iter().find(|own| upper(own) == upper(key)) {
                return Err(RpcError::invalid_params(format!("`{key}` could be read as `{own}`")));
            }
        }
        // These speak of the hop from the client to Postern, or of a feature that it does not relay.
        meta.retain(|key, _| ![meta::VERSION, meta::CAPABILITIES, meta::CLIENT, meta::LOG_LEVEL].contains(&key));
        params.remove("task");
        let mut take = |key: &str| params.remove(key).filter(|value| value != "null");
        let (request_state, input_responses) = (take("requestState"), take("inputResponses"));
        let trace =
            meta.text("traceparent").and_then(|parent| Trace::parse(&parent, meta.text("tracestate").as_deref()));
        Ok(Call { kind, name, request_state, input_responses, trace, params, meta })
    }

    /// For a call whose `_meta` names no trace.
    pub fn or_trace_in(mut self, sent: &HeaderMap) -> Call {
        let in_headers = || Trace::parse(headers::single(sent, &TRACE_PARENT)?, headers::single(sent, &TRACE_STATE));
        self.trace = self.trace.or_else(in_headers);
        self
    }

    pub fn write_trace(&self, to: &mut HeaderMap) {
        let Some(trace) = &self.trace else { return };
        to.extend(trace.parent.parse().ok().map(|parent| (TRACE_PARENT, parent)));
        to.extend(trace.state.as_ref().and_then(|state| Some((TRACE_STATE, state.parse().ok()?))));
    }

    /// The `_meta` entries that the trace changes. It is added there only for a server that takes no headers.
    pub fn trace_meta(&self, takes_headers: bool) -> Vec<(&'static str, String)> {
        let Some(trace) = self.trace.as_ref().filter(|_| !takes_headers || self.meta.get("traceparent").is_some())
        else {
            return Vec::new();
        };
        let entries = [("traceparent", Some(&trace.parent)), ("tracestate", trace.state.as_ref())].into_iter();
        let changed = entries.filter(|(key, value)| self.meta.text(key).as_deref() != value.map(String::as_str));
        changed.filter_map(|(key, value)| Some((key, json::quote(value?)))).collect()
    }

    /// An object's text; `{}` when the call has none.
    pub fn arguments(&self) -> &str {
        self.params.get("arguments").filter(|arguments| *arguments != "null").unwrap_or("{}")
    }

    /// The same, to keep without copying it.
    pub fn shared_arguments(&self) -> ByteString {
        self.params.shared("arguments").filter(|arguments| arguments != "null").unwrap_or_else(|| "{}".into())
    }

    pub fn set_arguments(&mut self, arguments: &str) {
        self.params.set("arguments", arguments);
    }

    /// An object with whatever else would be forwarded, apart from what changes with each request.
    pub fn extras(&self) -> String {
        let meta = self.meta.with(&PER_REQUEST.map(|key| (key, None)));
        self.params.with(&[("name", None), ("arguments", None), ("_meta", (meta != "{}").then_some(&meta))])
    }

    /// What conditions see. Prompts and resources are allowed by the upstream, as if without arguments.
    pub fn checked_arguments(&self) -> &str {
        if self.kind == Kind::Tool { self.arguments() } else { "{}" }
    }

    /// A stored call, with what belongs to this request: its progress token and its trace.
    pub fn restored(&self, arguments: String, extras: &str) -> Call {
        let extras = Object::parse(extras).unwrap_or_default();
        let (mut params, mut meta) = (Object::default(), extras.object("_meta").unwrap_or_default());
        self.meta.iter().filter(|(key, _)| PER_REQUEST.contains(key)).for_each(|(key, value)| meta.set(key, value));
        params.set("name", json::quote(&self.name));
        params.set("arguments", arguments);
        params.merge(&extras);
        let (name, trace) = (self.name.clone(), self.trace.clone());
        Call { kind: self.kind, name, request_state: None, input_responses: None, trace, params, meta }
    }

    pub fn progress_token(&self) -> Option<&str> {
        self.meta.get("progressToken")
    }

    /// The params to send on, under the upstream's own name for what is called.
    pub fn forwarded(&self, name: &str, meta: &[(&str, Option<&str>)]) -> String {
        let (name, meta) = (json::quote(name), self.meta.with(meta));
        let named = (self.kind.name_key(), Some(name.as_str()));
        let target =
            self.params.object("ref").filter(|_| self.kind.is_completion()).map(|target| target.with(&[named]));
        self.params.with(&[
            target.as_deref().map_or(named, |target| ("ref", Some(target))),
            ("_meta", (meta != "{}").then_some(&meta)),
            ("requestState", self.request_state.as_deref()),
            ("inputResponses", self.input_responses.as_deref()),
        ])
    }
}

/// A result, with the few facts about it that the gateway acts on.
#[derive(Debug)]
pub struct CallResult {
    text: ByteString,
    pub is_error: bool,
    /// `resultType` says that this is not the final result.
    pub is_incomplete: bool,
    has_type: bool,
    /// `structuredContent` is not an object, which only the modern era allows.
    has_modern_content: bool,
}

impl CallResult {
    /// `text` is known to be JSON. `None` unless it is an object that says each of these facts once.
    pub fn open(text: ByteString) -> Option<CallResult> {
        let [is_error, result_type, content] = json::without_stalling(&text, || CallResult::facts(&text))?;
        let result_type = result_type.and_then(json::unquote);
        Some(CallResult {
            is_error: is_error == Some("true"),
            is_incomplete: result_type.as_deref().is_some_and(|kind| kind != "complete"),
            has_type: result_type.is_some(),
            has_modern_content: content.is_some_and(|content| content != "null" && !content.starts_with('{')),
            text,
        })
    }

    fn facts(text: &str) -> Option<[Option<&str>; 3]> {
        let mut facts = [None; 3];
        for [key, value] in json::members(text)? {
            let key = json::unquote(&text[key])?;
            if let Some(index) = ["isError", "resultType", "structuredContent"].iter().position(|name| *name == key)
                && facts[index].replace(&text[value]).is_some()
            {
                return None;
            }
        }
        Some(facts)
    }

    /// One of Postern's own results: `value` as text, and as `structuredContent`.
    pub fn own(value: &impl ToString, is_error: bool) -> CallResult {
        let value = value.to_string();
        let content = json!([{ "type": "text", "text": value }]);
        CallResult::made(
            format!(r#"{{"content":{content},"isError":{is_error},"structuredContent":{value}}}"#),
            is_error,
        )
    }

    /// Tells the model what is wrong with its arguments.
    pub fn mistake(text: &str) -> CallResult {
        CallResult::made(json!({ "content": [{ "type": "text", "text": text }], "isError": true }).to_string(), true)
    }

    /// An error of Postern's own that no client can take for the tool's structured output.
    pub fn own_in_prose(prose: &str, value: &Value) -> CallResult {
        let content = [prose, &value.to_string()].map(|text| json!({ "type": "text", "text": text }));
        CallResult::made(json!({ "content": content, "isError": true }).to_string(), true)
    }

    fn made(result: String, is_error: bool) -> CallResult {
        CallResult { text: result.into(), is_error, is_incomplete: false, has_type: false, has_modern_content: false }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The result's text, changed only where the caller's era could not read it.
    pub fn for_era(self, kind: Kind, modern: bool) -> ByteString {
        let complete = ("resultType", Some("\"complete\""));
        let members = || Object::open(self.text.clone()).unwrap_or_default();
        let changed = match (kind, modern) {
            // What the gate let one person read is for no shared cache.
            (Kind::Resource, true) => {
                let result = members();
                result.with(&[
                    complete,
                    ("ttlMs", result.get("ttlMs").or(Some("0"))),
                    ("cacheScope", Some("\"private\"")),
                ])
            }
            (_, true) if !self.has_type => members().with(&[complete]),
            (_, false) if self.has_modern_content => members().with(&[("structuredContent", None)]),
            _ => return self.text,
        };
        changed.into()
    }
}
