//! Arguments that would get a call past a condition against its author's meaning.

use serde_json::{Value, json};

use super::{taking, team_with};
use crate::harness::*;

const NO: &str = "forbidden";
const DOCS_ONLY: &str = r#"
[roles.editor]
rules = [{ tools = "shop_*", when = 'args.path.startsWith("docs/")', decision = "allow" }]"#;

fn file_tools() -> Value {
    json!([
        taking(tool("read_file", "read"), json!({ "path": { "type": "string" } })),
        taking(tool("read_multiple_files", "read"), json!({ "paths": { "type": "array" } })),
        taking(tool("list_roots", "read"), json!({})),
        tool("get_anything", "read"),
    ])
}

/// Gives `editor` one rule with this condition, and the other decision where the rule does not match.
async fn set_rule(api: &Api, decision: &str, when: &str) {
    let otherwise = if decision == "deny" { "allow" } else { "deny" };
    let rules = json!([{ "tools": "*", "when": when, "decision": decision }]);
    let role = json!({ "read": otherwise, "write": otherwise, "quota": ["9999/s"], "rules": rules });
    api.ok("PUT", "/policy", json!({ "policy": { "roles": { "editor": role } } })).await;
}

#[tokio::test]
async fn an_argument_that_the_tool_does_not_declare_loosens_nothing() {
    let team = team_with(file_tools(), DOCS_ONLY).await;
    for (tool, arguments, expected) in [
        ("shop_read_multiple_files", r#"{"path":"docs/a","paths":["secret"]}"#, NO),
        ("shop_list_roots", r#"{"path":"docs/a"}"#, NO),
        ("shop_read_file", r#"{"path":"docs/a"}"#, "ok"),
        ("shop_read_file", r#"{"path":"docs/a","note":"unread"}"#, "ok"),
        ("shop_get_anything", r#"{"path":"docs/a"}"#, "ok"),
    ] {
        let answer = team.ann.call(tool, arguments).await;
        assert_eq!(answer.outcome(), expected, "{tool} {arguments}");
        assert_eq!(answer.text.contains("does not declare"), expected == NO, "{}", answer.text);
    }
    assert_eq!(team.shop.seen("read_file")[1].arguments()["note"], "unread");
}

#[tokio::test]
async fn nor_does_one_that_is_nested_or_lifts_a_deny_rule_or_is_an_alias() {
    let node = json!({ "$ref": "#/$defs/node" });
    let mut find = taking(tool("find", "read"), json!({ "nodes": { "items": node }, "free": { "type": "object" } }));
    find["inputSchema"]["$defs"] =
        json!({ "node": { "anyOf": [{ "properties": { "id": {} } }, { "properties": { "next": node } }] } });
    let team = team_with(json!([find]), "").await;
    let api = team.gateway.admin_api().await;
    let forced = "has(args.force) && !has(args.dry_run)";
    for (decision, when, arguments, expected) in [
        (
            "allow",
            "args.nodes.all(n, n.next.next.id == 1)",
            json!({ "nodes": [{ "next": { "next": { "id": 1 } } }] }),
            "ok",
        ),
        ("allow", "args.nodes.all(n, n.next.safe)", json!({ "nodes": [{ "next": { "safe": true } }] }), NO),
        ("allow", "args.free.safe", json!({ "free": { "safe": true } }), "ok"),
        ("allow", "args.exists(key, key == 'safe')", json!({ "safe": true }), NO),
        ("deny", "args.repo != 'sandbox'", json!({ "repo": "sandbox" }), NO),
        ("deny", forced, json!({ "force": true }), NO),
        ("deny", forced, json!({ "force": true, "dry_run": true }), NO),
        ("deny", forced, json!({ "other": 1 }), "ok"),
    ] {
        set_rule(&api, decision, when).await;
        assert_eq!(team.ann.call("shop_find", &arguments).await.outcome(), expected, "{when} on {arguments}");
    }
    set_rule(&api, "deny", "has(args.column) && args.column == 'Done'").await;
    team.ann.call("board_create_task", json!({ "title": "a" })).await.ok();
    assert_eq!(team.ann.call("board_create_task", json!({ "title": "a", "status": "Done" })).await.outcome(), NO);
}

#[tokio::test]
async fn saving_a_rule_names_the_tools_that_lack_its_argument_at_every_door() {
    let team = team_with(file_tools(), "").await;
    let (api, mut admin) = (team.gateway.admin_api().await, team.gateway.browser(ROOT).await);
    let page = admin.get("/admin/roles/edit?name=editor").await;
    let role = [("everywhere", "true"), ("reviewers", "admin"), ("quota", "9/min"), ("action", "save")];
    let rule = [("tools", "shop_*"), ("when", "args.path == 'a'"), ("decision", "allow")];
    let in_console = admin.submit(&page, "/admin/roles/edit", &[&role[..], &rule].concat()).await.html;
    let by_api = api.ok("PUT", "/policy", api.get("/policy").await).await["warnings"].to_string();
    team.gateway.write("policy.toml", DOCS_ONLY);
    let by_file = team.gateway.try_run(&["policy", "apply", "policy.toml"], "").await.stderr;
    for told in [in_console, by_api, by_file] {
        let named = "args.path, which these tools do not declare: shop_list_roots, shop_read_multiple_files";
        assert!(told.contains(named) && !told.contains("shop_get_anything"), "{told}");
    }
}

#[tokio::test]
async fn text_with_a_dot_dot_segment_passes_no_prefix_suffix_or_pattern_test() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let call =
        async |path: &str| team.ann.call("shop_get_item", json!({ "path": path, "paths": ["docs/a", path] })).await;
    for when in [
        "args.path.startsWith('docs/')",
        "args.path.endsWith('.txt')",
        "args.path.contains('docs/')",
        "args.path.matches('^docs/')",
        "args.paths.all(path, path.startsWith('docs/'))",
        "args.path.lowerAscii().trim().startsWith('docs/')",
        "args.path.replace('.', '').startsWith('docs/')",
        "args.path.split('/')[0] == 'docs'",
        "args.path.substring(0, 5) == 'docs/'",
        "args.path.indexOf('docs/') == 0",
        "args.path >= 'docs/' && args.path < 'docs0'",
    ] {
        set_rule(&api, "allow", when).await;
        assert_eq!(call("docs/a..b.txt").await.outcome(), "ok", "{when}");
        let refused = call("docs/../secret.txt").await;
        assert!(refused.outcome() == NO && refused.text.contains("`..` segment"), "{when}: {}", refused.text);
    }
    set_rule(&api, "deny", "args.path.startsWith('secret/')").await;
    for path in
        ["..", "../a", "a/..", r"a\..\b", r"a/..\b", "a/%2e%2E/b", "a/.%2e%2fb", "a%5c%252e./b", "a/..?b", "a/.\t./b"]
    {
        assert_eq!(call(path).await.outcome(), NO, "{path}");
    }
    for path in ["..a/b", "a../b", "a/.../b", "./a", "main..next", "wait.. what"] {
        assert_eq!(call(path).await.outcome(), "ok", "{path}");
    }
    set_rule(&api, "allow", "args.path == '../shared'").await;
    call("../shared").await.ok();
}

#[tokio::test]
async fn a_lone_surrogate_or_a_huge_number_matters_only_to_a_rule_that_reads_it() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let in_docs = "size(args.files) == 1 && args.files.all(file, file.path.startsWith('docs/'))";
    let if_text = "type(args.path) == string && args.path.startsWith('secret/')";
    for (decision, when, arguments, expected) in [
        ("allow", "args.repo == 'a'", r#"{"repo":"a","body":"\ud83d"}"#, "allow"),
        ("allow", "args.repo == 'a'", r#"{"repo":"a","n":[1e999,{"\udc00":-1e999}]}"#, "allow"),
        ("allow", "args.repo == 'a'", r#"{"repo":"b","n":1e999}"#, "deny"),
        ("allow", "has(args.n) && 'n' in args", r#"{"n":1e999}"#, "allow"),
        ("allow", in_docs, r#"{"files":[{"path":"docs/a","text":"\ud83d"}]}"#, "allow"),
        ("allow", in_docs, r#"{"files":[{"path":"docs/\ud83d"}]}"#, "deny"),
        ("allow", "args.n > 1", r#"{"n":1e999}"#, "deny"),
        ("deny", if_text, r#"{"path":"secret/\ud83d"}"#, "deny"),
        ("deny", "args.exists(key, type(args[key]) == string)", r#"{"a":"\ud83d"}"#, "deny"),
    ] {
        set_rule(&api, decision, when).await;
        let said = team.gateway.run(&["policy", "explain", ANN, "shop_add_item", arguments]).await;
        assert!(said.starts_with(expected), "{when} on {arguments}: {said}");
    }
    set_rule(&api, "allow", "args.repo == 'a'").await;
    team.ann.call("shop_add_item", r#"{"repo":"a","body":"\ud83d","n":1e999}"#).await;
    // The shop cannot parse it either, so only the gate's part is checked.
    let record = team.gateway.run(&["audit", "export"]).await;
    let record = record.lines().rfind(|line| line.contains("shop_add_item")).unwrap();
    assert!(record.contains("args.repo") && !record.contains("forbidden"), "{record}");
}

#[tokio::test]
async fn a_rule_on_a_path_holds_however_the_path_is_spelled() {
    let policy = r#"
        [roles.editor]
        read = "allow"
        [[roles.editor.rules]]
        tools = "shop_*"
        when = 'args.path.startsWith("/files/private") || args.path.startsWith("keys/")'
        decision = "deny"
        [[roles.editor.rules]]
        tools = "shop_*"
        when = 'args.path == "/files/pay.txt"'
        decision = "deny""#;
    let team = Team::with("", policy).await;
    let outcome = async |path: &str| team.ann.call("shop_get_item", json!({ "path": path })).await.outcome();
    for path in ["/files//private/a", "/files/./private/a", "//files/private", "./keys/a", "/files/./pay.txt"] {
        assert_eq!(outcome(path).await, "forbidden", "{path}");
    }
    for path in ["/files//public/a", "./docs/a", "https://example.com/files/private"] {
        assert_eq!(outcome(path).await, "ok", "{path}");
    }
}
