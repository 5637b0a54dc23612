//! The pages, in a browser without JavaScript.

mod addresses;
mod audit;
mod auditor;
mod cookies;
mod home;
mod hostile;
mod links;
mod overview;
mod resending;
mod safety;
mod sign_in;
mod team;
mod throttles;

use crate::harness::*;

/// Tries a password in a new browser, and gives where that ends.
pub async fn try_sign_in(gateway: &Gateway, email: &str, password: &str) -> Page {
    let mut browser = Browser::new(&gateway.url);
    let page = browser.get("/sign-in").await;
    browser.submit(&page, "/sign-in", &[("email", email), ("password", password)]).await
}

pub async fn is_signed_in(browser: &mut Browser) -> bool {
    let page = browser.get("/").await;
    assert_eq!(page.status, 200, "{}", page.html);
    page.is_home()
}

/// The address of the first revoke button on the home page.
fn revoke_action(home: &Page) -> &str {
    home.html.split('"').find(|part| part.ends_with("/revoke")).expect("no revoke button")
}

/// Asks to delete a card, and gives the approval's URL.
async fn ask_to_delete(editor: &Editor) -> String {
    let refusal = editor.call("board_delete_task", r#"{"id":"T-001"}"#).await.refusal();
    refusal["approval_url"].as_str().unwrap().to_owned()
}
