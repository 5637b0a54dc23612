//! Toolsets, and finding tools in one.

mod same_decision;
mod search;

use serde_json::{Value, json};

use crate::harness::*;
use crate::oauth::app::{App, error};

const SETS: &str = "
[toolsets.small]
tools = ['shop_get_*', 'shop_delete_item', 'board_list_tasks']

[toolsets.all]
tools = '*'
search = true
";

fn is_unknown(answer: &Answer) -> bool {
    answer.json()["error"]["code"] == -32602
}

#[tokio::test]
async fn a_set_lists_and_calls_only_its_own_tools_under_the_usual_names() {
    let team = Team::with("", SETS).await;
    for era in ERAS {
        let small = team.ann.in_era(era).at("sets/small");
        let listed =
            ["board_list_tasks", "shop_delete_item", "shop_get_item", "postern_run_approved", "postern_status"];
        assert_eq!(small.tool_names().await, listed);
        assert_eq!(small.call("shop_get_item", r#"{"id":1}"#).await.ok()["id"], 1);
        for outside in ["shop_add_item", "get_item", "postern_find_tools", "postern_read"] {
            assert!(is_unknown(&small.call(outside, "{}").await), "{outside}");
        }
        let upstreams = small.own_status().await["upstreams"].clone();
        assert_eq!(Vec::from_iter(upstreams.as_array().unwrap().iter().map(|it| &it["name"])), ["board", "shop"]);
    }
    assert!(team.shop.seen("add_item").is_empty());
    assert_eq!(team.gateway.calls("shop_get_item").await[0]["detail"]["toolset"], "small");
    assert_eq!(team.outcomes("shop_add_item").await, ["forbidden"; 2]);

    let viewer = team.gateway.editor(BOB, "viewer").await.at("sets/small");
    assert_eq!(viewer.tool_names().await, ["board_list_tasks", "shop_get_item", "postern_status"]);
    assert_eq!(viewer.call("shop_delete_item", "{}").await.outcome(), "forbidden");
}

#[tokio::test]
async fn upstreams_are_combined_by_their_names_and_one_may_be_called_sets() {
    let other = Upstream::start(Era::Modern).await;
    let team = Team::with(&other.named("sets"), "").await;
    for path in ["sets/shop+notes", "sets/notes%2Bshop/"] {
        let names = team.ann.at(path).tool_names().await;
        let mut upstreams = Vec::from_iter(names.iter().map(|name| name.split('_').next().unwrap()));
        upstreams.dedup();
        assert_eq!(upstreams, ["notes", "shop", "postern"]);
    }
    assert!(is_unknown(&team.ann.at("sets/shop+notes").call("board_list_tasks", "{}").await));
    for path in ["sets/nothing", "sets/shop+nothing", "sets/shop+", "sets/shop+shop"] {
        assert_eq!(team.ann.at(path).request("tools/list", json!({})).await.status, 404, "{path}");
    }
    eventually("it is listed", async || team.ann.at("sets").tool_names().await.contains(&"get_item".into())).await;
}

#[tokio::test]
async fn a_token_for_a_set_serves_only_that_and_ends_with_it() {
    let team = Team::with("", &format!("{SETS}[toolsets.shop]\ntools = 'shop_get_item'")).await;
    let (mut browser, app) = (team.gateway.browser(ANN).await, App::named(&team.gateway, "Editor").await);
    let url = |path: &str| format!("{}/mcp{path}", team.gateway.url);
    let status = async |token: &str, path: &str| {
        Editor::new(url(path), token, Era::Modern).request("tools/list", json!({})).await.status
    };
    let refused = team.gateway.editor_with("none").at("sets/small").request("ping", json!({})).await;
    let metadata = refused.header("www-authenticate").split('"').find(|part| part.starts_with("http")).unwrap();
    assert_eq!(Answer::to(http().get(metadata)).await.json()["resource"], url("/sets/small"));
    assert!(browser.get(&app.request(&[("resource", &url("/sets/small"))])).await.html.contains("the toolset"));

    let small = app.connect(&mut browser, &[("resource", &url("/sets/small"))]).await;
    for (path, expected) in [("/sets/small", 200), ("", 401), ("/shop", 401), ("/sets/all", 401), ("/sets/shop", 401)] {
        assert_eq!(status(&small.access, path).await, expected, "{path}");
    }
    assert_eq!(error(&app.refresh(&small.refresh, &[("resource", &url(""))]).await), (400, "invalid_target"));
    let joined = app.connect(&mut browser, &[("resource", &url("/sets/shop+board"))]).await;
    assert_eq!(
        [status(&joined.access, "/sets/board+shop").await, status(&joined.access, "/sets/board").await],
        [200, 401]
    );

    // Without the set, its URL has all of the upstream's tools.
    let narrow = app.connect(&mut browser, &[("resource", &url("/sets/shop"))]).await;
    team.gateway.apply_policy(SETS).await;
    eventually("the token has ended", async || status(&narrow.access, "/sets/shop").await == 401).await;
    assert_eq!(status(&small.access, "/sets/small").await, 200);
}

#[tokio::test]
async fn an_approval_runs_only_where_its_tool_is_served_and_a_narrowed_set_stops_a_running_call() {
    let team = Team::with("", SETS).await;
    let asked = team.approved("{}").await;
    assert_eq!(team.ann.at("sets/board").run_approved(&asked).await.outcome(), "forbidden");
    team.ann.at("sets/small").run_approved(&asked).await.ok();

    let (small, _held) = (team.ann.at("sets/small"), team.shop.hold("get_item"));
    let mut changes = small.listen(&[]).await;
    let narrow = async {
        team.shop.receives("get_item", 1).await;
        team.gateway.apply_policy("[toolsets.small]\ntools = 'board_*'").await;
    };
    assert_eq!(tokio::join!(small.call("shop_get_item", "{}"), narrow).0.outcome(), "forbidden");
    assert_eq!(changes.next().await["method"], "notifications/tools/list_changed");
}

#[tokio::test]
async fn prompts_and_resources_come_only_with_a_whole_upstream() {
    let library = Library::start(Era::Modern, "shop").await;
    let team = Team::before(library.server.clone(), "", SETS).await;
    let (whole, part) = (team.ann.at("sets/shop"), team.ann.at("sets/small"));
    assert_eq!(whole.entries("prompts/list", "name").await, ["shop_greet"]);
    assert_eq!(whole.read(COMMON).await.result()["contents"][0]["text"], "shop");
    assert!(
        part.entries("prompts/list", "name").await.is_empty() && part.entries("resources/list", "uri").await.is_empty()
    );
    for uri in [COMMON.into(), format!("postern://shop/{COMMON}")] {
        assert!(part.read(&uri).await.json()["error"].is_object());
    }
    assert!(is_unknown(&part.request("prompts/get", json!({ "name": "shop_greet" })).await));
    assert_eq!([library.server.seen("resources/read").len(), library.server.seen("prompts/get").len()], [1, 0]);
}

#[tokio::test]
async fn an_admins_description_is_listed_and_searched_and_vouches_for_no_changed_tool() {
    let classed = format!("{SETS}[tools.shop_add_item]\nclass = 'read'\n");
    let team = Team::with("", &classed).await;
    let mut changed = tool("add_item", "destructive");
    changed["description"] = "Now it wipes".into();
    team.change_tools(json!([changed]), "Now it wipes").await;
    team.gateway.apply_policy(&format!("{classed}description = 'Stocks marmalade.'")).await;
    let listed = async || team.ann.listed("shop_add_item").await;
    eventually("it is listed", async || listed().await["description"] == "Stocks marmalade.").await;
    assert_eq!(listed().await["annotations"]["destructiveHint"], true);
    assert_eq!(found(&team.ann.at("sets/all"), "marmalade").await, ["shop_add_item"]);

    let api = team.gateway.admin_api().await;
    api.ok("POST", "/tools/override", json!({ "tools": ["shop_add_item"], "class": null })).await;
    assert_eq!(
        api.get("/policy").await["policy"]["tools"],
        json!({ "shop_add_item": { "description": "Stocks marmalade." } })
    );
}

#[tokio::test]
async fn a_mistake_in_a_set_is_refused_with_its_line_and_an_idle_pattern_is_warned_of() {
    let gateway = Gateway::stopped("").await;
    for (policy, expected) in [
        ("[toolsets.'a+b']\ntools = '*'", "line 1: toolsets.a+b: a toolset's name"),
        ("[toolsets.a]\ntools = []", "line 2: toolsets.a.tools: can match no tool"),
        ("[toolsets.a]\nsearch = true", "missing field `tools`"),
        ("[tools.board_list_tasks]", "needs `class`, `description` or `open_world`"),
    ] {
        gateway.write("policy.toml", policy);
        let complaint = gateway.fails(&["policy", "apply", "policy.toml"]).await;
        assert!(complaint.contains(expected), "{complaint}");
    }
    gateway.write("policy.toml", "[toolsets.a]\ntools = ['board_*', 'bord_*']");
    let ran = gateway.try_run(&["policy", "apply", "policy.toml"], "").await;
    assert!(ran.stdout.contains("added toolset a") && ran.stderr.contains("names bord_*,"), "{}", ran.stderr);
}

#[tokio::test]
async fn the_console_edits_sets_and_home_gives_each_person_their_sizes() {
    let team = Team::start().await;
    team.gateway.add_user(ROOT, "admin").await;
    team.gateway.add_user(BOB, "viewer").await;
    let mut admin = team.gateway.browser(ROOT).await;
    let mut save = async |fields: &[(&str, &str)]| admin.post("/admin/toolsets", fields).await;
    assert!(save(&[("name", "shops"), ("tools", "shop_*\r\n")]).await.html.contains("Added toolset shops."));
    assert!(save(&[("name", "shops"), ("tools", "*")]).await.html.contains("exists already"));
    assert!(save(&[("name", "shops"), ("tools", "*"), ("base", "false *")]).await.html.contains("has been changed"));
    assert!(save(&[("name", "risky"), ("tools", "shop_delete_item")]).await.html.contains("Added toolset"));
    let refused = save(&[("name", "odd"), ("tools", "<b>")]).await.html;
    assert!(refused.contains("can match no tool") && refused.contains("&#60;b&#62;</textarea>"));

    let home = async |email| team.gateway.browser(email).await.get("/").await.html;
    let (anns, bobs) = (home(ANN).await, home(BOB).await);
    assert!(
        anns.contains("/mcp/sets/shops") && anns.contains("· 3 tools, about 400 tokens") && anns.contains("risky"),
        "{anns}"
    );
    assert!(bobs.contains("· 1 tool, about 200 tokens") && !bobs.contains("risky"), "{bobs}");

    admin.post("/admin/tools/shop_get_item/description", &[("description", "One.\r\nTwo.")]).await;
    assert_eq!(team.ann.listed("shop_get_item").await["description"], "One.\nTwo.");
    admin.post("/admin/toolsets", &[("name", "shops"), ("base", "false shop_*"), ("remove", "true")]).await;
    assert_eq!(team.ann.at("sets/shops").request("tools/list", json!({})).await.status, 404);
}

async fn find(editor: &Editor, arguments: Value) -> Value {
    editor.call("postern_find_tools", arguments).await.ok().clone()
}

async fn found(editor: &Editor, query: &str) -> Vec<String> {
    let found = find(editor, json!({ "query": query, "limit": 50 })).await;
    found["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}
