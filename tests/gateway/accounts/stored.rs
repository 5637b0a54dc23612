//! Accounts at an upstream that was added while Postern ran.

use serde_json::{Value, json};

use super::Person;
use super::notion::Notion;
use crate::harness::*;

#[tokio::test]
async fn people_connect_to_a_stored_upstream_and_its_removal_forgets_them() {
    let (notion, gateway) =
        (Notion::start(Era::Modern).await, Gateway::start("network.upstreams = ['127.0.0.1/32']").await);
    let (api, mut ann) = (gateway.admin_api().await, Person::join(&gateway, ANN).await);
    let url = &notion.library.server.url;
    api.ok("POST", "/upstreams", json!({ "name": "notion", "url": url })).await;
    let tested = api.ok("POST", "/upstreams/notion/test", Value::Null).await;
    assert!(tested["hint"].as_str().unwrap().contains("offers OAuth"), "{tested}");

    api.ok("PATCH", "/upstreams/notion", json!({ "auth": "oauth" })).await;
    ann.connect(&notion, "ann").await;
    assert_eq!(ann.search().await, "ann");
    api.ok("PATCH", "/upstreams/notion", json!({ "timeout": "30s" })).await;
    assert_eq!(ann.search().await, "ann");

    api.ok("DELETE", "/upstreams/notion", Value::Null).await;
    assert!(gateway.database.texts("SELECT upstream FROM connections").await.is_empty());
    api.ok("POST", "/upstreams", json!({ "name": "notion", "url": url, "auth": "oauth" })).await;
    assert_eq!(ann.status().await["state"], "needs_connecting");
}
