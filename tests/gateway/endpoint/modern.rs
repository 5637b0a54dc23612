//! 2026-07-28: no handshake, and headers that must agree with the body.

use super::*;

const VERSIONS: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];

#[tokio::test]
async fn results_say_their_type_and_lists_are_private() {
    let (_gateway, editor) = scene("").await;
    let discovered = editor.request("server/discover", json!({})).await;
    assert_eq!(discovered.result()["supportedVersions"], json!(VERSIONS));
    assert_eq!(discovered.result()["capabilities"], capabilities());
    assert_eq!(discovered.result()["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "postern");
    for answer in [discovered, editor.request("tools/list", json!({})).await] {
        let result = answer.result();
        assert!(result["resultType"] == "complete" && result["cacheScope"] == "private" && result["ttlMs"].is_u64());
        assert!(!answer.headers.contains_key("mcp-session-id"));
    }
    for tool in ["board_list_tasks", "postern_status", "board_delete_task"] {
        assert_eq!(editor.call(tool, json!({ "id": "T-001" })).await.result()["resultType"], "complete", "{tool}");
    }
}

#[tokio::test]
async fn a_method_that_is_gone_or_unknown_is_404() {
    let (_gateway, editor) = scene("").await;
    for method in ["ping", "initialize", "logging/setLevel", "nothing"] {
        let answer = editor.request(method, json!({})).await;
        assert_eq!((fault(&answer), &answer.json()["id"]), ((404, -32601), &json!(1)), "{method}");
    }
}

#[tokio::test]
async fn meta_must_carry_a_known_version_and_the_capabilities() {
    let (_gateway, editor) = scene("").await;
    let (version, capabilities) =
        ("io.modelcontextprotocol/protocolVersion", "io.modelcontextprotocol/clientCapabilities");
    let list = async |meta: &Value, header: &str| {
        let body = message(1, "tools/list", json!({ "_meta": meta })).to_string();
        send(editor.post(body), &[("mcp-protocol-version", header), ("mcp-method", "tools/list")]).await
    };
    for meta in [
        Value::Null,
        json!("meta"),
        json!({}),
        json!({ capabilities: {} }),
        json!({ version: "2026-07-28" }),
        json!({ version: 2026, capabilities: {} }),
        json!({ version: "2026-07-28", capabilities: [] }),
    ] {
        assert_eq!(fault(&list(&meta, "2026-07-28").await), (400, -32602), "{meta}");
    }
    let future = list(&json!({ version: "2099-01-01", capabilities: {} }), "2099-01-01").await;
    assert_eq!(fault(&future), (400, -32022));
    assert_eq!(future.json()["error"]["data"], json!({ "supported": VERSIONS, "requested": "2099-01-01" }));
}

#[tokio::test]
async fn a_standard_header_that_disagrees_with_the_body_stops_the_call() {
    let (_gateway, editor) = scene("").await;
    let add = || editor.prepare("tools/call", r#"{"name":"board_add_inbox","arguments":{"task":"One"}}"#);
    for headers in [
        &[("mcp-protocol-version", "")][..],
        &[("mcp-protocol-version", "2025-11-25")],
        &[("mcp-method", "")],
        &[("mcp-method", "tools/list")],
        &[("mcp-method", "Tools/Call")],
        &[("mcp-name", "")],
        &[("mcp-name", "board_list_tasks")],
        &[("mcp-name", "board_add_inbox"), ("mcp-name", "board_list_tasks")],
        &[("mcp-name", "=?base64?Ym9hcmRfbGlzdF90YXNrcw==?=")],
        &[("mcp-name", "=?BASE64?Ym9hcmRfYWRkX2luYm94?=")],
        &[("mcp-name", "=?base64?!?=")],
    ] {
        let answer = send(add(), headers).await;
        assert_eq!((fault(&answer), &answer.json()["id"]), ((400, -32020), &json!(1)), "{headers:?}");
    }
    assert_eq!(send(add(), &[("mcp-name", "=?base64?Ym9hcmRfYWRkX2luYm94?=")]).await.ok()["id"], "T-001");
}

#[tokio::test]
async fn a_mirrored_argument_must_agree_with_its_header() {
    let upstream = Upstream::start(Era::Modern).await;
    let mirrored = |kind: &str| json!({ "type": kind, "x-mcp-header": "Value" });
    let mut tools = Vec::new();
    for (name, property) in [
        ("get_item", mirrored("string")),
        ("get_count", mirrored("integer")),
        ("get_flag", mirrored("boolean")),
        ("get_nested", json!({ "type": "object", "properties": { "inner": mirrored("string") } })),
    ] {
        let mut tool = tool(name, "read");
        tool["inputSchema"]["properties"] = json!({ "value": property });
        tools.push(tool);
    }
    upstream.set_tools(tools.into());
    let (_gateway, editor) = scene_with(&upstream).await;

    for (name, value, header, agrees) in [
        ("get_item", json!("west"), "west", true),
        ("get_item", json!("west"), "=?base64?d2VzdA==?=", true),
        ("get_item", json!("Hello, 世界"), "=?base64?SGVsbG8sIOS4lueVjA==?=", true),
        ("get_item", json!("=?base64?literal?="), "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=", true),
        ("get_item", json!(null), "", true),
        ("get_count", json!(42), "42", true),
        ("get_count", json!(42), "42.0", true),
        ("get_flag", json!(false), "false", true),
        ("get_nested", json!({ "inner": "west" }), "west", true),
        ("get_nested", json!({}), "", true),
        ("get_item", json!("west"), "", false),
        ("get_item", json!("west"), "West", false),
        ("get_item", json!("west"), "=?base64?d2VzdA?=", false),
        ("get_item", json!("世界"), "世界", false),
        ("get_item", json!("42"), "42.0", false),
        ("get_item", json!(null), "west", false),
        ("get_count", json!(42), "43", false),
        ("get_flag", json!(false), "False", false),
        ("get_nested", json!({ "inner": "west" }), "east", false),
    ] {
        let before = upstream.seen(name).len();
        let params = json!({ "name": format!("shop_{name}"), "arguments": { "value": value } }).to_string();
        let answer = send(editor.prepare("tools/call", &params), &[("mcp-param-value", header)]).await;
        let expected = if agrees { ((200, 0), 1) } else { ((400, -32020), 0) };
        assert_eq!((fault(&answer), upstream.seen(name).len() - before), expected, "{value} and {header:?}");
    }
    // An older client knows nothing of these headers.
    editor.in_era(Era::Legacy).call("shop_get_item", json!({ "value": "east" })).await.ok();
    assert_eq!(upstream.seen("get_item").last().unwrap().headers["mcp-param-value"], "east");
}
