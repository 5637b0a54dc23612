//! An override is for the definition that its admin could see.

use serde_json::{Value, json};

use super::team_with;
use crate::harness::*;

const AS_READ: &str = "tools.shop_item.class = 'read'";

fn item(class: &str, description: &str) -> Value {
    let mut item = tool("item", class);
    item["description"] = description.into();
    json!([item])
}

async fn offer(team: &Team, api: &Api, tools: Value) {
    team.shop.set_tools(tools);
    api.ok("POST", "/upstreams/shop/test", Value::Null).await;
}

async fn set_override(door: &str, team: &Team, api: &Api) {
    match door {
        "file" => team.gateway.apply_policy(AS_READ).await,
        "api" => drop(api.ok("POST", "/tools/override", json!({ "tools": ["shop_item"], "class": "read" })).await),
        _ => {
            let mut admin = team.gateway.browser(ROOT).await;
            let page = admin.get("/admin/tools/shop_item").await;
            admin.submit(&page, page.url.path(), &[("action", "override"), ("class", "read")]).await;
        }
    }
}

async fn becomes_readable(viewer: &Editor) {
    eventually("the viewer runs it", async || viewer.call("shop_item", "{}").await.outcome() == "ok").await;
}

#[tokio::test]
async fn an_overridden_tool_that_changes_keeps_the_stricter_class_until_an_admin_looks_again() {
    for door in ["file", "api", "console"] {
        let mut team = team_with(item("write", "First"), "").await;
        let (api, bob) = (team.gateway.admin_api().await, team.gateway.editor(BOB, "viewer").await);
        set_override(door, &team, &api).await;
        becomes_readable(&bob).await;

        offer(&team, &api, item("destructive", "Deletes the item")).await;
        assert_eq!(bob.call("shop_item", "{}").await.outcome(), "forbidden", "{door}");
        // Neither the same file again, nor a restart, nor changing back is a look.
        team.gateway.apply_policy(&format!("{AS_READ}\nroles.other = {{}}")).await;
        offer(&team, &api, item("write", "First")).await;
        team.gateway.kill().await;
        team.gateway.serve().await;
        assert_eq!(bob.call("shop_item", "{}").await.outcome(), "forbidden", "{door}");
        let shown = api.get("/tools/shop_item").await;
        assert!(shown["class"] == "destructive" && shown["waiting"] == true, "{shown}");
        assert!(shown["reason"].as_str().unwrap().contains("changed since its class was overridden"), "{shown}");

        match door {
            "file" => assert_eq!(team.gateway.run(&["tools", "accept", "--all"]).await, "accepted shop_item as read"),
            _ => set_override(door, &team, &api).await,
        }
        becomes_readable(&bob).await;
        offer(&team, &api, item("destructive", "Deletes every item")).await;
        assert_eq!(bob.call("shop_item", "{}").await.outcome(), "forbidden", "{door}");
    }
}

#[tokio::test]
async fn a_change_within_one_class_counts_too_and_a_new_override_is_for_the_tool_as_it_is() {
    let team = team_with(item("destructive", "First"), "").await;
    let (api, bob) = (team.gateway.admin_api().await, team.gateway.editor(BOB, "viewer").await);
    offer(&team, &api, item("destructive", "Second")).await;
    assert_eq!(bob.call("shop_item", "{}").await.outcome(), "forbidden");
    team.gateway.write("new.toml", AS_READ);
    assert!(team.gateway.run(&["policy", "apply", "new.toml", "--dry-run"]).await.contains("1 of the latest 1 calls"));
    team.gateway.apply_policy(AS_READ).await;
    becomes_readable(&bob).await;

    offer(&team, &api, item("destructive", "First")).await;
    assert_eq!(bob.call("shop_item", "{}").await.outcome(), "forbidden");
    assert_eq!(api.get("/tools/shop_item").await["waiting"], true);
}

#[tokio::test]
async fn an_override_that_an_earlier_version_stored_goes_by_what_was_first_seen() {
    let mut team = team_with(item("write", "First"), "").await;
    let (api, bob) = (team.gateway.admin_api().await, team.gateway.editor(BOB, "viewer").await);
    team.gateway.kill().await;
    team.gateway.database.run(r#"UPDATE policy SET document = '{"tools":{"shop_item":{"class":"read"}}}'"#).await;
    team.gateway.serve().await;
    bob.call("shop_item", "{}").await.ok();
    offer(&team, &api, item("destructive", "Deletes the item")).await;
    assert_eq!(bob.call("shop_item", "{}").await.outcome(), "forbidden");
}
