//! Dynamic registration, and client secrets.

use serde_json::json;

use super::app::*;
use crate::harness::*;

#[tokio::test]
async fn every_editor_registers_and_comes_back_to_its_redirect_with_a_working_token() {
    let (gateway, mut browser, _) = scene("").await;
    let vs_code = ["http://127.0.0.1/", "http://127.0.0.1:33418/", "https://vscode.dev/redirect"];
    let cursor = [
        "cursor://anysphere.cursor-mcp/oauth/callback",
        "https://www.cursor.com/agents/mcp/oauth/callback",
        "http://localhost:8787/callback",
    ];
    let device = ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"];
    for mut metadata in [
        json!({ "client_name": "VS Code", "redirect_uris": vs_code, "grant_types": device, "application_type": "native" }),
        json!({ "client_name": "Cursor", "redirect_uris": cursor, "response_types": ["code"] }),
        json!({ "client_name": "Claude Code", "redirect_uris": ["http://localhost:50123/callback"] }),
        json!({ "client_name": "claude.ai", "redirect_uris": ["https://claude.ai/api/mcp/auth_callback"] }),
        json!({ "client_name": "Codex", "redirect_uris": ["http://127.0.0.1:50124/callback/a1B2"], "logo_uri": null }),
        json!({ "client_name": "Gemini CLI", "redirect_uris": ["http://localhost:7777/oauth/callback"], "scope": "" }),
        json!({ "client_name": "Antigravity", "redirect_uris": ["https://antigravity.google/oauth-callback"] }),
        json!({ "client_name": "Zed", "redirect_uris": ["http://127.0.0.1:50125/callback"] }),
    ] {
        metadata["token_endpoint_auth_method"] = "none".into();
        let answer = register(&gateway, &metadata).await;
        assert_eq!((answer.status, &answer.json()["redirect_uris"]), (201, &metadata["redirect_uris"]), "{metadata}");
        assert!(answer.json().get("client_secret").is_none());
        for redirect in metadata["redirect_uris"].as_array().unwrap() {
            let app = App::new(&gateway, &text(&answer.json()["client_id"]), &text(redirect));
            let editor = gateway.editor_with(&app.connect(&mut browser, &[]).await.access);
            let status = editor.call("postern_status", json!({})).await;
            assert_eq!((&status.ok()["user"], &status.ok()["client"]), (&json!(ADA), &metadata["client_name"]));
        }
    }
}

#[tokio::test]
async fn a_redirect_that_could_run_or_leak_a_code_is_refused() {
    let gateway = Gateway::start("").await;
    for redirect in [
        "javascript:alert(1)",
        "JavaScript://app.example/%0aalert(1)",
        "java\tscript:alert(1)",
        " javascript:alert(1)",
        "data:text/html,hello",
        "vbscript:x",
        "file:///callback",
        "http://app.example/callback",
        "http://localhost.app.example/callback",
        "http://127.0.0.1@app.example/callback",
        "https://app.example/callback#fragment",
        "/callback",
        "",
    ] {
        let answer = register(&gateway, &json!({ "redirect_uris": [CALLBACK, redirect] })).await;
        assert_eq!(error(&answer), (400, "invalid_redirect_uri"), "{redirect}");
    }
}

#[tokio::test]
async fn bad_metadata_gets_the_error_of_the_registration_rfc() {
    let gateway = Gateway::start("").await;
    for (metadata, expected) in [
        (json!({}), "invalid_redirect_uri"),
        (json!({ "redirect_uris": [] }), "invalid_redirect_uri"),
        (json!({ "redirect_uris": [CALLBACK], "client_name": 5 }), "invalid_client_metadata"),
        (json!({ "redirect_uris": [CALLBACK], "grant_types": ["client_credentials"] }), "invalid_client_metadata"),
        (json!({ "redirect_uris": [CALLBACK], "response_types": ["token"] }), "invalid_client_metadata"),
        (json!("a client"), "invalid_client_metadata"),
    ] {
        assert_eq!(error(&register(&gateway, &metadata).await), (400, expected), "{metadata}");
    }
}

#[tokio::test]
async fn a_nul_from_a_client_is_never_taken_for_an_outage() {
    let (gateway, mut browser, app) = scene("").await;
    let odd = App::named(&gateway, "a\0b").await;
    assert_eq!(status_of(&gateway, &odd.connect(&mut browser, &[]).await.access).await, 200);
    assert_eq!(error(&app.redeem("code", &[("client_id", "a\0b")]).await), (401, "invalid_client"));
    assert_eq!(browser.get(&app.request(&[("client_id", "a\0b")])).await.status, 400);
    gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn a_confidential_client_must_show_its_secret_every_time() {
    let (gateway, mut browser, _) = scene("").await;
    for method in ["client_secret_post", "client_secret_basic"] {
        let answer =
            register(&gateway, &json!({ "redirect_uris": [CALLBACK], "token_endpoint_auth_method": method })).await;
        assert_eq!(answer.json()["token_endpoint_auth_method"], method);
        assert_eq!(answer.json()["client_secret_expires_at"], 0);
        let app = App::new(&gateway, &text(&answer.json()["client_id"]), CALLBACK);
        let secret = text(&answer.json()["client_secret"]);
        let send = async |path: &str, fields: Changes<'_>, secret: &str| match method {
            "client_secret_post" => Answer::to(app.form(path, fields, &[("client_secret", secret)])).await,
            _ => Answer::to(app.form(path, fields, &[("client_id", "")]).basic_auth(&app.id, Some(secret))).await,
        };
        let with_secret = async |path: &str, fields: Changes<'_>| {
            for wrong in ["", "wrong"] {
                let refused = send(path, fields, wrong).await;
                assert_eq!(error(&refused), (401, "invalid_client"), "{method} {path}");
                assert!(refused.header("www-authenticate").starts_with("Basic"));
            }
            send(path, fields, &secret).await
        };

        let code = app.code(&mut browser, &[]).await;
        let redeem = [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", VERIFIER)];
        let first = Tokens::of(&with_secret("/token", &redeem).await);
        let refresh = [("grant_type", "refresh_token"), ("refresh_token", &first.refresh)];
        let second = Tokens::of(&with_secret("/token", &refresh).await);
        assert_eq!(status_of(&gateway, &second.access).await, 200);
        assert_eq!(with_secret("/revoke", &[("token", &second.refresh)]).await.status, 200);
        assert_eq!(status_of(&gateway, &second.access).await, 401);
    }
}

#[tokio::test]
async fn registrations_are_throttled_and_known_clients_carry_on() {
    let (gateway, mut browser, app) = scene("[limits]\nregistrations_per_address = [\"2/day\"]").await;
    App::named(&gateway, "Second").await;
    let refused = register(&gateway, &json!({ "redirect_uris": [CALLBACK] })).await;
    assert_eq!(refused.status, 429);
    assert!((1..=43_200).contains(&refused.header("retry-after").parse::<u32>().unwrap()));
    assert_eq!(gateway.database.texts("SELECT id FROM oauth_clients").await.len(), 2);
    assert_eq!(status_of(&gateway, &app.connect(&mut browser, &[]).await.access).await, 200);
}

#[tokio::test]
async fn an_unused_registration_expires_and_a_used_one_stays() {
    let (mut gateway, mut browser, used) = scene("").await;
    let unused = App::named(&gateway, "Unused").await;
    let tokens = used.connect(&mut browser, &[]).await;
    gateway.database.run("UPDATE oauth_clients SET expires_at = expires_at - 1000000000").await;
    assert_eq!(browser.get(&unused.request(&[])).await.status, 400);

    gateway.kill().await;
    gateway.serve().await;
    let only_used = async || gateway.database.texts("SELECT id FROM oauth_clients").await == [used.id.as_str()];
    eventually("the unused registration is swept", only_used).await;
    Tokens::of(&used.refresh(&tokens.refresh, &[]).await);
}
