//! The authorization request: redirects, `resource`, scopes and consent.

use serde_json::json;

use super::app::*;
use crate::harness::*;

#[tokio::test]
async fn a_stranger_signs_in_consents_and_returns_with_state_and_issuer() {
    let (gateway, _, _) = scene("").await;
    let metadata = json!({ "client_name": "Test app", "redirect_uris": ["https://app.example/back?tenant=7"] });
    let (app, mut browser) = (App::registered(&gateway, &metadata).await, Browser::new(&gateway.url));
    let state = "a b&c=\"d\"<é>+%41#";
    let sign_in = browser.get(&app.request(&[("state", state)])).await;
    assert_eq!(sign_in.url.path(), "/sign-in");
    let consent = browser.submit(&sign_in, "/sign-in", &[("email", ADA), ("password", PASSWORD)]).await;
    assert!(consent.html.contains("Test app") && consent.html.contains(">app.example<"), "{}", consent.html);

    let back = browser.submit(&consent, "/authorize", &[("decision", "approve")]).await;
    assert_eq!(back.status, 303, "a 307 would post the form to the client");
    assert_eq!(["tenant", "state", "iss"].map(|name| back.param(name).unwrap()), ["7", state, &gateway.url]);
    Tokens::of(&app.redeem(&back.param("code").unwrap(), &[]).await);
    for event in ["consent.given", "grant.created"] {
        let lines = events(&gateway, event).await;
        assert_eq!((lines.len(), &lines[0]["user"], &lines[0]["client"]), (1, &json!(ADA), &json!("Test app")));
    }
}

#[tokio::test]
async fn a_denial_returns_access_denied_and_no_code() {
    let (gateway, mut browser, app) = scene("").await;
    let back = browser.decide(&app.request(&[]), "deny").await;
    let params = ["error", "state", "iss"].map(|name| back.param(name).unwrap());
    assert_eq!(params, ["access_denied", "the state", &gateway.url]);
    assert_eq!(back.param("code"), None);
    assert!(gateway.database.texts("SELECT hash FROM oauth_codes").await.is_empty());
}

#[tokio::test]
async fn only_the_port_of_a_loopback_redirect_may_differ() {
    let (gateway, mut browser, _) = scene("").await;
    let app = App::registered(&gateway, &json!({ "redirect_uris": ["http://localhost/callback", CALLBACK] })).await;
    app.returning_to("http://localhost:50123/callback").connect(&mut browser, &[]).await;
    for redirect in [
        "http://127.0.0.1:50123/callback",
        "http://localhost:50123/other",
        "http://localhost:50123/callback/",
        "http://localhost:50123/Callback",
        "http://localhost:50123/callback?more",
        "http://localhost:50123/other/../callback",
        "http://localhost:50123@other.example/callback",
        "https://localhost:50123/callback",
        "https://app.example:8443/callback",
        "https://app.example/callback/more",
        "https://app.example.other.example/callback",
        "",
    ] {
        let page = browser.get(&app.returning_to(redirect).request(&[])).await;
        assert_eq!((page.status, page.url.path()), (400, "/authorize"), "{redirect}");
    }
    for id in ["unknown", ""] {
        assert_eq!(browser.get(&app.request(&[("client_id", id)])).await.status, 400);
    }
}

#[tokio::test]
async fn the_consent_form_cannot_be_edited_to_send_the_code_elsewhere() {
    let (_gateway, mut browser, app) = scene("").await;
    let consent = browser.get(&app.request(&[])).await;
    let elsewhere = app.returning_to("https://other.example/callback").request(&[]);
    let fields = [("decision", "approve"), ("request", elsewhere.split_once('?').unwrap().1)];
    assert_eq!(browser.submit(&consent, "/authorize", &fields).await.status, 400);
}

#[tokio::test]
async fn a_bad_request_goes_back_to_the_client_as_an_error() {
    let (gateway, mut browser, app) = scene("").await;
    let cases: [(Changes, &str); 7] = [
        (&[("code_challenge", ""), ("code_challenge_method", "")], "invalid_request"),
        (&[("code_challenge_method", "")], "invalid_request"),
        (&[("code_challenge_method", "plain")], "invalid_request"),
        (&[("code_challenge", "short")], "invalid_request"),
        (&[("response_type", "")], "invalid_request"),
        (&[("scope", "read"), ("scope", "write")], "invalid_request"),
        (&[("response_type", "token")], "unsupported_response_type"),
    ];
    for (changes, expected) in cases {
        let back = browser.get(&app.request(changes)).await;
        assert!(back.url.as_str().starts_with(CALLBACK) && back.param("code").is_none(), "{}", back.url);
        let params = ["error", "state", "iss"].map(|name| back.param(name).unwrap());
        assert_eq!(params, [expected, "the state", &gateway.url], "{changes:?}");
    }
}

/// RFC 9700 §4.11.2. Anyone can register, so otherwise the gateway's URL would lead anywhere.
#[tokio::test]
async fn a_bad_request_does_not_redirect_someone_who_has_not_signed_in() {
    let (gateway, _, app) = scene("").await;
    let page = Browser::new(&gateway.url).get(&app.request(&[("response_type", "token")])).await;
    assert!(page.url.as_str().starts_with(&gateway.url), "{}", page.url);
}

#[tokio::test]
async fn resource_may_be_spelled_in_any_way_that_means_the_same() {
    let (gateway, mut browser, app) = scene("public_url = \"https://mcp.example.com\"").await;
    for resource in [
        "",
        "https://mcp.example.com/mcp",
        "https://mcp.example.com/mcp/",
        "HTTPS://MCP.Example.COM/mcp",
        "https://mcp.example.com:443/mcp",
        "https://mcp.example.com/%6Dcp",
        "https://mcp.example.com/./mcp",
        "https://mcp.example.com",
    ] {
        let code = app.code(&mut browser, &[("resource", resource)]).await;
        let tokens = Tokens::of(&app.redeem(&code, &[("resource", resource)]).await);
        assert_eq!(status_of(&gateway, &tokens.access).await, 200, "{resource}");
    }
    let code = app.code(&mut browser, &[]).await;
    for resource in [
        "https://other.example.com/mcp",
        "http://mcp.example.com/mcp",
        "https://mcp.example.com:8443/mcp",
        "https://mcp.example.com@other.example/mcp",
        "https://mcp.example.com/mcp#fragment",
        "https://mcp.example.com/mcp/nobody",
        "https://mcp.example.com/other",
        "mcp",
    ] {
        let back = browser.get(&app.request(&[("resource", resource)])).await;
        assert_eq!(back.param("error").as_deref(), Some("invalid_target"), "{resource}");
        assert_eq!(error(&app.redeem(&code, &[("resource", resource)]).await), (400, "invalid_target"), "{resource}");
    }
}

#[tokio::test]
async fn each_scope_includes_those_before_it_and_others_are_ignored() {
    let (_gateway, mut browser, app) = scene("").await;
    for (asked, granted) in [
        ("", "read write destructive"),
        ("openid offline_access", "read write destructive"),
        ("read", "read"),
        ("offline_access write", "read write"),
        ("destructive read", "read write destructive"),
    ] {
        assert_eq!(app.connect(&mut browser, &[("scope", asked)]).await.scope, granted, "{asked}");
    }
}

#[tokio::test]
async fn the_person_can_grant_less_than_was_asked_and_never_more() {
    let (gateway, mut browser, app) = scene("").await;
    for (asked, chosen) in [("read write destructive", "read"), ("read", "destructive")] {
        let consent = browser.get(&app.request(&[("scope", asked)])).await;
        let back = browser.submit(&consent, "/authorize", &[("decision", "approve"), ("scope", chosen)]).await;
        let first = Tokens::of(&app.redeem(&back.param("code").unwrap(), &[]).await);
        let renewed = Tokens::of(&app.refresh(&first.refresh, &[("scope", "read write destructive")]).await);
        assert_eq!([first.scope, renewed.scope], ["read", "read"]);

        for era in ERAS {
            let editor = gateway.editor_with(&renewed.access).in_era(era);
            assert_eq!(editor.tool_names().await, BUILT_IN_READS);
            assert!(editor.call("postern_status", json!({})).await.ok()["widen_scope"].is_string());
            for (tool, scope) in [("board_add_inbox", "read write"), ("board_delete_task", "read write destructive")] {
                let refused = editor.call(tool, json!({ "task": "One", "id": "T-001" })).await;
                let challenge = refused.header("www-authenticate");
                assert_eq!(refused.status, 403);
                for part in [r#"error="insufficient_scope""#, "resource_metadata=", &format!(r#"scope="{scope}""#)] {
                    assert!(challenge.contains(part), "{challenge}");
                }
            }
            assert_eq!(editor.call("board_list_tasks", json!({})).await.ok()["count"], 0);
        }
    }
}

#[tokio::test]
async fn a_wider_scope_is_not_asked_for_when_the_role_would_refuse_anyway() {
    let (gateway, _, app) = scene("").await;
    gateway.add_user("viewer@example.com", "viewer").await;
    let mut browser = gateway.browser("viewer@example.com").await;
    for scope in ["read", "destructive"] {
        let editor = gateway.editor_with(&app.connect(&mut browser, &[("scope", scope)]).await.access);
        let answer = editor.call("board_add_inbox", json!({ "task": "One" })).await;
        assert_eq!((answer.status, answer.outcome().as_str()), (200, "forbidden"));
        assert!(editor.call("postern_status", json!({})).await.ok().get("widen_scope").is_none());
    }
}

#[tokio::test]
async fn consent_offers_only_what_the_role_allows_and_another_person_can_take_over() {
    let (gateway, _, app) = scene("").await;
    gateway.add_user(BOB, "viewer").await;
    let mut browser = gateway.browser(BOB).await;
    let page = browser.get(&app.request(&[("scope", "read write destructive")])).await;
    assert_eq!(page.html.matches(r#"name="scope""#).count(), 1, "{}", page.html);

    let sign_in = browser.fill(&page, "/sign-out", &[]).await;
    let page = browser.fill(&sign_in, "/sign-in", &[("email", ADA), ("password", PASSWORD)]).await;
    assert!(page.html.contains(ADA) && page.html.contains(r#"value="destructive" checked"#), "{}", page.html);
}
