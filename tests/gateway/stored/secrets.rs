//! Secrets reach their upstream, and nothing else.

use super::*;

const SECRET: &str = "hush-4c1f";

#[tokio::test]
async fn no_page_reply_record_log_or_table_has_a_secret() {
    let scene = Scene::start().await;
    let Scene { gateway, api, shop, ann } = &scene;
    let url = format!("{}?key={SECRET}", shop.url.replace("//", &format!("//ann:{SECRET}@")));
    scene.add(json!({ "name": "shop", "url": url, "headers": { "X-Key": SECRET } })).await;
    ann.call("shop_get_item", "{}").await.ok();
    assert_eq!(shop.seen("get_item")[0].headers["x-key"], SECRET);
    let client = json!({ "name": "own", "url": shop.url, "auth": "oauth", "client_id": "a", "client_secret": SECRET });
    let mut shown = vec![api.ok("POST", "/upstreams", client).await.to_string()];

    let (broken, header) = (url.replace("/mcp", "/none"), format!("X-Key: {SECRET}"));
    let ran = gateway.try_run(&["upstream", "add", "broken", &broken, "--headers-stdin"], &header).await;
    assert!(ran.success && ran.stderr.contains("is down"), "{}", ran.stderr);
    shown.extend([ran.stdout, ran.stderr, gateway.run(&["upstream", "list", "--json"]).await]);

    let mut root = gateway.browser(ROOT).await;
    let list = root.get("/admin/upstreams").await;
    for headers in [header, format!("Bearer {SECRET}"), format!("Bearer {SECRET}:more")] {
        let form = [("name", "shop"), ("url", &shop.url), ("auth", "headers"), ("headers", &headers)];
        let refused = root.submit(&list, "/admin/upstreams", &form).await;
        assert_eq!(refused.status, 400);
        shown.push(refused.html);
    }
    for path in ["/admin/upstreams", "/admin/upstreams/shop?test", "/admin/upstreams/own"] {
        let page = root.get(path).await;
        assert_eq!(page.status, 200);
        shown.push(page.html);
    }
    shown.extend([api.get("/upstreams").await.to_string(), gateway.database.dump().await]);
    api.ok("DELETE", "/upstreams/shop", Value::Null).await;
    shown.extend([gateway.run(&["audit", "export"]).await, gateway.log()]);
    for text in shown {
        assert!(!text.contains(SECRET), "{text}");
    }
}

#[tokio::test]
async fn saving_the_form_as_it_is_shown_keeps_the_secrets() {
    let scene = Scene::start().await;
    let url = format!("{}?key={SECRET}", scene.shop.url);
    scene.add(json!({ "name": "shop", "url": url, "headers": { "X-Key": SECRET } })).await;
    let mut root = scene.gateway.browser(ROOT).await;
    let (page, shown) = (root.get("/admin/upstreams/shop").await, url.replace(SECRET, "***").replace("key=", ""));
    assert!(page.html.contains(&format!("value=\"{shown}\"")), "{}", page.html);
    let form = [("url", shown.as_str()), ("auth", "headers"), ("headers", ""), ("timeout", "9s")];
    assert_eq!(root.submit(&page, "/admin/upstreams/shop", &form).await.status, 200);

    scene.ann.call("shop_get_item", "{}").await.ok();
    assert_eq!(scene.shop.seen("get_item")[0].headers["x-key"], SECRET);
    assert_eq!(scene.events("upstream.changed").await[0]["detail"]["hidden_values_changed"], false);
}

#[tokio::test]
async fn stored_secrets_do_not_follow_a_changed_url() {
    let (scene, other) = (Scene::start().await, Upstream::start(Era::Modern).await);
    let url = &scene.shop.url;
    scene.add(json!({ "name": "shop", "url": url, "headers": { "X-Key": SECRET } })).await;
    let client = json!({ "name": "own", "url": url, "auth": "oauth", "client_id": "a", "client_secret": SECRET });
    scene.api.ok("POST", "/upstreams", client).await;
    for path in ["/upstreams/shop", "/upstreams/own"] {
        let (status, reply) = scene.api.send("PATCH", path, json!({ "url": other.url })).await;
        assert!(status == 400 && reply.to_string().contains("again, or remove"), "{reply}");
    }
    scene.api.ok("PATCH", "/upstreams/shop", json!({ "url": other.url, "headers": {} })).await;
    scene.test().await;
    assert!(!other.seen("tools/list")[0].headers.contains_key("x-key"));
}

#[tokio::test]
async fn a_key_in_the_path_is_hidden_and_survives_saving_the_form() {
    let scene = Scene::start().await;
    let Scene { gateway, api, ann, .. } = &scene;
    let path = format!("/api/v1/{SECRET}/plainword");
    let shop = Upstream::start_within(Era::Modern, |router| axum::Router::new().nest(&path, router)).await;
    let (url, masked) =
        (shop.url.replace("/mcp", &format!("{path}/mcp")), shop.url.replace("/mcp", "/api/v1/***/***/mcp"));
    scene.add(json!({ "name": "shop", "url": url })).await;
    assert_eq!(api.get("/upstreams/shop").await["settings"]["url"], masked);

    let mut root = gateway.browser(ROOT).await;
    let page = root.get("/admin/upstreams/shop").await;
    let edited = root.submit(&page, page.url.path(), &[("url", &masked.replace("v1", "v2"))]).await;
    assert!(edited.status == 400 && edited.html.contains("shown as ***"), "{}", edited.html);
    let saved = root.submit(&page, page.url.path(), &[("url", &masked), ("timeout", "9s")]).await;
    assert_eq!(saved.status, 200);
    ann.call("shop_get_item", "{}").await.ok();

    api.ok("PATCH", "/upstreams/shop", json!({ "url": url.replace("plainword", "otherword") })).await;
    assert_eq!(scene.events("upstream.changed").await[1]["detail"]["hidden_values_changed"], true);
    let mut shown = vec![saved.html, scene.test().await.to_string(), root.get("/admin/upstreams").await.html];
    for command in [&["upstream", "list"][..], &["upstream", "list", "--json"], &["audit", "export"], &["status"]] {
        let ran = gateway.try_run(command, "").await;
        shown.extend([ran.stdout, ran.stderr]);
    }
    for text in shown.into_iter().chain([gateway.log(), gateway.database.dump().await]) {
        assert!(!text.contains(SECRET) && !text.contains("plainword"), "{text}");
    }
}
