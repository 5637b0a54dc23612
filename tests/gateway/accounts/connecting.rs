//! The link, the callback, and Disconnect.

use serde_json::json;
use url::Url;

use super::{Person, Scene};
use crate::harness::*;

fn with(url: &Url, name: &str, value: Option<&str>) -> String {
    let mut changed = url.clone();
    let kept = url.query_pairs().filter(|(key, _)| key != name);
    changed.query_pairs_mut().clear().extend_pairs(kept).extend_pairs(value.map(|value| (name, value)));
    changed.into()
}

#[tokio::test]
async fn an_unconnected_user_gets_a_link_that_connects_them() {
    let Scene { gateway, notion, mut ann } = Scene::start(Era::Legacy, "").await;
    let status = ann.status().await;
    assert_eq!(status["state"], "needs_connecting");
    for editor in ERAS.map(|era| ann.editor.in_era(era)) {
        let own = editor.at("notion");
        for refusal in [
            editor.call("notion_search", "{}").await.refusal(),
            own.call("search", "{}").await.refusal(),
            own.read(COMMON).await.json()["error"]["data"]["error"].clone(),
        ] {
            assert_eq!(
                (&refusal["code"], &refusal["connect_url"]),
                (&json!("connect_required"), &status["connect_url"])
            );
        }
    }
    assert_eq!(
        gateway.calls("notion_search").await.iter().filter(|line| line["outcome"] == "connect_required").count(),
        4
    );

    // Someone who is not signed in yet is taken onward once they are.
    let mut browser = Browser::new(&gateway.url);
    let sign_in = browser.get(status["connect_url"].as_str().unwrap()).await;
    let page = browser.submit(&sign_in, "/sign-in", &[("email", ANN), ("password", PASSWORD)]).await;
    browser.get(notion.consent(&page, "ann").await.as_str()).await;
    assert_eq!(ann.search().await, "ann");
    assert!(ann.status().await["connect_url"].is_null());
    assert!(ann.browser.get("/").await.html.contains(">Disconnect<"));
}

#[tokio::test]
async fn a_client_with_url_elicitation_is_given_the_link_and_its_call_goes_on() {
    for era in ERAS {
        let Scene { gateway, notion, mut ann } = Scene::start(era, "").await;
        let editor = ann.editor.in_era(era).declaring(json!({ "elicitation": { "url": {} } })).await;
        let search = json!({ "name": "notion_search" });
        let mut declined = editor.converse("tools/call", search.clone()).await;
        declined.answer(&json!({ "action": "decline" })).await;
        assert_eq!(declined.result()["structuredContent"]["error"]["code"], "connect_required");

        let mut call = editor.converse("tools/call", search).await;
        let question = call.question();
        assert_eq!((&question["method"], &question["params"]["mode"]), (&json!("elicitation/create"), &json!("url")));
        assert_eq!(question["params"]["elicitationId"].is_string(), era == Era::Legacy);
        let connect = async {
            let page = ann.browser.get(question["params"]["url"].as_str().unwrap()).await;
            ann.browser.get(notion.consent(&page, "ann").await.as_str()).await;
        };
        let accept = json!({ "action": "accept" });
        tokio::join!(call.answer(&accept), connect);
        assert_eq!(call.result()["structuredContent"]["account"], "ann", "{}", call.result());
        let lines = gateway.calls("notion_search").await;
        assert_eq!(lines.iter().map(|line| &line["outcome"]).collect::<Vec<_>>(), ["connect_required", "ok"]);
    }
}

#[tokio::test]
async fn the_link_works_only_for_the_user_it_was_made_for() {
    let Scene { gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    let mut bob = Person::join(&gateway, BOB).await;
    let link = ann.status().await["connect_url"].as_str().unwrap().to_owned();
    assert_eq!(bob.browser.get(&link).await.status, 403);
    assert!(ann.browser.get("/connect/notion").await.is_home());
    assert!(notion.books().clients.is_empty());
    assert_eq!(ann.browser.get(&link).await.url.path(), "/authorize");
}

#[tokio::test]
async fn the_callback_works_once_and_only_in_the_browser_that_began_it() {
    let Scene { gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    let bob = Person::join(&gateway, BOB).await;
    let page = ann.begin().await;
    let callback = notion.consent(&page, "ann").await;
    for mut other in [bob.browser.clone(), gateway.browser(ANN).await, Browser::new(&gateway.url)] {
        assert_eq!(other.get(callback.as_str()).await.status, 400);
    }
    for state in [None, Some("another")] {
        assert_eq!(ann.browser.get(&with(&callback, "state", state)).await.status, 400);
    }
    assert!(notion.books().grants.is_empty());

    assert_eq!(ann.browser.get(callback.as_str()).await.status, 200);
    let same_state = notion.consent(&page, "other").await;
    assert_eq!(ann.browser.get(same_state.as_str()).await.status, 400);
    assert_eq!([ann.search().await, bob.search().await], ["ann", "connect_required"]);
}

#[tokio::test]
async fn a_code_is_not_redeemed_when_the_issuer_is_wrong_or_was_promised_and_is_missing() {
    let Scene { gateway: _gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    for (promised, issuer, status) in [
        (true, Some("https://other.example"), 400),
        (true, None, 400),
        (false, Some("https://other.example"), 400),
        (false, None, 200),
    ] {
        notion.books().metadata = vec![("authorization_response_iss_parameter_supported", json!(promised))];
        let callback = ann.callback(&notion, "ann").await;
        assert_eq!(ann.browser.get(&with(&callback, "iss", issuer)).await.status, status, "{promised} {issuer:?}");
        assert_eq!(notion.books().grants.len(), usize::from(status == 200));
    }
}

#[tokio::test]
async fn disconnecting_forgets_one_users_account_and_all_that_it_listed() {
    for era in ERAS {
        let Scene { gateway, notion, mut ann } = Scene::connected(era).await;
        let mut bob = Person::join(&gateway, BOB).await;
        bob.connect(&notion, "bob").await;
        ann.disconnect().await;
        assert_eq!([ann.search().await, bob.search().await], ["connect_required", "bob"]);
        assert_eq!(ann.editor.at("notion").tool_names().await, ["postern_status"]);
        assert_eq!(gateway.database.texts("SELECT sealed FROM connections").await.len(), 1);

        ann.connect(&notion, "work").await;
        assert_eq!(ann.search().await, "work");
        assert_eq!(ann.editor.entries("resources/list", "name").await, ["work"]);
        let audit = gateway.audit().await;
        let events = audit.iter().filter(|line| line["user"] == ANN).filter_map(|line| line["event"].as_str());
        let events: Vec<_> = events.filter_map(|event| event.strip_prefix("upstream.")).collect();
        assert_eq!(events, ["connected", "disconnected", "connected"]);
    }
}
