//! Rules about people and folders, and those that the role page writes.

use serde_json::{Value, json};

use crate::harness::*;

fn taking(mut tool: Value, names: &[&str]) -> Value {
    let properties = names.iter().map(|name| (name.to_string(), json!({ "type": "string" })));
    tool["inputSchema"] = json!({ "type": "object", "properties": Value::from_iter(properties), "required": names });
    tool
}

/// Bob gets a new role, which is the page's defaults and one recipe.
async fn bob_with(recipe: &[(&str, &str)]) -> (Team, Editor) {
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(json!([
        taking(tool("get_file", "read"), &["owner", "repo", "path"]),
        taking(tool("create_issue", "write"), &["owner", "repo"]),
        taking(tool("fork_repository", "write"), &["owner", "repo"]),
        taking(tool("create_gist", "write"), &["text"]),
        taking(tool("delete_file", "destructive"), &["owner", "repo", "path"]),
    ]));
    let team = Team::before(shop, "", "").await;
    team.gateway.add_user(ROOT, "admin").await;
    let mut admin = team.gateway.browser(ROOT).await;
    let mut page = admin.get("/admin/roles/edit").await;
    for fields in [&[&[("name", "limited"), ("server", "shop")], recipe].concat()[..], &[("action", "save")]] {
        page = admin.fill(&page, "/admin/roles/edit", fields).await;
        assert_eq!(page.status, 200, "{}", page.html);
    }
    let bob = team.gateway.editor(BOB, "limited").await;
    (team, bob)
}

#[tokio::test]
async fn writes_go_to_one_owners_repository_and_reads_anywhere() {
    let (team, bob) = bob_with(&[("action", "recipe repository"), ("repository", "Acme/site")]).await;
    for (tool, owner, repo, outcome) in [
        ("get_file", "other", "thing", "ok"),
        ("create_issue", "acme", "SITE", "ok"),
        ("create_issue", "other", "site", "forbidden"),
        ("create_issue", "acme", "site-2", "forbidden"),
        ("fork_repository", "acme", "site", "forbidden"),
        ("create_gist", "acme", "site", "forbidden"),
        ("delete_file", "acme", "site", "forbidden"),
    ] {
        let answer = bob.call(&format!("shop_{tool}"), json!({ "owner": owner, "repo": repo, "path": "a" })).await;
        assert_eq!(answer.outcome(), outcome, "{tool} {owner}/{repo}");
    }
    let grid = team.gateway.browser(ROOT).await.get("/admin/roles").await.html;
    assert!(grid.contains("allow by rule: 1 tool"), "{grid}");
}

#[tokio::test]
async fn saving_with_a_folder_typed_applies_it_and_a_second_one_replaces_the_first() {
    let (team, bob) = bob_with(&[("action", "save"), ("folder", "/srv/site"), ("may_change", "true")]).await;
    let outcome = async |tool: &str, path: &str| bob.call(tool, json!({ "path": path })).await.outcome();
    assert_eq!(outcome("shop_get_file", "/srv/other").await, "forbidden");
    assert_eq!(outcome("shop_delete_file", "/srv/site/a").await, "confirmation_required");

    let mut admin = team.gateway.browser(ROOT).await;
    let page = admin.get("/admin/roles/edit?name=limited").await;
    let narrower = [("action", "recipe folder"), ("server", "shop"), ("folder", "/srv/site/drafts")];
    let page = admin.fill(&page, "/admin/roles/edit", &narrower).await;
    admin.fill(&page, "/admin/roles/edit", &[("action", "save")]).await;
    assert_eq!(outcome("shop_get_file", "/srv/site/drafts/a").await, "ok");
    assert_eq!(outcome("shop_get_file", "/srv/site/a").await, "forbidden");
    assert_eq!(outcome("shop_delete_file", "/srv/site/drafts/a").await, "forbidden");
}

#[tokio::test]
async fn a_recipe_does_not_override_a_stricter_rule() {
    let (team, _) = bob_with(&[("action", "recipe read-only")]).await;
    let mut admin = team.gateway.browser(ROOT).await;
    for rules in [
        "{ tools = 'shop_create_issue', decision = 'review' }",
        "{ tools = 'shop_*', decision = 'allow', quota = ['1/min'] }",
        "{ tools = 'shop_get_*', decision = 'allow' }, { tools = '*_issue', decision = 'deny' }",
    ] {
        team.gateway.apply_policy(&format!("[roles.limited]\nwrite = 'allow'\nrules = [{rules}]")).await;
        let page = admin.get("/admin/roles/edit?name=limited").await;
        let recipe = [("action", "recipe repository"), ("server", "shop"), ("repository", "acme/site")];
        let refused = admin.fill(&page, "/admin/roles/edit", &recipe).await;
        assert!(refused.status == 400 && refused.html.contains("would override the rule"), "{rules}");
    }
}

#[tokio::test]
async fn read_only_holds_whatever_other_roles_a_person_has() {
    let (team, bob) = bob_with(&[("action", "recipe read-only")]).await;
    team.gateway.run(&["user", "roles", BOB, "limited", "editor"]).await;
    let add_card = async || bob.call("board_add_inbox", r#"{"task":"a"}"#).await.outcome();
    eventually("both roles hold", async || add_card().await == "ok").await;
    for (tool, outcome) in [("get_file", "ok"), ("create_gist", "forbidden"), ("delete_file", "forbidden")] {
        assert_eq!(bob.call(&format!("shop_{tool}"), "{}").await.outcome(), outcome, "{tool}");
    }
}

#[tokio::test]
async fn a_rule_takes_a_list_and_sees_who_is_calling() {
    let policy = r#"
        groups.release.roles = ["editor"]
        [[roles.editor.rules]]
        tools = ["shop_get_item", "shop_add_*"]
        when = '"release" in user.groups || within(args.path, "/home/" + user.email)'
        decision = "allow"
    "#;
    let team = Team::with("", policy).await;
    team.gateway.run(&["user", "add", BOB, "--group", "release"]).await;
    let bob = team.gateway.editor_with(&team.gateway.run(&["token", "create", BOB]).await);
    for tool in ["shop_get_item", "shop_add_item"] {
        for (editor, path, outcome) in [
            (&team.ann, format!("/home/{ANN}/a/../b"), "ok"),
            (&team.ann, format!("/home/{ANN}/../{BOB}"), "forbidden"),
            (&team.ann, format!("/home/{ANN}.au"), "forbidden"),
            (&team.ann, format!("home/{ANN}"), "forbidden"),
            (&bob, "/etc".into(), "ok"),
        ] {
            assert_eq!(editor.call(tool, json!({ "path": path })).await.outcome(), outcome, "{tool} {path}");
        }
    }
}

#[tokio::test]
async fn a_misspelt_board_upstream_or_field_is_named() {
    let team = Team::start().await;
    for (role, words) in [
        ("boards = ['raodmap']", "raodmap"),
        ("upstreams = ['shpo']", "shpo"),
        ("rules = [{ tools = ['shop_get_item', 'shpo_*'], decision = 'deny' }]", "shpo_*"),
        ("rules = [{ tools = '*', when = 'user.mail == \"\"', decision = 'deny' }]", "no `mail`"),
    ] {
        team.gateway.write("policy.toml", &format!("[roles.ops]\nread = 'allow'\n{role}"));
        let ran = team.gateway.try_run(&["policy", "apply", "policy.toml"], "").await;
        assert!(ran.stderr.contains(words), "{role}: {}", ran.stderr);
    }
}
