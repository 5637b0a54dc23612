//! How many children there are, and that none is left behind.

use serde_json::json;
use tokio::task::JoinSet;

use super::program::*;
use crate::harness::*;

#[tokio::test]
async fn a_hundred_clients_that_vanish_share_a_bounded_pool_and_leave_no_child() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = program.team("shared = true\nmax_processes = 3\nidle_timeout = '2s'").await;
    let mut grants = vec![team.ann.clone(), team.ann_with_scope("write").await];
    for email in [BOB, "cy@example.com", "di@example.com"] {
        grants.push(team.gateway.editor(email, "editor").await);
    }
    let mut clients = JoinSet::new();
    for n in 0..100 {
        let editor = grants[n % 5].in_era(ERAS[n % 2]).declaring(json!({ "elicitation": {} })).await;
        clients.spawn(async move { editor.call("local_add_item", "{}").await });
    }
    program.hears("add_item", 100).await;
    clients.shutdown().await;
    assert_eq!(program.most_at_once(), 3);

    // In the legacy era, hanging up does not cancel a call.
    program.heard("add_item").iter().for_each(Heard::succeed);
    program.all_gone().await;
    eventually("all are reaped", async || program.all_reaped()).await;
    team.ann.call("local_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_stop_ends_and_reaps_even_a_stubborn_child_with_all_that_it_started() {
    let program = Program::new(Era::Modern);
    program.be_stubborn();
    let mut team = program.team("").await;
    team.gateway.shut_down().await;
    assert!(program.all_reaped());
    program.all_gone().await;
    assert_eq!(program.children().len(), 1);
}

#[tokio::test]
async fn a_stop_lets_a_childs_running_call_finish() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let Team { mut gateway, ann, .. } = program.team("").await;
    let log = gateway.path("server.log");
    let stop = async {
        let call = program.hears("add_item", 1).await;
        let finish = async {
            eventually("it is stopping", async || std::fs::read_to_string(&log).unwrap().contains("stopping")).await;
            call.succeed();
        };
        tokio::join!(gateway.shut_down(), finish);
    };
    tokio::join!(ann.call("local_add_item", "{}"), stop).0.ok();
    program.all_gone().await;
}

#[tokio::test]
async fn no_child_outlives_a_killed_gateway() {
    let program = Program::new(Era::Modern);
    program.be_stubborn();
    let mut team = program.team("").await;
    team.gateway.kill().await;
    program.all_gone().await;
}

#[tokio::test]
async fn no_child_outlives_a_command_and_only_commands_that_need_one_start_one() {
    let program = Program::new(Era::Legacy);
    program.be_stubborn();
    let gateway = Gateway::stopped(&program.table()).await;
    gateway.add_user(ANN, "editor").await;
    assert!(program.children().is_empty());
    for (command, succeeds) in
        [(&["tools", "accept", "local_nothing"][..], false), (&["tools", "list"], true), (&["status"], true)]
    {
        assert_eq!(gateway.try_run(command, "").await.success, succeeds, "{command:?}");
        assert!(program.all_reaped(), "{command:?}");
        program.all_gone().await;
    }
    assert_eq!(program.children().len(), 3);
}

#[tokio::test]
async fn an_idle_child_is_stopped_and_the_next_call_starts_another_however_often() {
    let program = Program::new(Era::Modern);
    let team = program.team("idle_timeout = '200ms'").await;
    for _ in 0..7 {
        program.all_gone().await;
        eventually("it is reaped", async || program.all_reaped()).await;
        assert!(team.ann.listed("local_add_item").await.is_object());
        team.ann.call("local_add_item", "{}").await.ok();
    }
    assert_eq!(program.most_at_once(), 1);
}

#[tokio::test]
async fn a_child_that_keeps_ending_is_restarted_with_backoff_until_it_stays() {
    let program = Program::new(Era::Modern);
    let team = program.team("").await;
    program.on("add_item", |call| call.child.quit());
    let mut outcomes = Vec::new();
    for _ in 0..40 {
        outcomes.push(team.ann.call("local_add_item", "{}").await.outcome());
    }
    let count = |outcome: &str| outcomes.iter().filter(|one| *one == outcome).count();
    let sent = program.heard("add_item").len();
    assert_eq!((count("outcome_unknown"), count("upstream_error")), (sent, 40 - sent));
    assert!(sent > 1 && program.children().len() < 20, "{outcomes:?}");

    program.behave();
    recovers(&team.ann, "local_add_item").await;
    let ended = &program.heard("add_item")[..sent];
    eventually("what they started is gone", async || ended.iter().all(|call| call.child.is_gone())).await;
}
