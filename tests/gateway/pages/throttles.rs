//! Failed sign-ins and registrations are counted once for all servers.

use futures_util::future::join_all;
use serde_json::json;

use super::*;
use crate::oauth::app::{CALLBACK, events};

async fn guess(url: &str, email: &str, address: &str) -> u16 {
    let mut browser = Browser::new(url);
    let mut form = browser.get("/sign-in").await.hidden_fields();
    form.extend([("email".into(), email.into()), ("password".into(), "wrong".into())]);
    browser.send(http().post(format!("{url}/sign-in")).header("x-forwarded-for", address).form(&form)).await.status
}

async fn start(limit: &str) -> Gateway {
    let gateway = Gateway::start(&format!("trusted_proxies = ['127.0.0.1']\nlimits.{limit} = ['3/day']")).await;
    gateway.add_user(ANN, "viewer").await;
    gateway
}

async fn restart(gateway: &mut Gateway) {
    gateway.kill().await;
    gateway.serve().await;
}

/// Makes eight tries at once on two servers, and a ninth after a restart. Gives the statuses of those not throttled.
async fn admitted(mut gateway: Gateway, attempt: impl AsyncFn(&str, usize) -> u16) -> Vec<u16> {
    let other = gateway.replica().await;
    let urls = [gateway.url.clone(), other.url.clone()];
    let mut statuses = join_all((0..8).map(|n| attempt(&urls[n % 2], n))).await;
    restart(&mut gateway).await;
    statuses.push(attempt(&gateway.url, 8).await);
    statuses.retain(|status| *status != 429);
    statuses
}

#[tokio::test]
async fn guesses_at_an_account_are_counted_across_replicas_and_restarts() {
    let gateway = start("sign_in_failures_per_account").await;
    assert_eq!(admitted(gateway, async |url, n| guess(url, ANN, &format!("192.0.2.{n}")).await).await, [401; 3]);
}

#[tokio::test]
async fn guesses_from_an_address_are_counted_across_replicas_and_restarts() {
    let gateway = start("sign_in_failures_per_address").await;
    let attempt = async |url: &str, n: usize| guess(url, &format!("{n}@example.com"), "192.0.2.1").await;
    assert_eq!(admitted(gateway, attempt).await, [401; 3]);
}

#[tokio::test]
async fn registrations_are_counted_across_replicas_and_restarts() {
    for limit in ["registrations_per_address", "registrations_per_server"] {
        let register = async |url: &str, _: usize| {
            Answer::to(http().post(format!("{url}/register")).json(&json!({ "redirect_uris": [CALLBACK] })))
                .await
                .status
        };
        assert_eq!(admitted(start(limit).await, register).await, [201; 3], "{limit}");
    }
}

#[tokio::test]
async fn guesses_in_the_password_form_count_on_other_replicas() {
    let gateway = start("sign_in_failures_per_account").await;
    let (mut browser, other) = (gateway.browser(ANN).await, gateway.replica().await);
    let account = browser.get("/account").await;
    for _ in 0..3 {
        let page = browser.submit(&account, "/account/password", &[("current", "wrong"), ("password", PASSWORD)]).await;
        assert!(page.html.contains("is not right"), "{}", page.html);
    }
    assert_eq!(guess(&other.url, ANN, "192.0.2.1").await, 429);
}

#[tokio::test]
async fn a_refused_flood_stores_nothing_and_old_counts_are_swept() {
    let mut gateway = start("sign_in_failures_per_address").await;
    let (editor, url) = (gateway.editor(BOB, "editor").await, gateway.url.clone());
    let rows = async |gateway: &Gateway| gateway.database.texts("SELECT id FROM throttles").await.len();
    let flood = join_all((0..100).map(async |n| guess(&url, &format!("typed-password-{n}"), "192.0.2.1").await));
    let (statuses, call) = tokio::join!(flood, editor.call("board_add_inbox", json!({ "task": "Go on" })));
    assert_eq!((statuses.iter().filter(|status| **status == 401).count(), &*call.outcome()), (3, "ok"));
    // One address, three names, and the count of audited failures.
    assert!((1..=5).contains(&rows(&gateway).await));
    assert!(!gateway.database.dump().await.contains("typed-password"));

    let expire = "UPDATE throttles SET expires_at = 1";
    gateway.database.run(expire).await;
    assert_eq!(guess(&url, ANN, "192.0.2.2").await, 401);
    assert!(rows(&gateway).await <= 3);
    gateway.database.run(expire).await;
    restart(&mut gateway).await;
    eventually("the counts are swept", async || rows(&gateway).await == 0).await;
}

#[tokio::test]
async fn past_a_days_worth_of_failures_only_those_at_real_accounts_are_audited() {
    let gateway = start("sign_in_failures_per_account").await;
    assert_eq!(guess(&gateway.url, "first@example.com", "192.0.2.1").await, 401);
    let stored = gateway.database.texts("SELECT buckets FROM throttles WHERE id LIKE 'audited %'").await;
    let mut buckets: serde_json::Value = serde_json::from_str(&stored[0]).unwrap();
    buckets[0][1] = json!(buckets[0][1].as_u64().unwrap() + 2 * 86_400 * 1_000_000_000);
    gateway.database.run(&format!("UPDATE throttles SET buckets = '{buckets}' WHERE id LIKE 'audited %'")).await;

    for email in ["second@example.com", ANN] {
        assert_eq!(guess(&gateway.url, email, "192.0.2.1").await, 401);
    }
    let failures = async || events(&gateway, "sign_in.failed").await;
    eventually("Ann's is recorded", async || failures().await.iter().any(|line| line["user"] == ANN)).await;
    assert_eq!(failures().await.len(), 2);
}
