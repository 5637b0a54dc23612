//! Looking at tools, accepting them and overriding their classes, in the console and the API.

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::*;

struct Scene {
    team: Team,
    api: Api,
    root: Browser,
    /// A viewer.
    bob: Editor,
}

/// A read by Postern's guess alone.
fn guessed(name: &str, description: &str) -> Value {
    json!({ "name": name, "description": description, "inputSchema": { "type": "object" } })
}

impl Scene {
    async fn start(tools: Value) -> Scene {
        let shop = Upstream::start(Era::Modern).await;
        shop.set_tools(tools);
        let team = Team::before(shop, "builtin = []", "").await;
        let (api, bob) = (team.gateway.admin_api().await, team.gateway.editor(BOB, "viewer").await);
        Scene { root: team.gateway.browser(ROOT).await, team, api, bob }
    }

    async fn offer(&self, tools: Value) {
        self.team.shop.set_tools(tools);
        self.api.ok("POST", "/upstreams/shop/test", Value::Null).await;
    }

    /// Posts the list's form, with every one of its hidden digests.
    async fn press(&mut self, page: &Page, fields: &[(&str, &str)]) -> Page {
        let shown = Regex::new(r#"name="shown" value="([^"]*)""#).unwrap();
        let shown = shown.captures_iter(&page.html).map(|found| ("shown", found.extract::<1>().1[0]));
        self.root.submit(page, "/admin/tools", &Vec::from_iter(shown.chain(fields.iter().copied()))).await
    }

    async fn readable(&self) -> Vec<String> {
        self.bob.tool_names().await.into_iter().filter(|name| name.starts_with("shop_")).collect()
    }

    async fn last(&self, event: &str) -> Value {
        self.team.gateway.audit().await.into_iter().rfind(|line| line["event"] == event).unwrap()
    }
}

#[tokio::test]
async fn guessed_reads_are_accepted_one_or_many_at_a_time() {
    let mut scene = Scene::start(["list_a", "list_b", "list_c"].map(|name| guessed(name, "Lists items.")).into()).await;
    let page = scene.root.get("/admin/tools?show=waiting").await;
    assert!(page.html.contains("counts as a write until an admin accepts"), "{}", page.html);
    assert_eq!(scene.press(&page, &[("action", "accept")]).await.status, 400);
    assert!(scene.readable().await.is_empty());

    let page = scene.press(&page, &[("action", "accept"), ("tool", "shop_list_b")]).await;
    assert_eq!(scene.readable().await, ["shop_list_b"]);
    let line = scene.last("tools.accepted").await;
    assert_eq!(line["user"], ROOT);
    assert_eq!([&line["detail"]["before"]["shop_list_b"], &line["detail"]["after"]["shop_list_b"]], ["write", "read"]);

    assert!(scene.press(&page, &[("action", "accept-shown")]).await.html.contains("Accepted 2 tools."));
    assert_eq!(scene.readable().await.len(), 3);
    assert!(scene.root.get("/admin/tools?show=waiting").await.html.contains("Nothing is waiting"));
}

#[tokio::test]
async fn a_change_shows_as_a_diff_and_only_what_was_shown_is_accepted() {
    let mut scene = Scene::start(json!([tool("item", "destructive")])).await;
    let mut item = tool("item", "read");
    scene.offer(json!([item, guessed("list_a", "Lists items.")])).await;
    let (page, listed) = (scene.root.get("/admin/tools").await, scene.api.get("/tools/shop_item").await);
    assert!(page.html.contains("annotations.readOnlyHint") && page.html.contains("Accepting makes it read"));
    let difference = json!({ "path": "annotations.destructiveHint", "before": true, "after": false });
    assert_eq!((&listed["class"], &listed["definitions"][0]["differences"][0]), (&json!("destructive"), &difference));

    item["description"] = "Something else.".into();
    scene.offer(json!([item, guessed("list_a", "Lists items.")])).await;
    let refused = scene.press(&page, &[("action", "accept-shown")]).await;
    assert!(refused.status == 400 && refused.html.contains("Something else."), "{}", refused.html);
    let acceptance = |tool: &Value| json!({ "tools": [{ "name": tool["name"], "digest": tool["digest"] }] });
    assert_eq!(scene.api.send("POST", "/tools/accept", acceptance(&listed)).await.0, 400);
    assert!(scene.readable().await.is_empty());

    let accepted = scene.api.ok("POST", "/tools/accept", acceptance(&scene.api.get("/tools/shop_item").await)).await;
    assert_eq!(accepted["accepted"], json!(["shop_item"]));
    scene.bob.call("shop_item", "{}").await.ok();
}

#[tokio::test]
async fn an_override_is_a_change_to_the_policy() {
    let mut scene = Scene::start(json!([tool("get_a", "read"), tool("get_b", "read")])).await;
    let page = scene.root.get("/admin/tools").await;
    let both = [("action", "override"), ("class", "destructive"), ("tool", "shop_get_a"), ("tool", "shop_get_b")];
    assert!(scene.press(&page, &both).await.html.contains("Set 2 tools to destructive."));
    assert!(scene.readable().await.is_empty());
    scene.team.ann.call("shop_get_a", "{}").await.asked();
    assert!(scene.team.gateway.run(&["policy", "export"]).await.contains("shop_get_b"));
    let line = scene.last("policy.applied").await;
    assert!(line["user"] == ROOT && line["detail"]["after"].to_string().contains("shop_get_a"), "{line}");

    let one = scene.root.get("/admin/tools/shop_get_a").await;
    scene.root.submit(&one, one.url.path(), &[("action", "override"), ("class", "auto")]).await;
    assert_eq!(scene.readable().await, ["shop_get_a"]);

    for (body, status) in [
        (json!({ "tools": ["shop_get_b", "shop_typo"], "class": "read" }), 404),
        (json!({ "tools": ["shop_get_b"], "class": "harmless" }), 400),
        (json!({ "tools": ["shop_get_b"] }), 400),
    ] {
        assert_eq!(scene.api.send("POST", "/tools/override", body).await.0, status);
    }
    assert_eq!(scene.readable().await, ["shop_get_a"]);
    scene.api.ok("POST", "/tools/override", json!({ "tools": ["shop_get_b"], "class": null })).await;
    assert_eq!(scene.readable().await.len(), 2);
}

#[tokio::test]
async fn a_long_list_is_filtered_and_paged_and_a_whole_page_can_be_accepted() {
    let reads = (0..120).map(|number| guessed(&format!("list_{number:03}"), "Lists items."));
    let mut scene = Scene::start(reads.chain([tool("delete_item", "destructive")]).collect()).await;
    for (query, total, shown) in [
        ("", 121, 100),
        ("waiting=true&offset=100", 120, 20),
        ("class=destructive", 1, 1),
        ("name=LIST_11&limit=3", 10, 3),
        ("upstream=other", 0, 0),
    ] {
        let page = scene.api.get(&format!("/tools?{query}")).await;
        assert_eq!((&page["total"], page["tools"].as_array().unwrap().len()), (&json!(total), shown), "{query}");
    }
    let past_the_end = scene.root.get(&format!("/admin/tools?offset={}", usize::MAX)).await;
    assert!(past_the_end.html.contains("101 to 121 of 121 tools"), "{}", past_the_end.html);
    let first = scene.root.get("/admin/tools?show=waiting").await;
    assert!(scene.press(&first, &[("action", "accept-shown")]).await.html.contains("Accepted 100 tools."));
}

#[tokio::test]
async fn hostile_text_in_a_tool_stays_text() {
    const HOSTILE: &str = "\"'></pre><img/src=x/onerror=alert(1)>\u{202e}";
    let tools = |description: &str| {
        let mut hostile = guessed(&format!("list_{HOSTILE}"), description);
        hostile["inputSchema"]["properties"] = json!({ description: { "type": "string" } });
        json!([hostile, { "name": HOSTILE, "inputSchema": { "type": "array" } }])
    };
    let mut scene = Scene::start(tools(&format!("Lists {HOSTILE}"))).await;
    scene.offer(tools(&format!("Still lists {HOSTILE}"))).await;
    let name = scene.api.get("/tools").await["tools"][0]["name"].take();
    let own_page = format!("/admin/tools/{}", name.as_str().unwrap());
    for address in ["/admin/tools", &own_page, "/admin/upstreams/shop"] {
        let html = scene.root.get(address).await.html;
        assert!(html.contains("&#60;img/src=x") && !html.contains("<img/"), "{address}: {html}");
        assert!(!html.contains('\u{202e}') && !html.contains("\"'>"), "{address}: {html}");
    }
    assert!(scene.root.get(&own_page).await.html.contains("<mark>U+202E</mark>"));
}

#[tokio::test]
async fn the_openapi_document_has_the_routes_and_every_schema_that_they_name() {
    let document = Gateway::start("").await.api_with("").get("/openapi.json").await;
    for path in ["upstreams", "upstreams/{name}", "upstreams/{name}/test", "tools", "tools/accept", "tools/override"] {
        assert!(document["paths"][format!("/api/v1/{path}")].is_object(), "{path}");
    }
    for named in Regex::new(r##""#(/components/[^"]+)""##).unwrap().captures_iter(&document.to_string()) {
        assert!(document.pointer(&named[1]).is_some(), "{}", &named[1]);
    }
}
