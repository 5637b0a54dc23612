//! Enterprise-managed authorization: the provider's assertion in place of a consent page.

use jsonwebtoken::{Algorithm, EncodingKey, Header};

use super::stand_in::new_key;
use super::*;
use crate::oauth::app::{App, error, status_of, text};

const GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const CLIENT_SECRET: &str = "a-secret-of-the-desktop-app";

async fn scene() -> Scene {
    Scene::start(&format!("{USUAL}oidc.enterprise = true\noidc.enterprise_clients.desktop = '{CLIENT_SECRET}'")).await
}

impl Scene {
    /// About Ann, for the client `desktop`. Each of `changes` replaces a claim.
    fn claims(&self, changes: Value) -> Value {
        let now = jsonwebtoken::get_current_timestamp();
        let mut claims = json!({
            "iss": self.provider.issuer, "aud": self.gateway.url, "client_id": "desktop", "jti": "1",
            "iat": now, "exp": now + 300, "sub": "ann", "email": ANN, "email_verified": true,
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims
    }

    fn assertion(&self, changes: Value) -> String {
        signed(&self.claims(changes), "oauth-id-jag+jwt", &self.provider.books().key)
    }

    async fn present(&self, assertion: &str, secret: &str) -> Answer {
        let request = http().post(format!("{}/token", self.gateway.url)).basic_auth("desktop", Some(secret));
        Answer::to(request.form(&[("grant_type", GRANT), ("assertion", assertion)])).await
    }

    async fn asserted(&self, changes: Value) -> Editor {
        let answer = self.present(&self.assertion(changes), CLIENT_SECRET).await;
        assert_eq!((answer.status, answer.json().get("refresh_token")), (200, None), "{}", answer.text);
        self.gateway.editor_with(&text(&answer.json()["access_token"]))
    }
}

fn signed(claims: &Value, kind: &str, key: &[u8]) -> String {
    let header = Header { typ: Some(kind.into()), ..Header::new(Algorithm::ES256) };
    jsonwebtoken::encode(&header, claims, &EncodingKey::from_ec_der(key)).unwrap()
}

#[tokio::test]
async fn it_is_off_until_the_settings_turn_it_on() {
    for (scene, is_on) in [(Scene::start(USUAL).await, false), (scene().await, true)] {
        let address = format!("{}/.well-known/oauth-authorization-server", scene.gateway.url);
        let metadata = Answer::to(http().get(address)).await.text;
        assert_eq!([metadata.contains(GRANT), metadata.contains("id-jag")], [is_on; 2], "{metadata}");
        let answer = scene.present(&scene.assertion(json!({})), CLIENT_SECRET).await;
        assert_eq!(error(&answer), if is_on { (200, "none") } else { (400, "unsupported_grant_type") });
    }
}

#[tokio::test]
async fn its_people_are_the_same_accounts_with_the_same_roles() {
    let scene = scene().await;
    let mut browser = scene.sign_in("ann").await;
    let editor = scene.asserted(json!({})).await;
    assert!(!may_write(&editor).await);
    scene.gateway.run(&["user", "roles", ANN, "editor"]).await;
    eventually("the role holds", async || may_write(&editor).await).await;
    assert_eq!(scene.people().await.as_array().unwrap().len(), 1);
    assert_eq!(scene.gateway.calls("board_add_inbox").await[0]["user"], ANN);
    assert!(browser.get("/").await.html.contains("through your provider"));

    scene.gateway.run(&["user", "disable", ANN]).await;
    eventually("its token has ended", async || status(&editor).await == 401).await;
    assert_eq!(error(&scene.present(&scene.assertion(json!({})), CLIENT_SECRET).await), (400, "invalid_grant"));
}

#[tokio::test]
async fn a_newcomer_gets_the_assertions_groups_and_no_more_than_its_scope_and_resource() {
    let scene = scene().await;
    assert!(may_write(&scene.asserted(json!({ "groups": ["writers"] })).await).await);
    let reader = scene.asserted(json!({ "groups": ["writers"], "scope": "read" })).await;
    assert_eq!(reader.call("board_add_inbox", "{}").await.status, 403);
    let narrow = scene.asserted(json!({ "groups": [], "resource": format!("{}/mcp/board", scene.gateway.url) })).await;
    assert_eq!([status(&narrow).await, status(&narrow.at("board")).await], [401, 200]);
    assert_eq!(narrow.at("board").call("add_inbox", "{}").await.outcome(), "forbidden");
}

#[tokio::test]
async fn an_assertion_that_is_not_for_here_now_and_this_client_is_refused() {
    let scene = scene().await;
    let (now, claims) = (jsonwebtoken::get_current_timestamp(), scene.claims(json!({})));
    let key = scene.provider.books().key.clone();
    for (assertion, words) in [
        (scene.assertion(json!({ "aud": "https://other.example" })), "`aud`"),
        (scene.assertion(json!({ "aud": [scene.gateway.url, "https://other.example"] })), "`aud`"),
        (scene.assertion(json!({ "iss": "https://other.example" })), "`iss`"),
        (scene.assertion(json!({ "client_id": "other" })), "`client_id`"),
        (scene.assertion(json!({ "iat": now - 600, "exp": now - 1 })), "expired"),
        (scene.assertion(json!({ "exp": null })), "expired"),
        (scene.assertion(json!({ "resource": "https://other.example/mcp" })), "`resource`"),
        (scene.assertion(json!({ "email_verified": false })), "verified"),
        (signed(&claims, "JWT", &key), "`typ`"),
        (signed(&claims, "oauth-id-jag+jwt", &new_key()), "has not signed"),
        ("nonsense".into(), "not a signed JWT"),
    ] {
        let answer = scene.present(&assertion, CLIENT_SECRET).await;
        assert!(error(&answer) == (400, "invalid_grant") && answer.text.contains(words), "{words}: {}", answer.text);
    }
    assert_eq!(error(&scene.present(&scene.assertion(json!({})), "wrong").await), (401, "invalid_client"));
    assert_eq!(scene.people().await, json!([]));
}

#[tokio::test]
async fn a_client_that_registered_itself_may_present_one() {
    let scene = scene().await;
    let app = App::named(&scene.gateway, "Editor").await;
    let assertion = scene.assertion(json!({ "client_id": app.id }));
    let answer = Answer::to(app.form("/token", &[("grant_type", GRANT), ("assertion", &assertion)], &[])).await;
    assert_eq!(status_of(&scene.gateway, &text(&answer.json()["access_token"])).await, 200);
    assert!(!scene.gateway.log().contains(&assertion) && !scene.gateway.database.dump().await.contains(&assertion));
}
