//! Asking the provider again.

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::oauth::app::{App, Tokens, error, events};
use crate::pages::is_signed_in;

/// Every kind of thing that Ann, an admin through a group, can hold.
struct Held {
    browser: Browser,
    app: App,
    tokens: Tokens,
    script: Editor,
    api: Api,
}

impl Held {
    async fn by_ann(scene: &Scene) -> Held {
        scene.provider.set("ann", ANN, &["owners"]);
        let (mut browser, app) = (scene.sign_in("ann").await, App::named(&scene.gateway, "Editor").await);
        let api = scene.gateway.api_with(&scene.gateway.run(&["token", "create", ANN, "--admin"]).await);
        Held { tokens: app.connect(&mut browser, &[]).await, script: scene.script(ANN).await, browser, app, api }
    }

    /// The status of the nth of [`KINDS`]. The sign-in page counts as 401, and so does `invalid_grant`.
    async fn status(&mut self, kind: usize) -> u16 {
        match kind {
            0 => match self.browser.get("/").await {
                page if page.url.path() == "/sign-in" => 401,
                page => page.status,
            },
            1 => status(&Editor { token: self.tokens.access.clone(), ..self.script.clone() }).await,
            2 => match error(&self.app.refresh(&self.tokens.refresh, &[]).await) {
                (400, "invalid_grant") => 401,
                (status, _) => status,
            },
            3 => status(&self.script).await,
            _ => self.api.send("GET", "/people", Value::Null).await.0,
        }
    }

    async fn all_get(&mut self, expected: u16) {
        for (kind, name) in KINDS.iter().enumerate() {
            assert_eq!(self.status(kind).await, expected, "{name}");
        }
    }
}

const KINDS: [&str; 5] = ["session", "access token", "refresh token", "script token", "admin token"];

#[tokio::test]
async fn any_use_after_twelve_hours_asks_the_provider_and_none_before() {
    let mut scene = Scene::start(USUAL).await;
    let mut held = Held::by_ann(&scene).await;
    scene.hours_pass(11).await;
    held.all_get(200).await;
    assert_eq!(scene.provider.books().refreshes, 0);
    for (kind, name) in KINDS.iter().enumerate() {
        scene.hours_pass(if kind == 0 { 1 } else { 12 }).await;
        assert_eq!((held.status(kind).await, scene.provider.books().refreshes), (200, kind + 1), "{name}");
        held.all_get(200).await;
    }
    assert_eq!(scene.provider.books().refreshes, KINDS.len());
    assert!(!scene.gateway.database.dump().await.contains(SECRET) && !scene.gateway.log().contains(SECRET));
}

#[tokio::test]
async fn a_call_with_a_known_token_reads_nothing_about_its_owner() {
    let scene = Scene::start(USUAL).await;
    scene.provider.set("ann", ANN, &["writers"]);
    scene.sign_in("ann").await;
    let script = scene.script(ANN).await;
    assert!(may_write(&script).await);
    scene.gateway.database.run("ALTER TABLE provider_accounts RENAME TO hidden").await;
    assert!(may_write(&script).await);
}

#[tokio::test]
async fn a_person_removed_at_the_provider_loses_everything() {
    let mut scene = Scene::start(USUAL).await;
    let mut held = Held::by_ann(&scene).await;
    scene.provider.books().people.clear();
    scene.hours_pass(12).await;
    held.all_get(401).await;
    assert!(held.script.request("tools/list", json!({})).await.text.contains("must sign in"));
    assert_eq!(status(&scene.script(ANN).await).await, 401);
    assert_eq!((events(&scene.gateway, "user.lapsed").await.len(), scene.provider.books().refreshes), (1, 1));
}

#[tokio::test]
async fn a_token_in_constant_use_follows_group_changes_and_then_a_removal() {
    let scene = Scene::start(&format!("{USUAL}oidc.recheck = '1s'")).await;
    scene.sign_in("ann").await;
    let script = scene.script(ANN).await;
    assert!(!may_write(&script).await);
    scene.provider.set("ann", ANN, &["writers"]);
    eventually("the new group arrives", async || may_write(&script).await).await;

    let stream = script.prepare("subscriptions/listen", r#"{"notifications":{}}"#).send().await.unwrap();
    assert_eq!(stream.status(), 200);
    scene.provider.books().people.clear();
    stream.text().await.expect("the open stream ends");
    assert_eq!(status(&script).await, 401);
}

#[tokio::test]
async fn an_address_that_leaves_the_allowed_domains_or_another_subject_ends_access() {
    let mut scene = Scene::start(&format!("{USUAL}oidc.allowed_domains = ['example.com']")).await;
    scene.provider.set("bob", BOB, &[]);
    let (mut ann, mut bob) = (scene.sign_in("ann").await, scene.sign_in("bob").await);
    scene.hours_pass(12).await;
    scene.provider.set("ann", "ann@example.org", &[]);
    assert!(!is_signed_in(&mut ann).await);
    scene.provider.books().wrong_claims = vec![("sub", json!("ann"))];
    assert!(!is_signed_in(&mut bob).await);
}

#[tokio::test]
async fn without_a_refresh_token_it_takes_a_new_sign_in_and_then_tokens_work_again() {
    let mut scene = Scene::start(USUAL).await;
    scene.provider.books().gives_no_refresh_token = true;
    let mut held = Held::by_ann(&scene).await;
    scene.hours_pass(12).await;
    held.all_get(401).await;
    let browser = scene.sign_in("ann").await;
    assert!(!is_signed_in(&mut held.browser).await);
    Held { browser, ..held }.all_get(200).await;
}

#[tokio::test]
async fn a_provider_that_is_down_or_set_up_wrongly_refuses_with_503_and_revokes_nothing() {
    let mut scene = Scene::start(USUAL).await;
    let (mut held, local) = (Held::by_ann(&scene).await, scene.gateway.editor(BOB, "editor").await);
    for outage in [(500, "server_error"), (401, "invalid_client")] {
        let mut leaving = scene.sign_in("ann").await;
        let home = leaving.get("/").await;
        scene.hours_pass(12).await;
        scene.provider.books().outage = Some(outage);
        held.all_get(503).await;
        assert!(may_write(&local).await && scene.gateway.log().contains(outage.1));
        assert_eq!(leaving.clone().submit(&home, "/sign-out", &[]).await.url.path(), "/sign-in");
        scene.provider.books().outage = None;
        eventually("the provider is asked again", async || status(&held.script).await == 200).await;
        held.all_get(200).await;
        assert!(!is_signed_in(&mut leaving).await);
    }
}

#[tokio::test]
async fn a_new_refresh_token_is_kept_when_the_rest_of_the_recheck_fails() {
    let mut scene = Scene::start(USUAL).await;
    scene.provider.books().keeps_claims_for_userinfo = true;
    scene.sign_in("ann").await;
    let script = scene.script(ANN).await;
    scene.hours_pass(12).await;
    scene.provider.books().userinfo_is_down = true;
    assert_eq!(status(&script).await, 503);
    scene.provider.books().userinfo_is_down = false;
    eventually("the provider is asked again", async || status(&script).await != 503).await;
    assert_eq!(status(&script).await, 200);
}

#[tokio::test]
async fn racing_requests_on_two_replicas_refresh_once_even_if_the_first_hangs_up() {
    let mut scene = Scene::start(USUAL).await;
    scene.sign_in("ann").await;
    let here = scene.script(ANN).await;
    scene.hours_pass(12).await;
    let (replica, gate) = (scene.gateway.replica().await, CancellationToken::new());
    let there = replica.editor_with(&here.token);
    scene.provider.books().refresh_gate = Some(gate.clone());
    tokio::select! {
        _ = status(&here) => panic!("answered before the provider did"),
        () = eventually("the provider is asked", async || scene.provider.books().refreshes > 0) => {}
    }
    let racing = join_all([&here, &there].repeat(8).into_iter().map(status));
    let release = async {
        // Gives the racers time to arrive. The test holds however many have.
        scene.people().await;
        gate.cancel();
    };
    assert_eq!(tokio::join!(racing, release).0, [200; 16]);
    assert_eq!(scene.provider.books().refreshes, 1);
}

#[tokio::test]
async fn a_turn_that_a_dead_process_held_is_taken_over_once_it_runs_out() {
    let mut scene = Scene::start(USUAL).await;
    let mut browser = scene.sign_in("ann").await;
    scene.hours_pass(12).await;
    scene.gateway.database.run("UPDATE provider_accounts SET asking_until = confirmed_at + 60000").await;
    assert!(is_signed_in(&mut browser).await);
    assert_eq!(scene.provider.books().refreshes, 1);
}

#[tokio::test]
async fn when_a_recheck_leaves_out_the_groups_that_a_person_had_a_sign_in_decides() {
    let mut scene = Scene::start(USUAL).await;
    scene.provider.set("ann", ANN, &["writers"]);
    scene.sign_in("ann").await;
    let script = scene.script(ANN).await;
    scene.provider.books().people.insert("ann".into(), json!({ "email": ANN, "email_verified": true }));
    scene.hours_pass(12).await;
    assert_eq!(status(&script).await, 401);
    assert_eq!(scene.people().await[0]["provider_groups"], json!(["writers"]));

    scene.sign_in("ann").await;
    scene.hours_pass(12).await;
    assert!(status(&script).await == 200 && !may_write(&script).await);
}

#[tokio::test]
async fn a_lapsed_admin_is_not_the_last_admin_and_does_not_open_the_first_admins_link() {
    let mut scene = Scene::start(USUAL).await;
    let (mut held, link) = (Held::by_ann(&scene).await, scene.gateway.setup_link.clone().unwrap());
    scene.provider.books().people.clear();
    scene.hours_pass(12).await;
    held.all_get(401).await;
    assert_eq!(scene.people().await[0]["state"], "lapsed");
    scene.hours_pass(0).await;
    assert!(scene.gateway.setup_link.is_none());
    assert_eq!(held.browser.get(&link).await.status, 404);

    let api = scene.gateway.admin_api().await;
    let (status, reply) = api.send("PATCH", &format!("/people/{ROOT}"), json!({ "disabled": true })).await;
    assert!(status >= 400 && reply.to_string().contains("have lapsed"), "{reply}");
}

#[tokio::test]
async fn a_review_is_void_once_its_reviewer_has_lapsed() {
    let mut scene = Scene::start(USUAL).await;
    let shop = Upstream::start(Era::Modern).await;
    scene.restart_with(&format!("{USUAL}upstreams.shop.url = '{}'", shop.url)).await;
    let reviewed = "roles.junior = { destructive = 'review', reviewers = ['admin'] }";
    scene.gateway.apply_policy(&format!("{POLICY}\n{reviewed}")).await;
    let (mut held, bob) = (Held::by_ann(&scene).await, scene.gateway.editor(BOB, "junior").await);
    held.api.ok("POST", "/upstreams/shop/test", Value::Null).await;
    let asked = bob.call("shop_delete_item", "{}").await.asked();
    held.browser.decide(&asked.url, "approve").await;
    scene.provider.books().people.clear();
    scene.hours_pass(12).await;
    held.all_get(401).await;
    assert_eq!(bob.run_approved(&asked).await.outcome(), "forbidden");
    assert!(shop.seen("delete_item").is_empty());
}
