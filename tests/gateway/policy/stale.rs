//! A change made from a view that is out of date is refused.

use serde_json::{Value, json};

use super::person_page;
use crate::harness::*;

fn assert_conflict(page: &Page) {
    assert!(page.status == 400 && page.html.contains("since you opened it"), "{}", page.html);
}

fn assert_api_conflict((status, reply): (u16, Value)) {
    assert!(status == 400 && reply.to_string().contains("since you opened it"), "{status} {reply}");
}

#[tokio::test]
async fn an_older_tab_does_not_make_a_person_an_admin_again_or_enable_or_reset_them() {
    let gateway = Gateway::start("").await;
    let (api, mut admin) = (gateway.admin_api().await, gateway.browser(ROOT).await);
    gateway.add_user(BOB, "admin").await;
    let bob = &format!("/people/{BOB}");
    let (page, read) = (person_page(&mut admin, BOB).await, api.get(bob).await);
    let path = page.url.path();
    api.ok("PATCH", bob, json!({ "roles": ["viewer"] })).await;

    let refused = admin.submit(&page, path, &[("roles", "admin"), ("roles", "editor")]).await;
    assert_conflict(&refused);
    assert_conflict(&admin.submit(&page, &format!("{path}/reset"), &[]).await);
    let digest = read["digest"].as_str().unwrap();
    assert_api_conflict(api.send("PATCH", bob, json!({ "roles": ["admin"], "digest": digest })).await);
    assert_api_conflict(api.send("POST", &format!("{bob}/reset?digest={digest}"), Value::Null).await);
    let now = api.get(bob).await;
    assert_eq!(json!([now["roles"], now["state"]]), json!([["viewer"], "active"]));
    assert_eq!(admin.submit(&refused, path, &[("roles", "editor")]).await.status, 200);

    let disabled = admin.submit(&page, &format!("{path}/disable"), &[]).await;
    api.ok("PATCH", bob, json!({ "disabled": false, "digest": api.get(bob).await["digest"] })).await;
    gateway.run(&["user", "disable", BOB]).await;
    let refused = admin.submit(&disabled, &format!("{path}/enable"), &[]).await;
    assert_conflict(&refused);
    assert_eq!(admin.submit(&refused, &format!("{path}/enable"), &[]).await.status, 200);
}

#[tokio::test]
async fn an_older_tab_does_not_change_or_remove_an_upstream() {
    let gateway = Gateway::start("network.upstreams = ['127.0.0.1/32']").await;
    let (api, mut admin) = (gateway.admin_api().await, gateway.browser(ROOT).await);
    let (shop, path) = (Upstream::start(Era::Modern).await, "/admin/upstreams/shop");
    api.ok("POST", "/upstreams", json!({ "name": "shop", "url": shop.url, "headers": { "X-Key": "a" } })).await;
    for change in [json!({ "pin": true }), json!({ "headers": { "X-Key": "b" } })] {
        let (page, read) = (admin.get(path).await, api.get("/upstreams/shop").await);
        api.ok("PATCH", "/upstreams/shop", change).await;
        let refused = admin.submit(&page, path, &[("url", &shop.url), ("auth", "headers")]).await;
        assert_conflict(&refused);
        assert!(refused.html.contains(r#"name="pin" value="true" checked"#), "{}", refused.html);
        assert_conflict(&admin.submit(&page, &format!("{path}/remove"), &[]).await);
        let digest = read["digest"].as_str().unwrap();
        assert_api_conflict(api.send("PATCH", "/upstreams/shop", json!({ "pin": false, "digest": digest })).await);
        assert_api_conflict(api.send("DELETE", &format!("/upstreams/shop?digest={digest}"), Value::Null).await);
    }
    let now = api.get("/upstreams/shop").await;
    assert_eq!(now["settings"]["pin"], true);
    api.ok("DELETE", &format!("/upstreams/shop?digest={}", now["digest"].as_str().unwrap()), Value::Null).await;
}

#[tokio::test]
async fn an_older_tab_does_not_override_a_tool_whose_class_or_definition_has_changed() {
    let team = Team::with("builtin = []", "").await;
    let (api, mut admin) = (team.gateway.admin_api().await, team.gateway.browser(ROOT).await);
    for changes_upstream in [false, true] {
        let pages = [admin.get("/admin/tools?name=add").await, admin.get("/admin/tools/shop_add_item").await];
        let read = api.get("/tools/shop_add_item").await;
        if changes_upstream {
            team.shop.set_tools(json!([tool("add_item", "destructive")]));
            api.ok("POST", "/upstreams/shop/test", Value::Null).await;
        } else {
            api.ok("POST", "/tools/override", json!({ "tools": ["shop_add_item"], "class": "destructive" })).await;
        }
        for page in &pages {
            let form = [("action", "override"), ("class", "read"), ("tool", "shop_add_item")];
            assert_conflict(&admin.submit(page, page.url.path(), &form).await);
        }
        let body =
            json!({ "tools": ["shop_add_item"], "class": "read", "digests": { "shop_add_item": read["digest"] } });
        assert_api_conflict(api.send("POST", "/tools/override", body).await);
        assert_eq!(api.get("/tools/shop_add_item").await["class"], "destructive");
    }
}
