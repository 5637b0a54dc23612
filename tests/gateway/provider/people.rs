//! Which account a sign-in leads to, and with which groups.

use super::*;
use crate::oauth::app::events;
use crate::pages::{is_signed_in, try_sign_in};

#[tokio::test]
async fn a_person_is_known_by_their_subject_whatever_becomes_of_their_address() {
    let scene = Scene::start(USUAL).await;
    scene.sign_in("ann").await;
    scene.provider.set("ann", "ann.new@example.com", &[]);
    scene.provider.set("newcomer", ANN, &[]);
    assert!(scene.sign_in("ann").await.get("/").await.html.contains(ANN));
    scene.is_refused("newcomer", 403, "belongs to another account").await;
    let people = scene.people().await;
    assert_eq!(people.as_array().unwrap().len(), 1);
    assert_eq!((&people[0]["roles"], &people[0]["state"]), (&json!(["viewer"]), &json!("active")));

    // An admin can hand the account on.
    scene.gateway.run(&["user", "reset", ANN]).await;
    scene.sign_in("newcomer").await;
}

#[tokio::test]
async fn an_unverified_address_neither_takes_an_account_nor_makes_one() {
    let scene = Scene::start(USUAL).await;
    scene.gateway.add_user(BOB, "admin").await;
    for claims in [
        json!({ "email": BOB, "email_verified": false }),
        json!({ "email": BOB }),
        json!({ "email": "new@example.com", "email_verified": "false" }),
    ] {
        scene.provider.books().people.insert("eve".into(), claims);
        scene.is_refused("eve", 403, "no verified email").await;
    }
    assert_eq!(scene.people().await.as_array().unwrap().len(), 1);
    assert_eq!(events(&scene.gateway, "sign_in.failed").await.len(), 3);
    scene.gateway.browser(BOB).await;
}

#[tokio::test]
async fn a_verified_address_takes_over_a_local_account_and_ends_its_password() {
    let scene = Scene::start(USUAL).await;
    let script = scene.gateway.editor(ANN, "editor").await;
    let mut by_password = scene.gateway.browser(ANN).await;
    scene.provider.set("ann", "Ann@Example.com", &[]);
    scene.sign_in("ann").await;
    assert_eq!(scene.people().await[0]["roles"], json!(["editor"]));
    assert!(may_write(&script).await && !is_signed_in(&mut by_password).await);
    assert_eq!(try_sign_in(&scene.gateway, ANN, PASSWORD).await.status, 401);
    assert_eq!(events(&scene.gateway, "user.linked").await[0]["detail"]["after"]["issuer"], scene.provider.issuer);
}

#[tokio::test]
async fn only_allowed_domains_and_enabled_people_come_in() {
    let scene = Scene::start(&format!("{USUAL}oidc.allowed_domains = ['example.com']")).await;
    for email in ["eve@example.org", "eve@notexample.com", "eve@sub.example.com", "<b>@example.com.example.org"] {
        scene.provider.set("eve", email, &[]);
        scene.is_refused("eve", 403, "is not allowed").await;
    }
    assert!(!scene.try_sign_in("eve").await.1.html.contains("<b>"));
    assert_eq!(scene.people().await, json!([]));
    scene.sign_in("ann").await;
    scene.gateway.run(&["user", "disable", ANN]).await;
    scene.is_refused("ann", 403, "is disabled").await;
}

#[tokio::test]
async fn without_a_default_role_it_takes_an_invitation_or_a_known_group() {
    let scene = Scene::start("oidc.groups_claim = 'groups'").await;
    scene.provider.set("ann", ANN, &["unknown"]);
    scene.is_refused("ann", 403, "ask an admin").await;
    let link = scene.gateway.run(&["user", "add", ANN, "--role", "viewer"]).await;
    let (mut browser, away) = scene.leave(&link).await;
    assert!(browser.get(&scene.provider.authorize(&away.url, "ann")).await.is_home());
    assert_eq!(browser.get(&link).await.status, 404);

    scene.provider.set("bob", BOB, &["writers"]);
    scene.sign_in("bob").await;
    assert!(may_write(&scene.script(BOB).await).await);
}

#[tokio::test]
async fn a_default_role_that_the_policy_lacks_is_named() {
    Scene::start("oidc.default_role = 'veiwer'").await.is_refused("ann", 403, "veiwer").await;
}

#[tokio::test]
async fn each_sign_in_replaces_the_providers_groups_and_leaves_local_ones() {
    let scene = Scene::start(USUAL).await;
    scene.provider.books().keeps_claims_for_userinfo = true;
    scene.provider.set("ann", ANN, &["writers", "local"]);
    scene.sign_in("ann").await;
    scene.gateway.run(&["user", "groups", ANN, "local"]).await;
    let script = scene.script(ANN).await;
    assert!(may_write(&script).await);

    scene.provider.books().people.insert("ann".into(), json!({ "email": ANN, "email_verified": true }));
    scene.sign_in("ann").await;
    assert!(!may_write(&script).await);
    let ann = &scene.people().await[0];
    assert_eq!((&ann["groups"], &ann["provider_groups"]), (&json!(["local"]), &json!([])));
    let change = &events(&scene.gateway, "user.groups").await[1]["detail"];
    assert_eq!(change["before"]["provider_groups"], json!(["local", "writers"]));
}

#[tokio::test]
async fn after_a_move_to_another_provider_nothing_works_until_a_sign_in_there() {
    let mut scene = Scene::start(USUAL).await;
    scene.sign_in("ann").await;
    let script = scene.script(ANN).await;
    scene.provider = Provider::start().await;
    scene.restart_with(USUAL).await;
    // The same subject at another issuer is someone else.
    scene.provider.set("ann", BOB, &[]);
    assert!(scene.sign_in("ann").await.get("/").await.html.contains(BOB));
    assert_eq!(status(&script).await, 401);
    scene.provider.set("1234", ANN, &[]);
    scene.sign_in("1234").await;
    assert_eq!(status(&script).await, 200);
}

#[tokio::test]
async fn the_first_admins_link_stays_dead_when_the_provider_takes_the_last_admin_away() {
    let scene = Scene::start(USUAL).await;
    for groups in [&["owners"][..], &[]] {
        scene.provider.set("ann", ANN, groups);
        let mut browser = scene.sign_in("ann").await;
        assert_eq!(browser.get(scene.gateway.setup_link.as_ref().unwrap()).await.status, 404);
    }
}

#[tokio::test]
async fn an_address_that_only_unicode_would_fold_into_anothers_does_not_take_their_account() {
    let scene = Scene::start(USUAL).await;
    scene.gateway.add_user("kim@example.com", "admin").await;
    scene.provider.set("eve", "\u{a0}kim@example.com", &[]);
    scene.is_refused("eve", 403, "no verified email").await;
    scene.provider.set("eve", "\u{212a}im@example.com", &[]);
    assert_eq!(scene.sign_in("eve").await.get("/admin").await.status, 403);
    assert!(events(&scene.gateway, "user.linked").await.is_empty());
}
