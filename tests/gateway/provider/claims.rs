//! Claims that say less about a person than they seem to.

use super::*;
use crate::oauth::app::events;

const COMPANY: &str = "oidc.default_role = 'viewer'\noidc.allowed_domains = ['example.com', 'gmail.com']\n";

impl Scene {
    /// Gives the subject a verified address, and `claims` beside it.
    fn describe(&self, subject: &str, email: &str, mut claims: Value) {
        (claims["email"], claims["email_verified"]) = (email.into(), true.into());
        self.provider.books().people.insert(subject.into(), claims);
    }

    async fn with_hosted_domains(settings: &str) -> Scene {
        let scene = Scene::start(settings).await;
        scene.provider.books().claims_supported = vec!["email", "hd"];
        scene
    }
}

fn overage() -> Value {
    json!({ "_claim_names": { "groups": "src1" }, "_claim_sources": { "src1": { "endpoint": "https://id.example/" } } })
}

#[tokio::test]
async fn groups_that_the_provider_does_not_list_refuse_the_sign_in() {
    let scene = Scene::start(USUAL).await;
    scene.provider.set("ann", ANN, &["writers"]);
    scene.sign_in("ann").await;
    for (claims, cause) in [
        (overage(), "_claim_names"),
        (json!({ "hasgroups": true }), "hasgroups"),
        (json!({ "groups": { "writers": {} } }), "list of names"),
    ] {
        for (subject, email) in [("ann", ANN), ("bob", BOB)] {
            scene.describe(subject, email, claims.clone());
            scene.is_refused(subject, 403, cause).await;
        }
    }
    let people = scene.people().await;
    assert_eq!((people.as_array().unwrap().len(), &people[0]["provider_groups"]), (1, &json!(["writers"])));

    scene.describe("ann", ANN, json!({ "_claim_names": { "address": "src1" } }));
    scene.sign_in("ann").await;
}

#[tokio::test]
async fn groups_that_a_recheck_does_not_list_end_access() {
    let mut scene = Scene::start(USUAL).await;
    scene.sign_in("ann").await;
    let script = scene.script(ANN).await;
    scene.describe("ann", ANN, overage());
    scene.hours_pass(12).await;
    assert_eq!(status(&script).await, 401);
    assert!(events(&scene.gateway, "user.lapsed").await[0]["detail"].to_string().contains("_claim_names"));
}

#[tokio::test]
async fn too_many_groups_do_not_matter_where_none_are_read() {
    let scene = Scene::start("oidc.default_role = 'viewer'").await;
    scene.describe("ann", ANN, overage());
    scene.sign_in("ann").await;
}

#[tokio::test]
async fn a_company_address_needs_an_allowed_hosted_domain() {
    let by_parameter = Scene::start(&format!("{COMPANY}oidc.parameters.hd = 'example.com'")).await;
    for mut scene in [Scene::with_hosted_domains(COMPANY).await, by_parameter] {
        scene.is_refused("ann", 403, "personal account").await;
        scene.describe("ann", ANN, json!({ "hd": "example.org" }));
        scene.is_refused("ann", 403, "managed by example.org").await;
        assert_eq!(scene.people().await, json!([]));
        scene.describe("bob", "bob@gmail.com", json!({}));
        scene.sign_in("bob").await;

        scene.describe("ann", ANN, json!({ "hd": "Example.com" }));
        scene.sign_in("ann").await;
        let script = scene.script(ANN).await;
        scene.hours_pass(12).await;
        assert_eq!(status(&script).await, 200);
        scene.describe("ann", ANN, json!({}));
        scene.hours_pass(12).await;
        assert_eq!(status(&script).await, 401);
    }
}

#[tokio::test]
async fn a_personal_account_takes_up_an_invitation_but_no_account_in_use() {
    let scene = Scene::with_hosted_domains(USUAL).await;
    scene.gateway.add_user(ANN, "admin").await;
    scene.is_refused("ann", 403, "personal account").await;
    scene.gateway.browser(ANN).await;
    scene.gateway.run(&["user", "reset", ANN]).await;
    scene.sign_in("ann").await;
}

#[tokio::test]
async fn a_default_role_at_a_public_issuer_needs_allowed_domains() {
    let oidc = "[oidc]\nissuer = 'https://accounts.google.com'\nclient_id = 'postern'\ndefault_role = 'viewer'\n";
    let (gateway, add) = (Gateway::stopped(oidc).await, ["user", "add", ANN, "--role", "viewer"]);
    assert!(gateway.fails(&add).await.contains("set `allowed_domains` too"));
    gateway.write("postern.toml", &format!("{oidc}allowed_domains = ['example.com']"));
    gateway.run(&add).await;
}

#[tokio::test]
async fn a_disguised_address_from_the_provider_makes_no_account_and_a_stored_one_still_signs_in() {
    let scene = Scene::start(USUAL).await;
    scene.sign_in("ann").await;
    for (email, cause) in [
        ("an\u{200b}n@example.com", "invisible character"),
        ("\u{202e}ann@example.com", "invisible character"),
        ("\u{ff41}nn@example.com", "looks the same"),
    ] {
        scene.provider.set("eve", email, &[]);
        scene.is_refused("eve", 403, cause).await;
    }
    assert_eq!(scene.people().await.as_array().unwrap().len(), 1);

    scene.gateway.database.run("UPDATE users SET email = 'an\u{200b}n@example.com'").await;
    scene.provider.set("ann", "an\u{200b}n@example.com", &[]);
    scene.sign_in("ann").await;
}

#[tokio::test]
async fn abandoned_attempts_are_bounded() {
    let scene = Scene::start(USUAL).await;
    let flood = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10050)
                 INSERT INTO provider_sign_ins (hash, browser, sealed, expires_at)
                 SELECT CAST(n AS TEXT), '', '', n + $NOW FROM numbers";
    let a_minute_ago = (jsonwebtoken::get_current_timestamp() - 60) * 1000;
    scene.gateway.database.run(&flood.replace("$NOW", &a_minute_ago.to_string())).await;
    scene.sign_in("ann").await;
    assert!(scene.gateway.database.texts("SELECT hash FROM provider_sign_ins").await.len() <= 10_000);
}
