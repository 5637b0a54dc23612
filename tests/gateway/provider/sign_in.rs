//! The round trip to the provider.

use super::stand_in::new_key;
use super::*;
use crate::pages::is_signed_in;

#[tokio::test]
async fn a_person_signs_in_and_lands_where_they_were_going() {
    let scene = Scene::start(USUAL).await;
    for (next, lands) in [("/%3Ffrom%3Dhere", "/home?from=here"), ("//elsewhere.example", "/home")] {
        let (mut browser, away) = scene.leave(&format!("/sign-in?next={next}")).await;
        let asked = ["scope", "prompt", "code_challenge_method"].map(|name| away.param(name).unwrap());
        assert_eq!(asked, ["openid email groups offline_access", "consent", "S256"]);
        let before = browser.cookie();
        let home = browser.get(&scene.provider.authorize(&away.url, "ann")).await;
        assert_eq!(home.url.as_str(), format!("{}{lands}", scene.gateway.url));
        assert!(home.html.contains(ANN) && browser.cookie() != before);
    }
    let audit = scene.gateway.audit().await;
    let events = Vec::from_iter(audit.iter().filter(|line| line["client"] == "Acme").map(|line| &line["event"]));
    assert_eq!(events, ["user.added", "sign_in", "sign_in"]);
}

#[tokio::test]
async fn scopes_and_parameters_can_be_chosen() {
    let scene = Scene::start("oidc.scopes = ['openid', 'email']\noidc.parameters = { access_type = 'offline' }").await;
    let (_, away) = scene.leave("/sign-in").await;
    let asked = ["scope", "access_type", "prompt"].map(|name| away.param(name).unwrap_or_default());
    assert_eq!(asked, ["openid email", "offline", ""]);
}

#[tokio::test]
async fn an_attempt_works_once_and_only_in_the_browser_that_began_it() {
    let scene = Scene::start(USUAL).await;
    let (mut browser, away) = scene.leave("/sign-in").await;
    let (mut other, _) = scene.leave("/sign-in").await;
    let (back, mut as_it_was) = (scene.provider.authorize(&away.url, "ann"), browser.clone());
    for address in [&back, "/sign-in/callback", "/sign-in/callback?state=x&code=y"] {
        assert_eq!(other.get(address).await.status, 400);
    }
    assert!(browser.get(&back).await.is_home());
    assert_eq!(as_it_was.get(&scene.provider.authorize(&away.url, "ann")).await.status, 400);
    assert!(!is_signed_in(&mut other).await && !is_signed_in(&mut as_it_was).await);
}

#[tokio::test]
async fn an_attempt_expires() {
    let scene = Scene::start(USUAL).await;
    let (mut browser, away) = scene.leave("/sign-in").await;
    scene.gateway.database.run("UPDATE provider_sign_ins SET expires_at = expires_at - 15 * 60000").await;
    assert_eq!(browser.get(&scene.provider.authorize(&away.url, "ann")).await.status, 400);
}

#[tokio::test]
async fn another_replica_finishes_the_sign_in() {
    let scene = Scene::start(USUAL).await;
    let ((mut browser, away), replica) = (scene.leave("/sign-in").await, scene.gateway.replica().await);
    let url = &replica.url;
    let mut there = Browser::new(url);
    there.jar = browser.jar;
    assert_eq!(there.get(&scene.provider.authorize(&away.url, "ann")).await.url.as_str(), format!("{url}/home"));
    browser.jar = there.jar;
    assert!(is_signed_in(&mut browser).await);
}

#[tokio::test]
async fn an_id_token_that_is_wrong_in_any_way_signs_nobody_in() {
    let scene = Scene::start(USUAL).await;
    for wrong in [
        ("nonce", json!("another")),
        ("nonce", Value::Null),
        ("aud", json!("another")),
        ("iss", json!("https://elsewhere.example")),
        ("exp", json!(1)),
    ] {
        scene.provider.books().wrong_claims = vec![wrong];
        scene.is_refused("ann", 503, "no usable answer").await;
    }
    scene.provider.books().wrong_claims.clear();
    scene.provider.books().wrong_key = Some(new_key());
    scene.is_refused("ann", 503, "no usable answer").await;
    assert_eq!(scene.gateway.log().matches("its ID token cannot be used").count(), 6);
    assert_eq!(scene.people().await, json!([]));

    // Once the provider publishes the key, it is good.
    let key = scene.provider.books().wrong_key.take().unwrap();
    scene.provider.books().key = key;
    scene.sign_in("ann").await;
}

#[tokio::test]
async fn a_refusal_or_another_issuer_in_the_answer_signs_nobody_in() {
    let scene = Scene::start(USUAL).await;
    for (from, to, status) in
        [("code=", "error=access_denied&x=", 403), ("code=", "error=%3Cb%3E&x=", 503), ("iss=", "iss=x", 503)]
    {
        let (mut browser, away) = scene.leave("/sign-in").await;
        let page = browser.get(&scene.provider.authorize(&away.url, "ann").replace(from, to)).await;
        assert!(page.status == status && !page.html.contains("<b>"), "{to}: {}", page.html);
        assert!(!is_signed_in(&mut browser).await);
    }
}

#[tokio::test]
async fn only_unfinished_attempts_count_against_an_address() {
    let scene = Scene::start(&format!("{USUAL}limits.sign_in_failures_per_address = ['2/hour']")).await;
    for _ in 0..3 {
        scene.sign_in("ann").await;
    }
    for status in [303, 303, 429] {
        assert_eq!(scene.leave("/sign-in").await.1.status, status);
    }
}
