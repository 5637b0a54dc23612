//! A searched set: `postern_find_tools`, and the three tools that call what it finds.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::{Json, Router};
use http::StatusCode;

use super::*;

fn described(name: &str, class: &str, description: &str) -> Value {
    let mut tool = tool(name, class);
    tool["description"] = description.into();
    tool
}

async fn team(settings: &str) -> Team {
    let shop = Upstream::start(Era::Modern).await;
    let mut save = described("get_receipt", "read", "Prints what a customer has bought.");
    save["inputSchema"]["properties"] = json!({ "output_path": { "type": "string" } });
    save["outputSchema"] = json!({ "type": "object" });
    shop.set_tools(json!([
        described("get_item", "read", "Shows an item with its price."),
        described("addItem", "write", "Puts an item on the shelves."),
        described("delete_item", "destructive", "Removes an item."),
        described("feed_kitten", "write", "餵貓"),
        save,
    ]));
    Team::before(shop, &format!("builtin = []\n{settings}"), SETS).await
}

#[tokio::test]
async fn it_lists_only_posterns_own_tools_with_true_hints_and_a_search_changes_nothing() {
    let team = team("").await;
    let all = team.ann.at("sets/all");
    let before = all.request("tools/list", json!({})).await;
    let tools = before.result()["tools"].as_array().unwrap().iter();
    let hints =
        tools.map(|it| json!([it["name"], it["annotations"]["readOnlyHint"], it["annotations"]["destructiveHint"]]));
    let expected = json!([
        ["postern_find_tools", true, false],
        ["postern_read", true, false],
        ["postern_write", false, false],
        ["postern_destructive", false, true],
        ["postern_run_approved", false, false],
        ["postern_status", true, false],
    ]);
    assert_eq!(Value::from_iter(hints), expected);

    let best = find(&all, json!({ "query": "What are my items' prices?", "limit": "1" })).await;
    let schema = json!({ "type": "object", "properties": {} });
    let item = json!({
        "name": "shop_get_item", "class": "read", "call_with": "postern_read",
        "description": "Shows an item with its price.", "inputSchema": schema,
    });
    assert_eq!(best, json!({ "tools": [item], "searches": ["keyword"] }));
    for (query, first) in [("adds", "shop_addItem"), ("貓", "shop_feed_kitten"), ("delete_item", "shop_delete_item")] {
        assert_eq!(found(&all, query).await[0], first);
    }
    let task = find(&all, json!({ "query": "1. Show an item's price.\n2. Feed it", "limit": 2 })).await;
    assert_eq!([0, 1].map(|at| &task["tools"][at]["name"]), ["shop_get_item", "shop_feed_kitten"]);
    assert!(found(&all, "zeppelin").await.is_empty());
    for mistake in [json!({}), json!({ "query": " " }), json!({ "query": "a", "limit": 0 })] {
        assert!(all.call("postern_find_tools", mistake).await.complaint().contains("must be"));
    }
    assert_eq!(all.request("tools/list", json!({})).await.text, before.text);
    let viewer = team.gateway.editor(BOB, "viewer").await.at("sets/all");
    assert_eq!(viewer.tool_names().await, ["postern_find_tools", "postern_read", "postern_status"]);
}

#[tokio::test]
async fn the_inner_call_passes_the_gate_and_is_audited_under_its_own_name() {
    let team = team("").await;
    for era in ERAS {
        let all = team.ann.in_era(era).at("sets/all");
        let exact = r#"{"z":12345678901234567890.10,"a":1}"#;
        all.call("postern_read", format!(r#"{{"tool":"shop_get_item","arguments":{exact}}}"#)).await.ok();
        all.call("postern_write", json!({ "tool": "shop_get_item", "arguments": exact })).await.ok();
        assert!(team.shop.seen("get_item").iter().all(|seen| seen.text.contains(exact)));

        let asked = all.call("postern_destructive", json!({ "tool": "shop_delete_item" })).await.asked();
        team.decide(&asked, "approve").await;
        all.run_approved(&asked).await.ok();
    }
    let line = team.gateway.calls("shop_get_item").await.remove(0);
    assert_eq!(
        json!([line["class"], line["arguments"]["a"], line["detail"]["via"]]),
        json!(["read", 1, "postern_read"])
    );
    assert_eq!(team.outcomes("shop_delete_item").await, ["confirmation_required", "ok"].repeat(2));
    assert!(team.gateway.calls("postern_read").await.is_empty());
}

#[tokio::test]
async fn each_refuses_a_stricter_call_and_anything_but_a_tool_with_its_arguments() {
    let team = team("").await;
    let (all, asked) = (team.ann.at("sets/all"), team.approved("{}").await);
    for (outer, inner, arguments, expected) in [
        ("postern_read", "shop_addItem", json!({}), "Send it with postern_write"),
        ("postern_read", "shop_get_receipt", json!({ "output_path": "a" }), "Send it with postern_write"),
        ("postern_write", "shop_delete_item", json!({}), "Send it with postern_destructive"),
        ("postern_read", "postern_run_approved", json!({ "approval_id": asked.id }), "There is no tool"),
        ("postern_read", "postern_destructive", json!({ "tool": "shop_delete_item" }), "There is no tool"),
    ] {
        let answer = all.call(outer, json!({ "tool": inner, "arguments": arguments })).await;
        assert!(answer.refusal()["message"].as_str().unwrap().contains(expected), "{}", answer.text);
        assert_eq!(answer.result()["structuredContent"]["error"]["code"], "forbidden");
    }
    for (outer, expected) in [
        (json!({ "tool": "shop_get_item", "id": 1 }), "inside `arguments`"),
        (json!({ "tool": "shop_get_item", "arguments": [1] }), "must be an object"),
        (json!({ "tool": "shop_get_item", "arguments": r#"{"id":1,"id":2}"# }), "duplicate key"),
        (json!({ "arguments": {} }), "`tool` must be"),
    ] {
        assert!(all.call("postern_read", outer).await.complaint().contains(expected), "{expected}");
    }
    assert!(team.shop.seen("tools/call").is_empty());
}

#[tokio::test]
async fn a_tool_that_is_described_in_another_alphabet_is_found_by_its_name() {
    let shop = Upstream::start(Era::Modern).await;
    let at_length =
        "查詢一張訂單目前的狀態，包括付款、出貨、物流與退貨的進度，以及預計送達的日期和負責的倉庫".repeat(3);
    shop.set_tools(json!([
        described("track_order", "read", &at_length),
        described("add_item", "write", "Adds an item to an order."),
        described("play_music", "write", "Plays a track in the shop."),
        described("get_hours", "read", "Says when the shop is open."),
    ]));
    let team = Team::before(shop, "builtin = []", SETS).await;
    assert_eq!(found(&team.ann.at("sets/all"), "order").await, ["shop_track_order", "shop_add_item"]);
}

#[tokio::test]
async fn meaning_is_fused_with_keywords_and_they_answer_alone_while_the_model_is_down() {
    let is_down = Arc::new(AtomicBool::new(false));
    let down = is_down.clone();
    let embed = axum::routing::post(async move |Json(asked): Json<Value>| {
        let vector = |text: &str| {
            [["cat", "kitten"], ["item", "product"]]
                .map(|words| f32::from(words.iter().any(|word| text.contains(word))))
        };
        let texts = asked["input"].as_array().unwrap().iter().enumerate();
        let data = texts.map(|(index, text)| json!({ "index": index, "embedding": vector(text.as_str().unwrap()) }));
        let status = if down.load(Ordering::SeqCst) { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
        (status, Json(json!({ "data": Value::from_iter(data) })))
    });
    let url = serve("127.0.0.1", Router::new().route("/v1/embeddings", embed)).await;
    let team = team(&format!("notes.embedding = {{ url = '{url}/v1', model = 'small', threshold = 0.8 }}")).await;
    let all = team.ann.at("sets/all");
    eventually("the tools have their vectors", async || found(&all, "cat").await == ["shop_feed_kitten"]).await;
    assert_eq!(found(&all, "remove a product").await, ["shop_delete_item", "shop_addItem", "shop_get_item"]);
    // One shared character does not put a tool before those that are meant, and are in another alphabet.
    let meant = found(&all, "餵，給我看 product 的價錢").await;
    assert_eq!(meant, ["shop_addItem", "shop_delete_item", "shop_get_item", "shop_feed_kitten"]);
    // Below the threshold, they do not pass a keyword hit.
    assert_eq!(found(&all, "餵，給我看 product 和 cat 的價錢").await[0], "shop_feed_kitten");

    is_down.store(true, Ordering::SeqCst);
    let alone = find(&all, json!({ "query": "remove a product" })).await;
    assert_eq!(json!([alone["searches"], alone["tools"].as_array().unwrap().len()]), json!([["keyword"], 1]));
    assert!(alone["notice"].as_str().unwrap().contains("HTTP 503"));
}
