//! The first admin's link, and invitations.

use futures_util::future::join_all;

use super::*;
use crate::oauth::app::{ADA, events};

const ADMINS: &str = "SELECT email FROM users JOIN user_roles ON user_id = id WHERE role = 'admin'";

async fn open(gateway: &Gateway, link: &str) -> (Browser, Page) {
    let mut browser = Browser::new(&gateway.url);
    let page = browser.get(link).await;
    (browser, page)
}

#[tokio::test]
async fn the_printed_link_makes_one_admin_and_is_not_printed_again() {
    let mut gateway = Gateway::start("").await;
    let link = gateway.setup_link.clone().unwrap();
    assert_eq!(open(&gateway, "/setup/guess").await.1.status, 404);
    assert_eq!(open(&gateway, &link.replace("/setup/", "/invite/")).await.1.status, 404);
    let ((mut browser, page), (mut late, late_page)) = (open(&gateway, &link).await, open(&gateway, &link).await);

    for (email, password, advice) in [(ADA, "short", "8 characters"), ("ada", PASSWORD, "not an email")] {
        let again = browser.submit(&page, &link, &[("email", email), ("password", password)]).await;
        assert!(again.status == 400 && again.html.contains(advice) && !again.html.contains(password), "{}", again.html);
    }
    let home = browser.submit(&page, &link, &[("email", " Ada@Example.com"), ("password", PASSWORD)]).await;
    assert!(home.is_home());

    assert_eq!(late.submit(&late_page, &link, &[("email", "b@example.com"), ("password", PASSWORD)]).await.status, 404);
    assert_eq!(gateway.database.texts(ADMINS).await, [ADA]);
    assert_eq!(events(&gateway, "user.first_admin").await.len(), 1);
    gateway.kill().await;
    gateway.serve().await;
    assert_eq!(gateway.setup_link, None);
    gateway.browser(ADA).await;
}

#[tokio::test]
async fn links_from_two_starts_used_at_once_make_one_admin() {
    let mut gateway = Gateway::start("").await;
    let first = gateway.setup_link.clone().unwrap();
    gateway.kill().await;
    gateway.serve().await;
    let links = [first, gateway.setup_link.clone().unwrap()];
    let opened = join_all((0..6).map(|n| open(&gateway, &links[n % 2]))).await;
    let submitted = opened.into_iter().enumerate().map(async |(n, (mut browser, page))| {
        let fields = [("email", &*format!("{n}@example.com")), ("password", PASSWORD)];
        browser.submit(&page, page.url.path(), &fields).await.status
    });
    let mut statuses = join_all(submitted).await;
    statuses.retain(|status| ![400, 404].contains(status));
    assert_eq!(statuses, [200]);
    assert_eq!(gateway.database.texts("SELECT email FROM users").await.len(), 1);
}

#[tokio::test]
async fn the_printed_link_dies_when_an_admin_is_added_another_way() {
    let gateway = Gateway::start("").await;
    let link = gateway.setup_link.as_ref().unwrap();
    let (mut browser, page) = open(&gateway, link).await;
    gateway.add_user(ADA, "admin").await;
    assert_eq!(browser.submit(&page, link, &[("email", "b@example.com"), ("password", PASSWORD)]).await.status, 404);
    assert_eq!(gateway.database.texts(ADMINS).await, [ADA]);
}

#[tokio::test]
async fn an_invitation_sets_its_own_users_password_once() {
    let gateway = Gateway::start("").await;
    let link = gateway.run(&["user", "add", ADA, "--role", "viewer"]).await;
    assert_eq!(try_sign_in(&gateway, ADA, "").await.status, 401);
    assert_eq!(open(&gateway, &link.replace("/invite/", "/setup/")).await.1.status, 404);

    let opened = join_all((0..4).map(|_| open(&gateway, &link))).await;
    let submitted = opened.into_iter().enumerate().map(async |(n, (mut browser, page))| {
        let password = format!("{PASSWORD} {n}");
        let home = browser.submit(&page, &link, &[("email", "other@example.com"), ("password", &password)]).await;
        assert!([200, 400, 404].contains(&home.status), "{}", home.html);
        home.is_home().then_some(password)
    });
    let accepted: Vec<String> = join_all(submitted).await.into_iter().flatten().collect();
    assert_eq!(accepted.len(), 1);
    assert!(try_sign_in(&gateway, ADA, &accepted[0]).await.is_home());
    assert_eq!(open(&gateway, &link).await.1.status, 404);
    assert_eq!(gateway.database.texts("SELECT email FROM users").await, [ADA]);
}

#[tokio::test]
async fn an_invitation_ends_when_replaced_when_its_user_is_disabled_and_after_seven_days() {
    let gateway = Gateway::start("").await;
    let status = async |link: &str| open(&gateway, link).await.1.status;
    let replaced = gateway.run(&["user", "add", ADA, "--role", "viewer"]).await;
    let link = gateway.run(&["user", "reset", ADA]).await;
    assert_eq!(status(&replaced).await, 404);
    gateway.run(&["user", "disable", ADA]).await;
    assert_eq!(status(&link).await, 404);
    gateway.run(&["user", "enable", ADA]).await;
    for (days, expected) in [(6, 200), (1, 404)] {
        gateway.database.run(&format!("UPDATE links SET expires_at = expires_at - {days} * 86400000")).await;
        assert_eq!(status(&link).await, expected);
    }
}
