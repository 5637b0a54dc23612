//! JSON-RPC messages and tool names, in both eras.

use std::sync::Arc;

use tokio::sync::Notify;

use super::*;

#[tokio::test]
async fn a_malformed_message_gets_the_error_of_json_rpc() {
    let (_gateway, editor) = scene("").await;
    for (body, code) in [
        (&b""[..], -32700),
        (b"{", -32700),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping"} more"#, -32700),
        (b"{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"ping\"}", -32700),
        (b"5", -32600),
        (b"{}", -32600),
        (br#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":5}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":[]}"#, -32602),
    ] {
        assert_eq!(fault(&Answer::to(editor.post(body)).await), (400, code), "{}", String::from_utf8_lossy(body));
    }
    for era in ERAS {
        for (method, params) in [
            ("tools/call", json!({})),
            ("tools/call", json!({ "name": 5 })),
            ("tools/call", json!({ "name": "board_nothing" })),
            ("tools/call", json!({ "name": "list_tasks" })),
            ("tools/call", json!({ "name": "board_list_tasks", "arguments": [] })),
            ("tools/call", json!({ "name": "board_list_tasks", "Name": "board_delete_task" })),
            ("tools/list", json!({ "cursor": "invented" })),
        ] {
            let answer = editor.in_era(era).request(method, params.clone()).await;
            assert_eq!((fault(&answer).1, &answer.json()["id"]), (-32602, &json!(1)), "{era:?} {params}");
        }
    }
}

#[tokio::test]
async fn an_id_comes_back_as_it_was_sent() {
    let (_gateway, editor) = scene("").await;
    for id in ["0", "-1", "123456789012345678901234567890", r#""""#, r#""1""#, r#""a\"\n\u00e9""#] {
        let call =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"board_list_tasks"}}}}"#);
        let answer = Answer::to(editor.post(call)).await;
        assert!(answer.text.contains(&format!(r#""id":{id},"result""#)), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_message_that_needs_no_answer_gets_202_and_runs_nothing() {
    let (_gateway, editor) = scene("").await;
    for body in [
        json!({ "jsonrpc": "2.0", "method": "notifications/unknown" }),
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 9 } }),
        json!({ "jsonrpc": "2.0", "method": "tools/call", "params": { "name": "board_add_inbox", "arguments": { "task": "One" } } }),
        json!({ "jsonrpc": "2.0", "id": "unasked", "result": {} }),
    ] {
        for version in ["", "2025-11-25", "2026-07-28"] {
            let answer = send(editor.post(body.to_string()), &[("mcp-protocol-version", version)]).await;
            assert_eq!((answer.status, answer.text.as_str()), (202, ""), "{version} {body}");
        }
    }
    assert_eq!(editor.call("board_list_tasks", json!({})).await.ok()["count"], 0);
}

#[tokio::test]
async fn a_duplicate_key_or_deep_nesting_never_reaches_a_tool() {
    let upstream = Upstream::start(Era::Modern).await;
    let (_gateway, editor) = scene_with(&upstream).await;
    // The message, its params and the arguments are three levels.
    let nested = |depth: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 3), "]".repeat(depth - 3));
    for editor in ERAS.map(|era| editor.in_era(era)) {
        for arguments in [
            r#"{"a":1,"a":1}"#,
            r#"{"a":1,"\u0061":2}"#,
            r#"{"list":[{"x":{"😀":1,"\ud83d\ude00":2}}]}"#,
            r#"{"a/b":1,"a\/b" :2}"#,
            r#"{},"name":"shop_delete_item""#,
            r#"{},"arguments":{}"#,
            r#"{}},"p\u0061rams":{"name":"shop_delete_item""#,
            &nested(129),
            &nested(100_000),
        ] {
            assert_eq!(fault(&editor.call("shop_get_item", arguments).await), (400, -32600), "{arguments:.60}");
        }
    }
    let batch = r#"[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_get_item","arguments":{"a":1,"a":2}}}]"#;
    assert!(Answer::to(editor.post(batch)).await.text.contains("-32600"));
    assert!(upstream.seen("tools/call").is_empty());

    editor.call("shop_get_item", r#"{"a":{"a":"a"},"b":[{"a":1},{"a":2}],"c":"\"a\":1,\"a\":2"}"#).await.ok();
    assert!(editor.call("board_list_tasks", nested(128)).await.result().to_string().contains("unknown field"));
}

#[tokio::test]
async fn an_upstreams_endpoint_serves_only_its_tools_under_their_own_names() {
    let upstream = Upstream::start(Era::Legacy).await;
    let (gateway, editor) = scene_with(&upstream).await;
    for era in ERAS {
        let shop = editor.in_era(era).at("shop");
        let mut names = shop.tool_names().await;
        assert_eq!(names, shop.at("").tool_names().await, "a trailing slash");
        names.sort();
        assert_eq!(names, ["add_item", "delete_item", "get_item", "postern_run_approved", "postern_status"]);
        assert_eq!(shop.call("get_item", json!({ "n": 1 })).await.ok()["n"], 1);
        for other in ["shop_get_item", "board_list_tasks", "list_tasks"] {
            assert_eq!(fault(&shop.call(other, json!({})).await).1, -32602, "{other}");
        }
        assert_eq!(editor.in_era(era).at("nobody").request("tools/list", json!({})).await.status, 404);
    }
    let audited = gateway.calls("shop_get_item").await;
    assert_eq!(audited.iter().filter(|line| line["outcome"] == "ok").count(), 2);
}

#[tokio::test]
async fn overlapping_calls_with_one_id_each_get_their_own_answer() {
    for upstream_era in ERAS {
        let (upstream, release) = (Upstream::start(upstream_era).await, Arc::new(Notify::new()));
        let released = release.clone();
        upstream.on("get_item", move |seen| {
            let released = released.clone();
            async move {
                if seen.arguments()["pace"] == "slow" {
                    released.notified().await;
                }
                seen.succeed()
            }
        });
        let (_gateway, editor) = scene_with(&upstream).await;
        for era in ERAS {
            let (editor, before) = (editor.in_era(era).declaring(json!({})).await, upstream.seen("get_item").len());
            let quick = async {
                eventually("the slow call arrives", async || upstream.seen("get_item").len() > before).await;
                let answer = editor.call("shop_get_item", json!({ "pace": "quick" })).await;
                release.notify_one();
                answer
            };
            let (slow, quick) = tokio::join!(editor.call("shop_get_item", json!({ "pace": "slow" })), quick);
            assert_eq!([&slow.ok()["pace"], &quick.ok()["pace"]], ["slow", "quick"]);
            assert_eq!([&slow.json()["id"], &quick.json()["id"]], [1, 1]);
            let seen = upstream.seen("get_item");
            assert_ne!(seen[before].json["id"], seen[before + 1].json["id"]);
        }
    }
}
