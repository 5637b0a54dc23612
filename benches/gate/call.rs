//! What is sent, and what a right reply holds.

use serde_json::{Value, json};

/// Prose with line breaks and quotes, which JSON must escape.
const LINE: &str = "The order shipped on Monday and reached the \"north\" depot two days later, in good condition.\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Modern,
    Legacy,
}

#[derive(Clone)]
pub struct Call {
    pub era: Era,
    pub method: &'static str,
    /// Under the upstream's own name.
    pub tool: String,
    arguments: Value,
}

/// How to reach the tools of one era.
#[derive(Clone)]
pub struct Door {
    pub path: String,
    /// What comes before a tool's own name.
    pub prefix: String,
    pub token: String,
    pub session: String,
}

impl Era {
    /// Also that of the upstream which speaks it.
    pub fn name(self) -> &'static str {
        if self == Era::Modern { "modern" } else { "legacy" }
    }
}

impl Call {
    /// With about `bytes` of arguments.
    pub fn new(era: Era, tool: &str, bytes: usize) -> Call {
        Call::repeating(LINE, era, tool, bytes)
    }

    pub fn repeating(line: &str, era: Era, tool: &str, bytes: usize) -> Call {
        let text = String::from_iter(line.chars().cycle().take(bytes - 13));
        Call { era, method: "tools/call", tool: tool.into(), arguments: json!({ "text": text }) }
    }

    pub fn list() -> Call {
        Call { method: "tools/list", ..Call::new(Era::Modern, "write", 100) }
    }

    pub fn is_audited(&self) -> bool {
        self.method == "tools/call"
    }

    /// What a reply holds besides its result, or nothing.
    pub fn also_expected(&self) -> &'static str {
        if self.tool == "stream" { r#""progress":3"# } else { "" }
    }

    pub fn expected(&self, door: &Door) -> String {
        match self.is_audited() {
            true => format!(r#""structuredContent":{}"#, self.arguments),
            false => format!(r#""name":"{}{}""#, door.prefix, self.tool),
        }
    }

    pub fn request(&self, door: &Door) -> String {
        let name = format!("{}{}", door.prefix, self.tool);
        let params = if self.is_audited() { json!({ "name": name, "arguments": self.arguments }) } else { json!({}) };
        let mut request = door.request(self.era, self.method, params);
        if self.tool == "stream" {
            request.1["params"]["_meta"]["progressToken"] = 1.into();
        }
        written(request)
    }
}

impl Door {
    /// The head, but for its length, and the body.
    pub fn request(&self, era: Era, method: &str, mut params: Value) -> (String, Value) {
        let Door { path, token, session, .. } = self;
        let headers = match era {
            Era::Legacy => format!("2025-11-25\r\nmcp-session-id: {session}"),
            Era::Modern => {
                params["_meta"] = json!({
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientCapabilities": {},
                    "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1" },
                });
                let name = params["name"].as_str().map(|name| format!("\r\nmcp-name: {name}")).unwrap_or_default();
                format!("2026-07-28\r\nmcp-method: {method}{name}")
            }
        };
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\nmcp-protocol-version: {headers}"
        );
        (head, json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }
}

pub fn written((head, body): (String, Value)) -> String {
    let body = body.to_string();
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
