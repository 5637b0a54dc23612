//! How Postern finds an authorization server, and becomes known there.

use serde_json::{Value, json};

use super::{Person, Scene};
use crate::harness::*;

const METHODS: &str = "token_endpoint_auth_methods_supported";

/// Connects Ann and refreshes her token. Gives the client that did both.
async fn client_used(Scene { notion, ann, .. }: &mut Scene) -> String {
    ann.connect(notion, "ann").await;
    notion.expire_access_tokens();
    assert_eq!(ann.search().await, "ann");
    notion.books().grants[0].client_id.clone()
}

#[tokio::test]
async fn postern_registers_once_for_all_users_with_a_method_that_is_offered() {
    for method in ["none", "client_secret_basic", "client_secret_post"] {
        let mut scene = Scene::start(Era::Legacy, "").await;
        scene.notion.books().metadata = vec![(METHODS, json!([method]))];
        let id = client_used(&mut scene).await;
        Person::join(&scene.gateway, BOB).await.connect(&scene.notion, "bob").await;
        let books = scene.notion.books();
        assert_eq!((books.clients.len(), &books.clients[&id]["token_endpoint_auth_method"]), (1, &json!(method)));
    }
}

#[tokio::test]
async fn a_metadata_document_serves_where_there_is_no_registration() {
    let mut scene = Scene::start(Era::Modern, "").await;
    scene.notion.books().metadata = vec![("registration_endpoint", Value::Null)];
    assert!(client_used(&mut scene).await.starts_with(&scene.gateway.url));
}

#[tokio::test]
async fn a_configured_client_is_used_with_its_secret() {
    for method in ["client_secret_basic", "client_secret_post"] {
        let mut scene = Scene::start(Era::Modern, "client_id = \"ours\"\nclient_secret = \"hush\"").await;
        let callback = format!("{}/connect/notion/callback", scene.gateway.url);
        let client =
            json!({ "client_secret": "hush", "token_endpoint_auth_method": method, "redirect_uris": [callback] });
        scene.notion.books().clients.insert("ours".into(), client);
        scene.notion.books().metadata = vec![(METHODS, json!([method]))];
        assert_eq!(client_used(&mut scene).await, "ours");
        assert_eq!(scene.notion.books().clients.len(), 1);
    }
}

#[tokio::test]
async fn a_server_without_s256_or_with_another_issuers_metadata_is_not_used() {
    let mut scene = Scene::start(Era::Modern, "").await;
    for (key, value, cause) in [
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("issuer", json!("https://other.example"), "another issuer"),
    ] {
        scene.notion.books().metadata = vec![(key, value)];
        let page = scene.ann.begin().await;
        assert!(page.status == 502 && page.html.contains(cause), "{}", page.html);
    }
}

#[tokio::test]
async fn metadata_leads_to_another_private_address_only_where_the_settings_open_it() {
    for (purpose, is_open) in [("clients", false), ("upstreams", true)] {
        let Scene { gateway: _gateway, notion, mut ann } =
            Scene::start(Era::Modern, &format!("[network]\n{purpose} = [\"127.0.0.1/32\"]")).await;
        for moved in ["registration_endpoint", "resource_metadata", "issuer", "token_endpoint"] {
            notion.books().moved = moved;
            let mut page = ann.begin().await;
            if page.url.path() == "/authorize" {
                page = ann.browser.get(notion.consent(&page, "ann").await.as_str()).await;
            }
            assert_eq!(std::mem::take(&mut notion.books().visits_elsewhere) > 0, is_open, "{moved}");
            if is_open {
                assert_eq!(ann.search().await, "ann");
                ann.disconnect().await;
            } else {
                assert!(page.status == 502 && page.html.contains("[network]"), "{moved}: {}", page.html);
            }
        }
    }
}
