//! One broken upstream, tool or user never harms the others.

use axum::response::IntoResponse;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn calls_that_hang_in_one_upstream_hold_up_no_other() {
    let slow = Upstream::start(Era::Legacy).await;
    let release = slow.hold("tools/call");
    let team = Team::with(&slow.named("slow"), "").await;
    eventually("its tools", async || team.ann.listed("slow_add_item").await.is_object()).await;
    let meanwhile = async {
        slow.receives("add_item", 40).await;
        team.ann.call("shop_add_item", "{}").await.ok();
        team.ann.call("board_add_inbox", r#"{"task":"x"}"#).await.ok();
        release.cancel();
    };
    let (held, ()) = tokio::join!(join_all((0..40).map(|_| team.ann.call("slow_add_item", "{}"))), meanwhile);
    assert!(held.iter().all(|answer| answer.outcome() == "ok"));
}

#[tokio::test]
async fn an_upstream_that_lists_garbage_is_down_by_itself() {
    let mut settings = String::new();
    let lists = ["<html>".into(), "null".into(), r#"{"tools":7}"#.into(), "[".repeat(100_000)];
    for (n, list) in lists.into_iter().enumerate() {
        let broken = Upstream::start(Era::Modern).await;
        broken.on("tools/list", move |seen| std::future::ready(seen.reply(&list)));
        settings += &broken.named(&format!("broken{n}"));
    }
    let team = Team::with(&settings, "").await;
    let down =
        |status: Value| status["upstreams"].as_array().unwrap().iter().filter(|one| one["state"] == "down").count();
    eventually("all four are down", async || down(team.ann.own_status().await) == 4).await;
    assert!(team.ann.tool_names().await.iter().all(|name| !name.starts_with("broken")));
    team.ann.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_tool_that_answers_garbage_fails_by_itself() {
    let team = Team::start().await;
    team.shop.on("get_item", async |seen| {
        let body = seen.arguments()["body"].as_str().unwrap().replace("ID", &seen.json["id"].to_string());
        ([("content-type", "application/json")], body).into_response()
    });
    for body in [
        "",
        "[]",
        r#"{"jsonrpc":"2.0","id":ID}"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":7}"#,
        r#"{"jsonrpc":"2.0","id":ID,"error":"no"}"#,
        r#"{"jsonrpc":"2.0","id":"other","result":{"content":[]}}"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":{"isError":false,"isError":true}}"#,
    ] {
        assert_eq!(team.ann.call("shop_get_item", json!({ "body": body })).await.outcome(), "upstream_error", "{body}");
        team.ann.call("shop_add_item", "{}").await.ok();
    }
}

/// The official SDKs reject a whole list over any one of these.
#[tokio::test]
async fn a_malformed_tool_is_mended_or_left_out_and_the_rest_are_listed() {
    let deep = (0..200).fold(json!({}), |inner, _| json!({ "not": inner }));
    let faults = [
        ("name", json!(7)),
        ("description", json!(7)),
        ("description", json!(null)),
        ("title", json!({ "en": "x" })),
        ("icons", json!("x.png")),
        ("_meta", json!([])),
        ("annotations", json!("none")),
        ("annotations", json!({ "title": 7 })),
        ("annotations", json!({ "idempotentHint": "yes" })),
        ("inputSchema", json!("object")),
        ("inputSchema", json!({ "type": "string" })),
        ("inputSchema", json!({ "type": "object", "properties": [] })),
        ("inputSchema", json!({ "type": "object", "properties": null, "required": null })),
        ("inputSchema", json!({ "type": "object", "properties": { "a": "string" } })),
        ("inputSchema", json!({ "type": "object", "required": true })),
        ("inputSchema", deep),
        ("outputSchema", json!("object")),
        ("outputSchema", json!({ "type": "object", "required": "a" })),
    ];
    let mut tools = vec![json!(null), json!("tool"), tool("get_item", "read")];
    for (n, (key, value)) in faults.into_iter().enumerate() {
        tools.push(tool(&format!("get_{n}"), "read"));
        tools.last_mut().unwrap()[key] = value;
    }
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(tools.into());
    let team = Team::before(shop, "", "").await;

    let is = |value: &Value, key: &str, kind: fn(&Value) -> bool| value.get(key).is_none_or(kind);
    let is_schema = |schema: &Value| {
        let holds_schemas = |all: &Value| all.as_object().is_some_and(|all| all.values().all(Value::is_object));
        schema.is_object() && is(schema, "properties", holds_schemas) && is(schema, "required", Value::is_array)
    };
    for era in ERAS {
        let list = team.ann.in_era(era).request("tools/list", json!({})).await;
        let is_sound = |tool: &&Value| {
            ["name", "title", "description"].iter().all(|key| is(tool, key, Value::is_string))
                && ["annotations", "_meta"].iter().all(|key| is(tool, key, Value::is_object))
                && is(tool, "icons", Value::is_array)
                && is(&tool["annotations"], "title", Value::is_string)
                && is(&tool["annotations"], "idempotentHint", Value::is_boolean)
                && tool["inputSchema"]["type"] == "object"
                && ["inputSchema", "outputSchema"].iter().all(|key| tool.get(key).is_none_or(is_schema))
        };
        let unsound = list.result()["tools"].as_array().unwrap().iter().filter(|tool| !is_sound(tool));
        assert_eq!(unsound.map(Value::to_string).collect::<Vec<_>>(), [""; 0]);
    }
    team.ann.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_flood_from_one_user_costs_another_nothing() {
    let team = Team::with("", "[roles.editor]\nread = 'allow'\nquota = ['20/hour']").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    // Odd text must not fail the audit batch that it shares with other people's records.
    let odd = [r#"{"a":"\u0000"}"#, r#"{"\u0000":1}"#, r#"{"a":"\ud800"}"#, r#"{"a":1e999}"#];
    let flood = join_all(odd.repeat(50).into_iter().map(|arguments| team.ann.call("shop_get_item", arguments)));
    let steady = async {
        for n in 0..20 {
            assert_eq!(bob.call("shop_get_item", json!({ "n": n })).await.ok()["n"], n);
        }
    };
    let (flood, ()) = tokio::join!(flood, steady);
    assert!(flood.iter().filter(|answer| answer.text.contains("rate_limited")).count() >= 100);
    let export = team.gateway.run(&["audit", "export"]).await;
    assert_eq!(export.lines().filter(|line| line.contains(BOB) && line.contains("shop_get_item")).count(), 20);
    team.gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn upstreams_that_hang_cannot_take_all_of_a_persons_places_or_the_servers() {
    let hung = Upstream::start(Era::Modern).await;
    let release = hung.hold("tools/call");
    let limits = "limits.calls_in_flight = 8\nlimits.total_calls_in_flight = 16\n";
    let team = Team::with(&format!("{limits}{}{}", hung.named("one"), hung.named("two")), "").await;
    let (bob, cy) = (team.gateway.editor(BOB, "editor").await, team.gateway.editor("cy@example.com", "editor").await);
    for tool in ["one_get_item", "two_get_item"] {
        eventually("its tools", async || team.ann.listed(tool).await.is_object()).await;
    }
    let calls = [(&team.ann, "one_get_item"), (&bob, "two_get_item")].repeat(8);
    let meanwhile = async {
        hung.receives("get_item", 16).await;
        assert_eq!(team.ann.call("one_get_item", "{}").await.outcome(), "rate_limited");
        assert_eq!(cy.call("two_get_item", "{}").await.outcome(), "unavailable");
        for editor in [&team.ann, &cy] {
            editor.call("shop_add_item", "{}").await.ok();
            editor.call("board_list_boards", "{}").await.ok();
            editor.own_status().await;
        }
        release.cancel();
    };
    tokio::join!(join_all(calls.into_iter().map(|(editor, tool)| editor.call(tool, "{}"))), meanwhile);
}
