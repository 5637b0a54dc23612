//! Seeded properties of the decision, over many more policies than a running gateway could try.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::{Arguments, Class, Decision, Member, Patterns, Policy, PolicyFile, Role, Rule};

const TOOLS: [(&str, Class); 4] = [
    ("git_log", Class::Read),
    ("git_push", Class::Write),
    ("git_prune", Class::Destructive),
    ("db_drop", Class::Destructive),
];
const ROLES: [&str; 3] = ["a", "b", "c"];
/// Each of the two conditions is true, false and beyond evaluation.
const ARGUMENTS: [&str; 7] =
    [r#"{"x":1,"y":1}"#, r#"{"x":1,"y":2}"#, r#"{"x":2,"y":1}"#, r#"{"x":2,"y":2}"#, r#"{"x":1}"#, r#"{"y":2}"#, "{}"];

fn role() -> impl Strategy<Value = Role> {
    let decision = || select(&Decision::ALL[..]);
    let when = select(&[None, None, Some("args.x == 1"), Some("args.y == 1")][..]);
    let classes = prop::option::of(subsequence(&Class::ALL[..], 1..=3));
    let rule = (subsequence(&["*", "git_*", "git_p*", "db_drop"][..], 1..=2), classes, when, decision(), any::<bool>());
    let rule = rule.prop_map(|(tools, classes, when, decision, waive)| Rule {
        tools: Patterns(tools.into_iter().map(Into::into).collect()),
        classes,
        when: when.map(Into::into),
        decision,
        waive_approval: waive && decision == Decision::Allow,
        quota: vec![],
    });
    (decision(), decision(), decision(), any::<bool>(), prop::collection::vec(rule, 0..4)).prop_map(
        |(read, write, destructive, is_narrow, rules)| Role {
            read,
            write,
            destructive: destructive.min(Decision::Confirm),
            upstreams: is_narrow.then(|| vec!["git".into()]),
            rules,
            ..Role::default()
        },
    )
}

fn team() -> impl Strategy<Value = (PolicyFile, Member)> {
    (prop::array::uniform3(role()), subsequence(&ROLES[..], 0..=3)).prop_map(|(roles, held)| {
        let file = PolicyFile { roles: ROLES.map(String::from).into_iter().zip(roles).collect(), ..Default::default() };
        (file, Member { roles: held.into_iter().map(Into::into).collect(), ..Member::default() })
    })
}

/// The documented order, written plainly, for arguments on which every condition can be evaluated.
fn by_the_book(file: &PolicyFile, member: &Member, (tool, class): (&str, Class), arguments: &str) -> Decision {
    let (mut rulings, mut asks_review) = (Vec::new(), false);
    for role in member.roles.iter().map(|name| &file.roles[name]) {
        if role.upstreams.is_some() && !tool.starts_with("git_") {
            continue;
        }
        let holds = |when: &str| arguments.contains(&format!(r#""{}":1"#, &when[5..6]));
        let matches = |rule: &&Rule| {
            rule.tools.0.iter().any(|pattern| tool.starts_with(pattern.trim_end_matches('*')))
                && rule.classes.as_ref().is_none_or(|classes| classes.contains(&class))
                && rule.when.as_deref().is_none_or(holds)
        };
        let is_explicit = |rule: &&Rule| {
            rule.tools.0.iter().any(|name| name == tool) || rule.classes.is_some() || rule.waive_approval
        };
        let mut matching = role.rules.iter().filter(matches);
        let (mut rule, mut ceiling) = (matching.next(), Decision::Allow);
        if let Some(wildcard) = rule.filter(|rule| class == Class::Destructive && !is_explicit(rule))
            && wildcard.decision.min(Decision::Confirm) > role.destructive
        {
            (rule, ceiling) = (matching.find(is_explicit), wildcard.decision);
            asks_review |= ceiling == Decision::Review;
        }
        rulings.push(ceiling.min(match rule {
            Some(rule) if rule.decision == Decision::Deny => return Decision::Deny,
            Some(rule) if class == Class::Destructive && !rule.waive_approval => rule.decision.min(Decision::Confirm),
            Some(rule) => rule.decision,
            None => role.of(class),
        }));
    }
    let best = rulings.iter().copied().max().unwrap_or_default();
    if asks_review || rulings.contains(&Decision::Review) { best.min(Decision::Review) } else { best }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn decisions_follow_the_documented_order_and_doubt_never_helps((file, member) in team()) {
        let policy = Policy::new(file.clone());
        for (tool, arguments) in TOOLS.into_iter().flat_map(|tool| ARGUMENTS.map(|arguments| (tool, arguments))) {
            let decided = policy.decide(&member, &tool, &Arguments::of(arguments)).map(|ruling| ruling.decision).unwrap_or_default();
            let given = arguments.trim_matches(['{', '}']);
            for whole in ARGUMENTS[..4].iter().filter(|whole| whole.contains(given)) {
                let expected = by_the_book(&file, &member, tool, whole);
                prop_assert!(decided == expected || (decided < expected && *whole != arguments), "{tool:?} {arguments}");
            }
            prop_assert!(decided <= policy.at_best(&member, &tool).map(|ruling| ruling.decision).unwrap_or_default());
        }
    }

    #[test]
    fn without_a_waiver_no_destructive_tool_runs_unapproved((mut file, member) in team()) {
        file.roles.values_mut().flat_map(|role| &mut role.rules).for_each(|rule| rule.waive_approval = false);
        let policy = Policy::new(file);
        for tool in &TOOLS[2..] {
            let exact = ARGUMENTS.into_iter().filter_map(|arguments| policy.decide(&member, tool, &Arguments::of(arguments)));
            prop_assert!(exact.chain(policy.prospects(&member, tool)).all(|ruling| ruling.decision != Decision::Allow));
        }
    }

    #[test]
    fn an_export_reads_back_as_the_same_policy((file, _) in team()) {
        let mut again = PolicyFile::parse("export", &file.to_toml()).unwrap();
        again.tidy();
        prop_assert_eq!(again, file);
    }
}
