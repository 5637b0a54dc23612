//! Signing in and out.

use futures_util::future::join_all;

use super::*;
use crate::oauth::app::{ADA, events, scene};

#[tokio::test]
async fn a_failure_does_not_say_whether_the_account_exists() {
    let gateway = Gateway::start("").await;
    gateway.add_user(ADA, "editor").await;
    gateway.add_user("off@example.com", "editor").await;
    gateway.run(&["user", "disable", "off@example.com"]).await;
    let mut browser = Browser::new(&gateway.url);
    let form = browser.get("/sign-in").await;
    let mut seen = Vec::new();
    for (email, password) in [(ADA, "wrong"), ("nobody@example.com", PASSWORD), ("off@example.com", PASSWORD)] {
        let page = browser.submit(&form, "/sign-in", &[("email", email), ("password", password)]).await;
        assert_eq!(page.status, 401);
        let (_, once) = page.hidden_fields().into_iter().find(|(name, _)| name == "once").unwrap();
        seen.push(page.html.replace(email, "").replace(&once, ""));
    }
    assert!(seen.iter().all(|html| *html == seen[0]));
    assert!(!is_signed_in(&mut browser).await);
    assert_eq!(events(&gateway, "sign_in.failed").await.len(), 3);
    assert!(try_sign_in(&gateway, " ADA@example.com ", PASSWORD).await.is_home());
}

#[tokio::test]
async fn guesses_at_one_account_are_throttled_however_they_are_spelled_or_timed() {
    let gateway = Gateway::start("[limits]\nsign_in_failures_per_account = [\"3/day\"]").await;
    gateway.add_user(ADA, "editor").await;
    gateway.add_user("bob@example.com", "editor").await;
    for _ in 0..4 {
        gateway.browser(ADA).await;
    }
    let spellings = [ADA, "ADA@example.com", " ada@example.com"];
    let guesses = join_all((0..6).map(|n| try_sign_in(&gateway, spellings[n % 3], "wrong"))).await;
    let mut statuses: Vec<u16> = guesses.iter().map(|page| page.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [401, 401, 401, 429, 429, 429]);

    let right = try_sign_in(&gateway, ADA, PASSWORD).await;
    assert!(right.status == 429 && right.headers.contains_key("retry-after"));
    gateway.browser("bob@example.com").await;
}

#[tokio::test]
async fn guesses_from_one_address_are_throttled_across_accounts() {
    let gateway = Gateway::start("[limits]\nsign_in_failures_per_address = [\"2/day\"]").await;
    for (n, expected) in [401, 401, 429].into_iter().enumerate() {
        assert_eq!(try_sign_in(&gateway, &format!("{n}@example.com"), "wrong").await.status, expected);
    }
}

#[tokio::test]
async fn next_leads_only_to_our_own_pages() {
    let (gateway, mut signed_in, _) = scene("").await;
    let mut stranger = Browser::new(&gateway.url);
    let form = stranger.get("/sign-in").await;
    for (next, expected) in [
        ("/approvals/1?a=b", "/approvals/1?a=b"),
        ("https://other.example/", "/home"),
        ("//other.example/", "/home"),
        ("/\\other.example/", "/home"),
        ("/\t/other.example/", "/home"),
        ("\\\\other.example/", "/home"),
        (" //other.example/", "/home"),
        ("javascript:alert(1)", "/home"),
        ("/\r\nset-cookie: a=b", "/home"),
    ] {
        let fields = [("email", ADA), ("password", PASSWORD), ("next", next)];
        let after_form = stranger.clone().submit(&form, "/sign-in", &fields).await;
        let already = signed_in.send(http().get(format!("{}/sign-in", gateway.url)).query(&[("next", next)])).await;
        for page in [after_form, already] {
            assert_eq!(page.url.as_str(), format!("{}{expected}", gateway.url), "{next:?}");
        }
    }
}

#[tokio::test]
async fn signing_in_and_out_leaves_no_earlier_cookie_of_any_use() {
    let (gateway, mut elsewhere, _) = scene("").await;
    let mut browser = Browser::new(&gateway.url);
    let form = browser.get("/sign-in").await;
    let mut planted = browser.clone();
    let home = browser.submit(&form, "/sign-in", &[("email", ADA), ("password", PASSWORD)]).await;
    assert!(!is_signed_in(&mut planted).await);

    let mut copied = browser.clone();
    assert!(browser.get("/sign-out").await.is_home());
    assert!(is_signed_in(&mut copied).await);
    assert_eq!(browser.submit(&home, "/sign-out", &[]).await.url.path(), "/sign-in");
    assert!(!is_signed_in(&mut browser).await && !is_signed_in(&mut copied).await);
    assert!(is_signed_in(&mut elsewhere).await);
}

#[tokio::test]
async fn a_session_ends_after_twelve_hours_and_an_open_consent_page_asks_to_sign_in_again() {
    let (gateway, mut browser, app) = scene("").await;
    let consent = browser.get(&app.request(&[])).await;
    for (hours, expected) in [(11, true), (1, false)] {
        gateway.database.run(&format!("UPDATE sessions SET expires_at = expires_at - {hours} * 3600000")).await;
        assert_eq!(is_signed_in(&mut browser).await, expected);
    }
    let form = browser.submit(&consent, "/authorize", &[("decision", "approve")]).await;
    assert_eq!(form.url.path(), "/sign-in");
    let again = browser.submit(&form, "/sign-in", &[("email", ADA), ("password", PASSWORD)]).await;
    assert_eq!(again.url, consent.url);
}

#[tokio::test]
async fn the_cookie_is_hidden_from_scripts_and_under_https_from_plain_http() {
    for (settings, is_secure) in [("", false), ("public_url = \"https://mcp.example.com\"", true)] {
        let gateway = Gateway::start(settings).await;
        let page = Browser::new(&gateway.url).get("/sign-in").await;
        let cookie = page.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"), "{cookie}");
        assert_eq!((cookie.contains("Secure"), cookie.starts_with("__Host-")), (is_secure, is_secure));
    }
}
