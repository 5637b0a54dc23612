//! What calls returned, for upstreams with `record_results`.

use std::future::ready;

use serde_json::{Value, json};

use crate::harness::*;

async fn team_that_is_told(result: Value) -> Team {
    let team = Team::with("upstreams.shop.record_results = true", "").await;
    for tool in ["get_item", "add_item"] {
        let result = result.clone();
        team.shop.on(tool, move |seen| ready(seen.reply(&result)));
    }
    team
}

async fn number_of(team: &Team, tool: &str) -> String {
    team.ann.call(tool, "{}").await.ok();
    team.gateway.calls(tool).await.pop().unwrap()["seq"].to_string()
}

#[tokio::test]
async fn a_result_is_kept_redacted_and_sealed_and_shown_at_every_door() {
    let inner = json!({ "plan": "<b>lamp-launch</b>", "password": "hunter2-hunter2" });
    let content = json!([{ "type": "text", "text": inner.to_string() }]);
    let team = team_that_is_told(json!({ "content": content, "structuredContent": inner })).await;
    let (gateway, api) = (&team.gateway, team.gateway.admin_api().await);
    for tool in ["shop_get_item", "shop_add_item"] {
        let seq = number_of(&team, tool).await;
        let printed = gateway.run(&["audit", "result", &seq]).await;
        assert!(printed.contains("lamp-launch") && !printed.contains("hunter2"), "{printed}");
        assert_eq!(api.get(&format!("/audit/{seq}/result")).await, serde_json::from_str::<Value>(&printed).unwrap());
        let page = gateway.browser(ROOT).await.get(&format!("/admin/audit/{seq}")).await.html;
        assert!(page.contains("What it returned") && page.contains("&#60;b&#62;lamp-launch"), "{page}");
    }
    assert!(!gateway.database.dump().await.contains("lamp-launch") && !gateway.log().contains("lamp-launch"));
    let other = number_of(&team, "board_list_boards").await;
    assert!(gateway.fails(&["audit", "result", &other]).await.contains("no result was recorded"));
}

#[tokio::test]
async fn a_long_result_reaches_the_caller_whole_and_is_kept_in_part() {
    let text = "é".repeat(300_000);
    let team = team_that_is_told(json!({ "content": [{ "type": "text", "text": text }] })).await;
    assert!(team.ann.call("shop_get_item", "{}").await.text.contains(&text));
    let kept = team.gateway.run(&["audit", "result", &number_of(&team, "shop_get_item").await]).await;
    assert!((1000..70_000).contains(&kept.len()) && serde_json::from_str::<Value>(&kept).is_ok(), "{}", kept.len());
}

#[tokio::test]
async fn a_result_that_was_swapped_or_removed_fails_verification() {
    for tampering in [
        "UPDATE audit_results SET sealed = (SELECT MIN(sealed) FROM audit_results)",
        "UPDATE audit_results SET seq = -seq; UPDATE audit_results SET seq = $SUM + seq",
        "DELETE FROM audit_results",
    ] {
        let team = team_that_is_told(json!({ "content": [] })).await;
        let sum = format!("{} + {}", number_of(&team, "shop_get_item").await, number_of(&team, "shop_add_item").await);
        team.gateway.run(&["audit", "verify"]).await;
        team.gateway.database.run(&tampering.replace("$SUM", &sum)).await;
        assert!(team.gateway.fails(&["audit", "verify"]).await.contains("result"), "{tampering}");
    }
}
