//! A call that goes wrong fails clearly, by itself, and is not sent again.

use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::assert_refused;
use crate::harness::*;
use crate::stdio::program::*;

const MIB: usize = 1 << 20;

/// Ann's write goes wrong in the way of `fail`, which is also given Bob's read on the same child.
async fn beside_bobs_call(program: &Program, ann: &Editor, bob: &Editor, fail: impl FnOnce(&Heard, &Heard)) -> Answer {
    program.on("tools/call", |_| {});
    let count = program.heard("add_item").len() + 1;
    let anns = async {
        let bobs = program.hears("get_item", count).await;
        let failing = async { fail(&program.hears("add_item", count).await, &bobs) };
        let (answer, ()) = tokio::join!(ann.call("local_add_item", "{}"), failing);
        bobs.succeed();
        answer
    };
    let bobs = async { assert_eq!(bob.call("local_get_item", r#"{"of":"bob"}"#).await.ok()["of"], "bob") };
    let (answer, ()) = tokio::join!(anns, bobs);
    assert_eq!((program.heard("add_item").len(), program.children().len()), (count, 1));
    answer
}

#[tokio::test]
async fn a_call_that_a_child_never_answers_times_out_and_is_cancelled() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = program.team("timeout = '3s'").await;
    let meanwhile = async {
        program.hears("add_item", 1).await;
        team.ann.call("shop_add_item", "{}").await.ok();
    };
    let (answer, ()) = tokio::join!(team.ann.call("local_add_item", "{}"), meanwhile);
    assert_refused(&answer, "outcome_unknown", "local", "within 3s");
    let call = program.hears("add_item", 1).await;
    assert_eq!(program.hears("notifications/cancelled", 1).await.json["params"]["requestId"], call.json["id"]);

    call.succeed();
    recovers(&team.ann, "local_get_item").await;
    assert_eq!(program.heard("add_item").len(), 1);
    assert_eq!(team.outcomes("local_add_item").await, ["outcome_unknown"]);
}

#[tokio::test]
async fn a_child_that_dies_mid_call_is_replaced_and_the_call_is_not_sent_again() {
    for era in ERAS {
        let program = Program::new(era);
        let team = program.team("").await;
        for (tool, code) in [("add_item", "outcome_unknown"), ("get_item", "upstream_error")] {
            program.on(tool, |call| {
                call.child.print("{\"result\":{\"cont");
                call.child.quit();
            });
            assert_refused(&team.ann.at("local").call(tool, r#"{"fatal":true}"#).await, code, "local", "process ended");
            team.ann.call("shop_add_item", "{}").await.ok();
            program.behave();
            recovers(&team.ann, "local_add_item").await;
            assert_eq!(program.heard(tool).iter().filter(|call| call.arguments()["fatal"] == true).count(), 1);
        }
    }
}

#[tokio::test]
async fn a_child_that_ends_between_calls_costs_no_call() {
    let program = Program::new(Era::Legacy);
    let team = program.team("").await;
    program.children()[0].quit();
    program.all_gone().await;
    team.ann.call("local_add_item", "{}").await.ok();
    assert_eq!((program.heard("add_item").len(), program.heard("initialize").len()), (1, 2));
}

#[tokio::test]
async fn garbage_from_a_child_fails_only_the_call_that_it_answers() {
    let program = Program::new(Era::Legacy);
    let team = program.team("shared = true").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    for line in [
        r#"{"jsonrpc":"2.0","id":OWN,"result":{"content":["#,
        r#"{"jsonrpc":"2.0","id":OWN}"#,
        r#"{"jsonrpc":"2.0","id":OWN,"result":7}"#,
        r#"{"jsonrpc":"2.0","id":OWN,"error":"no"}"#,
        r#"{"jsonrpc":"2.0","id":"OWN","result":{"n":NaN}}"#,
        r#"{"result":{"structuredContent":{"id":OTHER,"n":NaN}},"jsonrpc":"2.0","id":OWN}"#,
    ] {
        let answer = beside_bobs_call(&program, &team.ann, &bob, |own, other| {
            let line = line.replace("OWN", &own.json["id"].to_string());
            own.child.say(line.replace("OTHER", &other.json["id"].to_string()));
        });
        assert_refused(&answer.await, "outcome_unknown", "local", "is not");
    }
}

#[tokio::test]
async fn a_reply_of_100_mib_from_a_child_fails_only_its_own_call() {
    let program = Program::new(Era::Modern);
    let team = program.team("shared = true").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    // The official SDKs differ in which end has the id, and the data has ids of its own.
    for line in [
        r#"{"jsonrpc":"2.0","id":OWN,"result":{"structuredContent":{"text":"HUGE","id":OTHER}}}"#,
        r#"{"result":{"structuredContent":{"id":OTHER,"text":"HUGE"}},"jsonrpc":"2.0","id":OWN}"#,
    ] {
        let answer = beside_bobs_call(&program, &team.ann, &bob, |own, other| {
            let line = line.replace("OWN", &own.json["id"].to_string()).replace("OTHER", &other.json["id"].to_string());
            own.child.say(line.replace("HUGE", &"x".repeat(100 * MIB)));
        });
        assert_refused(&answer.await, "outcome_unknown", "local", "32.0 MiB");
    }
}

#[tokio::test]
async fn a_reply_of_100_mib_over_http_fails_only_its_own_call() {
    let team = Team::start().await;
    let bob = team.gateway.editor(BOB, "editor").await;
    let release = team.shop.hold("get_item");
    let anns = async {
        team.shop.receives("get_item", 1).await;
        for (kind, start) in [("application/json", ""), ("text/event-stream", "data: ")] {
            team.shop.on("add_item", move |_| async move {
                let chunks = stream::iter([format!("{start}{{\"result\":\"")]).chain(stream::repeat("x".repeat(MIB)));
                let body = Body::from_stream(chunks.take(101).map(Ok::<_, std::io::Error>));
                ([("content-type", kind)], body).into_response()
            });
            assert_refused(&team.ann.call("shop_add_item", "{}").await, "outcome_unknown", "shop", "32.0 MiB");
        }
        release.cancel();
    };
    tokio::join!(bob.call("shop_get_item", "{}"), anns).0.ok();
    assert_eq!(team.shop.seen("add_item").len(), 2);
}

#[tokio::test]
async fn an_upstream_that_pages_forever_is_cut_off_and_the_tools_seen_so_far_work() {
    fn page(request: &Value) -> Value {
        let n: u32 = request["params"]["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        json!({ "tools": [tool(&format!("get_{n}"), "read")], "nextCursor": (n + 1).to_string() })
    }
    let (shop, program) = (Upstream::start(Era::Modern).await, Program::new(Era::Legacy));
    shop.on("tools/list", async |seen| seen.reply(page(&seen.json)));
    program.on("tools/list", |heard| heard.reply(page(&heard.json)));
    let team = Team::before(shop, &program.table(), "").await;
    becomes(&team.ann, "local", "up").await;
    for tool in ["shop_get_0", "shop_get_1", "local_get_0", "local_get_1"] {
        team.ann.call(tool, "{}").await.ok();
    }
    assert!(team.gateway.log().contains("cut off"));
}

#[tokio::test]
async fn calls_past_max_calls_are_refused_unsent_until_a_place_is_free() {
    let program = Program::new(Era::Modern);
    program.on("add_item", |_| {});
    let team = Team::with(&format!("upstreams.shop.max_calls = 2\n{}max_calls = 2", program.table()), "").await;
    becomes(&team.ann, "local", "up").await;
    let (approved, release) = (team.approved("{}").await, team.shop.hold("add_item"));
    let meanwhile = async {
        tokio::join!(team.shop.receives("add_item", 2), program.hears("add_item", 2));
        for upstream in ["shop", "local"] {
            let answer = team.ann.at(upstream).call("add_item", "{}").await;
            assert_refused(&answer, "rate_limited", upstream, "`max_calls`");
            assert_eq!(answer.refusal()["rate_limit_reason"], "upstream");
        }
        assert_eq!(team.ann.run_approved(&approved).await.outcome(), "rate_limited");
        team.ann.call("board_add_inbox", r#"{"task":"x"}"#).await.ok();
        release.cancel();
        program.heard("add_item").iter().for_each(Heard::succeed);
    };
    let held = ["shop_add_item", "local_add_item"].repeat(2).into_iter().map(|tool| team.ann.call(tool, "{}"));
    assert!(tokio::join!(join_all(held), meanwhile).0.iter().all(|answer| answer.outcome() == "ok"));
    assert_eq!((team.shop.seen("add_item").len(), program.heard("add_item").len()), (2, 2));
    team.ann.call("local_get_item", "{}").await.ok();
    team.ann.run_approved(&approved).await.ok();
}
