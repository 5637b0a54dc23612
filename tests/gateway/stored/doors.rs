//! The console, the API and the command line.

use super::*;

#[tokio::test]
async fn an_admin_adds_tests_changes_and_removes_one_in_the_console() {
    let scene = Scene::start().await;
    let mut root = scene.gateway.browser(ROOT).await;
    let list = root.get("/admin/upstreams").await;
    let added = root.submit(&list, "/admin/upstreams", &[("name", "shop"), ("url", &scene.shop.url)]).await;
    assert_eq!((added.status, added.url.path()), (200, "/admin/upstreams/shop"), "{}", added.html);
    assert!(added.html.contains("lists 3 tools") && added.html.contains("shop_delete_item"), "{}", added.html);
    scene.ann.call("shop_get_item", "{}").await.ok();
    scene.ann.at("shop").call("delete_item", "{}").await.asked();

    let saved = root.submit(&added, "/admin/upstreams/shop", &[("url", &scene.shop.url), ("timeout", "9s")]).await;
    assert!(saved.html.contains("Saved shop."), "{}", saved.html);
    let removed = root.submit(&saved, "/admin/upstreams/shop/remove", &[]).await;
    assert!(removed.html.contains("Removed shop.") && !scene.has_shop().await, "{}", removed.html);
    assert_eq!(root.get("/admin/upstreams/shop").await.status, 404);

    for (event, timeouts) in [
        ("upstream.added", json!([null, "2m"])),
        ("upstream.changed", json!(["2m", "9s"])),
        ("upstream.removed", json!(["9s", null])),
    ] {
        let [line] = &scene.events(event).await[..] else { panic!("not one {event}") };
        assert_eq!(line["user"], ROOT);
        assert_eq!(json!([line["detail"]["before"]["timeout"], line["detail"]["after"]["timeout"]]), timeouts);
    }
}

#[tokio::test]
async fn a_running_server_follows_the_command_line_and_tells_open_streams() {
    let mut scene = Scene::start().await;
    let mut events = scene.ann.listen(&[]).await;
    assert_eq!(scene.gateway.run(&["upstream", "add", "shop", &scene.shop.url]).await, "added shop");
    while events.next().await["method"] != "notifications/tools/list_changed" {}
    eventually("the shop is listed", async || scene.has_shop().await).await;

    scene.restart_with(LOOPBACK).await;
    scene.ann.call("shop_get_item", "{}").await.ok();
    let listed: Value = serde_json::from_str(&scene.gateway.run(&["upstream", "list", "--json"]).await).unwrap();
    let shop = listed.as_array().unwrap().iter().find(|upstream| upstream["name"] == "shop").unwrap();
    assert_eq!((&shop["defined_in"], &shop["tools"]), (&json!("database"), &json!(3)));

    assert_eq!(scene.gateway.run(&["upstream", "remove", "shop"]).await, "removed shop");
    eventually("the shop is gone", async || !scene.has_shop().await).await;
    let again = scene.gateway.try_run(&["upstream", "remove", "shop"], "").await;
    assert!(!again.success && again.stderr.contains("no upstream"), "{}", again.stderr);
}

#[tokio::test]
async fn a_mistake_is_named_and_changes_nothing() {
    let scene = Scene::with_shop().await;
    let url = &scene.shop.url;
    for (draft, words) in [
        (json!({ "name": "shop", "url": url }), "already an upstream"),
        (json!({ "name": "board", "url": url }), "reserved"),
        (json!({ "name": "My_Shop", "url": url }), "lowercase"),
        (json!({ "url": url }), "lowercase"),
        (json!({ "name": "new" }), "https://"),
        (json!({ "name": "new", "url": "uvx mcp-server-git" }), "https://"),
        (json!({ "name": "new", "command": ["true"] }), "unknown field `command`"),
        (json!({ "name": "new", "url": url, "timeout": "soon" }), "not a period"),
        (json!({ "name": "new", "url": url, "timeout": "0s" }), "longer than zero"),
        (json!({ "name": "new", "url": url, "headers": { "X-Key": "a\r\nb" } }), "X-Key"),
        (json!({ "name": "new", "url": url, "headers": { "X-Key": "a".repeat(40_000) } }), "32 KiB"),
    ] {
        let (status, reply) = scene.api.send("POST", "/upstreams", draft).await;
        assert!(status == 400 && reply["error"]["message"].as_str().unwrap().contains(words), "{words}: {reply}");
    }
    assert_eq!(scene.api.send("PATCH", "/upstreams/shop", json!({ "name": "store" })).await.0, 400);
    assert_eq!(scene.api.send("DELETE", "/upstreams/new", Value::Null).await.0, 404);

    let mut root = scene.gateway.browser(ROOT).await;
    let list = root.get("/admin/upstreams").await;
    let refused = root.submit(&list, "/admin/upstreams", &[("name", "\"><img>"), ("url", url)]).await;
    assert!(refused.status == 400 && refused.html.contains(&format!("value=\"{url}\"")), "{}", refused.html);
    assert!(!refused.html.contains("<img>"), "{}", refused.html);
    assert_eq!(scene.events("upstream.added").await.len(), 1);
}

#[tokio::test]
async fn a_failed_test_says_what_to_try() {
    let scene = Scene::start().await;
    scene.api.ok("POST", "/upstreams", json!({ "name": "shop", "url": scene.shop.url.replace("/mcp", "/sse") })).await;
    let tested = scene.test().await;
    assert_eq!(tested["health"]["state"], "down");
    assert!(tested["hint"].as_str().unwrap().contains("ends in `/mcp`"), "{tested}");

    scene.api.ok("PATCH", "/upstreams/shop", json!({ "url": scene.shop.url })).await;
    assert_eq!(scene.test().await, json!({ "health": { "state": "up" }, "tools": 3, "hint": null }));
}

#[tokio::test]
async fn the_settings_file_wins_a_name_and_only_it_changes_its_own() {
    let mut scene = Scene::with_shop().await;
    let filed = Upstream::start(Era::Modern).await;
    scene.restart_with(&format!("{LOOPBACK}{}{}", filed.named("shop"), filed.named("depot"))).await;
    assert_eq!(scene.api.get("/upstreams/shop").await["shadows_stored"], true);
    scene.test().await;
    scene.ann.call("shop_get_item", "{}").await.ok();
    assert_eq!((scene.shop.seen("get_item").len(), filed.seen("get_item").len()), (0, 1));
    for (method, body) in [("PATCH", json!({ "pin": true })), ("DELETE", Value::Null)] {
        let (status, reply) = scene.api.send(method, "/upstreams/depot", body).await;
        assert!(status == 400 && reply.to_string().contains("only the settings file"), "{reply}");
    }

    scene.restart_with(LOOPBACK).await;
    scene.test().await;
    scene.ann.call("shop_get_item", "{}").await.ok();
    assert_eq!(scene.shop.seen("get_item").len(), 1);
}

#[tokio::test]
async fn sharing_is_off_unless_a_door_sets_it_and_each_change_is_on_record() {
    let scene = Scene::with_shop().await;
    let mut root = scene.gateway.browser(ROOT).await;
    let page = root.get("/admin/upstreams/shop").await;
    let saved = root.submit(&page, page.url.path(), &[("url", &scene.shop.url), ("shared", "true")]).await;
    assert!(saved.html.contains(r#"name="shared" value="true" checked"#), "{}", saved.html);
    for (change, shared) in [(json!({ "pin": true }), true), (json!({ "shared": false }), false)] {
        assert_eq!(scene.api.ok("PATCH", "/upstreams/shop", change).await["settings"]["shared"], shared);
    }
    let first = &scene.events("upstream.changed").await[0]["detail"];
    assert_eq!([&first["before"]["shared"], &first["after"]["shared"]], [false, true]);

    scene.gateway.run(&["upstream", "add", "depot", &scene.shop.url, "--shared"]).await;
    assert_eq!(scene.events("upstream.added").await[1]["detail"]["after"]["shared"], true);
}
