//! A rule's `classes`, and wildcards over destructive tools.

use serde_json::json;

use super::{ASKS, reach};
use crate::harness::*;

const NO: &str = "forbidden";
const ONE_REPOSITORY: &str = r#"
[roles.editor]
read = "allow"
rules = [{ tools = "shop_*", when = 'args.repo == "sandbox"', decision = "allow" }]"#;

#[tokio::test]
async fn a_wildcard_for_one_repository_does_not_open_deleting_it() {
    let team = Team::with("", ONE_REPOSITORY).await;
    let sandbox = r#"{"repo":"sandbox"}"#;
    team.ann.call("shop_add_item", sandbox).await.ok();
    assert_eq!(team.ann.call("shop_delete_item", sandbox).await.outcome(), NO);
    assert!(team.ann.listed("shop_delete_item").await.is_null());
    let said = team.gateway.run(&["policy", "explain", ANN, "shop_delete_item", sandbox]).await;
    assert!(said.starts_with("deny") && said.contains("its rule 1") && said.contains("wildcard"), "{said}");
}

#[tokio::test]
async fn a_rule_loosens_a_destructive_tool_only_where_it_shows_that_it_means_to() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let rule = |tools: &str, decision: &str| json!({ "tools": tools, "decision": decision });
    let of_classes =
        |classes: &[&str], decision: &str| json!({ "tools": "*", "classes": classes, "decision": decision });
    for (destructive, rules, also, expected) in [
        ("deny", json!([rule("shop_delete_ite?", "confirm")]), None, "deny"),
        ("deny", json!([rule("shop_*", "review")]), None, "deny"),
        ("review", json!([rule("shop_*", "allow"), rule("*", "deny")]), None, "review"),
        ("deny", json!([rule("shop_*", "allow"), rule("shop_delete_item", "allow")]), None, "confirm"),
        ("deny", json!([of_classes(&["destructive"], "allow")]), None, "confirm"),
        ("confirm", json!([of_classes(&["read", "write"], "deny")]), None, "confirm"),
        ("confirm", json!([rule("shop_*", "review")]), None, "review"),
        // An overruled wildcard vetoes no other role, and one that tightens still does that.
        ("deny", json!([rule("shop_*", "allow")]), Some("editor"), "confirm"),
        ("deny", json!([rule("shop_*", "review")]), Some("editor"), "review"),
    ] {
        let role = json!({ "destructive": destructive, "rules": rules });
        api.ok("PUT", "/policy", json!({ "policy": { "roles": { "own": role } } })).await;
        let roles = Vec::from_iter(also.into_iter().chain(["own"]));
        api.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": roles })).await;
        let said = api.ok("POST", "/policy/explain", json!({ "user": ANN, "tool": "shop_delete_item" })).await;
        assert_eq!(said["decision"], expected, "{role} with {also:?}");
    }
}

#[tokio::test]
async fn classes_are_ticked_on_the_role_page_and_shown_by_explain_a_dry_run_and_an_export() {
    let team = Team::start().await;
    team.gateway.add_user(ROOT, "admin").await;
    let mut admin = team.gateway.browser(ROOT).await;
    let page = admin.get("/admin/roles/edit?name=editor").await;
    let form = |action, ticked: [&'static str; 2]| {
        let role = [("everywhere", "true"), ("reviewers", "admin"), ("quota", "99/min"), ("action", action)];
        let rules = [("tools", "board_*"), ("decision", "deny"), ("tools", "shop_*"), ("decision", "allow")];
        [&role[..], &rules, &ticked.map(|value| ("classes", value))].concat()
    };
    let moved = admin.submit(&page, "/admin/roles/edit", &form("up 1", ["1 read", "1 destructive"])).await;
    assert!(moved.html.contains(r#"value="0 destructive" checked"#), "{}", moved.html);
    assert!(!moved.html.contains(r#"value="1 destructive" checked"#), "{}", moved.html);

    admin.submit(&page, "/admin/roles/edit", &form("save", ["1 read", "1 destructive"])).await;
    assert_eq!(reach(&team.ann).await, ["ok", NO, ASKS]);
    assert!(admin.get("/admin/roles/edit?name=editor").await.html.contains(r#"value="1 read" checked"#));
    let said = team.gateway.run(&["policy", "explain", ANN, "shop_get_item"]).await;
    assert!(said.contains("shop_* (read, destructive)"), "{said}");

    let exported = team.gateway.run(&["policy", "export"]).await;
    team.gateway.write("new.toml", &exported.replace(r#"["read", "destructive"]"#, r#"["read"]"#));
    let printed = team.gateway.run(&["policy", "apply", "new.toml", "--dry-run"]).await;
    assert!(printed.contains(r#""classes":["read"]"#) && printed.contains("1 of the latest 3 calls"), "{printed}");
}
