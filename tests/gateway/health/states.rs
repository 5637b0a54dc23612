//! Going down, coming back, and what `postern_status` and `postern status` say.

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::{Value, json};

use super::assert_refused;
use crate::harness::*;
use crate::stdio::program::*;

/// While it hangs, a write that had been sent and waited for would be `outcome_unknown`.
async fn is_refused_unsent_once_it_hangs(ann: &Editor, upstream: &str) {
    let editor = ann.at(upstream);
    assert_refused(&editor.call("get_item", "{}").await, "upstream_error", upstream, "did not answer");
    let status = becomes(ann, upstream, "down").await;
    assert!(status["cause"].as_str().unwrap().contains("did not answer"), "{status}");
    assert_refused(&editor.call("add_item", "{}").await, "upstream_error", upstream, "did not run");
    assert!(editor.listed("add_item").await.is_object());
    ann.call("board_add_inbox", r#"{"task":"x"}"#).await.ok();
}

#[tokio::test]
async fn a_server_that_hangs_is_refused_without_waiting_and_recovers_by_itself() {
    let team = Team::with("upstreams.shop.timeout = '3s'", "").await;
    let (calls, greetings) = (team.shop.hold("tools/call"), team.shop.hold("tools/list"));
    is_refused_unsent_once_it_hangs(&team.ann, "shop").await;

    team.shop.on("tools/list", async |seen| seen.reply(json!({ "tools": [tool("get_item", "read")] })));
    calls.cancel();
    becomes(&team.ann, "shop", "up").await;
    greetings.cancel();
    recovers(&team.ann, "shop_get_item").await;
    assert!(team.shop.seen("add_item").is_empty());
}

#[tokio::test]
async fn a_child_that_hangs_is_refused_without_waiting_and_replaced_by_itself() {
    let program = Program::new(Era::Legacy);
    let team = program.team("timeout = '3s'").await;
    program.on("tools/call", |_| {});
    program.on("tools/list", |_| {});
    is_refused_unsent_once_it_hangs(&team.ann, "local").await;

    program.behave();
    becomes(&team.ann, "local", "up").await;
    recovers(&team.ann, "local_get_item").await;
    eventually("the hung child is gone", async || program.children()[0].is_gone()).await;
    assert!(program.heard("add_item").is_empty());
}

#[tokio::test]
async fn a_child_that_fails_from_the_start_comes_up_by_itself_once_mended() {
    for era in ERAS {
        let program = Program::new(era);
        program.on("", |heard| heard.child.quit());
        let team = Team::with(&program.table(), "").await;
        becomes(&team.ann, "local", "down").await;
        program.behave();
        becomes(&team.ann, "local", "up").await;
        team.ann.call("local_add_item", "{}").await.ok();
    }
}

#[tokio::test]
async fn both_statuses_give_each_state_with_its_cause_and_name_a_skipped_tool() {
    let (broken, personal) = (Upstream::start(Era::Modern).await, Upstream::start(Era::Modern).await);
    broken.on("tools/list", async |_| StatusCode::BAD_GATEWAY.into_response());
    let program = Program::new(Era::Modern);
    let malformed = json!({ "name": "get_bent", "inputSchema": { "type": "string" } });
    program.on("tools/list", move |heard| heard.reply(json!({ "tools": [malformed, tool("get_item", "read")] })));
    let others = format!("{}{}auth = 'oauth'", broken.named("broken"), personal.named("personal"));
    let team = program.team(&others).await;
    team.ann.call("local_get_item", "{}").await.ok();
    assert_eq!(team.ann.at("local").tool_names().await, ["get_item", "postern_status"]);

    let rows: Vec<Value> = serde_json::from_str(&team.gateway.run(&["status", "--json"]).await).unwrap();
    let table = team.gateway.run(&["status"]).await;
    for (name, state, note) in [
        ("board", "up", ""),
        ("shop", "up", ""),
        ("local", "up", "get_bent: its inputSchema"),
        ("broken", "down", "502"),
        ("personal", "needs_connecting", ""),
    ] {
        let own = becomes(&team.ann, name, state).await;
        assert!(own.to_string().contains(note), "{own}");
        let row = rows.iter().find(|row| row["name"] == name).unwrap();
        assert!(row["state"] == state && row.to_string().contains(note), "{row}");
        let line = table.lines().find(|line| line.starts_with(name)).unwrap();
        assert!(line.contains(&state.replace('_', " ")) && line.contains(note), "{table}");
    }
}
