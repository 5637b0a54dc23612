//! Over seeded random policies, `explain`, `tools/list` and the gate say the same.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::TOOLS;
use crate::harness::*;

fn role() -> impl Strategy<Value = Value> {
    let decision = |from: usize| select(&["allow", "confirm", "review", "deny"][from..]);
    let tools = select(&["*", "shop_*", "shop_add_item", "shop_de*", "board_*"][..]);
    let when = select(&[None, Some("args.x == 1"), Some("args.y == 1")][..]);
    let classes = prop::option::weighted(0.3, subsequence(&["read", "write", "destructive"][..], 1..=2));
    let rule = (tools, classes, when, prop_oneof![decision(0), Just("allow")], prop::bool::weighted(0.8)).prop_map(|(tools, classes, when, decision, waive)| {
        json!({ "tools": tools, "classes": classes, "when": when, "decision": decision, "waive_approval": waive && decision == "allow" })
    });
    let upstreams = select(&[None, None, Some(["shop"]), Some(["board"])][..]);
    (decision(0), decision(0), decision(1), upstreams, prop::collection::vec(rule, 0..3)).prop_map(
        |(read, write, destructive, upstreams, rules)| {
            json!({ "read": read, "write": write, "destructive": destructive, "upstreams": upstreams, "rules": rules, "quota": ["9999/s"] })
        },
    )
}

#[tokio::test]
async fn explain_the_list_and_the_gate_agree_and_only_a_waiver_runs_a_destructive_tool_unapproved() {
    let team = Team::with("limits.pending_approvals = 1000", "").await;
    let api = team.gateway.admin_api().await;
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(4), ..Config::default() });
    let cases = (role(), role(), subsequence(&["a", "b"][..], 1..=2), select(&["shop_get_item", "shop_other"][..]));
    let mut seen = std::collections::BTreeSet::new();
    for round in 0..25 {
        let (a, b, held, overridden) = cases.new_tree(&mut runner).unwrap().current();
        let policy = json!({ "roles": { "a": a, "b": b }, "tools": { overridden: { "class": "destructive" } } });
        api.ok("PUT", "/policy", json!({ "policy": policy })).await;
        api.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": held })).await;
        let listed = team.ann.tool_names().await;
        for tool in TOOLS {
            let is_listed = listed.iter().any(|name| name == tool);
            for mut arguments in
                [json!({ "x": 1, "y": 2 }), json!({ "x": 2, "y": 1 }), json!({ "x": 2, "y": 2 }), json!({ "x": 1 })]
            {
                arguments["round"] = round.into();
                let case = format!("{tool} {arguments} as {held:?} under {policy}");
                let said = api
                    .ok("POST", "/policy/explain", json!({ "user": ANN, "tool": tool, "arguments": arguments }))
                    .await;
                let answer = team.ann.call(tool, &arguments).await;
                let done = match &*answer.outcome() {
                    "ok" => "allow",
                    "forbidden" => "deny",
                    "confirmation_required" if answer.text.contains("must review") => "review",
                    "confirmation_required" => "confirm",
                    other => panic!("{other}: {case}"),
                };
                assert_eq!((&said["decision"], &said["listed"]), (&json!(done), &json!(is_listed)), "{case}");
                assert!(is_listed || done == "deny", "{case}");
                assert!(said["conditional"] == true || is_listed == (done != "deny"), "{case}");
                if done == "allow" && said["class"] == "destructive" {
                    let rules = &policy["roles"][said["role"].as_str().unwrap()]["rules"];
                    assert_eq!(rules[said["rule"].as_u64().unwrap() as usize - 1]["waive_approval"], true, "{case}");
                    seen.insert("waived");
                }
                seen.insert(done);
            }
        }
    }
    assert_eq!(seen.len(), 5, "the seed must reach every kind of decision: {seen:?}");
}
