//! No result leaves before its record is committed. No write is dispatched before its intent is on disk.

use std::collections::HashMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_write_is_on_record_by_the_time_the_upstream_sees_it() {
    let team = Team::start().await;
    team.approved(r#"{"id":7}"#).await;
    for tool in ["add_item", "delete_item"] {
        let (name, release) = (format!("shop_{tool}"), team.shop.hold(tool));
        let meanwhile = async {
            team.shop.receives(tool, 1).await;
            let intents = format!("SELECT arguments FROM audit WHERE kind = 'intent' AND name = '{name}'");
            assert_eq!(team.gateway.database.texts(&intents).await, [r#"{"id":7}"#]);
            assert_eq!(team.outcomes(&name).await.last().unwrap(), "outcome_unknown");
            release.cancel();
        };
        tokio::join!(team.ann.call(&name, r#"{"id":7}"#), meanwhile).0.ok();
    }
    assert_eq!(team.outcomes("shop_add_item").await, ["ok"]);
    assert_eq!(team.outcomes("shop_delete_item").await, ["confirmation_required", "ok"]);
}

#[tokio::test]
async fn after_a_kill_under_load_every_answered_call_and_every_sent_write_is_on_record() {
    let policy = "[roles.editor]\nread = 'allow'\nwrite = 'allow'\nquota = ['100000/min']";
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(json!([tool("get_item", "read"), tool("add_item", "write"), tool("add_slowly", "write")]));
    let _never = shop.hold("add_slowly");
    let Team { mut gateway, shop, ann } = Team::before(shop, "", policy).await;

    let call_until_killed = async |(worker, tool): (usize, &str)| {
        let mut answered = Vec::new();
        for n in 0..2000 {
            let mark = format!("{worker}.{n}");
            let params = json!({ "name": tool, "arguments": { "mark": mark } }).to_string();
            let reply = async { ann.prepare("tools/call", &params).send().await?.json::<Value>().await };
            let Ok(reply) = reply.await else { break };
            assert_eq!(reply["result"]["structuredContent"]["mark"], mark, "{reply}");
            answered.push(mark);
        }
        answered
    };
    let tools = ["shop_get_item", "shop_add_item"].repeat(8).into_iter().chain(["shop_add_slowly"]);
    let kill = async {
        shop.receives("add_slowly", 1).await;
        shop.receives("tools/call", 300).await;
        gateway.kill().await;
    };
    let (answered, ()) = tokio::join!(join_all(tools.enumerate().map(call_until_killed)), kill);

    let mut recorded = HashMap::new();
    for line in gateway.audit().await.into_iter().filter(|line| line["tool"].is_string()) {
        let mark = line["arguments"]["mark"].as_str().unwrap().to_owned();
        assert!(recorded.insert(mark, line["outcome"].clone()).is_none(), "twice: {line}");
    }
    for mark in answered.concat() {
        assert_eq!(recorded.get(&mark), Some(&json!("ok")), "{mark}");
    }
    for write in shop.seen("add_item") {
        assert!(recorded.contains_key(write.arguments()["mark"].as_str().unwrap()), "{}", write.text);
    }
    assert_eq!(recorded["16.0"], "outcome_unknown");

    gateway.serve().await;
    ann.call("shop_add_item", "{}").await.ok();
    gateway.run(&["audit", "verify"]).await;
    assert_eq!(shop.seen("add_slowly").len(), 1);
}

#[tokio::test]
async fn a_write_whose_legacy_caller_vanished_is_finished_and_recorded() {
    let team = Team::start().await;
    let (legacy, release) = (team.ann.in_era(Era::Legacy), team.shop.hold("add_item"));
    tokio::select! {
        answer = legacy.call("shop_add_item", "{}") => panic!("{}", answer.text),
        () = team.shop.receives("add_item", 1) => {}
    }
    legacy.call("shop_get_item", "{}").await.ok();
    release.cancel();
    eventually("the write is closed", async || team.outcomes("shop_add_item").await == ["ok"]).await;
}
