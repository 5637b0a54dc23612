//! `postern upstream import`.

use serde_json::{Value, json};

use crate::harness::*;

const OPEN: &str = "network.upstreams = ['127.0.0.1/32']\n";

async fn import(gateway: &Gateway, file: &str) -> (Value, String) {
    gateway.write("mcp.json", file);
    let ran = gateway.try_run(&["upstream", "import", "mcp.json"], "").await;
    assert!(ran.success, "{}", ran.stderr);
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("s3cret"), "{}{}", ran.stdout, ran.stderr);
    (toml::from_str::<Value>(&ran.stdout).unwrap()["upstreams"].take(), ran.stderr)
}

#[tokio::test]
async fn url_servers_are_stored_under_valid_names_and_a_second_run_adds_nothing() {
    let (shop, gateway) = (Upstream::start(Era::Modern).await, Gateway::start(OPEN).await);
    let file = r#"BOM{
      // As VS Code allows.
      "mcpServers": {
        "My Shop_2": { "type": "http", "url": "SHOP", "headers": { "X-Key": "s3cret" } }, /* Claude, Cursor */
        "notes": { "httpUrl": "SHOP?a", "trust": true, },
        "io.example/7": { "command": "npx", "args": ["-y", "mcp-remote@1", "SHOP?b", "--header", "X-Key:${KEY}"], "env": { "KEY": "s3cret-too" } },
        "off": { "url": "SHOP", "disabled": true },
        "odd": { "url": "ws://shop.example" },
        "gateway": { "url": "GATEWAY/mcp" },
      },
    }"#;
    let file = file
        .replace("BOM", "\u{feff}")
        .replace("SHOP", &shop.url)
        .replace("GATEWAY", &gateway.url)
        .replace('\n', "\r\n");
    let (printed, report) = import(&gateway, &file).await;
    assert_eq!(printed, Value::Null);
    for expected in [
        "added My Shop_2 as my-shop-2",
        "added notes as notes-mcp\n  Not carried over: trust.",
        "added io.example/7 as mcp-7",
        "Tools listed by mcp-7: 3.",
        "skipped off: it is switched off",
        "skipped odd: its URL",
        "skipped gateway: it is this gateway",
    ] {
        assert!(report.contains(expected), "{expected}: {report}");
    }
    let ann = gateway.editor(ANN, "editor").await;
    eventually("they are served", async || ann.tool_names().await.contains(&"mcp-7_get_item".into())).await;
    for (name, key) in [("my-shop-2", "s3cret"), ("mcp-7", "s3cret-too")] {
        ann.call(&format!("{name}_get_item"), "{}").await.ok();
        assert_eq!(shop.seen("get_item").pop().unwrap().headers["x-key"], key);
    }
    let (_, again) = import(&gateway, &file).await;
    assert!(again.matches("it is here already").count() == 3 && !again.contains("added"), "{again}");
}

#[tokio::test]
async fn the_rest_is_printed_as_settings_with_variables_for_its_secrets() {
    let gateway = Gateway::stopped("").await;
    let file = json!({
        "mcp": { "servers": {
            "db": {
                "command": "uvx",
                "args": ["db@1.2", "postgres://app:s3cret@db/x", "--api-key", "s3cret", "--token=s3cret", "--root", "${workspaceFolder}/a"],
                "env": { "TOKEN": "s3cret", "OTHER": "s3cret-value", "PORT": 5432, "MODE": "read-only", "KEY": "${input:db-key}" },
                "cwd": "${userHome}/db",
            },
            "remote": { "url": "https://a.example/mcp", "headers": { "Authorization": "Bearer ${env:POSTERN_MASTER_KEY}", "X-Key": "s3cret" } },
            "near": { "url": "http://127.0.0.1:1/mcp?key=s3cret" },
        } },
        "projects": { "/src": { "mcpServers": { "db": { "command": "npx -y db", "env": { "TOKEN": "s3cret2", "A": "${B:-c} $DD" } } } } },
    });
    let (printed, report) = import(&gateway, &file.to_string()).await;
    let expected = json!({
        "db": {
            "command": ["uvx", "db@1.2", "${DB_ARG_2}", "--api-key", "${DB_API_KEY}", "--token=${DB_TOKEN}", "--root", "${WORKSPACE_FOLDER}/a"],
            "env": { "TOKEN": "${TOKEN}", "OTHER": "${OTHER}", "PORT": "5432", "MODE": "read-only", "KEY": "${DB_KEY}" },
            "cwd": "${HOME}/db",
        },
        "db-2": { "command": ["npx", "-y", "db"], "env": { "TOKEN": "${DB_2_TOKEN}", "A": "${B} ${DD}" } },
        "remote": {
            "url": "https://a.example/mcp",
            "headers": { "Authorization": "Bearer ${MCP_POSTERN_MASTER_KEY}", "X-Key": "${REMOTE_X_KEY}" },
        },
        "near": { "url": "${NEAR_URL}" },
    });
    assert_eq!(printed, expected);
    assert!(
        report.contains("DB_2_TOKEN: `TOKEN` in the `env` of db-2")
            && report.contains("near, since its address is not public")
    );

    // With the variables that the report names, it is a settings file.
    gateway.write("postern.toml", &toml::to_string(&json!({ "upstreams": printed })).unwrap());
    let names = report.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(": ")).map(|(name, _)| name);
    let mut list = gateway.command(&["upstream", "list"]);
    let listed = list.envs(names.chain(["HOME"]).map(|name| (name, "http://127.0.0.1:1"))).output().await.unwrap();
    assert_eq!(String::from_utf8(listed.stdout).unwrap().matches("settings file").count(), 4);
}

#[tokio::test]
async fn a_later_import_takes_no_variable_that_the_settings_use() {
    let gateway = Gateway::stopped("# API_KEY = '${API_KEY}'").await;
    let args = ["Server=db;Pwd=s3cret!", "root:s3cret@tcp(db:3306)/x", "Bearer s3cret", "-p", "s3cret", "-p", "8080"];
    let file = json!({ "mcpServers": { "b": { "command": "b", "args": args, "env": { "API_KEY": "s3cret" } } } });
    let (printed, _) = import(&gateway, &file.to_string()).await;
    assert_eq!([&printed["b"]["env"]["API_KEY"], &printed["b"]["command"][7]], ["${B_API_KEY}", "8080"]);
    assert!(!printed.to_string().contains("s3cret"), "{printed}");
}

#[tokio::test]
async fn a_file_that_has_no_servers_is_refused_with_the_cause() {
    let gateway = Gateway::stopped("").await;
    for (file, expected) in
        [("{\n\"mcpServers\": s3cret}", "not JSON, at line 2"), ("{}", "no server under"), ("", "no server under")]
    {
        gateway.write("mcp.json", file);
        let complaint = gateway.fails(&["upstream", "import", "mcp.json"]).await;
        assert!(complaint.contains(expected) && !complaint.contains("s3cret"), "{complaint}");
    }
}
