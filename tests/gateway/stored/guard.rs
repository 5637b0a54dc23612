//! Stored URLs pass the outbound guard.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Request;
use axum::middleware::map_request;
use axum::response::Redirect;

use super::*;

/// An upstream, and how many requests of any kind it has had.
async fn watched() -> (Upstream, Arc<AtomicUsize>) {
    let visits = Arc::new(AtomicUsize::new(0));
    let counted = visits.clone();
    let count = map_request(move |request: Request| {
        counted.fetch_add(1, Ordering::Relaxed);
        std::future::ready(request)
    });
    (Upstream::start_within(Era::Modern, |router| router.layer(count)).await, visits)
}

#[tokio::test]
async fn a_private_address_is_refused_at_every_door_with_the_line_that_would_open_it() {
    let (gateway, (shop, visits)) = (Gateway::start("").await, watched().await);
    let (api, mut root) = (gateway.admin_api().await, gateway.browser(ROOT).await);
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let draft = json!({ "name": "shop", "url": shop.url.replace("127.0.0.1", host) });
        let (status, reply) = api.send("POST", "/upstreams", draft).await;
        let message = reply["error"]["message"].as_str().unwrap();
        assert!(status == 400 && message.contains(r#"upstreams = ["127.0.0.1/32""#), "{host}: {reply}");
    }
    let list = root.get("/admin/upstreams").await;
    let page = root.submit(&list, "/admin/upstreams", &[("name", "shop"), ("url", &shop.url)]).await;
    assert!(page.status == 400 && page.html.contains("[network]"), "{}", page.html);
    let ran = gateway.try_run(&["upstream", "add", "shop", &shop.url], "").await;
    assert!(!ran.success && ran.stderr.contains("[network]"), "{}", ran.stderr);
    assert_eq!(visits.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn the_address_is_checked_again_at_each_connection() {
    for host in ["127.0.0.1", "localhost"] {
        let (mut scene, (shop, visits)) = (Scene::start().await, watched().await);
        scene.add(json!({ "name": "shop", "url": shop.url.replace("127.0.0.1", host) })).await;
        scene.restart_with("").await;
        let before = visits.load(Ordering::Relaxed);
        assert!(scene.test().await["health"]["cause"].as_str().unwrap().contains("not public"), "{host}");
        assert_eq!(scene.ann.call("shop_add_item", "{}").await.outcome(), "upstream_error");
        assert_eq!(visits.load(Ordering::Relaxed), before);
    }
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let (scene, (elsewhere, visits)) = (Scene::start().await, watched().await);
    let onward = axum::routing::any(move || std::future::ready(Redirect::temporary(&elsewhere.url)));
    let shop = Upstream::start_within(Era::Modern, |_| axum::Router::new().route("/mcp", onward)).await;
    scene.api.ok("POST", "/upstreams", json!({ "name": "shop", "url": shop.url })).await;
    assert_eq!(scene.test().await["health"]["state"], "down");
    assert_eq!(visits.load(Ordering::Relaxed), 0);
}
