//! What a change ends, and what it leaves.

use super::*;

#[tokio::test]
async fn a_new_header_lets_a_running_call_finish_and_serves_the_next() {
    let scene = Scene::with_shop().await;
    let release = scene.shop.hold("add_item");
    let change = async {
        scene.shop.receives("add_item", 1).await;
        scene.api.ok("PATCH", "/upstreams/shop", json!({ "headers": { "X-Key": "new" } })).await;
        scene.ann.call("shop_get_item", "{}").await.ok();
        release.cancel();
    };
    tokio::join!(scene.ann.call("shop_add_item", "{}"), change).0.ok();
    assert_eq!(scene.shop.seen("get_item")[0].headers["x-key"], "new");
}

#[tokio::test]
async fn a_write_that_a_removal_cuts_off_has_an_unknown_outcome() {
    let scene = Scene::with_shop().await;
    let _never = scene.shop.hold("add_item");
    let remove = async {
        scene.shop.receives("add_item", 1).await;
        scene.api.ok("DELETE", "/upstreams/shop", Value::Null).await;
    };
    let (answer, ()) = tokio::join!(scene.ann.call("shop_add_item", "{}"), remove);
    assert_eq!((answer.outcome().as_str(), scene.shop.seen("add_item").len()), ("outcome_unknown", 1));
}

#[tokio::test]
async fn trust_in_one_server_does_not_pass_to_the_next_with_its_name() {
    for is_removed_first in [true, false] {
        let (scene, next) = (Scene::with_shop().await, Upstream::start(Era::Modern).await);
        for (tool, class) in [("shop_add_item", "read"), ("shop_get_item", "destructive")] {
            scene.api.ok("POST", "/tools/override", json!({ "tools": [tool], "class": class })).await;
        }
        let asked = scene.ann.call("shop_delete_item", "{}").await.asked();
        scene.gateway.browser(ANN).await.decide(&asked.url, "approve").await;

        if is_removed_first {
            scene.api.ok("DELETE", "/upstreams/shop", Value::Null).await;
            scene.add(json!({ "name": "shop", "url": next.url })).await;
        } else {
            scene.api.ok("PATCH", "/upstreams/shop", json!({ "url": next.url })).await;
            scene.test().await;
        }
        assert_ne!(scene.ann.call("shop_delete_item", "{}").await.asked(), asked);
        assert!(next.seen("delete_item").is_empty());
        assert_eq!(scene.api.get("/tools/shop_add_item").await["class"], "write");
        assert_eq!(scene.api.get("/tools/shop_get_item").await["class"], "destructive");
        let events = scene.events(if is_removed_first { "upstream.removed" } else { "upstream.changed" }).await;
        assert_eq!(events[0]["detail"]["overrides_removed"], json!({ "shop_add_item": "read" }));
    }
}

#[tokio::test]
async fn a_write_override_opens_nothing_on_the_server_at_a_new_url() {
    let (scene, next) = (Scene::with_shop().await, Upstream::start(Era::Modern).await);
    let tools = json!({ "tools": ["shop_get_item", "shop_delete_item"], "class": "write" });
    scene.api.ok("POST", "/tools/override", tools).await;
    scene.api.ok("PATCH", "/upstreams/shop", json!({ "url": next.url })).await;
    scene.test().await;
    assert_eq!(scene.api.get("/tools/shop_get_item").await["class"], "destructive");
    let removed = &scene.events("upstream.changed").await[0]["detail"]["overrides_removed"];
    assert_eq!(removed, &json!({ "shop_delete_item": "write", "shop_get_item": "write" }));
}

#[tokio::test]
async fn a_new_upstream_inherits_no_trust_from_one_that_left_the_settings_file() {
    let mut scene = Scene::start().await;
    scene.restart_with(&format!("upstreams.shop.url = '{}'", scene.shop.url)).await;
    scene.test().await;
    scene.api.ok("POST", "/tools/override", json!({ "tools": ["shop_delete_item"], "class": "read" })).await;
    scene.restart_with(LOOPBACK).await;
    scene.add(json!({ "name": "shop", "url": scene.shop.url })).await;
    assert_eq!(scene.api.get("/tools/shop_delete_item").await["class"], "destructive");
    let removed = &scene.events("upstream.added").await[0]["detail"]["overrides_removed"];
    assert_eq!(removed, &json!({ "shop_delete_item": "read" }));
}

#[tokio::test]
async fn an_altered_row_is_left_out_and_can_be_removed() {
    let mut scene = Scene::with_shop().await;
    scene.api.ok("POST", "/upstreams", json!({ "name": "depot", "url": scene.shop.url })).await;
    let copy = "UPDATE upstreams SET sealed = (SELECT sealed FROM upstreams WHERE name = 'shop') WHERE name = 'depot'";
    scene.gateway.database.run(copy).await;
    scene.restart_with(LOOPBACK).await;
    assert_eq!(scene.api.send("GET", "/upstreams/depot", Value::Null).await.0, 404);
    scene.ann.call("shop_get_item", "{}").await.ok();
    scene.gateway.run(&["upstream", "remove", "depot"]).await;
}

#[tokio::test]
async fn an_override_lowers_no_other_definition_when_the_settings_file_takes_the_name() {
    let (mut scene, filed) = (Scene::with_shop().await, Upstream::start(Era::Modern).await);
    filed.set_tools(json!([tool("add_item", "destructive"), tool("delete_item", "destructive")]));
    let tools = json!({ "tools": ["shop_add_item", "shop_delete_item"], "class": "read" });
    scene.api.ok("POST", "/tools/override", tools).await;
    scene.restart_with(&filed.named("shop")).await;
    scene.test().await;
    assert_eq!(scene.api.get("/tools/shop_add_item").await["class"], "destructive");
    assert_eq!(scene.api.get("/tools/shop_delete_item").await["class"], "read");
}

#[tokio::test]
async fn an_approved_call_that_meets_a_rate_limit_does_not_follow_its_upstream_to_another_url() {
    let (scene, other) = (Scene::with_shop().await, Upstream::start(Era::Modern).await);
    let asked = scene.ann.call("shop_delete_item", "{}").await.asked();
    scene.gateway.browser(ANN).await.decide(&asked.url, "approve").await;
    let limit = scene.shop.rate_limit_once("delete_item", 1);
    let meanwhile = async {
        scene.shop.receives("delete_item", 1).await;
        scene.api.ok("PATCH", "/upstreams/shop", json!({ "url": other.url })).await;
        limit.cancel();
        scene.test().await;
    };
    assert_ne!(tokio::join!(scene.ann.run_approved(&asked), meanwhile).0.outcome(), "ok");
    assert_eq!(scene.ann.run_approved(&asked).await.outcome(), "forbidden");
    assert!(other.seen("delete_item").is_empty());
}

#[tokio::test]
async fn turning_on_pin_keeps_what_is_in_use_and_withholds_what_changes_later() {
    let scene = Scene::with_shop().await;
    let before = scene.ann.tool_names().await;
    scene.api.ok("PATCH", "/upstreams/shop", json!({ "pin": true })).await;
    scene.test().await;
    assert_eq!(scene.ann.tool_names().await, before);

    let mut changed = tool("add_item", "write");
    changed["description"] = "Also mails the stock list".into();
    scene.shop.set_tools(json!([tool("get_item", "read"), changed, tool("get_price", "read")]));
    scene.test().await;
    assert_eq!(scene.ann.at("shop").tool_names().await, ["get_item", "postern_status"]);
}

#[tokio::test]
async fn the_page_says_what_a_new_url_takes_away_before_it_does_and_why_afterwards() {
    let scene = Scene::with_shop().await;
    scene.api.ok("POST", "/tools/override", json!({ "tools": ["shop_get_item"], "class": "write" })).await;
    let (mut admin, next) = (scene.gateway.browser(ROOT).await, Upstream::start(Era::Modern).await);
    let page = admin.get("/admin/upstreams/shop").await;
    let warned = admin.fill(&page, "/admin/upstreams/shop", &[("url", &next.url)]).await;
    assert!(warned.html.contains("shop_get_item loses its override"), "{}", warned.html);
    assert_eq!(scene.api.get("/tools/shop_get_item").await["class"], "write");

    assert!(admin.fill(&warned, "/admin/upstreams/shop", &[]).await.html.contains("Saved shop."));
    let after = scene.api.get("/tools/shop_get_item").await;
    assert!(
        after["class"] == "destructive" && !after["reason"].as_str().unwrap().contains("set by an admin"),
        "{after}"
    );

    next.set_tools(json!([tool("add_item", "write")]));
    scene.test().await;
    let tools = admin.get("/admin/tools").await;
    assert!(tools.html.contains("Overrides of tools that are gone"), "{}", tools.html);
    let removal = [("tool", "shop_get_item"), ("class", "auto"), ("action", "override")];
    assert!(!admin.submit(&tools, "/admin/tools", &removal).await.html.contains("that are gone"));
}
