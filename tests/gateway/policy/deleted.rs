//! A role or group that is deleted leaves nothing for a later one of its name.

use serde_json::json;

use crate::harness::*;

const FIRST: &str = "roles.helper = { read = 'allow' }\ngroups.desk.roles = ['viewer']";
const LATER: &str = "roles.helper = { write = 'allow' }\ngroups.desk.roles = ['admin']";
const INVITED: &str = "eve@example.com";

#[tokio::test]
async fn the_old_holders_do_not_get_a_later_role_or_group_of_that_name() {
    for door in ["file", "api", "console"] {
        let team = Team::with("", FIRST).await;
        let (api, bob) = (team.gateway.admin_api().await, team.gateway.editor(BOB, "helper").await);
        api.ok("POST", "/people", json!({ "email": INVITED, "roles": ["helper", "viewer"], "groups": ["desk"] })).await;
        match door {
            "file" => team.gateway.apply_policy("[roles]").await,
            "api" => drop(api.ok("PUT", "/policy", json!({ "policy": { "roles": { "other": {} } } })).await),
            _ => {
                let mut admin = team.gateway.browser(ROOT).await;
                let page = admin.get("/admin/roles/edit?name=helper").await;
                let roles = admin.submit(&page, "/admin/roles/edit", &[("action", "delete")]).await;
                admin.submit(&roles, "/admin/roles/groups", &[("name", "desk"), ("remove", "yes")]).await;
            }
        }
        api.ok("PUT", "/policy", json!({ "policy": toml::from_str::<serde_json::Value>(LATER).unwrap() })).await;
        assert_eq!(bob.call("shop_add_item", "{}").await.outcome(), "forbidden", "{door}");
        let invited = api.get(&format!("/people/{INVITED}")).await;
        assert_eq!(json!([invited["roles"], invited["groups"]]), json!([["viewer"], []]), "{door}");
        let audit = team.gateway.audit().await;
        assert!(
            audit.iter().any(|line| line["detail"]["roles_taken"] == json!({ "helper": [BOB, INVITED] })),
            "{door}"
        );
    }
}

#[tokio::test]
async fn nor_do_those_whom_an_earlier_version_left_with_the_name() {
    let gateway = Gateway::stopped("").await;
    gateway.apply_policy(FIRST).await;
    gateway.run(&["user", "add", BOB, "--role", "helper", "--group", "desk"]).await;
    gateway.database.run("UPDATE policy SET document = '{}'").await;
    gateway.apply_policy(LATER).await;
    let listed = gateway.run(&["user", "list"]).await;
    assert!(listed.contains(BOB) && !listed.contains("helper") && !listed.contains("desk"), "{listed}");
}

#[tokio::test]
async fn a_dry_run_names_who_would_lose_a_role_and_one_that_the_policy_still_names_cannot_be_deleted() {
    let team = Team::with("", FIRST).await;
    let bob = team.gateway.editor(BOB, "helper").await;
    team.gateway.write("new.toml", "[roles]");
    let printed = team.gateway.run(&["policy", "apply", "new.toml", "--dry-run"]).await;
    assert!(printed.contains(&format!("took the deleted role helper from {BOB}")), "{printed}");
    for naming in ["roles.editor.reviewers = ['helper']", "groups.desk.roles = ['helper']"] {
        team.gateway.write("new.toml", naming);
        assert!(team.gateway.fails(&["policy", "apply", "new.toml"]).await.contains("no role \"helper\""));
    }
    assert!(team.gateway.run(&["user", "list"]).await.contains("helper"));
    bob.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_new_group_cannot_pass_for_another_by_an_invisible_character() {
    let gateway = Gateway::stopped("").await;
    gateway.write("new.toml", "groups.\"de\u{200b}sk\".roles = ['admin']");
    gateway.add_user(ANN, "admin").await;
    assert!(gateway.fails(&["policy", "apply", "new.toml"]).await.contains("invisible character"));
}
