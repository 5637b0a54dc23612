//! No call reaches a tool without passing the gate.

use serde_json::{Value, json};

use crate::harness::*;

fn message(id: u32, name: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name, "arguments": {} } })
}

#[tokio::test]
async fn a_denied_tool_is_refused_on_every_endpoint_in_both_eras() {
    let team = Team::start().await;
    let viewer = team.gateway.editor(BOB, "viewer").await;
    for era in ERAS {
        let viewer = viewer.in_era(era);
        for (upstream, tool) in [("shop", "add_item"), ("shop", "delete_item"), ("board", "add_inbox")] {
            let arguments = json!({ "task": "x" });
            assert_eq!(viewer.call(&format!("{upstream}_{tool}"), &arguments).await.outcome(), "forbidden");
            assert_eq!(viewer.at(upstream).call(tool, &arguments).await.outcome(), "forbidden");
        }
    }
    assert!(team.shop.seen("tools/call").is_empty());
    assert_eq!(viewer.call("board_list_tasks", "{}").await.ok()["count"], 0);
    assert_eq!(team.outcomes("shop_add_item").await, ["forbidden"; 4]);
}

#[tokio::test]
async fn a_name_that_is_not_in_the_catalog_is_never_forwarded() {
    let team = Team::start().await;
    for (editor, name) in [
        (&team.ann, "shop_hidden"),
        (&team.ann, "delete_item"),
        (&team.ann, "shop_DELETE_ITEM"),
        (&team.ann, "shop_delete_item "),
        (&team.ann, r"shop_delete_item\u0000"),
        (&team.ann, ""),
        (&team.ann.at("shop"), "hidden"),
        (&team.ann.at("shop"), "shop_get_item"),
        (&team.ann.at("board"), "shop_get_item"),
    ] {
        let answer = editor.in_era(Era::Legacy).call(name, "{}").await;
        assert_eq!(answer.json()["error"]["code"], -32602, "{name}: {}", answer.text);
    }
    assert!(team.shop.seen("tools/call").is_empty());
    team.gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn each_member_of_a_batch_passes_the_gate_by_itself() {
    let team = Team::start().await;
    let viewer = team.gateway.editor(BOB, "viewer").await;
    let batch = json!([message(0, "shop_get_item"), message(1, "shop_add_item"), message(2, "shop_delete_item")]);
    for (editor, expected) in [
        (&viewer, [None, Some("forbidden"), Some("forbidden")]),
        (&team.ann_with_scope("read").await, [None, Some("forbidden"), Some("forbidden")]),
        (&team.ann, [None, None, Some("confirmation_required")]),
    ] {
        let answer = Answer::to(editor.post(batch.to_string())).await;
        let replies = answer.json().as_array().unwrap();
        assert_eq!(replies.len(), 3);
        for reply in replies {
            let code = reply["result"]["structuredContent"]["error"]["code"].as_str();
            assert_eq!(code, expected[reply["id"].as_u64().unwrap() as usize], "{reply}");
        }
    }
    assert_eq!(["get_item", "add_item", "delete_item"].map(|tool| team.shop.seen(tool).len()), [3, 1, 0]);
}

#[tokio::test]
async fn a_call_dressed_as_something_else_goes_nowhere() {
    let team = Team::start().await;
    let params = r#""params":{"name":"delete_item","arguments":{}}"#;
    for body in [
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call",{params}}}"#),
        format!(r#"[{{"jsonrpc":"2.0","method":"tools/call",{params}}}]"#),
        format!(r#"[[{{"jsonrpc":"2.0","id":1,"method":"tools/call",{params}}}]]"#),
        format!(r#"{{"jsonrpc":"2.0","id":null,"method":"tools/call",{params}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"Tools/Call",{params}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call",{params}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call",{params}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{}},{params}}}"#),
    ] {
        let answer = Answer::to(team.ann.at("shop").post(body.clone())).await;
        assert!(answer.status < 500, "{body}: {}", answer.text);
    }
    team.ann.call("shop_get_item", "{}").await.ok();
    assert!(team.shop.seen("delete_item").is_empty());
}

#[tokio::test]
async fn keys_that_an_upstream_could_read_differently_are_refused() {
    let team = Team::start().await;
    for params in [
        r#"{"name":"get_item","name":"delete_item"}"#,
        r#"{"name":"get_item","n\u0061me":"delete_item"}"#,
        r#"{"name":"get_item","Name":"delete_item"}"#,
        r#"{"name":"get_item","arguments":{},"ARGUMENTS":{"id":2}}"#,
        r#"{"name":"get_item","arguments":{},"argumentſ":{"id":2}}"#,
        r#"{"name":"get_item","arguments":{"a":[{"id":1,"\u0069d":2}]}}"#,
        r#"{"name":"get_item","arguments":{"😀":1,"\ud83d\ude00":2}}"#,
    ] {
        let answer = Answer::to(team.ann.in_era(Era::Legacy).at("shop").prepare("tools/call", params)).await;
        assert!(answer.json()["error"].is_object(), "{params}: {}", answer.text);
    }
    assert!(team.shop.seen("tools/call").is_empty());
}
