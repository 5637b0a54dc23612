//! Passkeys, with an authenticator in software. The tests in `tests/clients` use Chromium's.

use serde_json::json;

use crate::harness::*;

const STRICT: &str = "[roles.editor]\ndestructive = 'confirm'\nallow_for = '1h'\napprove_with = 'passkey'\n";
const APPROVE: &[(&str, &str)] = &[("decision", "approve")];

async fn team(policy: &str) -> (Team, Browser, Authenticator) {
    let team = Team::with(&format!("{NAMED}\nlimits.approval_wait = '10ms'"), policy).await;
    let mut browser = team.gateway.browser(ANN).await;
    let passkey = browser.first_passkey().await;
    (team, browser, passkey)
}

async fn sign_in(gateway: &Gateway, passkey: &Authenticator) -> Page {
    Browser::new(&gateway.url).post_with(passkey, "/sign-in/passkey", &[]).await
}

#[tokio::test]
async fn an_assertion_approves_just_what_it_was_made_for_and_only_once() {
    let (team, mut browser, mut passkey) = team(STRICT).await;
    let (one, other) = (team.ask(r#"{"id":1}"#).await, team.ask(r#"{"id":2}"#).await);
    team.gateway.add_user(BOB, "editor").await;
    let bobs = team.gateway.browser(BOB).await.first_passkey().await;
    let signed = browser.sign(&one.url, APPROVE, Some(&passkey), None).await;
    let both = [("decision", "approve"), ("call", &one.id), ("call", &other.id)];
    let mut refusals = vec![
        browser.post(&one.url, APPROVE).await,
        browser.post(&one.url, &[("allow_for", "15m")]).await,
        browser.post("/approvals", &both).await,
        browser.post_signed(&other.url, APPROVE, &signed).await,
        browser.post_signed(&one.url, &[("allow_for", "15m")], &signed).await,
        browser.post_signed("/approvals", &both, &signed).await,
        browser.post_signed("/sign-in/passkey", &[], &signed).await,
        team.gateway.browser(ANN).await.post_signed(&one.url, APPROVE, &signed).await,
        browser.post_with(&bobs, &one.url, APPROVE).await,
    ];
    for (origin, verifies_user) in [("http://localhost:9090", true), (passkey.origin, false)] {
        (passkey.origin, passkey.verifies_user) = (origin, verifies_user);
        refusals.push(browser.post_with(&passkey, &one.url, APPROVE).await);
    }
    passkey.verifies_user = true;
    assert!(
        refusals.iter().all(|page| matches!(page.status, 401 | 403)),
        "{:?}",
        Vec::from_iter(refusals.iter().map(|page| page.status))
    );
    assert!(team.events("approval.approved").await.is_empty() && !team.events("passkey.failed").await.is_empty());

    assert_eq!(browser.post_signed(&one.url, APPROVE, &signed).await.status, 200);
    team.gateway.database.run("UPDATE approvals SET state = 'pending', decided_by = NULL").await;
    assert!(browser.post_signed(&one.url, APPROVE, &signed).await.html.contains("used already"));
    assert!(browser.post_with(&passkey, "/approvals", &both).await.html.contains("Approved 2 calls"));
    team.ann.run_approved(&other).await.ok();
    assert_eq!(team.gateway.calls("shop_delete_item").await.pop().unwrap()["detail"]["approved_with"], "passkey");
    assert!(browser.decide(&one.url, "deny").await.html.contains("Denied"), "a denial needs none");

    browser.post_with(&passkey, &team.ask("{}").await.url, &[("allow_for", "15m")]).await;
    team.ann.call("shop_delete_item", r#"{"id":3}"#).await.ok();
}

#[tokio::test]
async fn one_role_of_the_caller_or_the_reviewer_is_enough_to_need_a_passkey() {
    let roles = "[roles.editor]\ndestructive = 'confirm'\nallow_for = '1h'\ntrust_editor_prompt = true\n\
                 [roles.careful]\napprove_with = 'passkey'\n[roles.reviewed]\ndestructive = 'review'\nreviewers = ['editor']";
    let (team, mut browser, passkey) = team(roles).await;
    let (api, bob) = (team.gateway.admin_api().await, team.gateway.editor(BOB, "reviewed").await);
    let set_roles = async |email: &str, roles: &[&str]| {
        drop(api.ok("PATCH", &format!("/people/{email}"), json!({ "roles": roles })).await)
    };
    let earlier = team.approved(r#"{"id":1}"#).await;
    team.allow(&mut browser, "{}", &[("allow_for", "15m")]).await;

    set_roles(ANN, &["editor", "careful"]).await;
    assert_eq!(team.ann.run_approved(&earlier).await.outcome(), "forbidden");
    let with_forms = team.ann.declaring(json!({ "elicitation": { "form": {} } })).await;
    assert_eq!(browser.post(&with_forms.call("shop_delete_item", "{}").await.asked().url, APPROVE).await.status, 403);
    for (anns, bobs) in [(&["editor", "careful"][..], &["reviewed"][..]), (&["editor"], &["reviewed", "careful"])] {
        set_roles(ANN, anns).await;
        set_roles(BOB, bobs).await;
        let review = bob.call("shop_delete_item", "{}").await.asked();
        assert_eq!(browser.post(&review.url, APPROVE).await.status, 403);
        browser.post_with(&passkey, &review.url, APPROVE).await;
        bob.run_approved(&review).await.ok();
    }
}

#[tokio::test]
async fn a_session_alone_adds_and_removes_no_passkey() {
    let (team, mut browser, first) = team("").await;
    let (second, remove) = (Authenticator::new(), format!("/account/passkeys/{}/remove", first.id()));
    assert_eq!(browser.add_passkey(None, &second).await.status, 403);
    assert_eq!(browser.add_passkey(Some(&second), &second).await.status, 403);
    assert_eq!(browser.post(&remove, &[]).await.status, 403);
    assert_eq!(browser.add_passkey(Some(&first), &first).await.status, 403);
    assert_eq!(browser.add_passkey(Some(&first), &second).await.status, 200);
    assert_eq!(browser.post_with(&second, &remove, &[]).await.status, 200);
    assert_eq!(sign_in(&team.gateway, &first).await.status, 401);

    let mut stranger = Browser::new(&team.gateway.url);
    let signed = stranger.sign("/sign-in/passkey", &[], Some(&second), None).await;
    assert!(stranger.clone().post_signed("/sign-in/passkey", &[], &signed).await.is_home());
    assert_eq!(stranger.post_signed("/sign-in/passkey", &[], &signed).await.status, 401);
    team.gateway.run(&["user", "disable", ANN]).await;
    assert_eq!(sign_in(&team.gateway, &second).await.status, 401);

    team.gateway.add_user(BOB, "viewer").await;
    let mut bob = team.gateway.browser(BOB).await;
    let signed = bob.sign("/account/passkeys", &[("name", "Late")], None, Some(&first)).await;
    team.gateway.database.run("UPDATE sessions SET created_at = created_at - 600000").await;
    assert_eq!(bob.post_signed("/account/passkeys", &[("name", "Late")], &signed).await.status, 403);
    assert!(bob.get("/account").await.html.contains("Sign in again to add one"));
}

#[tokio::test]
async fn a_reset_removes_passkeys_and_what_they_gave_and_no_admin_resets_their_own() {
    let (team, mut browser, passkey) = team(STRICT).await;
    let asked = team.ask("{}").await;
    browser.post_with(&passkey, &asked.url, &[("allow_for", "15m")]).await;
    let api = team.gateway.admin_api().await;
    let roots = team.gateway.browser(ROOT).await.first_passkey().await;
    for (method, path) in [("DELETE", "passkeys"), ("POST", "reset")] {
        let (_, reply) = api.send(method, &format!("/people/{ROOT}/{path}"), json!(null)).await;
        assert!(reply.to_string().contains("your own passkeys"), "{reply}");
    }

    api.ok("DELETE", &format!("/people/{ANN}/passkeys"), json!(null)).await;
    assert_eq!(browser.get("/account").await.url.path(), "/sign-in");
    assert_eq!(sign_in(&team.gateway, &passkey).await.status, 401);
    assert_ne!(team.ask("{}").await, asked);
    assert!(team.gateway.browser(ANN).await.get("/approvals").await.html.contains("and you have none"));

    assert!(sign_in(&team.gateway, &roots).await.is_home());
    team.gateway.run(&["user", "reset", ROOT]).await;
    assert_eq!(sign_in(&team.gateway, &roots).await.status, 401);
}

#[tokio::test]
async fn at_an_address_the_pages_say_what_to_set_and_nothing_is_approved() {
    let team = Team::with("", STRICT).await;
    let (mut browser, asked) = (team.gateway.browser(ANN).await, team.ask("{}").await);
    for path in ["/account", &asked.url] {
        let html = browser.get(path).await.html;
        assert!(html.contains("need a host name") && html.contains("<code>public_url</code>"), "{html}");
    }
    assert_eq!(browser.post(&asked.url, APPROVE).await.status, 403);
    assert!(!Browser::new(&team.gateway.url).get("/sign-in").await.html.contains("passkey"));
}
