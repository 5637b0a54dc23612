//! Roles, scopes, rules and the classes that they apply to.

mod agreement;
mod arguments;
mod classes;
mod conditions;
mod deleted;
mod in_force;
mod overrides;
mod recipes;
mod saving;
mod stale;
mod trying;

use serde_json::{Value, json};

use crate::harness::*;

const TOOLS: [&str; 3] = ["shop_get_item", "shop_add_item", "shop_delete_item"];
const ASKS: &str = "confirmation_required";

/// How the shop's read, write and destructive tools answer. The list must agree.
async fn reach(editor: &Editor) -> Vec<String> {
    let listed = editor.tool_names().await;
    let mut outcomes = Vec::new();
    for tool in TOOLS {
        let answer = editor.call(tool, "{}").await;
        let outcome = match answer.status {
            403 if answer.header("www-authenticate").contains("insufficient_scope") => "scope".to_owned(),
            _ => answer.outcome(),
        };
        assert_eq!(listed.iter().any(|name| name == tool), outcome == "ok" || outcome == ASKS, "{tool}: {outcome}");
        outcomes.push(outcome);
    }
    outcomes
}

/// A team whose shop has these tools.
async fn team_with(tools: Value, policy: &str) -> Team {
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(tools);
    Team::before(shop, "", policy).await
}

fn taking(mut tool: Value, properties: Value) -> Value {
    tool["inputSchema"]["properties"] = properties;
    tool
}

async fn person_page(admin: &mut Browser, email: &str) -> Page {
    let list = admin.get(&format!("/admin/people?q={email}")).await;
    admin.get(list.html.split('"').find(|part| part.starts_with("/admin/people/")).unwrap()).await
}

async fn catalog_row(gateway: &Gateway, name: &str) -> Value {
    let rows: Vec<Value> = serde_json::from_str(&gateway.run(&["tools", "list", "--json"]).await).unwrap();
    rows.into_iter().find(|row| row["name"] == name).unwrap()
}

#[tokio::test]
async fn a_call_needs_both_the_role_and_the_scope() {
    let team = Team::start().await;
    let editing = [["ok", "scope", "scope"], ["ok", "ok", "scope"], ["ok", "ok", ASKS]];
    for (role, by_scope) in [("viewer", [["ok", "forbidden", "forbidden"]; 3]), ("editor", editing), ("admin", editing)]
    {
        let email = format!("{role}@example.com");
        team.gateway.add_user(&email, role).await;
        for (scope, expected) in ["read", "write", "destructive"].into_iter().zip(by_scope) {
            let editor =
                team.gateway.editor_with(&team.gateway.run(&["token", "create", &email, "--scope", scope]).await);
            assert_eq!(reach(&editor).await, expected, "{role} with {scope}");
            assert_eq!(editor.listed("postern_run_approved").await.is_object(), expected.contains(&ASKS));
            assert_eq!(editor.own_status().await["widen_scope"].is_string(), expected.contains(&"scope"));
        }
    }
}

#[tokio::test]
async fn rules_and_roles_combine_as_the_design_orders() {
    let policy = r#"
        roles.empty = {}
        roles.careful = { read = "allow", write = "confirm" }
        roles.elsewhere = { read = "allow", upstreams = ["board"], rules = [{ tools = "*", decision = "allow" }] }
        roles.first = { rules = [{ tools = "shop_???_item", decision = "allow" }, { tools = "*", decision = "deny" }] }
        roles.broad = { rules = [{ tools = "shop_*", decision = "allow" }] }
        roles.broader = { rules = [{ tools = "shop_*", classes = ["write", "destructive"], decision = "allow" }] }
        roles.waived = { rules = [{ tools = "*_delete_*", decision = "allow", waive_approval = true }] }
        roles.partial = { rules = [{ tools = "shop_get", decision = "allow" }, { tools = "add_item", decision = "allow" }] }
        roles.barred = { rules = [{ tools = "*_add_*", decision = "deny" }] }
    "#;
    let team = Team::with("", policy).await;
    let no = "forbidden";
    for (roles, expected) in [
        (&["empty"][..], [no, no, no]),
        (&["careful"], ["ok", ASKS, no]),
        (&["elsewhere"], [no, no, no]),
        (&["first"], ["ok", "ok", no]),
        (&["broad"], ["ok", "ok", no]),
        (&["broader"], [no, "ok", ASKS]),
        (&["waived"], [no, no, "ok"]),
        (&["partial"], [no, no, no]),
        (&["careful", "editor"], ["ok", "ok", ASKS]),
        (&["barred", "editor"], ["ok", no, ASKS]),
    ] {
        let email = format!("{}@example.com", roles.join("."));
        let options = roles.iter().flat_map(|role| ["--role", role]);
        let add: Vec<&str> = ["user", "add", &email].into_iter().chain(options).collect();
        team.gateway.run(&add).await;
        let editor = team.gateway.editor_with(&team.gateway.run(&["token", "create", &email]).await);
        assert_eq!(reach(&editor).await, expected, "{roles:?}");
    }
    assert_eq!(team.gateway.calls("shop_add_item").await.pop().unwrap()["detail"]["rule"], "*_add_*");
}

#[tokio::test]
async fn the_quota_is_that_of_the_winning_role_and_on_a_tie_the_faster() {
    let policy = r#"
        roles.editor = { read = "allow", write = "allow", quota = ["1/day"] }
        roles.reader = { read = "allow", quota = ["100/hour"] }
    "#;
    let team = Team::with("", policy).await;
    team.gateway.run(&["user", "roles", ANN, "editor", "reader"]).await;
    eventually("both roles", async || team.ann.own_status().await["roles"] == json!(["editor", "reader"])).await;
    assert_eq!(reach(&team.ann).await, ["ok", "ok", "forbidden"]);
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "rate_limited");
    team.ann.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_policy_with_a_mistake_changes_nothing_and_the_line_is_named() {
    let gateway = Gateway::stopped("").await;
    gateway.apply_policy("[roles.kept]\nread = 'allow'").await;
    let before = gateway.run(&["policy", "export"]).await;
    for (mistake, names) in [
        ("[roles.b]\ndestructive = 'allow'", "destructive"),
        ("[roles.b]\nraed = 'allow'", "raed"),
        ("[roles.b]\nread = 'maybe'", "maybe"),
        ("[roles.b]\nquota = ['5/fortnight']", "quota"),
        ("[roles.b]\nquota = ['0/min']", "quota"),
        ("[roles.b]\nquota = []", "quota"),
        ("[roles.b]\nread = ", ""),
        ("[[roles.b.rules]]\ntools = 'shop.*'\ndecision = 'deny'", "tools"),
        ("[[roles.b.rules]]\nwaive_approval = true\ntools = '*'\ndecision = 'deny'", "waive_approval"),
        ("[[roles.b.rules]]\nclasses = []\ntools = '*'\ndecision = 'deny'", "classes"),
        ("[[roles.b.rules]]\nclasses = ['delete']\ntools = '*'\ndecision = 'deny'", "delete"),
        ("[tools.shop_get_item]\nclass = 'safe'", "safe"),
    ] {
        gateway.write("bad.toml", &format!("[roles.a]\nread = 'allow'\n{mistake}\n"));
        let ran = gateway.try_run(&["policy", "apply", "bad.toml"], "").await;
        let has_line = ran.stderr.contains("bad.toml:4") || ran.stderr.contains("line 4");
        assert!(!ran.success && has_line && ran.stderr.contains(names), "{mistake}: {}", ran.stderr);
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    }
    assert_eq!(gateway.run(&["policy", "export"]).await, before);
}

#[tokio::test]
async fn an_exported_policy_holds_everything_and_applies_elsewhere_unchanged() {
    let policy = r#"
        tools.shop_get_item.class = "destructive"
        [roles.support]
        read = "allow"
        write = "confirm"
        destructive = "deny"
        upstreams = []
        quota = ["2/s", "180/min", "900/hour", "5000/day"]
        write_quota = ["30/min"]
        rules = [{ tools = "z*", decision = "allow", waive_approval = true, quota = ["1/day"] }, { tools = "a*", classes = ["write"], decision = "deny" }]
    "#;
    let (first, second) = (Gateway::stopped("").await, Gateway::stopped("").await);
    first.apply_policy(policy).await;
    let exported = first.run(&["policy", "export"]).await;
    let [given, got] = [policy, &exported].map(|text| toml::from_str::<Value>(text).unwrap());
    assert_eq!((&got["roles"]["support"], &got["tools"]), (&given["roles"]["support"], &given["tools"]));
    second.apply_policy(&exported).await;
    assert_eq!(second.run(&["policy", "export"]).await, exported);
    assert_eq!(first.audit().await.pop().unwrap()["event"], "policy.applied");
}

#[tokio::test]
async fn a_new_policy_comes_into_force_on_a_running_server() {
    let team = Team::with("", "[roles.helper]\nread = 'allow'").await;
    let bob = team.gateway.editor(BOB, "helper").await;
    assert_eq!(reach(&bob).await, ["ok", "forbidden", "forbidden"]);
    team.gateway.apply_policy("[roles.editor]\nwrite = 'allow'").await;
    eventually("the role is gone", async || bob.tool_names().await == ["postern_status"]).await;
    assert_eq!(reach(&bob).await, ["forbidden"; 3]);
    // Bob may lose his role a moment before the policy itself is reloaded.
    eventually("editors no longer read", async || team.ann.listed("shop_get_item").await.is_null()).await;
    assert_eq!(reach(&team.ann).await, ["forbidden", "ok", "forbidden"]);
}

#[tokio::test]
async fn an_override_sets_the_class_for_calls_lists_and_the_audit() {
    let team = Team::with("", "tools.shop_get_item.class = 'destructive'\ntools.shop_delete_item.class = 'read'").await;
    assert_eq!(reach(&team.ann).await, [ASKS, "ok", "ok"]);
    team.ann.at("shop").call("get_item", "{}").await.asked();
    for (tool, class) in TOOLS.into_iter().zip(["destructive", "write", "read"]) {
        let hints = json!({ "readOnlyHint": class == "read", "destructiveHint": class == "destructive" });
        assert_eq!(team.ann.listed(tool).await["annotations"], hints);
        assert_eq!(catalog_row(&team.gateway, tool).await["class"], class);
        assert_eq!(team.gateway.calls(tool).await[0]["class"], class);
    }
}

#[tokio::test]
async fn a_guessed_read_is_a_write_until_accepted_and_again_once_it_changes() {
    let guessed =
        |text: &str| json!([{ "name": "list_items", "description": text, "inputSchema": { "type": "object" } }]);
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(guessed("Lists the items."));
    let team = Team::before(shop, "", "").await;
    let viewer = team.gateway.editor(BOB, "viewer").await;
    for next in ["Lists the new items.", "Lists the old items."] {
        assert_eq!(viewer.call("shop_list_items", "{}").await.outcome(), "forbidden");
        assert_eq!(team.ann.listed("shop_list_items").await["annotations"]["readOnlyHint"], false);
        let row = catalog_row(&team.gateway, "shop_list_items").await;
        assert!(row["class"] == "write" && row["pending"] == true, "{row}");

        team.gateway.run(&["tools", "accept", "shop_list_items"]).await;
        eventually("it is a read", async || viewer.listed("shop_list_items").await.is_object()).await;
        viewer.call("shop_list_items", "{}").await.ok();
        team.change_tools(guessed(next), next).await;
    }
    assert!(!team.gateway.try_run(&["tools", "accept", "shop_nothing"], "").await.success);
}

#[tokio::test]
async fn danger_beats_a_mild_hint_and_no_evidence_is_destructive() {
    let shop = Upstream::start(Era::Legacy).await;
    shop.set_tools(json!([tool("delete_all", "read"), { "name": "frobnicate", "inputSchema": { "type": "object" } }]));
    let gateway = Gateway::stopped(&shop.named("shop")).await;
    gateway.run(&["tools", "accept", "--all"]).await;
    let table = gateway.run(&["tools", "list"]).await;
    for name in ["shop_delete_all", "shop_frobnicate", "board_delete_task"] {
        let row = catalog_row(&gateway, name).await;
        assert_eq!(row["class"], "destructive");
        let reason = row["reason"].as_str().unwrap();
        assert!(!reason.is_empty() && table.lines().any(|line| line.starts_with(name) && line.contains(reason)));
    }
}

#[tokio::test]
async fn status_tells_callers_of_themselves_and_of_what_they_reach() {
    let team = Team::with("", "[roles.editor]\nread = 'allow'\nupstreams = ['shop']\nquota = ['5/day']").await;
    team.gateway.editor(BOB, "admin").await.call("shop_delete_item", "{}").await.asked();
    team.ann.call("shop_get_item", "{}").await.ok();
    for editor in [team.ann.clone(), team.ann.in_era(Era::Legacy).at("shop")] {
        let status = editor.own_status().await;
        assert_eq!((&status["user"], &status["roles"]), (&json!(ANN), &json!(["editor"])));
        assert_eq!(status["quota"], json!([{ "applies_to": "all calls", "rate": "5/day", "remaining": 4 }]));
        assert_eq!(status["upstreams"], json!([{ "name": "shop", "state": "up" }]));
        assert_eq!(status["pending_approvals"], json!([]));
    }
}

#[tokio::test]
async fn a_refusal_is_structured_unless_the_tool_has_an_output_schema() {
    let shop = Upstream::start(Era::Modern).await;
    let mut typed = tool("delete_shelf", "destructive");
    typed["outputSchema"] = json!({ "type": "object", "required": ["count"] });
    shop.set_tools(json!([tool("delete_item", "destructive"), typed]));
    let team = Team::before(shop, "", "").await;
    let plain = team.ann.call("shop_delete_item", "{}").await;
    assert_eq!(plain.result()["structuredContent"]["error"], plain.refusal());
    let typed = team.ann.call("shop_delete_shelf", "{}").await;
    assert!(typed.outcome() == ASKS && typed.result().get("structuredContent").is_none(), "{}", typed.text);

    // Gemini CLI takes a first block that is JSON for the tool's output, and some editors show no other block.
    let first = |answer: &Answer| answer.result()["content"][0]["text"].as_str().unwrap().to_owned();
    let is_json = |answer: &Answer| serde_json::from_str::<serde_json::Value>(&first(answer)).is_ok();
    let asked = typed.asked();
    assert!(is_json(&plain) && !is_json(&typed), "{}", typed.text);
    assert!([ASKS, &asked.id, &asked.url].iter().all(|part| first(&typed).contains(part)), "{}", typed.text);
    let forbidden = team.gateway.editor(BOB, "viewer").await.at("shop").call("delete_shelf", "{}").await;
    assert!(forbidden.outcome() == "forbidden" && !is_json(&forbidden));
    team.decide(&asked, "deny").await;
    assert!(is_json(&team.ann.run_approved(&asked).await));
}

#[tokio::test]
async fn an_empty_file_does_not_wipe_the_policy() {
    let gateway = Gateway::stopped("").await;
    gateway.apply_policy("[roles.support]\nread = 'allow'").await;
    gateway.write("empty.toml", "\n");
    let refused = gateway.try_run(&["policy", "apply", "empty.toml"], "").await;
    assert!(!refused.success && refused.stderr.contains("is empty"), "{}", refused.stderr);
    assert!(gateway.run(&["policy", "export"]).await.contains("[roles.support]"));
}
