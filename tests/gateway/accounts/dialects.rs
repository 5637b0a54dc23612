//! Authorization servers as they really answer.

use serde_json::{Value, json};

use super::Scene;
use super::notion::SECRET;
use crate::harness::*;

#[tokio::test]
async fn tokens_are_taken_in_every_form() {
    let dialects: [fn(Value) -> String; 3] = [
        // GitHub, without an Accept header.
        |tokens| {
            tokens
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| format!("{key}={}&", value.to_string().trim_matches('"')))
                .collect()
        },
        // Slack.
        |tokens| json!({ "ok": true, "authed_user": tokens, "scope": ["a", "b"] }).to_string(),
        |tokens| {
            json!({ "access_token": tokens["access_token"], "refresh_token": tokens["refresh_token"], "expires_in": "3599" }).to_string()
        },
    ];
    for dialect in dialects {
        let Scene { gateway: _gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
        notion.books().dialect = Some(dialect);
        ann.connect(&notion, "ann").await;
        notion.expire_access_tokens();
        assert_eq!((ann.search().await.as_str(), notion.books().refreshes), ("ann", 1));
    }
}

#[tokio::test]
async fn a_dead_refresh_token_asks_the_person_to_connect_however_it_is_refused() {
    let Scene { gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    for refusal in [
        (200, r#"{"error":"bad_refresh_token","error_description":"ntn-secret.refresh.ann.0.0 is incorrect"}"#),
        (200, "error=bad_refresh_token"),
        (200, r#"{"ok":false,"error":"invalid_refresh_token"}"#),
        (403, r#"{"error":"invalid_grant"}"#),
        (400, r#"{"error":{"code":"refresh_token_expired"}}"#),
        (400, ""),
    ] {
        ann.connect(&notion, "ann").await;
        notion.books().outage = Some(refusal);
        notion.expire_access_tokens();
        assert_eq!(ann.search().await, "connect_required", "{refusal:?}");
        notion.books().outage = None;
    }
    assert!(gateway.log().contains("bad_refresh_token ([redacted] is incorrect)") && !gateway.log().contains(SECRET));
}

#[tokio::test]
async fn offline_access_is_asked_for_and_parameters_add_to_that() {
    for (setting, expected) in
        [("", [Some("offline"), None]), ("parameters = { audience = 'a b', access_type = '' }", [None, Some("a b")])]
    {
        let mut scene = Scene::start(Era::Modern, setting).await;
        let page = scene.ann.begin().await;
        assert_eq!([page.param("access_type").as_deref(), page.param("audience").as_deref()], expected);
    }
    let gateway =
        Gateway::stopped("upstreams.a = { url = 'https://a.test', auth = 'oauth', parameters.state = 'x' }").await;
    assert!(gateway.fails(&["status"]).await.contains("`state`, which Postern sets itself"));
}

#[tokio::test]
async fn another_issuer_or_unadvertised_pkce_is_taken_only_with_the_setting_that_the_refusal_names() {
    let Scene { mut gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    let issuer = notion.library.server.url.replace("/mcp", "/tenant");
    notion.books().metadata = vec![("issuer", json!(issuer)), ("code_challenge_methods_supported", Value::Null)];
    let mut settings = notion.library.server.named("notion") + "auth = 'oauth'\n";
    for (named, setting) in
        [(issuer.clone(), format!("issuer = '{issuer}'\n")), ("assume_pkce = true".into(), "assume_pkce = true".into())]
    {
        let page = ann.begin().await;
        assert!(page.status == 502 && page.html.contains(&named), "{}", page.html);
        settings += &setting;
        gateway.kill().await;
        gateway.write("postern.toml", &settings);
        gateway.serve().await;
    }
    assert_eq!(ann.begin().await.url.path(), "/authorize");
    notion.books().metadata[0].1 = json!("https://third.test");
    assert_eq!(ann.begin().await.status, 502);
}

#[tokio::test]
async fn a_refused_registration_gives_way_to_the_document_or_is_shown() {
    let Scene { gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    notion.books().refuses_registration = true;
    notion.books().metadata = vec![("client_id_metadata_document_supported", json!(false))];
    assert!(ann.begin().await.html.contains("invalid_redirect_uri (Not on our list)"));
    notion.books().metadata.clear();
    ann.connect(&notion, "ann").await;
    assert!(notion.books().grants[0].client_id.starts_with(&gateway.url));
}

#[tokio::test]
async fn the_servers_own_error_is_shown_as_text_and_logged() {
    let Scene { gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    let back = ann
        .callback(&notion, "ann")
        .await
        .to_string()
        .replace("code=", "error=invalid_scope&error_description=%3Cb%3Eno+pages&x=");
    let page = ann.browser.get(&back).await;
    assert!(
        page.html.contains("invalid_scope") && page.html.contains("no pages") && !page.html.contains("<b>no"),
        "{}",
        page.html
    );
    eventually("it is logged", async || gateway.log().contains("invalid_scope (<b>no pages)")).await;
}

#[tokio::test]
async fn a_401_for_a_lost_session_costs_no_grant_and_one_for_an_old_token_costs_no_session() {
    let Scene { gateway: _gateway, notion, ann } = Scene::connected(Era::Legacy).await;
    let last_session = || notion.library.server.seen("search").pop().unwrap().headers["mcp-session-id"].clone();
    notion.books().disowns_sessions = true;
    assert_eq!(ann.search().await, "ann");
    let first = last_session();
    notion.expire_access_tokens();
    assert_eq!((ann.search().await.as_str(), last_session()), ("ann", first));
    notion.library.server.restart(Era::Legacy);
    assert_eq!((ann.search().await.as_str(), notion.books().refreshes), ("ann", 1));
}
