//! Cookies ignore ports, so only their paths keep the session from an editor's loopback callback.

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::json;

use super::*;
use crate::oauth::app::{ADA, App, error, register, scene};

const CALLBACKS: [&str; 4] = ["/", "/callback", "/callback/7f3a", "/oauth/callback"];

async fn loopback_app(gateway: &Gateway, path: &str) -> App {
    App::registered(gateway, &json!({ "redirect_uris": [format!("http://127.0.0.1:9{path}")] })).await
}

#[tokio::test]
async fn no_cookie_goes_to_a_loopback_callback() {
    for settings in ["", "public_url = 'https://localhost:8443'", "public_url = 'http://gateway.example'"] {
        let (gateway, mut browser, _) = scene(settings).await;
        for path in CALLBACKS {
            loopback_app(&gateway, path).await.connect(&mut browser, &[]).await;
            assert_eq!(browser.cookies_for(path), "", "{settings}: {path}");
        }
        assert!(browser.jar.iter().all(|cookie| !cookie.name().starts_with("__Host-")), "browsers refuse that");
        assert!(is_signed_in(&mut browser).await);
    }
}

#[tokio::test]
async fn the_root_leads_home_and_sets_no_cookie_over_the_session() {
    let (gateway, mut browser, _) = scene("").await;
    let root = http().get(format!("{}/?a=b", gateway.url)).send().await.unwrap();
    assert_eq!(root.headers()["location"], "/home?a=b");
    assert!(!root.headers().contains_key("set-cookie"));
    assert!(browser.get("/").await.html.contains(r#"<a href="/" aria-current="page">"#));
    assert_eq!(http().get(&gateway.url).header("cookie", browser.cookie()).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_callback_under_the_path_of_a_page_is_refused() {
    let (gateway, mut browser, _) = scene("").await;
    for uri in ["http://127.0.0.1/admin", "https://localhost:9/approvals/x", "http://[::1]/x/../%68ome?y"] {
        let answer = register(&gateway, &json!({ "redirect_uris": [uri] })).await;
        assert_eq!(error(&answer), (400, "invalid_redirect_uri"), "{uri}");
    }
    for uri in ["http://127.0.0.1/administer", "https://app.example/admin", "editor://localhost/admin"] {
        App::registered(&gateway, &json!({ "redirect_uris": [uri] })).await;
    }

    // As if it had registered before the rule.
    let app = loopback_app(&gateway, "/callback").await.returning_to("http://127.0.0.1:9/home");
    gateway.database.run("UPDATE oauth_clients SET redirect_uris = '[\"http://127.0.0.1:9/home\"]'").await;
    let page = browser.get(&app.request(&[("response_type", "token")])).await;
    assert!(page.status == 400 && page.html.contains("session cookie"), "{}", page.html);
}

/// Ada's browser, with a session as the first release made it.
async fn with_earlier_session(gateway: &Gateway, name: &str) -> Browser {
    let hash = hex::encode(digest(&SHA256, b"earlier"));
    gateway.database.run(&format!("UPDATE sessions SET hash = '{hash}'")).await;
    let mut browser = Browser::new(&gateway.url);
    browser.plant(&format!("{name}=earlier"));
    browser
}

#[tokio::test]
async fn a_session_that_was_set_for_every_path_is_void_and_is_removed_before_any_callback() {
    for (settings, name) in [("", "postern"), ("public_url = 'https://localhost'", "__Host-postern")] {
        let (gateway, ..) = scene(settings).await;
        let (browser, app) = (with_earlier_session(&gateway, name).await, loopback_app(&gateway, "/callback").await);
        assert_eq!(browser.clone().get("/approvals").await.url.path(), "/sign-in");

        // A faulty request goes straight back to the callback.
        let mut sent_back = browser.clone();
        assert_eq!(sent_back.get(&app.request(&[("response_type", "token")])).await.url.path(), "/callback");
        assert_eq!(sent_back.cookies_for("/callback"), "");

        let mut browser = browser;
        let form = browser.get(&app.request(&[])).await;
        browser.submit(&form, "/sign-in", &[("email", ADA), ("password", PASSWORD)]).await;
        app.connect(&mut browser, &[]).await;
        assert_eq!(browser.cookies_for("/callback"), "");
    }
}

#[tokio::test]
async fn a_gateway_with_its_own_https_host_keeps_one_cookie_and_its_sessions() {
    let (gateway, browser, _) = scene("public_url = 'https://mcp.example.com'").await;
    assert_eq!(Vec::from_iter(browser.jar.iter().map(|cookie| cookie.path())), [Some("/")]);
    assert_eq!(with_earlier_session(&gateway, "__Host-postern").await.get("/").await.url.path(), "/");
    loopback_app(&gateway, "/admin").await;
}
