//! The servers in an editor's file, as Claude, Cursor, VS Code and Gemini CLI write it.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::admin::UpstreamDraft;

/// Keys that say nothing which Postern needs.
const HARMLESS: [&str; 9] =
    ["type", "transport", "description", "name", "gallery", "version", "dev", "disabled", "enabled"];

/// Its texts may hold the editor's variables.
#[derive(Clone, Default, PartialEq)]
pub struct Server {
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub oauth: Option<OAuth>,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    /// Keys that have no counterpart here.
    pub dropped: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
}

/// Each under its name in the file, or with why it cannot be taken.
pub fn servers(text: &str) -> Result<Vec<(String, Result<Server, String>)>> {
    let file: Value = jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| {
        // Its own message may quote a secret.
        anyhow!("it is not JSON, at line {}, column {}", error.line_display(), error.column_display())
    })?;
    // Claude Code keeps each project's servers in the user's file.
    let projects = members(&file["projects"]).map(|(_, project)| &project["mcpServers"]);
    let tables = [&file["mcpServers"], &file["servers"], &file["mcp"]["servers"], &file["mcp.servers"]];
    let mut servers = Vec::new();
    for server in tables.into_iter().chain(projects).flat_map(members).map(|(name, own)| (name.clone(), read(own))) {
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    ensure!(!servers.is_empty(), "it has no server under `mcpServers` or `servers`");
    Ok(servers)
}

fn read(own: &Value) -> Result<Server, String> {
    if own["disabled"] == true || own["enabled"] == false {
        return Err("it is switched off in the file".into());
    }
    let mut used = Vec::from(HARMLESS);
    let mut take = |keys: &[&'static str]| {
        used.extend(keys);
        keys.iter().map(|key| &own[*key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    };
    let (program, args, oauth) = (take(&["command"]), take(&["args"]), take(&["oauth", "auth"]));
    let of_oauth = |keys: [&str; 2]| keys.into_iter().find_map(|key| text(&oauth[key]));
    let mut server = Server {
        url: text(take(&["httpUrl", "url", "serverUrl"])),
        headers: texts(take(&["headers"])),
        oauth: (oauth.is_object() && oauth["enabled"] != false).then(|| OAuth {
            client_id: of_oauth(["clientId", "CLIENT_ID"]),
            client_secret: of_oauth(["clientSecret", "CLIENT_SECRET"]),
            scopes: match &oauth["scopes"] {
                Value::String(all) => all.split_whitespace().map(String::from).collect(),
                scopes => list(scopes),
            },
        }),
        command: [command_line(program, args), list(args)].concat(),
        env: texts(take(&["env"])),
        cwd: text(take(&["cwd"])),
        dropped: Vec::new(),
    };
    server.dropped = members(own).map(|(key, _)| key.clone()).filter(|key| !used.contains(&key.as_str())).collect();
    match (&server.url, program.as_str().is_some_and(|name| !name.trim().is_empty())) {
        (Some(_), _) => (server.command, server.env, server.cwd) = Default::default(),
        (None, true) => unwrap_bridge(&mut server),
        (None, false) => return Err("it has neither a `command` nor a `url`".into()),
    }
    Ok(server)
}

/// Cursor also takes a whole command line as the `command`. A path may have spaces of its own.
fn command_line(program: &Value, args: &Value) -> Vec<String> {
    match program.as_str().unwrap_or_default() {
        line if args.is_null() && !line.starts_with(['/', '~', '$', '.']) && !line.contains(['"', '\'', '\\']) => {
            line.split_whitespace().map(String::from).collect()
        }
        program => vec![program.into()],
    }
}

/// `mcp-remote` only brings a URL to an editor that speaks stdio, and would need a browser on the gateway's machine.
fn unwrap_bridge(server: &mut Server) {
    let is_bridge = |word: &String| word.split('@').next() == Some("mcp-remote");
    let rest = Vec::from_iter(server.command.iter().skip_while(|word| !is_bridge(word)).skip(1).cloned());
    let Some(url) = rest.iter().find(|word| word.starts_with("http://") || word.starts_with("https://")) else {
        return;
    };
    let filled = |line: &str| {
        server.env.iter().fold(line.to_owned(), |line, (name, value)| line.replace(&format!("${{{name}}}"), value))
    };
    let lines = Vec::from_iter(rest.windows(2).filter(|pair| pair[0] == "--header").map(|pair| filled(&pair[1])));
    if let Ok(headers) = UpstreamDraft::parse_headers(&lines.join("\n")) {
        let flags =
            rest.iter().filter(|word| word.starts_with("--") && !["--header", "--allow-http"].contains(&word.as_str()));
        let dropped =
            server.dropped.iter().cloned().chain(flags.filter_map(|flag| flag.split('=').next().map(String::from)));
        *server = Server { url: Some(url.clone()), headers, dropped: dropped.collect(), ..Server::default() };
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn texts(object: &Value) -> BTreeMap<String, String> {
    members(object).filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect()
}

fn list(array: &Value) -> Vec<String> {
    array.as_array().into_iter().flatten().filter_map(text).collect()
}
