//! How each editor is told about Postern.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

pub struct Editor {
    pub name: &'static str,
    pub how: &'static str,
    pub snippet: String,
    pub install_link: Option<String>,
}

pub fn all(url: &str) -> Vec<Editor> {
    let editor = |name, how, snippet| Editor { name, how, snippet, install_link: None };
    let settings = |key: &str, server: Value| format!("{:#}", json!({ key: { "postern": server } }));
    let encoded = BASE64_STANDARD.encode(json!({ "url": url }).to_string());
    let cursor_link = format!(
        "cursor://anysphere.cursor-deeplink/mcp/install?name=postern&config={}",
        utf8_percent_encode(&encoded, NON_ALPHANUMERIC)
    );
    vec![
        editor(
            "Claude Code",
            "Run this, then /mcp to sign in:",
            format!("claude mcp add --transport http postern {url}"),
        ),
        editor("VS Code", "Add to mcp.json:", settings("servers", json!({ "type": "http", "url": url }))),
        Editor {
            install_link: Some(cursor_link),
            ..editor("Cursor", "Add to mcp.json:", settings("mcpServers", json!({ "url": url })))
        },
        editor("Codex", "Run:", format!("codex mcp add postern --url {url}\ncodex mcp login postern")),
        editor("Gemini CLI", "Run:", format!("gemini mcp add --transport http postern {url}")),
        editor("Zed", "Add to settings.json:", settings("context_servers", json!({ "url": url }))),
        editor(
            "Windsurf and Antigravity",
            "Add to the MCP settings:",
            settings("mcpServers", json!({ "serverUrl": url })),
        ),
        editor(
            "claude.ai and Claude Desktop",
            "Under Connectors, add a custom connector. The URL must be public https:",
            url.to_owned(),
        ),
        editor("ChatGPT", "In developer mode, create an app. The URL must be public https:", url.to_owned()),
    ]
}
