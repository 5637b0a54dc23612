//! `local_passwords = false`.

use super::*;
use crate::oauth::app::{App, status_of};
use crate::pages::{is_signed_in, try_sign_in};

const OFF: &str = "local_passwords = false\noidc.allowed_domains = ['example.com']";

#[tokio::test]
async fn switching_passwords_off_ends_what_they_began_and_leaves_script_tokens() {
    let mut scene = Scene::start("").await;
    let script = scene.gateway.editor(ANN, "editor").await;
    let mut browser = scene.gateway.browser(ANN).await;
    let editor = App::named(&scene.gateway, "Editor").await.connect(&mut browser, &[]).await;
    let link = scene.gateway.run(&["user", "add", BOB, "--role", "viewer"]).await;
    scene.restart_with(OFF).await;

    assert!(!is_signed_in(&mut browser).await);
    assert_eq!((status_of(&scene.gateway, &editor.access).await, status(&script).await), (401, 200));
    let refused = try_sign_in(&scene.gateway, ANN, PASSWORD).await;
    assert!(refused.status == 403 && !refused.html.contains("type=\"password\""), "{}", refused.html);
    let invitation = browser.get(&link).await;
    assert!(!invitation.html.contains("type=\"password\""));
    assert_eq!(browser.submit(&invitation, &link, &[("password", PASSWORD)]).await.status, 400);
    let ran = scene.gateway.try_run(&["user", "reset", BOB, "--password-stdin"], PASSWORD).await;
    assert!(!ran.success && ran.stderr.contains("passwords are switched off"), "{}", ran.stderr);
    assert_eq!(scene.gateway.run(&["user", "add", "cy@example.com", "--role", "viewer"]).await, "");

    scene.sign_in("ann").await;
    assert_eq!(status_of(&scene.gateway, &editor.access).await, 200);
}

#[tokio::test]
async fn the_first_admin_is_named_and_then_signs_in_through_the_provider() {
    let scene = Scene::start(OFF).await;
    let (mut browser, link) = (Browser::new(&scene.gateway.url), scene.gateway.setup_link.clone().unwrap());
    let page = browser.get(&link).await;
    assert!(!page.html.contains("type=\"password\""));
    assert_eq!(browser.submit(&page, &link, &[("email", "ann@example.org")]).await.status, 400);
    assert_eq!(browser.submit(&page, &link, &[("email", ANN)]).await.url.path(), "/sign-in");
    assert_eq!(browser.get(&link).await.status, 404);
    scene.sign_in("ann").await;
    let ann = &scene.people().await[0];
    assert_eq!((&ann["roles"], &ann["state"]), (&json!(["admin"]), &json!("active")));
}
