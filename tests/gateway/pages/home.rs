//! The home page.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::*;
use crate::oauth::app::{error, scene, status_of};

#[tokio::test]
async fn it_gives_the_url_and_a_snippet_for_each_editor() {
    let (gateway, mut browser, _) = scene("").await;
    let (url, home) = (format!("{}/mcp", gateway.url), browser.get("/").await);
    let shown = home.html.replace("&#34;", "\"").replace("&#38;", "&");
    for expected in [
        format!(">{url}<"),
        format!("claude mcp add --transport http postern {url}"),
        format!("codex mcp add postern --url {url}"),
        format!("gemini mcp add --scope user --transport http postern {url}"),
        "/mcp auth postern".into(),
        r#"default_tools_approval_mode = "approve""#.into(),
        format!("{:#}", json!({ "servers": { "postern": { "type": "http", "url": url } } })),
        format!("{:#}", json!({ "mcpServers": { "postern": { "url": url } } })),
        format!("{:#}", json!({ "mcpServers": { "postern": { "serverUrl": url } } })),
        format!("{:#}", json!({ "context_servers": { "postern": { "url": url } } })),
        "claude.ai".into(),
        "ChatGPT".into(),
    ] {
        assert!(shown.contains(&expected), "{expected}");
    }
    let link: url::Url = shown.split('"').find(|part| part.starts_with("cursor://")).unwrap().parse().unwrap();
    let (_, config) = link.query_pairs().find(|(name, _)| name == "config").unwrap();
    assert_eq!(BASE64_STANDARD.decode(&*config).unwrap(), json!({ "url": url }).to_string().as_bytes());
    for asset in shown.split('"').filter(|part| part.starts_with("/assets/")) {
        assert_eq!(browser.get(asset).await.status, 200, "{asset}");
    }
}

#[tokio::test]
async fn it_lists_a_persons_own_approvals_while_they_wait() {
    let (gateway, mut browser, app) = scene("").await;
    let approval = ask_to_delete(&gateway.editor_with(&app.connect(&mut browser, &[]).await.access)).await;
    let link = format!(r#"href="{}""#, approval.strip_prefix(&gateway.url).unwrap());
    let home = browser.get("/").await;
    assert!(home.html.contains(&link) && home.html.contains("board_delete_task"), "{}", home.html);

    gateway.add_user("bob@example.com", "admin").await;
    assert!(!gateway.browser("bob@example.com").await.get("/").await.html.contains(&link));
    browser.decide(&approval, "deny").await;
    assert!(!browser.get("/").await.html.contains(&link));
}

#[tokio::test]
async fn its_revoke_button_disconnects_an_editor_for_its_owner_alone() {
    let (gateway, mut browser, app) = scene("").await;
    let tokens = app.connect(&mut browser, &[]).await;
    let home = browser.get("/").await;
    assert!(home.html.contains("Test app"));

    gateway.add_user("bob@example.com", "editor").await;
    let mut bob = gateway.browser("bob@example.com").await;
    let bobs_home = bob.get("/").await;
    assert!(!bobs_home.html.contains("Test app"));
    assert_eq!(bob.submit(&bobs_home, revoke_action(&home), &[]).await.status, 404);
    assert_eq!(status_of(&gateway, &tokens.access).await, 200);

    for _ in 0..2 {
        let after = browser.submit(&home, revoke_action(&home), &[]).await;
        assert!(after.status == 200 && !after.html.contains("Test app"));
    }
    assert_eq!(status_of(&gateway, &tokens.access).await, 401);
    assert_eq!(error(&app.refresh(&tokens.refresh, &[]).await), (400, "invalid_grant"));
}

#[tokio::test]
async fn admins_alone_see_that_a_changed_tool_waits() {
    let team = Team::start().await;
    team.gateway.add_user(ROOT, "admin").await;
    let mut admin = team.gateway.browser(ROOT).await;
    assert!(!admin.get("/").await.html.contains("for an admin"));
    team.change_tools(json!([tool("item", "destructive")]), "shop_item").await;
    team.change_tools(json!([tool("item", "read"), tool("get_mark", "read")]), "get_mark").await;
    for path in ["/", "/admin"] {
        assert!(admin.get(path).await.html.contains("1 tool waits for an admin"), "{path}");
    }
    assert!(!team.gateway.browser(ANN).await.get("/").await.html.contains("for an admin"));
}
