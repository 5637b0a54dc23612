//! MCP Apps are served whole where a connection has one upstream, and not at all on `/mcp`.

use serde_json::{Value, json};

use crate::harness::*;

const UI: &str = "io.modelcontextprotocol/ui";
const PAGE: &str = "ui://shop/cart.html";

async fn team(era: Era) -> Team {
    let (mut cart, mut poll, mut job) =
        (tool("get_cart", "read"), tool("get_total", "read"), tool("get_report", "read"));
    cart["_meta"] = json!({ "ui": { "resourceUri": PAGE }, "ui/resourceUri": PAGE, "other": 1 });
    poll["_meta"] = json!({ "ui": { "visibility": ["app"] } });
    job["execution"] = json!({ "taskSupport": "required" });
    let shop = Upstream::start(era).await;
    shop.set_tools(json!([cart, poll, job]));
    shop.on("resources/read", async |seen| seen.reply(json!({ "contents": [{ "uri": PAGE, "text": "<p>" }] })));
    Team::before(shop, "", "").await
}

async fn extensions(editor: &Editor) -> Value {
    editor.request("server/discover", json!({})).await.result()["capabilities"]["extensions"].clone()
}

#[tokio::test]
async fn an_app_works_on_its_upstreams_endpoint() {
    for (era, hello) in [(Era::Legacy, "initialize"), (Era::Modern, "tools/list")] {
        let team = team(era).await;
        assert!(team.shop.seen(hello)[0].text.contains(UI));
        let host = team.ann.at("shop").declaring(json!({ "extensions": { UI: {} } })).await;
        assert!(extensions(&host).await[UI].is_object());
        assert_eq!(host.listed("get_cart").await["_meta"]["ui"]["resourceUri"], PAGE);
        assert_eq!(host.listed("get_total").await["_meta"]["ui"]["visibility"], json!(["app"]));
        assert_eq!(host.listed("postern_status").await["_meta"]["ui"]["visibility"], json!(["model"]));
        assert_eq!(host.request("resources/read", json!({ "uri": PAGE })).await.result()["contents"][0]["text"], "<p>");
        host.call("get_total", "{}").await.ok();
        assert_eq!(team.shop.seen("get_total")[0].text.contains(UI), era == Era::Modern);
    }
}

#[tokio::test]
async fn the_endpoint_for_all_has_no_apps() {
    let team = team(Era::Modern).await;
    let host = team.ann.declaring(json!({ "extensions": { UI: {} } })).await;
    assert!(extensions(&host).await.is_null());
    assert_eq!(host.listed("shop_get_cart").await["_meta"], json!({ "other": 1 }));
    assert!(host.listed("shop_get_total").await.is_null());
    assert_eq!(host.call("shop_get_total", "{}").await.json()["error"]["code"], -32602);
    host.call("shop_get_cart", "{}").await.ok();
    assert!(!team.shop.seen("get_cart")[0].text.contains(UI) && team.shop.seen("get_total").is_empty());
}

#[tokio::test]
async fn a_tool_that_runs_only_as_a_task_is_named_and_not_listed() {
    let team = team(Era::Modern).await;
    assert!(
        team.ann.listed("shop_get_report").await.is_null() && team.ann.at("shop").listed("get_report").await.is_null()
    );
    assert!(team.gateway.run(&["status"]).await.contains("get_report: it runs only as a task"));
}
