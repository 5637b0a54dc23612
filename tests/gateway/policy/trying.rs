//! Asking what a policy does, without a call and without a change.

use serde_json::{Value, json};

use crate::harness::*;

const NARROWER: &str = r#"
[roles.editor]
read = "allow"
destructive = "review"
rules = [{ tools = "shop_add_*", when = 'args.repo == "sandbox"', decision = "allow" }]"#;

#[tokio::test]
async fn a_dry_run_shows_the_calls_that_would_be_decided_differently_and_changes_nothing() {
    let team = Team::start().await;
    for repo in ["sandbox", "main", "main"] {
        team.ann.call("shop_add_item", json!({ "repo": repo })).await.ok();
    }
    team.ann.call("shop_get_item", "{}").await.ok();
    team.ask("{}").await;
    let (policy, audit) = (team.gateway.run(&["policy", "export"]).await, team.gateway.audit().await);

    team.gateway.write("new.toml", NARROWER);
    let printed = team.gateway.run(&["policy", "apply", "new.toml", "--dry-run"]).await;
    let printed = Vec::from_iter(printed.split_whitespace()).join(" ");
    for expected in [
        r#"changed role editor destructive: "confirm" -> "review""#,
        "3 of the latest 5 calls",
        "ann@example.com shop_add_item allow deny 2",
        "ann@example.com shop_delete_item confirm review 1",
    ] {
        assert!(printed.contains(expected), "{expected}: {printed}");
    }
    assert_eq!((team.gateway.run(&["policy", "export"]).await, team.gateway.audit().await), (policy, audit));
}

#[tokio::test]
async fn explain_names_the_role_and_the_rule() {
    let team = Team::with("", NARROWER).await;
    let explain = async |args: &[&str]| team.gateway.try_run(&[&["policy", "explain", ANN], args].concat(), "").await;
    for (args, decision, words) in [
        (&["shop_add_item", r#"{"repo":"sandbox"}"#][..], "allow", r#"rule 1 of the role editor, for shop_add_* when"#),
        (&["shop_add_item", r#"{"repo":"main"}"#], "deny", "the role editor, for write tools"),
        (&["shop_add_item"], "deny", "cannot be evaluated"),
        (&["shop_delete_item"], "review", "reviewers   admin"),
    ] {
        let ran = explain(args).await;
        assert!(ran.stdout.starts_with(decision) && ran.stdout.contains(words), "{}{}", ran.stdout, ran.stderr);
    }
    for (args, words) in [(&["shop_nothing"][..], "no tool"), (&["shop_add_item", "[1]"], "JSON object")] {
        let ran = explain(args).await;
        assert!(!ran.success && ran.stderr.contains(words), "{}", ran.stderr);
    }
    team.gateway.run(&["user", "disable", ANN]).await;
    assert!(explain(&["shop_get_item"]).await.stdout.contains("is disabled"));
}

#[tokio::test]
async fn the_api_replaces_the_policy_only_if_it_is_sound_and_was_not_changed_meanwhile() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    team.ann.call("shop_add_item", "{}").await.ok();
    let mut version = api.get("/policy").await;
    version["policy"]["roles"]["editor"]["write"] = "deny".into();

    let trial = api.ok("POST", "/policy/dry-run", version.clone()).await;
    assert_eq!(trial["replay"]["differences"][0]["after"], "deny");
    let mut unsound = version.clone();
    unsound["policy"]["roles"]["editor"]["rules"] = json!([{ "tools": "*", "when": "1 +", "decision": "deny" }]);
    let (status, refusal) = api.send("PUT", "/policy", unsound).await;
    assert!(status == 400 && refusal.to_string().contains("rule 1 of the role"), "{refusal}");

    assert_eq!(api.ok("PUT", "/policy", version.clone()).await["changes"][0], "changed role editor");
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "forbidden");
    assert_eq!(api.send("PUT", "/policy", version).await.0, 400);
    let applied: Vec<Value> =
        team.gateway.audit().await.into_iter().filter(|line| line["event"] == "policy.applied").collect();
    let [applied] = &applied[..] else { panic!("{applied:?}") };
    assert_eq!([&applied["user"], &applied["detail"]["after"]["roles"]["editor"]["write"]], [ROOT, "deny"]);
    assert_eq!(applied["detail"]["before"], json!({ "roles": {} }));
}

#[tokio::test]
async fn a_rule_that_takes_a_delete_away_from_its_reviewers_is_warned_of() {
    let team = Team::start().await;
    team.gateway.write("new.toml", &NARROWER.replace("shop_add_*", "shop_delete_item"));
    let ran = team.gateway.try_run(&["policy", "apply", "new.toml"], "").await;
    assert!(ran.success && ran.stderr.contains("the caller alone confirms shop_delete_item"), "{}", ran.stderr);
}
