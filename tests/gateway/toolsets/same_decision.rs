//! Seeded policies and sets. A call through a set is decided as the direct one or refused, and a search shows no
//! tool that its caller could not list.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const CLASSES: [&str; 3] = ["read", "write", "destructive"];
/// In the order of their classes.
const TOOLS: [&str; 3] = ["shop_get_item", "shop_add_item", "shop_delete_item"];
const PATTERNS: [&str; 6] = ["shop_*", "shop_get_item", "shop_add_item", "shop_delete_item", "*_???_item", "board_*"];
const CASES: usize = 12;

#[derive(Debug)]
struct Case {
    role: String,
    scope: &'static str,
    patterns: Vec<&'static str>,
}

fn case() -> impl Strategy<Value = Case> {
    let decision = || select(vec!["allow", "allow", "confirm", "review", "deny"]);
    let rule = (select(&PATTERNS[..]), decision(), select(vec!["", "when = 'args.id == 1'"]));
    let role = (decision(), decision(), select(vec!["confirm", "review", "deny"]), prop::collection::vec(rule, 0..3));
    let role = role.prop_map(|(read, write, destructive, rules)| {
        let rules = rules.iter().map(|(tools, decision, when)| {
            format!("[[roles.ROLE.rules]]\ntools = '{tools}'\ndecision = '{decision}'\n{when}\n")
        });
        format!(
            "[roles.ROLE]\nread = '{read}'\nwrite = '{write}'\ndestructive = '{destructive}'\n{}",
            String::from_iter(rules)
        )
    });
    let scope = select(vec!["read", "write", "destructive", "destructive"]);
    (role, scope, subsequence(&PATTERNS[..], 1..3)).prop_map(|(role, scope, patterns)| Case { role, scope, patterns })
}

/// All that tells one decision from another. The same call has the same approval.
fn decision(answer: &Answer) -> String {
    match answer.json().get("result") {
        None => format!("HTTP {} {}", answer.status, answer.json()["error"]["code"]),
        Some(_) if answer.outcome() == "ok" => format!("ok {}", answer.ok()),
        Some(_) => answer.refusal().to_string(),
    }
}

#[tokio::test]
async fn a_set_only_ever_narrows() {
    let mut runner = TestRunner::deterministic();
    let cases = Vec::from_iter((0..CASES).map(|_| case().new_tree(&mut runner).unwrap().current()));
    let policy = cases.iter().enumerate().map(|(number, Case { role, patterns, .. })| {
        let sets = format!(
            "[toolsets.plain{number}]\ntools = {patterns:?}\n[toolsets.searched{number}]\ntools = {patterns:?}"
        );
        format!("{}{sets}\nsearch = true\n", role.replace("ROLE", &format!("role{number}")))
    });
    let team = Team::with("builtin = []", &String::from_iter(policy)).await;
    let (mut alike, mut narrowed) = (std::collections::BTreeSet::new(), 0);
    for (number, case) in cases.iter().enumerate() {
        let email = format!("person{number}@example.com");
        team.gateway.run(&["user", "add", &email, "--role", &format!("role{number}")]).await;
        let direct =
            team.gateway.editor_with(&team.gateway.run(&["token", "create", &email, "--scope", case.scope]).await);
        let [plain, searched] = ["plain", "searched"].map(|kind| direct.at(&format!("sets/{kind}{number}")));
        let is_in_set =
            |tool: &str| case.patterns.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(tool));

        let (mut listed, mut shown) = (direct.tool_names().await, found(&searched, "item").await);
        listed.retain(|name| name.starts_with("shop_") && is_in_set(name));
        shown.sort();
        assert_eq!(shown, listed, "{case:?}");
        assert!(plain.tool_names().await.iter().filter(|name| name.starts_with("shop_")).eq(&listed), "{case:?}");

        for ((class, tool), id) in TOOLS.into_iter().enumerate().flat_map(|tool| [(tool, 1), (tool, 2)]) {
            let arguments = json!({ "id": id });
            let expected = decision(&direct.call(tool, &arguments).await);
            let ways = [None, Some(0), Some(1), Some(2)];
            for outer in ways {
                let sent = team.shop.seen("tools/call").len();
                let answer = match outer {
                    None => plain.call(tool, &arguments).await,
                    Some(outer) => {
                        searched
                            .call(
                                &format!("postern_{}", CLASSES[outer]),
                                json!({ "tool": tool, "arguments": arguments }),
                            )
                            .await
                    }
                };
                if is_in_set(tool) && outer.is_none_or(|outer| outer >= class) {
                    assert_eq!(decision(&answer), expected, "{tool} by {outer:?}: {case:?}");
                    alike.insert(
                        ["ok ", "HTTP 403", "forbidden", "confirmation_required"]
                            .iter()
                            .position(|kind| expected.contains(kind)),
                    );
                } else {
                    assert!(is_unknown(&answer) || answer.outcome() == "forbidden", "{tool} by {outer:?}: {case:?}");
                    assert_eq!(team.shop.seen("tools/call").len(), sent);
                    narrowed += usize::from(expected.starts_with("ok"));
                }
            }
        }
    }
    assert!(narrowed > 10 && alike.into_iter().eq((0..4).map(Some)), "the cases miss a kind of decision");
}
