//! Finding an upstream's tools, and listing them.

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::*;

async fn shop_tools(editor: &Editor) -> Vec<String> {
    editor.tool_names().await.into_iter().filter(|name| name.starts_with("shop_")).collect()
}

async fn state_of(editor: &Editor, name: &str) -> Value {
    let status = editor.own_status().await;
    status["upstreams"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap()["state"].clone()
}

#[tokio::test]
async fn pages_are_joined_into_one_and_no_pager_can_loop() {
    let pagers: [fn(usize) -> Option<usize>; 3] =
        [|page| (page < 2).then_some(page + 1), |page| Some((page + 1) % 3), |page| Some(page + 1)];
    for next in pagers {
        let shop = Upstream::start(Era::Legacy).await;
        shop.on("tools/list", move |seen| async move {
            let page = seen.json["params"]["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let tools = (0..5).skip(2 * page).take(2).map(|n| tool(&format!("get_{n}"), "read"));
            seen.reply(json!({ "tools": Value::from_iter(tools), "nextCursor": next(page).map(|n| n.to_string()) }))
        });
        let team = Team::before(shop, "", "").await;
        assert_eq!(shop_tools(&team.ann).await, [0, 1, 2, 3, 4].map(|n| format!("shop_get_{n}")));
        assert_eq!(team.ann.request("tools/list", json!({})).await.result().get("nextCursor"), None);
    }
}

#[tokio::test]
async fn schemas_are_listed_in_an_equivalent_2020_12_form() {
    let mut old = tool("get_item", "read");
    old["inputSchema"]["properties"] = json!({ "anything": true });
    old["outputSchema"] = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": { "pair": { "items": [{ "type": "string" }], "additionalItems": false } },
        "dependencies": { "a": ["b"] },
    });
    let shop = Upstream::start(Era::Legacy).await;
    shop.set_tools(json!([old]));
    let team = Team::before(shop, "", "").await;
    for era in ERAS {
        let listed = team.ann.in_era(era).listed("shop_get_item").await;
        assert_eq!(listed["inputSchema"], json!({ "type": "object", "properties": { "anything": {} } }));
        let current = json!({
            "type": "object",
            "properties": { "pair": { "prefixItems": [{ "type": "string" }], "items": false } },
            "dependentRequired": { "a": ["b"] },
        });
        assert_eq!(listed["outputSchema"], current);
    }
}

#[tokio::test]
async fn long_and_odd_names_get_short_stable_ones_that_route() {
    let long = |end: char| format!("get_{}{end}", "x".repeat(54));
    let own = [long('a'), long('b'), "get.item".into(), "get/item".into(), "get_item".into(), "get_世界".into()];
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(own.iter().map(|name| tool(name, "read")).collect());
    let team = Team::before(shop.clone(), "", "").await;
    let names = shop_tools(&team.ann).await;
    for name in &names {
        assert!(name.len() <= 48 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
        team.ann.call(name, "{}").await.ok();
    }
    assert!(own.iter().all(|name| shop.seen(name).len() == 1), "{names:?}");
    team.ann.at("shop").call(&own[0], "{}").await.ok();
    assert!(names.iter().any(|name| name.len() == 48) && team.gateway.calls(&own[0]).await.is_empty());

    shop.set_tools(own.iter().rev().map(|name| tool(name, "read")).collect());
    let elsewhere = Team::before(shop.clone(), &shop.named("other"), "").await;
    assert_eq!(shop_tools(&elsewhere.ann).await, names);
}

#[tokio::test]
async fn an_upstream_cannot_take_the_names_of_posterns_own_tools() {
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(json!([tool("postern_status", "read")]));
    let team = Team::before(shop, "", "").await;
    assert_eq!(team.ann.at("shop").tool_names().await, ["shop_postern_status", "postern_status"]);
    assert_eq!(team.ann.at("shop").own_status().await["user"], ANN);
}

#[tokio::test]
async fn an_upstream_that_never_answers_is_named_and_the_others_are_listed() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = format!("[upstreams.dead]\nurl = 'http://{}/mcp'", silent.local_addr().unwrap());
    let team = Team::with(&settings, "").await;
    assert_eq!(shop_tools(&team.ann).await.len(), 3);
    assert_eq!(state_of(&team.ann, "shop").await, "up");
    assert_ne!(state_of(&team.ann, "dead").await, "up");
    assert_eq!(team.ann.call("dead_get_item", "{}").await.outcome(), "upstream_error");
}

#[tokio::test]
async fn the_catalog_outlives_a_restart_while_its_upstream_is_down() {
    let mut team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    team.gateway.kill().await;
    team.shop.on("initialize", async |_| StatusCode::BAD_GATEWAY.into_response());
    team.gateway.serve().await;
    assert_eq!(shop_tools(&team.ann).await.len(), 3);
    eventually("it is down", async || state_of(&team.ann, "shop").await == "down").await;
    // Nothing was sent, so the outcome is known.
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "upstream_error");

    team.shop.restart(Era::Modern);
    eventually("it is back", async || state_of(&team.ann, "shop").await == "up").await;
    team.ann.call("shop_add_item", "{}").await.ok();
}

#[tokio::test]
async fn a_list_changed_notification_brings_the_new_tools() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    team.shop.set_tools(json!([tool("get_shelf", "read")]));
    team.shop.on("add_item", async |seen| {
        let changed = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;
        super::streams::event_stream([format!("data: {changed}\n\ndata: {}\n\n", seen.message("{}"))])
    });
    team.ann.call("shop_add_item", "{}").await.ok();
    eventually("the new list", async || shop_tools(&team.ann).await == ["shop_get_shelf"]).await;
}

#[tokio::test]
async fn tools_stay_listed_while_another_replica_replaces_their_listing() {
    let team = Team::before(Upstream::start(Era::Modern).await, "", "").await;
    let tools = shop_tools(&team.ann).await;
    assert!(!tools.is_empty());
    let replace = |n: u32| {
        format!(
            "BEGIN;
             UPDATE revisions SET revision = revision + 1 WHERE area = 'catalog';
             INSERT INTO listings SELECT '{n}', max(document) FROM listings;
             UPDATE catalog SET digest = '{n}';
             DELETE FROM listings WHERE digest <> '{n}';
             COMMIT;"
        )
    };
    let replacing = async {
        for first in (0..).step_by(100) {
            team.gateway.database.run(&String::from_iter((first..first + 100).map(replace))).await;
        }
    };
    let listing = async {
        for _ in 0..30 {
            assert_eq!(shop_tools(&team.ann).await, tools);
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::select! { () = replacing => {}, () = listing => {} }
}
