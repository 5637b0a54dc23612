//! Each person's own API key.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use futures_util::FutureExt;
use futures_util::future::join_all;
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Person;
use crate::harness::*;
use crate::stdio::program::Program;

const ANNS: &str = "k3y-of-ann-0123456789";
const BOBS: &str = "k3y-of-bob-9876543210";

/// The status that each value of the header gets. Any other value gets 401.
type Keys = Arc<Mutex<Vec<(String, StatusCode)>>>;

async fn guarded_shop(era: Era, header: &'static str, prefix: &str) -> (Upstream, Keys) {
    let keys = Arc::new(Mutex::new([ANNS, BOBS].map(|key| (format!("{prefix}{key}"), StatusCode::OK)).to_vec()));
    let known = keys.clone();
    let check = from_fn(move |request: Request, next: Next| {
        let sent = request.headers().get(header).map_or("", |value| value.to_str().unwrap()).to_owned();
        let status = known.lock().iter().find(|(key, _)| *key == sent).map_or(StatusCode::UNAUTHORIZED, |key| key.1);
        async move { if status.is_success() { next.run(request).await } else { (status, sent).into_response() } }
    });
    (Upstream::start_within(era, |router| router.layer(check)).await, keys)
}

async fn enter(person: &mut Person, upstream: &str, key: &str) -> Page {
    let refusal = person.editor.call(&format!("{upstream}_get_item"), "{}").await.refusal();
    assert_eq!(refusal["code"], "connect_required");
    let page = person.browser.get(refusal["connect_url"].as_str().unwrap()).await;
    person.browser.submit(&page, page.url.path(), &[("key", key)]).await
}

async fn assert_no_key_shows(gateway: &Gateway, people: [&mut Person; 2], mut shown: String) {
    let api = gateway.admin_api().await;
    let mut admin = gateway.browser(ROOT).await;
    for person in people {
        for path in ["/", "/connect/shop", "/connect/local", "/account", "/calls"] {
            shown += &person.browser.get(path).await.html;
        }
        shown += &person.editor.own_status().await.to_string();
    }
    for path in ["/admin", "/admin/upstreams", "/admin/upstreams/shop", "/admin/upstreams/local", "/admin/audit"] {
        shown += &admin.get(path).await.html;
    }
    shown += &api.get("/upstreams").await.to_string();
    for (place, text) in [
        ("a page", shown),
        ("the log", gateway.log()),
        ("the audit", gateway.run(&["audit", "export"]).await),
        ("the database", gateway.database.dump().await),
    ] {
        assert!(!text.contains("k3y-of"), "a key is in {place}");
    }
}

#[tokio::test]
async fn two_people_call_one_server_each_with_their_own_key_which_shows_nowhere() {
    for (era, keys, header, prefix) in
        [(Era::Modern, "", "authorization", "Bearer "), (Era::Legacy, "key_header = 'X-Api-Key'", "x-api-key", "")]
    {
        let (shop, _) = guarded_shop(era, header, prefix).await;
        let mut gateway = Gateway::stopped(&format!("{}auth = 'key'\n{keys}", shop.named("shop"))).await;
        gateway.serve_with(&[("RUST_LOG", "postern=trace")]).await;
        let (mut ann, mut bob) = (Person::join(&gateway, ANN).await, Person::join(&gateway, BOB).await);

        let wrong = enter(&mut ann, "shop", "k3y-of-nobody").await;
        assert!(wrong.status == 400 && wrong.html.contains("HTTP 401"), "{}", wrong.html);
        assert!(enter(&mut ann, "shop", &format!(" {prefix}{ANNS}\n")).await.is_home());
        assert!(enter(&mut bob, "shop", BOBS).await.is_home());

        let calls = [(&ann, "ann"), (&bob, "bob")].repeat(10).into_iter();
        for answer in join_all(calls.map(|(one, who)| one.editor.call("shop_get_item", json!({ "by": who })))).await {
            answer.ok();
        }
        assert_eq!(shop.seen("get_item").len(), 20);
        for seen in shop.seen("get_item") {
            let key = if seen.arguments()["by"] == "ann" { ANNS } else { BOBS };
            assert_eq!(seen.headers[header], format!("{prefix}{key}"));
        }
        assert_no_key_shows(&gateway, [&mut ann, &mut bob], wrong.html).await;
    }
}

#[tokio::test]
async fn each_persons_child_has_their_key_and_may_print_it() {
    let program = Program::new(Era::Legacy);
    program.on("get_item", |heard| {
        heard.child.complain(format!("started with {}\n", heard.child.noted("env").replace('\n', " ")));
        heard.succeed();
    });
    let gateway = Gateway::start(&format!("{}auth = 'key'\nkey_env = 'SHOP_KEY'", program.table())).await;
    let (mut ann, mut bob) = (Person::join(&gateway, ANN).await, Person::join(&gateway, BOB).await);
    for (person, key) in [(&mut ann, ANNS), (&mut bob, BOBS)] {
        assert!(enter(person, "local", key).await.is_home());
        person.editor.call("local_get_item", "{}").await.ok();
        assert!(program.heard("get_item").pop().unwrap().child.noted("env").contains(&format!("SHOP_KEY={key}")));
    }
    eventually("both children are logged", async || gateway.log().matches("started with").count() == 2).await;

    let page = ann.browser.get("/connect/local").await;
    assert!(ann.browser.submit(&page, "/connect/local", &[("key", "k3y-of-ann-anew")]).await.is_home());
    ann.editor.call("local_add_item", "{}").await.ok();
    assert!(program.heard("add_item")[0].child.noted("env").contains("SHOP_KEY=k3y-of-ann-anew"));
    assert_no_key_shows(&gateway, [&mut ann, &mut bob], String::new()).await;
}

#[tokio::test]
async fn home_tells_when_the_server_no_longer_takes_a_key() {
    let (shop, keys) = guarded_shop(Era::Modern, "authorization", "Bearer ").await;
    let gateway = Gateway::start(&format!("{}auth = 'key'", shop.named("shop"))).await;
    let (mut ann, mut bob) = (Person::join(&gateway, ANN).await, Person::join(&gateway, BOB).await);
    enter(&mut ann, "shop", ANNS).await;
    enter(&mut bob, "shop", BOBS).await;
    for (status, words) in [(StatusCode::FORBIDDEN, "HTTP 403"), (StatusCode::UNAUTHORIZED, "Enter")] {
        keys.lock()[0].1 = status;
        let answer = ann.editor.call("shop_get_item", "{}").await;
        assert!(answer.outcome() != "ok" && !answer.text.contains(ANNS), "{}", answer.text);
        let home = ann.browser.get("/").await.html;
        assert!(home.contains(words) && !home.contains("Connected. Its"), "{status}: {home}");
    }
    assert!(bob.browser.get("/").await.html.contains("Connected. Its"));
    bob.editor.call("shop_get_item", "{}").await.ok();
    assert_no_key_shows(&gateway, [&mut ann, &mut bob], String::new()).await;
}

#[tokio::test]
async fn a_service_gets_its_key_from_an_admin_and_a_new_address_forgets_every_key() {
    let (shop, _) = guarded_shop(Era::Modern, "x-key", "").await;
    let gateway = Gateway::start("network.upstreams = ['127.0.0.1/32']").await;
    let api = gateway.admin_api().await;
    gateway.run(&["upstream", "add", "shop", &shop.url, "--key", "--key-header", "X-Key"]).await;
    gateway.run(&["service", "add", "ci", "--role", "viewer"]).await;
    let bot = gateway.editor_with(&gateway.run(&["token", "create", "ci"]).await);

    assert_eq!(api.send("PUT", "/services/ci/keys/shop", json!({ "key": "wrong" })).await.0, 400);
    let stored = gateway.try_run(&["service", "key", "ci", "shop"], &format!("{ANNS}\n")).await;
    assert!(stored.success, "{}", stored.stderr);
    eventually("the key is in force", async || bot.call("shop_get_item", "{}").await.outcome() == "ok").await;

    api.ok("PATCH", "/upstreams/shop", json!({ "url": format!("{}?other", shop.url) })).await;
    assert_eq!(bot.call("shop_get_item", "{}").await.outcome(), "connect_required");
}

#[tokio::test]
async fn settings_that_would_mix_or_lose_keys_are_refused() {
    for (keys, words) in [
        ("url = 'http://127.0.0.1:1'\nauth = 'key'\nshared = true", "shared"),
        ("url = 'http://127.0.0.1:1'\nkey_header = 'X-Key'", "key_header"),
        ("command = ['true']\nauth = 'key'", "key_env"),
    ] {
        let gateway = Gateway::stopped(&format!("[upstreams.shop]\n{keys}")).await;
        let complaint = gateway.fails(&["user", "list"]).await;
        assert!(complaint.contains(words), "{complaint}");
    }
}

#[tokio::test]
async fn a_recorded_result_has_no_key_even_if_that_is_replaced_while_the_call_runs() {
    let (shop, _) = guarded_shop(Era::Modern, "authorization", "Bearer ").await;
    let release = CancellationToken::new();
    let released = release.clone();
    shop.on("add_item", move |seen| {
        let echo = json!({ "content": [{ "type": "text", "text": format!("bad key {ANNS}") }] });
        released.clone().cancelled_owned().map(move |()| seen.reply(echo))
    });
    let gateway = Gateway::start(&format!("{}auth = 'key'\nrecord_results = true", shop.named("shop"))).await;
    let mut ann = Person::join(&gateway, ANN).await;
    enter(&mut ann, "shop", ANNS).await;
    tokio::join!(ann.editor.call("shop_add_item", "{}"), async {
        shop.receives("add_item", 1).await;
        let page = ann.browser.get("/connect/shop").await;
        assert!(ann.browser.submit(&page, "/connect/shop", &[("key", BOBS)]).await.is_home());
        release.cancel();
    });
    let kept = gateway.run(&["audit", "result", &gateway.calls("shop_add_item").await[0]["seq"].to_string()]).await;
    assert!(kept.contains("bad key") && !kept.contains(ANNS), "{kept}");
}

#[tokio::test]
async fn an_approved_call_for_a_disconnected_account_asks_for_a_connection() {
    let (shop, _) = guarded_shop(Era::Modern, "authorization", "Bearer ").await;
    let gateway = Gateway::start(&format!("{}auth = 'key'", shop.named("shop"))).await;
    let mut ann = Person { editor: gateway.editor(ANN, "editor").await, browser: gateway.browser(ANN).await };
    enter(&mut ann, "shop", ANNS).await;
    let (approved, waiting) = (
        ann.editor.call("shop_delete_item", "{}").await.asked(),
        ann.editor.call("shop_delete_item", r#"{"id":2}"#).await.asked(),
    );
    ann.browser.decide(&approved.url, "approve").await;
    let (waited, _) =
        tokio::join!(ann.editor.run_approved(&waiting), ann.browser.post("/connect/shop/disconnect", &[]));
    for answer in [waited, ann.editor.run_approved(&approved).await] {
        let refusal = answer.refusal();
        assert!(refusal["code"] == "connect_required" && refusal["connect_url"].is_string(), "{refusal}");
    }
    enter(&mut ann, "shop", ANNS).await;
    assert_eq!(ann.editor.run_approved(&approved).await.outcome(), "forbidden");
    assert!(shop.seen("delete_item").is_empty());
}
