//! Nobody gets another's process or session, unless an admin shares them.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::*;
use crate::stdio::program::*;

const CY: &str = "cy@example.com";

async fn process_of(program: &Program, editor: &Editor) -> i32 {
    editor.call("local_get_item", "{}").await.ok();
    program.heard("get_item").pop().unwrap().child.pid
}

async fn session_of(shop: &Upstream, editor: &Editor) -> String {
    editor.call("shop_get_item", "{}").await.ok();
    shop.seen("get_item").pop().unwrap().headers["mcp-session-id"].to_str().unwrap().into()
}

#[tokio::test]
async fn a_person_keeps_one_process_whoever_elses_calls_overlap() {
    for era in ERAS {
        let program = Program::new(era);
        program.on("add_item", |_| {});
        let team = program.team("").await;
        let bob = team.gateway.editor(BOB, "editor").await;
        let (anns, bobs) = (process_of(&program, &team.ann).await, process_of(&program, &bob).await);
        assert_eq!(HashSet::from([program.children()[0].pid, anns, bobs]).len(), 3);

        let mut calls = Vec::new();
        for (editor, pid) in [(&bob, bobs), (&team.ann, anns), (&team.ann_with_scope("write").await, anns)] {
            let editor = editor.declaring(json!({ "elicitation": {} })).await;
            calls.push(async move { editor.call("local_add_item", json!({ "expected": pid })).await.outcome() });
        }
        let meanwhile = async {
            program.hears("add_item", 3).await;
            for call in program.heard("add_item") {
                assert_eq!(call.arguments()["expected"], call.child.pid);
                call.succeed();
            }
        };
        assert_eq!(tokio::join!(join_all(calls), meanwhile).0, ["ok"; 3]);
        assert_eq!(program.children().len(), 3);
    }
}

#[tokio::test]
async fn at_the_limit_the_longest_idle_process_is_stopped_and_a_busy_one_never() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = program.team("max_processes = 2").await;
    let (bob, cy) = (team.gateway.editor(BOB, "editor").await, team.gateway.editor(CY, "editor").await);
    let (bobs, anns) = (process_of(&program, &bob).await, process_of(&program, &team.ann).await);
    assert_eq!(process_of(&program, &bob).await, bobs);

    let cys = process_of(&program, &cy).await;
    assert!(![anns, bobs].contains(&cys));
    assert!(program.children().iter().any(|child| child.pid == anns && child.is_reaped()));
    assert_eq!(process_of(&program, &bob).await, bobs);

    let meanwhile = async {
        program.hears("add_item", 2).await;
        let refusal = team.ann.call("local_get_item", "{}").await.refusal();
        assert!(refusal["code"] == "rate_limited" && refusal.to_string().contains("max_processes"), "{refusal}");
        program.heard("add_item").iter().for_each(Heard::succeed);
    };
    let (busy, ()) = tokio::join!(join_all([&bob, &cy].map(|editor| editor.call("local_add_item", "{}"))), meanwhile);
    assert!(busy.iter().all(|answer| answer.outcome() == "ok"));
    assert!(![bobs, cys].contains(&process_of(&program, &team.ann).await));
    assert_eq!(program.most_at_once(), 2);
}

#[tokio::test]
async fn each_person_keeps_a_legacy_session_of_their_own() {
    let Team { gateway, shop, ann } = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    let bob = gateway.editor(BOB, "viewer").await;
    for era in ERAS {
        let (anns, bobs) = (session_of(&shop, &ann.in_era(era)).await, session_of(&shop, &bob.in_era(era)).await);
        assert_ne!(anns, bobs);
        assert_ne!(shop.seen("tools/list")[0].headers["mcp-session-id"], anns);
        assert_eq!([session_of(&shop, &ann).await, session_of(&shop, &bob).await], [anns, bobs]);
    }
}

#[tokio::test]
async fn a_server_that_comes_back_with_sessions_gives_each_person_their_own() {
    let Team { gateway, shop, ann } = Team::start().await;
    let bob = gateway.editor(BOB, "viewer").await;
    ann.call("shop_get_item", "{}").await.ok();
    shop.restart(Era::Legacy);
    assert_ne!(session_of(&shop, &ann).await, session_of(&shop, &bob).await);
}

#[tokio::test]
async fn an_upstream_that_an_admin_shares_has_one_process_or_session() {
    let program = Program::new(Era::Legacy);
    let settings = format!("upstreams.shop.shared = true\n{}shared = true", program.table());
    let Team { gateway, shop, ann } = Team::before(Upstream::start(Era::Legacy).await, &settings, "").await;
    becomes(&ann, "local", "up").await;
    let bob = gateway.editor(BOB, "viewer").await;
    assert_eq!(session_of(&shop, &ann).await, session_of(&shop, &bob).await);
    assert_eq!(process_of(&program, &ann).await, process_of(&program, &bob).await);
    assert_eq!(program.children().len(), 1);
}
