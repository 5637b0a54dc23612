//! Probes, metrics, the JSON log, and what is believed of a proxy.

use serde_json::Value;

use super::{WITH_METRICS, get, metric};
use crate::harness::*;
use crate::oauth::app::{CALLBACK, events};

#[tokio::test]
async fn readiness_follows_the_database_and_liveness_does_not() {
    let mut gateway = Gateway::start("").await;
    let (healthz, readyz) = (format!("{}/healthz", gateway.url), format!("{}/readyz", gateway.url));
    assert_eq!(gateway.run(&["health"]).await, "ready");

    gateway.database.run("ALTER TABLE revisions RENAME TO away").await;
    eventually("it is not ready", async || get(&readyz).await.status == 503).await;
    assert_eq!(get(&healthz).await.status, 200);
    assert!(gateway.fails(&["health"]).await.contains("the database does not take writes"));

    gateway.database.run("ALTER TABLE away RENAME TO revisions").await;
    eventually("it is ready again", async || get(&readyz).await.status == 200).await;
    gateway.shut_down().await;
    assert!(gateway.fails(&["health"]).await.contains("no gateway answers"));
}

#[tokio::test]
async fn metrics_have_their_own_listener_and_no_label_that_a_caller_chose() {
    let team = Team::with(WITH_METRICS, "").await;
    let Team { gateway, ann, .. } = &team;
    ann.call("shop_get_item", "{}").await.ok();
    team.ask("{}").await;
    ann.call("invented_tool", "{}").await;
    get(&format!("{}/invented", gateway.url)).await;

    for series in [
        r#"postern_calls_total{class="read",outcome="ok",upstream="shop"}"#,
        r#"postern_calls_total{class="destructive",outcome="confirmation_required",upstream="shop"}"#,
        r#"postern_calls_total{class="none",outcome="forbidden",upstream="none"}"#,
        r#"postern_call_duration_seconds_count{upstream="shop"}"#,
        r#"postern_http_requests_total{door="pages",status="404"}"#,
        r#"postern_upstream_up{upstream="shop"}"#,
        "postern_approvals_pending",
        "postern_ready",
    ] {
        assert_eq!(metric(gateway, series).await, 1.0, "{series}");
    }
    assert_eq!(metric(gateway, "postern_calls_in_flight").await, 0.0);
    let all = get(gateway.metrics_url.as_ref().unwrap()).await.text;
    assert!(!all.contains("invented") && !all.contains(ANN), "{all}");
    assert_eq!(get(&format!("{}/metrics", gateway.url)).await.status, 404);
}

#[tokio::test]
async fn one_request_id_is_in_the_reply_the_log_and_the_audit() {
    let Team { gateway, ann, .. } = Team::with("log_format = \"json\"", "").await;
    let request = ann.prepare("tools/call", r#"{"name":"shop_add_item","arguments":{"text":"private words"}}"#);
    let answer = Answer::to(request.header("x-request-id", "chosen-by-a-stranger")).await;
    let id = answer.header("x-request-id");
    assert_ne!(id, "chosen-by-a-stranger");
    assert_eq!(gateway.calls("shop_add_item").await[0]["detail"]["request_id"], id);

    let log = gateway.log();
    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)));
    let line = lines.iter().find(|line| line["request_id"] == id).unwrap();
    assert_eq!([&line["user"], &line["tool"], &line["outcome"], &line["level"]], [ANN, "shop_add_item", "ok", "info"]);
    assert!(!log.contains("private words") && !log.contains(&ann.token) && !log.contains("/setup/"), "{log}");
}

#[tokio::test]
async fn forwarded_addresses_and_request_ids_count_only_from_a_trusted_proxy() {
    for (proxies, is_believed) in [("\"127.0.0.1\"", true), ("\"10.0.0.0/8\"", false)] {
        let settings = format!("trusted_proxies = [{proxies}]\nlimits.registrations_per_address = [\"1/day\"]");
        let gateway = Gateway::start(&settings).await;
        let register = async |from: &str| {
            let post = http().post(format!("{}/register", gateway.url)).header("x-forwarded-for", from);
            Answer::to(post.json(&serde_json::json!({ "redirect_uris": [CALLBACK] }))).await.status
        };
        assert_eq!(register("198.51.100.7").await, 201);
        assert_eq!(register("203.0.113.1, 198.51.100.7").await, 429);
        assert_eq!(register("198.51.100.8").await, if is_believed { 201 } else { 429 });

        let mut browser = Browser::new(&gateway.url);
        let mut form = browser.get("/sign-in").await.hidden_fields();
        form.extend([("email".into(), ANN.into()), ("password".into(), "not the password".into())]);
        let post = http().post(format!("{}/sign-in", gateway.url)).form(&form);
        browser.send(post.header("x-forwarded-for", "198.51.100.9").header("x-request-id", "from-the-proxy")).await;
        let detail = events(&gateway, "sign_in.failed").await[0]["detail"].clone();
        assert_eq!(detail["address"], if is_believed { "198.51.100.9" } else { "127.0.0.1" });
        assert_eq!(detail["request_id"] == "from-the-proxy", is_believed);
    }
}
