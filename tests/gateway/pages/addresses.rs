//! One person has one account, however their address is disguised.

use serde_json::json;

use super::*;

#[tokio::test]
async fn an_address_with_an_invisible_character_is_refused_at_every_door() {
    let gateway = Gateway::start("").await;
    let disguised = ['\u{200b}', '\u{202e}', '\u{2066}', '\u{ad}', '\u{feff}', '\u{3164}', '\u{fe0f}', '\u{e0041}']
        .map(|invisible| format!("an{invisible}n@example.com"));
    let (mut browser, link) = (Browser::new(&gateway.url), gateway.setup_link.as_ref().unwrap());
    let setup = browser.get(link).await;
    for email in &disguised {
        let page = browser.submit(&setup, link, &[("email", email), ("password", PASSWORD)]).await;
        assert!(page.status == 400 && page.html.contains("not an email"), "{email:?}: {}", page.html);
    }

    let (api, mut browser) = (gateway.admin_api().await, gateway.browser(ROOT).await);
    let people = browser.get("/admin/people").await;
    for email in &disguised {
        assert!(gateway.fails(&["user", "add", email, "--role", "viewer"]).await.contains("not an email"));
        let (status, reply) = api.send("POST", "/people", json!({ "email": email, "roles": ["viewer"] })).await;
        assert!(status == 400 && reply.to_string().contains("not an email"), "{reply}");
        let page = browser.submit(&people, "/admin/people", &[("email", email), ("roles", "viewer")]).await;
        assert!(page.status == 400 && page.html.contains("not an email"), "{email:?}: {}", page.html);
    }
    assert_eq!(gateway.database.texts("SELECT email FROM users").await, [ROOT]);
}

#[tokio::test]
async fn a_look_alike_of_an_address_gets_no_second_account() {
    let gateway = Gateway::stopped("").await;
    for email in [ANN, "jos\u{e9}@example.com", "иван@example.com", "美咲@例え.jp", "søren@example.com"] {
        gateway.run(&["user", "add", email, "--role", "viewer"]).await;
    }
    for (email, cause) in [
        ("jose\u{301}@example.com", "already has an account"),
        ("\u{ff41}nn@example.com", "already has an account"),
        ("\u{430}nn@example.com", "not an email"),
        ("ann@example.com.", "not an email"),
    ] {
        let complaint = gateway.fails(&["user", "add", email, "--role", "viewer"]).await;
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[tokio::test]
async fn a_stored_account_with_an_invisible_character_works_until_it_is_disabled() {
    let (gateway, stored) = (Gateway::start("").await, "an\u{200b}n@example.com");
    gateway.add_user(BOB, "viewer").await;
    gateway.database.run(&format!("UPDATE users SET email = '{stored}'")).await;
    let mut browser = gateway.browser(stored).await;
    gateway.add_user(ANN, "viewer").await;
    gateway.run(&["user", "disable", stored]).await;
    assert!(!is_signed_in(&mut browser).await);
    gateway.browser(ANN).await;
}
