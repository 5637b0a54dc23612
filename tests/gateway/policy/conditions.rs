//! Rules with conditions, groups, and waivers.

use serde_json::json;

use crate::harness::*;

const ONE_REPOSITORY: &str = r#"
[roles.editor]
read = "allow"
rules = [
    { tools = "shop_add_*", when = 'args.repo == "sandbox"', decision = "allow", quota = ["2/day"] },
    { tools = "shop_get_*", when = 'args.path.startsWith("secret/")', decision = "deny" },
    { tools = "shop_delete_*", when = "args.id < 10", decision = "allow", waive_approval = true },
    { tools = "shop_delete_item", decision = "allow" },
]"#;

#[tokio::test]
async fn a_condition_narrows_a_rule_and_doubt_gives_the_stricter_answer() {
    let team = Team::with("", ONE_REPOSITORY).await;
    for (tool, arguments, expected) in [
        ("shop_add_item", r#"{"repo":"sandbox"}"#, "ok"),
        ("shop_add_item", r#"{"re\u0070o":"sand\u0062ox"}"#, "ok"),
        ("shop_add_item", r#"{"repo":"sandbox"}"#, "rate_limited"),
        ("shop_add_item", r#"{"repo":"main"}"#, "forbidden"),
        ("shop_add_item", r#"{"repo":"sandbox","Repo":"main"}"#, "forbidden"),
        ("shop_add_item", "{}", "forbidden"),
        ("shop_get_item", r#"{"path":"docs/a"}"#, "ok"),
        ("shop_get_item", r#"{"path":"secret/a"}"#, "forbidden"),
        ("shop_get_item", r#"{"path":["secret/a"]}"#, "forbidden"),
        ("shop_delete_item", r#"{"id":1}"#, "ok"),
        ("shop_delete_item", r#"{"id":11}"#, "confirmation_required"),
        ("shop_delete_item", r#"{"id":"1"}"#, "confirmation_required"),
    ] {
        assert_eq!(team.ann.call(tool, arguments).await.outcome(), expected, "{tool} {arguments}");
    }
    assert_eq!([team.shop.seen("add_item").len(), team.shop.seen("delete_item").len()], [2, 1]);
    let waived = &team.gateway.calls("shop_delete_item").await[0];
    assert_eq!([&waived["approved_by"], &waived["detail"]["when"]], [&json!(null), &json!("args.id < 10")]);
}

#[tokio::test]
async fn a_group_gives_its_roles_and_losing_it_takes_them_away() {
    let team = Team::with("", "[groups.\"Sales EMEA\"]\nroles = [\"editor\"]").await;
    let bob = team.gateway.editor(BOB, "viewer").await;
    let adds = async || bob.call("shop_add_item", "{}").await.outcome();
    assert_eq!(adds().await, "forbidden");
    team.gateway.run(&["user", "groups", BOB, "Sales EMEA"]).await;
    eventually("the group counts", async || adds().await == "ok").await;
    assert_eq!(bob.own_status().await["roles"], json!(["editor", "viewer"]));
    team.gateway.apply_policy("[roles]").await;
    eventually("the group is gone", async || adds().await == "forbidden").await;
}

#[tokio::test]
async fn mistakes_in_conditions_reviewers_and_groups_are_refused_with_their_line() {
    let gateway = Gateway::stopped("").await;
    for (text, line, words) in [
        ("[roles.a]\n[[roles.a.rules]]\ntools = \"*\"\nwhen = 'repo == 1'\ndecision = \"allow\"", 4, "args.repo"),
        ("[roles.a]\nrules = [\n{ tools = \"*\", when = 'args.x ==', decision = \"deny\" }]", 3, "not a CEL"),
        ("[roles.a]\nread = \"allow\"\nreviewers = [\"boss\"]", 3, "no role \"boss\""),
        ("[roles]\n[groups.ops]\nroles = [\"edtor\"]", 3, "admin, auditor, editor, viewer"),
    ] {
        gateway.write("policy.toml", text);
        let ran = gateway.try_run(&["policy", "apply", "policy.toml"], "").await;
        assert!(!ran.success && ran.stderr.contains(words), "{}", ran.stderr);
        assert!(ran.stderr.contains(&format!("line {line}")), "{}", ran.stderr);
    }
}

#[tokio::test]
async fn no_policy_can_take_the_last_admin_away() {
    let gateway = Gateway::stopped("").await;
    gateway.apply_policy("[groups.owners]\nroles = [\"admin\"]").await;
    gateway.add_user(ANN, "admin").await;
    gateway.run(&["user", "groups", ANN, "owners"]).await;
    gateway.run(&["user", "roles", ANN, "viewer"]).await;
    gateway.write("policy.toml", "[groups.owners]\nroles = [\"editor\"]");
    for flags in [&[][..], &["--dry-run"]] {
        let ran = gateway.try_run(&[&["policy", "apply", "policy.toml"], flags].concat(), "").await;
        assert!(!ran.success && ran.stderr.contains("no admin"), "{}", ran.stderr);
    }
    assert!(gateway.run(&["policy", "export"]).await.ends_with("[groups.owners]\nroles = [\"admin\"]"));
}
