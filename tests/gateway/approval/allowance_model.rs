//! Seeded sequences of allowances, changes and calls. The binary must run exactly the calls that a plain model does.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::allowances::{end_all, taking};
use crate::harness::*;

const TOOLS: [&str; 2] = ["shop_delete_item", "shop_drop_item"];

#[derive(Clone, Copy, Debug)]
struct Call {
    grant: usize,
    tool: usize,
    shelf: usize,
}

#[derive(Clone, Copy, Debug)]
struct Given {
    with: Call,
    whole_upstream: bool,
    is_bound: bool,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    None,
    End,
    Expire,
    Redefine(usize),
    /// A rule with this decision, for one tool.
    Rule(usize, &'static str),
    /// Of the role's `allow_for`.
    Shorten(Option<&'static str>),
}

fn rounds() -> impl Strategy<Value = Vec<(Given, Change)>> {
    let with = (0..2usize, 0..2usize, 0..2usize).prop_map(|(grant, tool, shelf)| Call { grant, tool, shelf });
    let given = (with, any::<bool>(), any::<bool>()).prop_map(|(with, whole_upstream, is_bound)| Given {
        with,
        whole_upstream,
        is_bound,
    });
    // Each kind of change comes, in a seeded order and on a seeded allowance.
    let changes = (0..2usize, 0..2usize).prop_flat_map(|(one, other)| {
        let rules = [
            Change::Rule(one, "review"),
            Change::Rule(1 - one, "review"),
            Change::Rule(other, "deny"),
            Change::Rule(1 - other, "deny"),
        ];
        let others = [
            Change::None,
            Change::End,
            Change::Expire,
            Change::Redefine(0),
            Change::Redefine(1),
            Change::Shorten(None),
            Change::Shorten(Some("5m")),
        ];
        Just([&rules[..], &others].concat()).prop_shuffle()
    });
    changes
        .prop_flat_map(move |changes| Vec::from_iter(changes.into_iter().map(|change| (given.clone(), Just(change)))))
}

impl Given {
    fn names(&self, tool: usize) -> bool {
        self.whole_upstream || tool == self.with.tool
    }

    fn covers(&self, call: Call) -> bool {
        call.grant == self.with.grant && self.names(call.tool) && (!self.is_bound || call.shelf == self.with.shelf)
    }

    fn outlives(&self, change: Change) -> bool {
        match change {
            Change::None => true,
            Change::Redefine(tool) | Change::Rule(tool, _) => !self.names(tool),
            Change::End | Change::Expire | Change::Shorten(_) => false,
        }
    }
}

struct World {
    team: Team,
    api: Api,
    browser: Browser,
    editors: [Editor; 2],
    versions: [u32; 2],
    /// Makes each call another.
    count: u32,
}

impl World {
    async fn call(&mut self, call: Call) -> Answer {
        self.count += 1;
        self.editors[call.grant].call(TOOLS[call.tool], json!({ "shelf": call.shelf, "n": self.count })).await
    }

    async fn list_tools(&self) {
        let marker = |tool: usize| format!("edition {tool}.{}", self.versions[tool]);
        let tools = [0, 1].map(|index| {
            let mut tool = taking(&TOOLS[index]["shop_".len()..], &["shelf", "n"]);
            tool["description"] = marker(index).into();
            tool
        });
        for tool in [0, 1] {
            self.team.change_tools(json!(tools), &marker(tool)).await;
        }
    }

    async fn set_role(&self, allow_for: Option<&str>, rules: Value) {
        let role = json!({ "destructive": "confirm", "quota": ["9000/min"], "allow_for": allow_for, "rules": rules });
        self.api.ok("PUT", "/policy", json!({ "policy": { "roles": { "editor": role } } })).await;
    }

    async fn change(&mut self, change: Change) {
        match change {
            Change::None => {}
            Change::End => end_all(&mut self.browser).await,
            Change::Expire => {
                let earlier =
                    "UPDATE allowances SET created_at = created_at - 900000, expires_at = expires_at - 900000";
                self.team.gateway.database.run(earlier).await;
            }
            Change::Redefine(tool) => {
                self.versions[tool] += 1;
                self.list_tools().await;
            }
            Change::Rule(tool, decision) => {
                self.set_role(Some("1h"), json!([{ "tools": TOOLS[tool], "decision": decision }])).await
            }
            Change::Shorten(allow_for) => self.set_role(allow_for, json!([])).await,
        }
    }

    /// Makes every call there is, and checks that just the expected ones reach the server.
    async fn check(&mut self, expected: impl Fn(Call) -> bool, when: &str) {
        for call in (0..8).map(|bits| Call { grant: bits & 1, tool: bits >> 1 & 1, shelf: bits >> 2 }) {
            let before = self.team.shop.seen("tools/call").len();
            let outcome = self.call(call).await.outcome();
            let has_run = self.team.shop.seen("tools/call").len() > before;
            assert_eq!((has_run, outcome == "ok"), (expected(call), expected(call)), "{call:?}, {when}");
        }
    }
}

#[tokio::test]
async fn no_allowance_runs_a_call_that_it_was_not_given_for() {
    let team = Team::with("limits.pending_approvals = 1000", "").await;
    let (api, browser) = (team.gateway.admin_api().await, team.gateway.browser(ANN).await);
    let editors = [team.ann.clone(), team.ann_with_scope("destructive").await];
    let mut world = World { team, api, browser, editors, versions: [0; 2], count: 0 };
    world.set_role(Some("1h"), json!([])).await;
    world.list_tools().await;

    for (given, change) in rounds().new_tree(&mut TestRunner::deterministic()).unwrap().current() {
        let asked = world.call(given.with).await.asked();
        let options = [(given.whole_upstream, ("allow_upstream", "true")), (given.is_bound, ("allow_same", "shelf"))];
        let chosen = options.into_iter().filter_map(|(is_chosen, field)| is_chosen.then_some(field));
        assert_eq!(
            world.browser.post(&asked.url, &Vec::from_iter(chosen.chain([("allow_for", "15m")]))).await.status,
            200
        );
        world.check(|call| given.covers(call), &format!("under {given:?}")).await;

        let expected = |call| given.covers(call) && given.outlives(change);
        world.change(change).await;
        world.check(expected, &format!("after {change:?} to {given:?}")).await;
        let is_listed = async || {
            world.team.gateway.database.texts("SELECT id FROM allowances WHERE has_ended = 0").await.len() == 1
        };
        if matches!(change, Change::Rule(..) | Change::Shorten(_)) {
            eventually("the allowance is settled", async || is_listed().await == given.outlives(change)).await;
            world.set_role(Some("1h"), json!([])).await;
            world.check(expected, &format!("once {change:?} to {given:?} is undone")).await;
        }
        world.team.gateway.database.run("DELETE FROM approvals; DELETE FROM allowances").await;
    }
}
