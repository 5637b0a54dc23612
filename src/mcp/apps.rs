//! MCP Apps, the extension by which a tool has a page. A host lets that page call any tool of its connection, by
//! the server's own names. So apps are served only where a connection has one upstream.

use serde_json::{Value, json};

use super::Object;

pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
/// The key in a tool's `_meta`, its older form, and ChatGPT's.
const KEYS: [&str; 4] = ["ui", "ui/resourceUri", "openai/outputTemplate", "openai/widgetAccessible"];

/// For `capabilities.extensions`.
pub fn capability() -> Value {
    json!({ EXTENSION: { "mimeTypes": ["text/html;profile=mcp-app"] } })
}

/// Whether a tool with this `_meta` is hidden from the model.
pub fn is_app_only(meta: &Value) -> bool {
    meta["ui"]["visibility"].as_array().is_some_and(|audience| !audience.contains(&"model".into()))
        || meta["openai/visibility"] == "private"
}

/// A tool's `_meta` without its app. `None` if it has none.
pub fn without_app(meta: &Object) -> Option<String> {
    KEYS.iter().any(|key| meta.get(key).is_some()).then(|| meta.with(&KEYS.map(|key| (key, None))))
}
