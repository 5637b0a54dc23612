//! Finding records, and following them as they come.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;
use crate::oauth::app::events;

async fn export(gateway: &Gateway, flags: &[&str]) -> Vec<Value> {
    let printed = gateway.run(&[&["audit", "export"], flags].concat()).await;
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn the_command_the_api_and_the_console_filter_alike() {
    let other = Upstream::start(Era::Modern).await;
    let team = Team::with(&other.named("shop-2"), "").await;
    let (bob, api) = (team.gateway.editor(BOB, "viewer").await, team.gateway.admin_api().await);
    let calls = [(&team.ann, "shop_get_item"), (&team.ann, "shop_add_item"), (&bob, "shop_add_item")];
    for (n, (editor, tool)) in calls.into_iter().chain([(&bob, "shop-2_get_item")]).enumerate() {
        editor.call(tool, json!({ "n": n, "note": format!("note-{n}") })).await;
    }
    let mut admin = team.gateway.browser(ROOT).await;
    for (name, value, expected) in [
        ("tool", "shop_*", vec![0, 1, 2]),
        ("tool", "*_get_ite?", vec![0, 3]),
        ("tool", "sho%_*", vec![]),
        ("upstream", "shop", vec![0, 1, 2]),
        ("upstream", "shop-2", vec![3]),
        ("user", "bob@*", vec![2, 3]),
        ("class", "write", vec![1, 2]),
        ("outcome", "refused", vec![2]),
        ("q", "note-1", vec![1]),
        ("to", "2020-01-01", vec![]),
    ] {
        let lines = export(&team.gateway, &["--kind", "call", &format!("--{name}"), value]).await;
        assert_eq!(Vec::from_iter(lines.iter().map(|line| line["arguments"]["n"].clone())), expected, "{value}");
        let query = format!("kind=call&{name}={}", value.replace('%', "%25"));
        assert_eq!(api.get(&format!("/audit?{query}&after=0")).await["records"], json!(lines), "{value}");
        let page = admin.get(&format!("/admin/audit?{query}")).await;
        assert_eq!(page.html.matches(r#"<tr class="entry">"#).count(), expected.len(), "{value}");
    }
    assert!(team.gateway.fails(&["audit", "export", "--class", "delete"]).await.contains("must be one of"));
}

#[tokio::test]
async fn after_goes_on_from_a_number_and_misses_no_write_that_was_running() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let release = team.shop.hold("add_item");
    let (_, last) = tokio::join!(team.ann.call("shop_add_item", "{}"), async {
        team.shop.receives("add_item", 1).await;
        team.ann.call("shop_get_item", "{}").await.ok();
        let last = team.gateway.audit().await.pop().unwrap()["seq"].to_string();
        release.cancel();
        last
    });
    team.ann.call("shop_get_item", "{}").await.ok();
    let later = export(&team.gateway, &["--after", &last]).await;
    let shown = Vec::from_iter(later.iter().map(|line| json!([line["tool"], line["outcome"]])));
    assert_eq!(shown, [json!(["shop_add_item", "ok"]), json!(["shop_get_item", "ok"])]);

    let first = api.get(&format!("/audit?after={last}&limit=1")).await;
    let second =
        api.get(&format!("/audit?after={last}&limit=1&cursor={}", first["next_cursor"].as_str().unwrap())).await;
    assert_eq!([&first["records"][0], &second["records"][0]], [&later[0], &later[1]]);
}

#[tokio::test]
async fn follow_prints_each_call_once_as_it_comes() {
    let team = Team::start().await;
    team.ann.call("shop_get_item", json!({ "n": 0 })).await.ok();
    let mut command = team.gateway.command(&["audit", "export", "--follow", "--upstream", "shop", "--kind", "call"]);
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for n in 0..4 {
        let line: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        assert_eq!((&line["arguments"]["n"], &line["outcome"]), (&json!(n), &json!("ok")));
        team.ann.call("board_list_boards", "{}").await.ok();
        team.ann.call("shop_add_item", json!({ "n": n + 1 })).await.ok();
    }
}

#[tokio::test]
async fn a_delete_is_found_by_the_title_of_what_it_deleted() {
    let team = Team::start().await;
    team.ann.call("board_add_inbox", json!({ "task": "Renew the lease" })).await.ok();
    let asked = team.ann.call("board_delete_task", json!({ "id": "T-001" })).await.asked();
    team.decide(&asked, "approve").await;
    team.ann.run_approved(&asked).await.ok();
    let found = export(&team.gateway, &["--class", "destructive", "--outcome", "ok", "--text", "the lease"]).await;
    assert_eq!(Vec::from_iter(found.iter().map(|line| &line["tool"])), ["board_delete_task"]);
}

#[tokio::test]
async fn tools_that_come_and_go_are_recorded_and_an_events_line_says_what_changed() {
    let team = Team::start().await;
    let tools = json!([tool("get_item", "read"), tool("add_item", "write"), tool("get_price", "read")]);
    team.change_tools(tools, "get_price").await;
    let added = events(&team.gateway, "tools.added").await.pop().unwrap().to_string();
    assert!(added.contains("get_price") && !added.contains("get_item"), "{added}");
    let [removed] = &events(&team.gateway, "tools.removed").await[..] else { panic!("not one removal") };
    assert!(removed.to_string().contains("delete_item"), "{removed}");

    team.gateway.admin_api().await.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": ["viewer"] })).await;
    let html = team.gateway.browser(ROOT).await.get("/admin/audit?tool=user.roles").await.html;
    let line = html.split_once(r#"<td class="what">"#).unwrap().1.split_once("</td>").unwrap().0;
    assert!([ANN, "editor", "viewer"].iter().all(|word| line.contains(word)) && !line.contains("request_id"), "{line}");
}
