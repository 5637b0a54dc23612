//! Nothing but the calls that an allowance names runs under it.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::policy::{Arguments, Class, Member, Policy, PolicyFile};

const GIVEN_AT: Time = Time(1_000_000);
const MINUTE: Duration = Duration::from_secs(60);

/// Mostly the first, so that many calls differ from a covered one in a single respect.
fn mostly<T: Clone + std::fmt::Debug + 'static>(usual: T, others: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop_oneof![5 => Just(usual), 1 => prop::sample::select(others.to_vec())]
}

fn arguments() -> impl Strategy<Value = Value> {
    let others = [
        json!({}),
        json!({ "path": "/b" }),
        json!({ "path": "/a " }),
        json!({ "path": ["/a"] }),
        json!({ "Path": "/a" }),
        json!({ "path": "/a", "PATH": "/b" }),
        json!({ "nested": { "path": "/a" } }),
    ];
    (mostly(json!({ "path": "/a" }), &others), any::<u8>()).prop_map(|(mut arguments, free)| {
        arguments["free"] = free.into();
        arguments
    })
}

#[derive(Clone, Debug)]
struct Roles {
    destructive: &'static str,
    minutes: Option<u32>,
    /// What a second role's rule says of the tool.
    rule: Option<&'static str>,
    passkey: bool,
    is_service: bool,
}

fn roles() -> impl Strategy<Value = Roles> {
    let each = (
        mostly("confirm", &["review", "deny"]),
        mostly(Some(60), &[None, Some(14), Some(15)]),
        mostly(None, &[Some("review"), Some("deny"), Some("confirm")]),
        mostly(false, &[true]),
        mostly(false, &[true]),
    );
    each.prop_map(|(destructive, minutes, rule, passkey, is_service)| Roles {
        destructive,
        minutes,
        rule,
        passkey,
        is_service,
    })
}

fn terms(roles: &Roles, tool: &str) -> Terms {
    let file = json!({ "roles": {
        "first": { "destructive": roles.destructive, "allow_for": roles.minutes.map(|minutes| format!("{minutes}m")) },
        "second": {
            "approve_with": if roles.passkey { "passkey" } else { "session" },
            "rules": Vec::from_iter(roles.rule.map(|decision| json!({ "tools": tool, "decision": decision }))),
        },
    } });
    let policy = Policy::new(serde_json::from_value::<PolicyFile>(file).unwrap());
    let member =
        Member { roles: vec!["first".into(), "second".into()], is_service: roles.is_service, ..Member::default() };
    policy.decide(&member, &(tool, Class::Destructive), &Arguments::of("{}")).unwrap().terms()
}

fn allowance(is_bound: bool, with_passkey: bool) -> Allowance {
    let values = Object::parse(if is_bound { r#"{"path":"\u002fa"}"# } else { "{}" }).unwrap();
    let tools = [("git_reset".into(), "v1".into())].into();
    Allowance {
        id: "id".into(),
        user_id: "user".into(),
        email: "ann@example.com".into(),
        grant_id: "ours".into(),
        client: "editor".into(),
        scope: Scope { upstream: "git".into(), tools, values },
        destination: None,
        with_passkey,
        calls: 0,
        created_at: GIVEN_AT,
        expires_at: GIVEN_AT + 15 * MINUTE,
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_allowance_covers_its_own_calls_and_no_others(
        (is_bound, with_passkey) in any::<(bool, bool)>(),
        grant_id in mostly("ours", &["theirs", ""]),
        tool in mostly("git_reset", &["git_reset_all", "db_reset"]),
        digest in mostly("v1", &["v2", ""]),
        arguments in arguments(),
        roles in roles(),
        age_ms in mostly(1000, &[899_999, 900_000, 900_001, 86_400_000]),
    ) {
        let (text, terms) = (format!("{arguments:#}"), terms(&roles, tool));
        let call = Candidate { grant_id, tool, digest, arguments: &text, terms: &terms };
        let is_covered = allowance(is_bound, with_passkey).covers(&call, GIVEN_AT + Duration::from_millis(age_ms));

        let is_its_call = (grant_id, tool, digest) == ("ours", "git_reset", "v1") && age_ms < 900_000;
        let keeps_values = !is_bound || arguments["path"] == "/a" && arguments.get("PATH").is_none();
        let is_confirmed = roles.destructive == "confirm" && matches!(roles.rule, None | Some("confirm")) && !roles.is_service;
        let is_permitted = roles.minutes >= Some(15) && (with_passkey || !roles.passkey);
        prop_assert_eq!(is_covered, is_its_call && keeps_values && is_confirmed && is_permitted);
    }
}
