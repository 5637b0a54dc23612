//! How each editor is told about Postern.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

pub struct Editor {
    pub name: &'static str,
    /// What to do, and the text to copy for it.
    pub steps: Vec<(&'static str, String)>,
    pub install_link: Option<String>,
}

pub fn all(url: &str) -> Vec<Editor> {
    let editor = |name, steps| Editor { name, steps, install_link: None };
    let settings = |key: &str, server: Value| format!("{:#}", json!({ key: { "postern": server } }));
    let encoded = BASE64_STANDARD.encode(json!({ "url": url }).to_string());
    let cursor_link = format!(
        "cursor://anysphere.cursor-deeplink/mcp/install?name=postern&config={}",
        utf8_percent_encode(&encoded, NON_ALPHANUMERIC)
    );
    let claude = vec![
        ("Add it, and sign in:", format!("claude mcp add --transport http postern {url}\nclaude mcp login postern")),
        (
            "To be asked once, by Postern alone, add this flag. `claude -p` needs it.",
            "--allowedTools mcp__postern".into(),
        ),
    ];
    let codex = vec![
        (
            "Add it, which opens the sign-in. Later, `codex mcp login postern` does.",
            format!("codex mcp add postern --url {url}"),
        ),
        (
            "To be asked once, by Postern alone, add this under `[mcp_servers.postern]` in `~/.codex/config.toml`. `codex exec` needs it.",
            r#"default_tools_approval_mode = "approve""#.into(),
        ),
    ];
    let gemini = vec![
        (
            "Add it. For `gemini -p`, also give `--trust`. Postern's approvals still hold.",
            format!("gemini mcp add --scope user --transport http postern {url}"),
        ),
        ("Start `gemini`, and sign in:", "/mcp auth postern".into()),
    ];
    let one = |name, how, snippet| editor(name, vec![(how, snippet)]);
    vec![
        editor("Claude Code", claude),
        one(
            "VS Code",
            "Add to `mcp.json`, and press Start above it to sign in:",
            settings("servers", json!({ "type": "http", "url": url })),
        ),
        Editor {
            install_link: Some(cursor_link),
            ..one(
                "Cursor",
                "Add to `mcp.json`, and sign in from the MCP settings:",
                settings("mcpServers", json!({ "url": url })),
            )
        },
        editor("Codex", codex),
        editor("Gemini CLI", gemini),
        one("Zed", "Add to `settings.json`:", settings("context_servers", json!({ "url": url }))),
        one(
            "Windsurf and Antigravity",
            "Add to the MCP settings:",
            settings("mcpServers", json!({ "serverUrl": url })),
        ),
        one(
            "claude.ai and Claude Desktop",
            "Under Connectors, add a custom connector. The URL must be public https:",
            url.to_owned(),
        ),
        one("ChatGPT", "In developer mode, create an app. The URL must be public https:", url.to_owned()),
    ]
}
