//! Tokens that Postern forgets are revoked at their server.

use serde_json::json;

use super::notion::Notion;
use super::{Person, Scene};
use crate::harness::*;

#[tokio::test]
async fn disconnecting_revokes_what_there_is() {
    let Scene { gateway: _gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    notion.books().metadata = vec![("token_endpoint_auth_methods_supported", json!(["client_secret_basic"]))];
    ann.connect(&notion, "ann").await;
    ann.disconnect().await;
    assert_eq!(std::mem::take(&mut notion.books().revoked), ["refresh_token ann", "access_token ann"]);

    notion.books().dialect = Some(|tokens| json!({ "access_token": tokens["access_token"] }).to_string());
    ann.connect(&notion, "ann").await;
    ann.disconnect().await;
    assert_eq!(notion.books().revoked, ["access_token ann"]);
}

#[tokio::test]
async fn removing_or_repointing_an_upstream_revokes_everyones() {
    let (notion, gateway) =
        (Notion::start(Era::Modern).await, Gateway::start("network.upstreams = ['127.0.0.1/32']").await);
    let (api, url) = (gateway.admin_api().await, &notion.library.server.url);
    let (mut ann, mut bob) = (Person::join(&gateway, ANN).await, Person::join(&gateway, BOB).await);
    api.ok("POST", "/upstreams", json!({ "name": "notion", "url": url, "auth": "oauth" })).await;
    ann.connect(&notion, "ann").await;
    api.ok("PATCH", "/upstreams/notion", json!({ "parameters": { "audience": "pages" } })).await;
    assert!(notion.books().revoked.is_empty() && bob.begin().await.param("audience").unwrap() == "pages");
    api.ok("PATCH", "/upstreams/notion", json!({ "url": format!("{url}?again") })).await;
    assert_eq!(std::mem::take(&mut notion.books().revoked).len(), 2);

    ann.connect(&notion, "ann").await;
    bob.connect(&notion, "bob").await;
    gateway.run(&["upstream", "remove", "notion"]).await;
    notion.books().revoked.sort();
    assert_eq!(
        notion.books().revoked,
        ["access_token ann", "access_token bob", "refresh_token ann", "refresh_token bob"]
    );
}

#[tokio::test]
async fn removing_a_person_revokes_theirs_alone() {
    let Scene { gateway, notion, ann: _ann } = Scene::connected(Era::Modern).await;
    let mut bob = Person::join(&gateway, BOB).await;
    bob.connect(&notion, "bob").await;
    gateway.run(&["user", "remove", ANN]).await;
    assert_eq!(notion.books().revoked, ["refresh_token ann", "access_token ann"]);
    assert_eq!(Person::join(&gateway, ANN).await.search().await, "connect_required");
    assert_eq!(bob.search().await, "bob");
}
