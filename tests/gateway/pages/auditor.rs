//! The built-in role that reads every record and changes nothing. `routes` tries it on every page.

use serde_json::json;

use super::audit::link;
use super::*;

#[tokio::test]
async fn an_auditor_finds_what_a_person_read_and_changed_and_has_no_tool() {
    let team = Team::with("upstreams.shop.record_results = true", "").await;
    team.ann.call("shop_get_item", json!({ "id": "lamp" })).await.ok();
    team.ann.call("shop_add_item", json!({ "id": "desk" })).await.ok();
    let own = team.gateway.editor(BOB, "auditor").await;
    assert_eq!(own.tool_names().await, ["postern_status"]);

    let mut auditor = team.gateway.browser(BOB).await;
    let hers = auditor.get(&format!("/admin/audit?user={ANN}&kind=call")).await;
    let week = auditor.get(&link(&hers.html, "Last 7 days")).await;
    assert!(week.param("from").is_some() && week.param("user").unwrap() == ANN);
    assert!(week.html.contains("id: lamp") && week.html.contains("id: desk"), "{}", week.html);
    assert!(auditor.get(&link(&week.html, "shop_get_item")).await.html.contains("What it returned"));
    for path in ["/", "/admin", "/admin/audit"] {
        let html = auditor.get(path).await.html;
        assert!(!html.contains("/admin/people") && !html.contains("/admin/upstreams"), "{path}: {html}");
    }
}

#[tokio::test]
async fn an_auditor_writes_no_note() {
    let team = Team::start().await;
    team.gateway.add_user(BOB, "auditor").await;
    let mut auditor = team.gateway.browser(BOB).await;
    let home = auditor.get("/").await;
    let refused = auditor.submit(&home, "/notes/new", &[("title", "Mine"), ("text", "Mine")]).await;
    assert!(matches!(refused.status, 403 | 404), "{}", refused.html);
    assert!(!team.ann.call("notes_list_notes", "{}").await.text.contains("Mine"));
}
