//! A change made by another process reaches what is already open: streams, waits and running calls.

use serde_json::Value;

use crate::harness::*;

/// Each takes the shop's changes away from Ann.
const CHANGES: [&str; 3] = ["disable", "revoke", "demote"];

async fn make(change: &str, team: &Team) {
    match change {
        "disable" => team.gateway.run(&["user", "disable", ANN]).await,
        "revoke" => team.gateway.run(&["token", "revoke", &team.ann.token]).await,
        _ => team.gateway.run(&["user", "roles", ANN, "viewer"]).await,
    };
}

#[tokio::test]
async fn open_streams_waiting_approvals_and_running_calls_all_follow() {
    for change in CHANGES {
        let team = Team::with(r#"limits.approval_wait = "10m""#, "").await;
        let streams = [team.ann.listen(&[]).await, team.ann.in_era(Era::Legacy).listen(&[]).await];
        let (asked, _never) = (team.ask("{}").await, team.shop.hold("add_item"));
        let changing = async {
            team.shop.receives("add_item", 1).await;
            make(change, &team).await;
        };
        let (waiting, running, ()) =
            tokio::join!(team.ann.run_approved(&asked), team.ann.call("shop_add_item", "{}"), changing);
        assert_eq!([waiting.outcome(), running.outcome()], ["forbidden", "outcome_unknown"], "{change}");

        for mut stream in streams {
            let method = stream.next_or_end().await.map_or(Value::Null, |message| message["method"].clone());
            match change {
                "demote" => assert_eq!(method, "notifications/tools/list_changed"),
                _ => assert!(method.is_null() && stream.next_or_end().await.is_none(), "{change}: {method}"),
            }
        }
        assert!(team.shop.seen("delete_item").is_empty());
    }
}

#[tokio::test]
async fn a_confirmation_does_not_serve_once_the_role_needs_a_review() {
    let team = Team::start().await;
    let asked = team.approved("{}").await;
    let api = team.gateway.admin_api().await;
    api.ok("PUT", "/policy", serde_json::json!({ "policy": { "roles": { "editor": { "destructive": "review" } } } }))
        .await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
    assert_ne!(team.ask("{}").await, asked);
    assert!(team.shop.seen("delete_item").is_empty());
}
