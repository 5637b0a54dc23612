//! How each vendor departs from the plain stand-in, by its own documentation. None of these is the real one.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::stand_in::SECRET;
use super::{Scene, status};
use crate::harness::*;

type Request = HashMap<String, String>;

const TENANT: &str = "0a1b2c3d-0000-4000-8000-00000000acfe";
const DOMAIN: &str = "oidc.allowed_domains = ['example.com']\noidc.default_role = 'viewer'\n";

#[derive(Clone, Copy)]
pub struct Vendor {
    name: &'static str,
    pub scopes: &'static [&'static str],
    /// Of someone whom an admin has made, with this address.
    claims: fn(&str) -> Value,
    /// An error and its description.
    pub refuses: fn(&Request) -> Option<(&'static str, &'static str)>,
    pub gives_refresh_token: fn(&Request) -> bool,
    /// The status, and the error unless the body is empty.
    pub dead_refresh_token: (u16, &'static str),
}

const PLAIN: Vendor = Vendor {
    name: "generic",
    scopes: &["openid", "email", "phone", "groups", "offline_access"],
    claims: |email| json!({ "email": email, "email_verified": true }),
    refuses: |_| None,
    gives_refresh_token: |_| true,
    dead_refresh_token: (400, "invalid_grant"),
};
const USUAL: Vendor = Vendor {
    scopes: &["openid", "profile", "email", "offline_access"],
    gives_refresh_token: |request| request["scope"].contains("offline_access"),
    ..PLAIN
};
const UNVERIFIED: Vendor = Vendor { claims: |email| json!({ "email": email, "email_verified": false }), ..USUAL };
const ENTRA: Vendor = Vendor {
    name: "entra",
    claims: |email| json!({ "email": email, "preferred_username": email, "tid": TENANT }),
    refuses: |request| {
        request.contains_key("prompt").then_some(("consent_required", "AADSTS90094: admin consent is required"))
    },
    dead_refresh_token: (400, "interaction_required"),
    ..USUAL
};
const OKTA: Vendor = Vendor { name: "okta", claims: |email| json!({ "email": email }), ..USUAL };
const KEYCLOAK: Vendor = Vendor { name: "keycloak", ..UNVERIFIED };
const COGNITO: Vendor = Vendor {
    name: "cognito",
    scopes: &["openid", "email", "phone", "profile"],
    claims: |email| json!({ "email": email, "email_verified": "true" }),
    refuses: |request| request["scope"].contains("profile").then_some(("invalid_request", "invalid_scope")),
    ..PLAIN
};
const ALL: [Vendor; 10] = [
    ENTRA,
    OKTA,
    KEYCLOAK,
    COGNITO,
    Vendor { name: "authentik", ..UNVERIFIED },
    Vendor {
        name: "google",
        scopes: &["openid", "email", "profile"],
        claims: |email| json!({ "email": email, "email_verified": true, "hd": "example.com" }),
        gives_refresh_token: |request| {
            request.get("access_type").is_some_and(|kind| kind == "offline") && request.contains_key("prompt")
        },
        ..USUAL
    },
    Vendor { name: "dex", dead_refresh_token: (400, "invalid_request"), ..USUAL },
    Vendor { name: "glewlwyd", dead_refresh_token: (400, ""), ..PLAIN },
    Vendor { name: "zitadel", ..USUAL },
    Vendor { name: "auth0", dead_refresh_token: (403, "invalid_grant"), ..USUAL },
];

impl Default for Vendor {
    fn default() -> Vendor {
        PLAIN
    }
}

impl Scene {
    async fn at(vendor: Vendor, settings: &str) -> Scene {
        let scene = Scene::start(&format!("oidc.provider = '{}'\n{settings}", vendor.name)).await;
        scene.provider.books().vendor = vendor;
        scene.knows("ann", (vendor.claims)(ANN));
        if vendor.name == "zitadel" {
            scene.provider.books().wrong_claims =
                vec![("aud", json!(["project", "postern"])), ("azp", json!("postern"))];
        }
        scene
    }

    fn knows(&self, subject: &str, claims: Value) {
        self.provider.books().people.insert(subject.into(), claims);
    }
}

#[tokio::test]
async fn at_each_vendor_a_person_signs_in_stays_and_lapses_with_a_link() {
    for vendor in ALL {
        let mut scene = Scene::at(vendor, DOMAIN).await;
        scene.gateway.run(&["oidc", "check"]).await;
        scene.sign_in("ann").await;
        let script = scene.script(ANN).await;
        scene.hours_pass(13).await;
        assert_eq!((status(&script).await, scene.provider.books().refreshes), (200, 1), "{}", vendor.name);

        scene.provider.books().people.clear();
        scene.hours_pass(13).await;
        let answer = script.request("tools/list", json!({})).await;
        assert!(
            answer.status == 401 && answer.text.contains(&format!("{}/sign-in", scene.gateway.url)),
            "{}",
            vendor.name
        );
        assert!(scene.people().await.to_string().contains("lapsed") && !scene.gateway.log().contains(SECRET));
    }
}

#[tokio::test]
async fn the_directory_is_trusted_only_within_allowed_domains_and_one_tenant() {
    let mut scene = Scene::at(OKTA, "oidc.default_role = 'viewer'").await;
    scene.is_refused("ann", 403, "allowed_domains").await;
    assert!(scene.gateway.try_run(&["oidc", "check"], "").await.stdout.contains("wrong   this provider leaves"));
    for untrusting in ["oidc.provider = 'okta'\noidc.trust_email = false", "oidc.provider = 'dex'", ""] {
        scene.restart_with(&format!("{DOMAIN}{untrusting}")).await;
        scene.is_refused("ann", 403, "no verified email").await;
    }
    scene.restart_with(&format!("{DOMAIN}oidc.trust_email = true")).await;
    scene.knows("eve", json!({ "email": "eve@example.org" }));
    scene.is_refused("eve", 403, "is not allowed").await;
    scene.sign_in("ann").await;

    for (issuer, domains, cause) in [
        ("https://login.microsoftonline.com/organizations/v2.0", "['example.com']", "your own tenant"),
        ("https://accounts.google.com", "['example.com']", "your own tenant"),
        ("https://id.test", "[]", "needs `allowed_domains`"),
    ] {
        let table = format!(
            "oidc = {{ issuer = '{issuer}', client_id = 'a', trust_email = true, allowed_domains = {domains} }}"
        );
        scene.gateway.write("postern.toml", &table);
        assert!(scene.gateway.fails(&["user", "list"]).await.contains(cause), "{issuer}");
    }
}

#[tokio::test]
async fn a_directorys_address_takes_over_no_other_subjects_account_and_no_admins() {
    for (vendor, takes_a_password_account) in [(OKTA, true), (KEYCLOAK, false)] {
        let scene = Scene::at(vendor, DOMAIN).await;
        scene.sign_in("ann").await;
        scene.gateway.add_user(ROOT, "admin").await;
        scene.gateway.add_user(BOB, "editor").await;
        scene.gateway.run(&["user", "add", "cy@example.com", "--role", "editor"]).await;
        for (subject, email) in [("eve", ANN), ("root", ROOT), ("bob", BOB), ("cy", "cy@example.com")] {
            scene.knows(subject, (vendor.claims)(email));
        }
        scene.is_refused("eve", 403, "belongs to another account").await;
        scene.is_refused("root", 403, "postern user reset").await;
        assert_eq!(scene.try_sign_in("bob").await.1.is_home(), takes_a_password_account);
        scene.sign_in("cy").await;
        scene.gateway.run(&["user", "reset", ROOT]).await;
        scene.sign_in("root").await;
    }
}

#[tokio::test]
async fn entra_vouches_for_members_and_for_domains_that_the_tenant_owns() {
    let mut scene = Scene::at(ENTRA, DOMAIN).await;
    scene.knows("boxless", json!({ "preferred_username": BOB, "tid": TENANT }));
    scene.sign_in("boxless").await;
    for doubt in
        [json!({ "xms_edov": false }), json!({ "xms_edov": "0" }), json!({ "idp": "https://sts.windows.net/other/" })]
    {
        let mut claims = (ENTRA.claims)(ANN);
        claims.as_object_mut().unwrap().extend(doubt.as_object().unwrap().clone());
        scene.knows("guest", claims);
        scene.is_refused("guest", 403, "no verified email").await;
    }
    scene.restart_with("oidc.provider = 'entra'\noidc.default_role = 'viewer'").await;
    scene.knows("ann", json!({ "email": ANN, "xms_edov": "1" }));
    scene.sign_in("ann").await;
}

#[tokio::test]
async fn other_audiences_count_only_when_the_token_was_issued_to_postern() {
    let scene = Scene::at(PLAIN, DOMAIN).await;
    for party in [Value::Null, json!("project")] {
        scene.provider.books().wrong_claims = vec![("aud", json!(["project", "postern"])), ("azp", party)];
        scene.is_refused("ann", 503, "unavailable").await;
    }
}

#[tokio::test]
async fn the_providers_own_description_is_logged_and_a_check_says_what_to_change() {
    let scene = Scene::at(COGNITO, &format!("{DOMAIN}oidc.scopes = ['email', 'profile']")).await;
    scene.is_refused("ann", 503, "postern oidc check").await;
    eventually("it is logged", async || scene.gateway.log().contains("invalid_request (invalid_scope)")).await;
    let settings = std::fs::read_to_string(scene.gateway.path("postern.toml")).unwrap();
    let right = settings.replace(", 'profile'", "");
    for (settings, advice) in [
        (settings, "or set `scopes`"),
        (right.replace(SECRET, "wrong"), "Check `client_id` and `client_secret`"),
        (right.replace(&scene.provider.issuer, &format!("{}/", scene.provider.issuer)), "Set `issuer` exactly"),
    ] {
        scene.gateway.write("postern.toml", &settings);
        let Ran { success, stdout, .. } = scene.gateway.try_run(&["oidc", "check"], "").await;
        assert!(!success && stdout.lines().any(|line| line.starts_with("wrong") && line.contains(advice)), "{stdout}");
    }
}

#[tokio::test]
async fn an_address_that_its_holder_may_have_picked_does_not_take_a_bots_account() {
    let scene = Scene::at(KEYCLOAK, DOMAIN).await;
    scene.gateway.run(&["user", "add", BOB, "--role", "editor"]).await;
    let bot = scene.script(BOB).await;
    scene.knows("eve", (KEYCLOAK.claims)(BOB));
    scene.is_refused("eve", 403, "postern user reset").await;
    assert!(super::may_write(&bot).await);
}
