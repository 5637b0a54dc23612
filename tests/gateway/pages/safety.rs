//! What holds for every page: forms cannot be forged, pages cannot be framed, and text stays text.

use super::*;
use crate::oauth::app::{ADA, App, scene};

#[tokio::test]
async fn no_form_can_be_posted_from_elsewhere_and_no_page_can_be_framed() {
    let (gateway, mut browser, app) = scene("").await;
    let editor = gateway.editor_with(&app.connect(&mut browser, &[]).await.access);
    let approval = ask_to_delete(&editor).await;
    let invitation = gateway.run(&["user", "add", "new@example.com", "--role", "viewer"]).await;
    let mut stranger = Browser::new(&gateway.url);
    let (sign_in, home) = (stranger.get("/sign-in").await, browser.get("/").await);
    let strangers_token = sign_in.hidden_fields().into_iter().find(|(name, _)| name == "csrf").unwrap().1;

    let mut forms = vec![(&home, revoke_action(&home)), (&home, "/sign-out"), (&home, "/sign-in")];
    let mut opened = Vec::new();
    for address in [&app.request(&[]), &approval, &invitation, gateway.setup_link.as_ref().unwrap()] {
        opened.push(browser.get(address).await);
    }
    forms.extend(opened.iter().map(|page| (page, page.url.path())));

    let before = gateway.audit().await;
    for (page, action) in forms {
        let usual = [("decision", "approve"), ("email", "new@example.com"), ("password", PASSWORD)];
        let mut genuine = page.hidden_fields();
        genuine.extend(usual.map(|(name, value)| (name.into(), value.into())));
        let post = |fields: &[(String, String)]| http().post(format!("{}{action}", gateway.url)).form(fields);
        let tokenless: Vec<_> = genuine.iter().filter(|(name, _)| name != "csrf").cloned().collect();
        let with_token = |token: &str| post(&[&tokenless[..], &[("csrf".into(), token.into())]].concat());
        for forged in [
            post(&tokenless),
            with_token(""),
            with_token(&strangers_token),
            post(&genuine).header("origin", "https://other.example"),
            post(&genuine).header("origin", "null"),
            post(&genuine).header("sec-fetch-site", "same-site"),
        ] {
            assert_eq!(browser.send(forged).await.status, 403, "{action}");
        }
        let without_cookie = Browser::new(&gateway.url).send(post(&genuine).bearer_auth(&editor.token)).await;
        assert_eq!(without_cookie.url.path(), "/sign-in", "{action}");
    }
    assert_eq!(gateway.audit().await, before);

    let errors = [browser.get("/nowhere").await, browser.get("/authorize").await];
    for page in opened.iter().chain([&sign_in, &home]).chain(&errors) {
        let header = |name: &str| page.headers[name].to_str().unwrap();
        assert_eq!([header("x-frame-options"), header("cache-control")], ["DENY", "no-store"], "{}", page.url);
        let policy = header("content-security-policy");
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe-"), "{policy}");
    }
}

#[tokio::test]
async fn hostile_names_and_emails_stay_text() {
    const MARKUP: &str = r#""'><img/src=x/onerror=alert(1)>"#;
    let gateway = Gateway::start("").await;
    let email = format!("{MARKUP}@example.com");
    let invitation = gateway.run(&["user", "add", &email, "--role", "editor"]).await;
    let mut browser = Browser::new(&gateway.url);
    let (setup, invited) = (gateway.setup_link.as_ref().unwrap(), browser.get(&invitation).await);
    let mut pages = vec![
        try_sign_in(&gateway, &email, "wrong").await,
        browser.send(http().get(format!("{}/sign-in", gateway.url)).query(&[("next", format!("/{MARKUP}"))])).await,
        browser.submit(&invited, setup, &[("email", MARKUP), ("password", PASSWORD)]).await,
        browser.submit(&invited, &invitation, &[("password", PASSWORD)]).await,
        browser.get("/approvals/unknown").await,
        invited,
    ];

    let app = App::named(&gateway, &format!("{MARKUP}\u{202e}edoC SV")).await;
    let approval = ask_to_delete(&gateway.editor_with(&app.connect(&mut browser, &[]).await.access)).await;
    for address in [&app.request(&[]), &approval, "/"] {
        let page = browser.get(address).await;
        assert!(page.html.contains("U+202E") && !page.html.contains('\u{202e}'), "{}", page.html);
        pages.push(page);
    }
    for page in pages {
        assert!(page.html.contains("&#39;&#62;&#60;img/src=x"), "{}", page.html);
        assert!(!page.html.contains("<img/") && !page.html.contains("\"'>"), "{}", page.html);
    }
}

#[tokio::test]
async fn an_editors_token_opens_no_page() {
    let (gateway, mut browser, app) = scene("").await;
    let tokens = [app.connect(&mut browser, &[]).await.access, gateway.run(&["token", "create", ADA]).await];
    for token in tokens {
        let mut editor = Browser::new(&gateway.url);
        editor.plant(&format!("postern={token}"));
        assert_eq!(editor.send(http().get(&gateway.url).bearer_auth(token)).await.url.path(), "/sign-in");
    }
}
