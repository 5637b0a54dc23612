//! Forms that are sent twice, or after their session has ended.

use super::*;
use crate::oauth::app::events;

/// Both requests are on their way before either is answered. The browser keeps what the second brings.
async fn double_click(browser: &mut Browser, page: &Page, action: &str, fields: &[(&str, &str)]) -> Page {
    let mut first = browser.clone();
    let (_, second) = tokio::join!(first.fill(page, action, fields), browser.fill(page, action, fields));
    assert_eq!(second.status, 200, "{action}: {}", second.html);
    second
}

fn shown<'a>(page: &'a Page, part: &str) -> &'a str {
    page.html.split(['<', '>']).find(|text| text.contains(part)).unwrap_or_else(|| panic!("{part}: {}", page.html))
}

#[tokio::test]
async fn a_double_click_has_one_effect_and_one_true_answer() {
    let gateway = Gateway::start("").await;
    let mut admin = Browser::new(&gateway.url);
    let setup = admin.get(gateway.setup_link.as_ref().unwrap()).await;
    assert!(
        double_click(&mut admin, &setup, setup.url.path(), &[("email", ROOT), ("password", PASSWORD)]).await.is_home()
    );

    let page = admin.get("/admin/roles/edit").await;
    let saved = double_click(&mut admin, &page, "/admin/roles/edit", &[("name", "ops"), ("action", "save")]).await;
    assert!(saved.html.contains("Added role ops"), "{}", saved.html);

    let page = admin.get("/admin/people").await;
    let invited = double_click(&mut admin, &page, "/admin/people", &[("email", ANN), ("roles", "ops")]).await;
    let mut ann = Browser::new(&gateway.url);
    let page = ann.get(shown(&invited, "/invite/")).await;
    assert!(double_click(&mut ann, &page, page.url.path(), &[("password", PASSWORD)]).await.is_home());

    let page = ann.get("/account").await;
    let created = double_click(&mut ann, &page, "/account/tokens", &[("name", "nightly")]).await;
    let reloaded = ann.fill(&page, "/account/tokens", &[("name", "nightly")]).await;
    let token = shown(&created, "pst_");
    assert_eq!(shown(&reloaded, "pst_"), token);
    gateway.editor_with(token).own_status().await;
    assert_eq!(gateway.run(&["token", "list"]).await.matches("nightly").count(), 1);
    assert_eq!(events(&gateway, "user.added").await.len(), 1);
    assert!(!gateway.database.dump().await.contains(token));

    let page = ann.get("/account").await;
    assert_ne!(shown(&ann.fill(&page, "/account/tokens", &[("name", "nightly")]).await, "pst_"), token);
}

#[tokio::test]
async fn a_form_that_outlived_its_session_is_not_saved_and_not_lost() {
    let team = Team::start().await;
    let mut ann = team.gateway.browser(ANN).await;
    let page = ann.get("/account").await;
    team.gateway.database.run("DELETE FROM sessions").await;
    let sign_in = ann.fill(&page, "/account/tokens", &[("name", "<nightly>")]).await;
    let back = ann.fill(&sign_in, "/sign-in", &[("email", ANN), ("password", PASSWORD)]).await;
    assert_eq!(back.url.path(), "/account");
    assert!(back.html.contains("Nothing was saved") && back.html.contains("&#60;nightly&#62;"), "{}", back.html);
    assert!(!team.gateway.run(&["token", "list"]).await.contains("nightly"));

    ann.fill(&back, "/account/tokens", &[]).await;
    assert_eq!(team.gateway.run(&["token", "list"]).await.matches("<nightly>").count(), 1);
}

#[tokio::test]
async fn whoever_signs_in_next_does_not_see_what_was_typed() {
    let team = Team::start().await;
    team.gateway.add_user(BOB, "editor").await;
    let mut browser = team.gateway.browser(ANN).await;
    let page = browser.get("/account").await;
    team.gateway.database.run("DELETE FROM sessions").await;
    let sign_in = browser.fill(&page, "/account/tokens", &[("name", "private")]).await;
    let back = browser.fill(&sign_in, "/sign-in", &[("email", BOB), ("password", PASSWORD)]).await;
    assert!(back.status == 200 && !back.html.contains("private"), "{}", back.html);
}

#[tokio::test]
async fn signing_in_from_a_second_tab_leads_where_that_tab_was_going() {
    let team = Team::start().await;
    let mut browser = Browser::new(&team.gateway.url);
    for (tab, path) in [(browser.get("/calls").await, "/calls"), (browser.get("/boards").await, "/boards")] {
        let page = browser.fill(&tab, "/sign-in", &[("email", ANN), ("password", PASSWORD)]).await;
        assert_eq!((page.status, page.url.path()), (200, path));
    }
}

#[tokio::test]
async fn the_address_of_a_refused_form_leads_to_a_page() {
    let team = Team::start().await;
    team.gateway.add_user(ROOT, "admin").await;
    let mut admin = team.gateway.browser(ROOT).await;
    for (address, page) in [("/account/password", "/account"), ("/admin/roles/groups", "/admin/roles")] {
        let found = admin.get(address).await;
        assert_eq!((found.status, found.url.path()), (200, page));
    }
}
