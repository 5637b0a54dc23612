//! An upstream that asks for another scope.

use super::{Person, Scene};
use crate::harness::*;

/// Follows the link in the refusal of `tool`, and gives the scopes that the person was asked for.
async fn widen(Scene { notion, ann, .. }: &mut Scene, tool: &str) -> String {
    let refusal = ann.editor.call(tool, "{}").await.refusal();
    assert_eq!(refusal["code"], "connect_required", "{refusal}");
    let link = refusal["connect_url"].as_str().unwrap();
    assert_eq!(ann.browser.get(&link.replace("scope=", "scope=admin+")).await.status, 403);
    let page = ann.browser.get(link).await;
    assert!(ann.browser.get(notion.consent(&page, "ann").await.as_str()).await.is_home());
    ann.editor.call(tool, "{}").await.ok();
    page.param("scope").unwrap()
}

#[tokio::test]
async fn the_person_is_asked_for_it_besides_what_they_have_given() {
    for era in ERAS {
        let mut scene = Scene::start(era, "scopes = ['read']").await;
        let mut bob = Person::join(&scene.gateway, BOB).await;
        scene.ann.connect(&scene.notion, "ann").await;
        bob.connect(&scene.notion, "bob").await;
        scene.notion.books().needed_scope = Some(("create_page", "pages:write"));
        assert_eq!(widen(&mut scene, "notion_create_page").await, "read pages:write");
        assert_eq!(scene.notion.library.server.seen("create_page").len(), 1);
        assert_eq!(bob.search().await, "bob");

        scene.notion.books().needed_scope = Some(("search", "find"));
        assert_eq!(widen(&mut scene, "notion_search").await, "read pages:write find");
    }
}

#[tokio::test]
async fn so_they_are_when_even_the_listing_needs_it() {
    let mut scene = Scene::start(Era::Modern, "").await;
    scene.notion.books().needed_scope = Some(("tools/", "tools"));
    let callback = scene.ann.callback(&scene.notion, "ann").await;
    scene.ann.browser.get(callback.as_str()).await;
    assert_eq!(widen(&mut scene, "notion_search").await, "tools");
}
