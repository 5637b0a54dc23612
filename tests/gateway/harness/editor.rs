//! An MCP client that sends exactly what a test says.

use http::HeaderMap;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Legacy,
    Modern,
}

pub const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

/// What a reader is listed, with no upstream but the built-in ones.
pub const BUILT_IN_READS: [&str; 14] = [
    "board_check_freshness",
    "board_fetch",
    "board_list_boards",
    "board_list_tasks",
    "board_query-data-sources",
    "board_search",
    "notes_get_item",
    "notes_get_note",
    "notes_get_relations",
    "notes_list_notes",
    "notes_recall_for_task",
    "notes_search_knowledge",
    "notes_validate_task_memory",
    "postern_status",
];

#[derive(Clone)]
pub struct Editor {
    pub url: String,
    pub token: String,
    pub era: Era,
    pub capabilities: Value,
    pub session: Option<String>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// The body, exactly.
    pub text: String,
    /// The one JSON message, or each event's.
    pub messages: Vec<Value>,
}

impl Editor {
    pub fn new(url: String, token: &str, era: Era) -> Editor {
        Editor { url, token: token.into(), era, capabilities: json!({}), session: None }
    }

    pub fn in_era(&self, era: Era) -> Editor {
        Editor { era, ..self.clone() }
    }

    /// On `/mcp/UPSTREAM`.
    pub fn at(&self, upstream: &str) -> Editor {
        Editor { url: format!("{}/{upstream}", self.url), ..self.clone() }
    }

    /// Declares capabilities in the way of its era.
    pub async fn declaring(&self, capabilities: Value) -> Editor {
        let mut editor = Editor { capabilities: capabilities.clone(), ..self.clone() };
        if self.era == Era::Legacy {
            let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities });
            editor.session = Some(editor.request("initialize", hello).await.header("mcp-session-id").into());
        }
        editor
    }

    /// A POST with the token and content headers, and none of MCP's.
    pub fn post(&self, body: impl Into<reqwest::Body>) -> RequestBuilder {
        let post = super::http().post(&self.url).bearer_auth(&self.token).body(body);
        post.header("content-type", "application/json").header("accept", "application/json, text/event-stream")
    }

    /// A well-formed request. `params` is the JSON text of an object, which goes out untouched.
    pub fn prepare(&self, method: &str, params: &str) -> RequestBuilder {
        let message = |params: &str| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        if self.era == Era::Legacy {
            let session = self.session.iter().map(|id| ("mcp-session-id".parse().unwrap(), id.parse().unwrap()));
            return self.post(message(params)).header("mcp-protocol-version", "2025-11-25").headers(session.collect());
        }
        let meta = format!(
            r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}"#,
            self.capabilities
        );
        let with_meta = match params {
            "{}" => format!(r#"{{"_meta":{{{meta}}}}}"#),
            _ if params.contains(r#""_meta":{"#) => {
                params.replacen(r#""_meta":{"#, &format!(r#""_meta":{{{meta},"#), 1)
            }
            _ => params.replacen('{', &format!(r#"{{"_meta":{{{meta}}},"#), 1),
        };
        #[derive(serde::Deserialize)]
        struct Named {
            #[serde(alias = "uri")]
            name: String,
        }
        let name = serde_json::from_str::<Named>(params)
            .map(|named| ("mcp-name".parse().unwrap(), named.name.parse().unwrap()));
        let post = self.post(message(&with_meta)).header("mcp-protocol-version", "2026-07-28");
        post.header("mcp-method", method).headers(name.into_iter().collect())
    }

    pub async fn request(&self, method: &str, params: Value) -> Answer {
        Answer::to(self.prepare(method, &params.to_string())).await
    }

    /// `arguments` is a `Value`, or JSON text.
    pub async fn call(&self, tool: &str, arguments: impl std::fmt::Display) -> Answer {
        Answer::to(self.prepare("tools/call", &format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#))).await
    }

    pub async fn tool_names(&self) -> Vec<String> {
        let list = self.request("tools/list", json!({})).await;
        list.result()["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Answer {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        let events = text.lines().filter_map(|line| line.strip_prefix("data: "));
        let messages = events.chain([text.as_str()]).filter_map(|json| serde_json::from_str(json).ok()).collect();
        Answer { status, headers, text, messages }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} header: {}", self.text)).to_str().unwrap()
    }

    /// The last message.
    pub fn json(&self) -> &Value {
        self.messages.last().unwrap_or_else(|| panic!("HTTP {} with no JSON: {}", self.status, self.text))
    }

    pub fn result(&self) -> &Value {
        self.json().get("result").unwrap_or_else(|| panic!("no result: {}", self.text))
    }

    /// The `structuredContent` of a call that must have succeeded.
    pub fn ok(&self) -> &Value {
        assert_ne!(self.result()["isError"], true, "{}", self.text);
        &self.result()["structuredContent"]
    }

    /// The `error` object of a call that must have been refused.
    pub fn refusal(&self) -> Value {
        assert_eq!(self.result()["isError"], true, "{}", self.text);
        let last = self.result()["content"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap();
        serde_json::from_str::<Value>(last).unwrap_or_else(|_| panic!("not a refusal: {last}"))["error"].take()
    }

    /// The sentence of a built-in tool that must have failed.
    pub fn complaint(&self) -> &str {
        assert_eq!(self.result()["isError"], true, "{:.500}", self.text);
        self.result()["content"][0]["text"].as_str().unwrap()
    }

    /// `ok`, or the refusal's code.
    pub fn outcome(&self) -> String {
        if self.result()["isError"] == true { self.refusal()["code"].as_str().unwrap().into() } else { "ok".into() }
    }
}
