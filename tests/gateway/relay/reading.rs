//! Resources, templates, prompts, completion and logs.

use std::future::ready;

use serde_json::{Value, json};

use super::{POLICY, Scene};
use crate::harness::*;

/// The upstream that answered a read.
async fn source(editor: &Editor, uri: &str) -> Value {
    editor.read(uri).await.result()["contents"][0]["text"].clone()
}

fn refusal_code(answer: &Answer) -> &str {
    assert_eq!(answer.json()["error"]["code"], -31000, "{}", answer.text);
    answer.json()["error"]["data"]["error"]["code"].as_str().unwrap()
}

#[tokio::test]
async fn each_listed_resource_and_template_leads_to_its_own_upstream_even_when_two_share_a_uri() {
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        for ann in ERAS.map(|era| team.ann.in_era(era)) {
            let (uris, owners) =
                (ann.entries("resources/list", "uri").await, ann.entries("resources/list", "name").await);
            assert_eq!(owners, ["docs", "docs", "shop", "shop"]);
            for (uri, owner) in uris.iter().zip(owners) {
                assert_eq!(source(&ann, uri).await, owner, "{uri}");
            }
            let templates = ann.entries("resources/templates/list", "uriTemplate").await;
            assert_eq!(templates, ["docs://items/{id}", "shop://items/{id}"]);
            assert_eq!(source(&ann, "docs://items/7").await, "docs");
            assert_eq!(source(&ann, "shop://items/7").await, "shop");
            let unknown = if ann.era == Era::Modern { -32602 } else { -32002 };
            assert_eq!(ann.read("nowhere://x").await.json()["error"]["code"], unknown);

            let own = ann.at("shop");
            assert_eq!(own.entries("resources/list", "uri").await, [COMMON, "shop://about"]);
            assert_eq!(own.entries("resources/templates/list", "uriTemplate").await, ["shop://items/{id}"]);
            assert_eq!(source(&own, COMMON).await, "shop");
        }
        assert_eq!(team.ann.read(COMMON).await.result()["cacheScope"], "private");
        for seen in shop.server.seen("resources/read") {
            let uri = seen.json["params"]["uri"].as_str().unwrap();
            assert!([COMMON, "shop://about", "shop://items/7"].contains(&uri), "{uri}");
            assert!(upstream_era == Era::Legacy || seen.headers["mcp-name"] == uri);
        }
    }
}

#[tokio::test]
async fn prompts_and_completions_reach_their_upstream_under_its_own_names() {
    for upstream_era in ERAS {
        let scene = Scene::start(upstream_era).await;
        let last = |method| scene.shop.server.seen(method).pop().unwrap().json["params"].take();
        for ann in ERAS.map(|era| scene.team.ann.in_era(era)) {
            assert_eq!(ann.entries("prompts/list", "name").await, ["docs_greet", "shop_greet"]);
            assert_eq!(ann.at("shop").entries("prompts/list", "name").await, ["greet"]);
            for (editor, name) in [(ann.clone(), "shop_greet"), (ann.at("shop"), "greet")] {
                let got = editor.request("prompts/get", json!({ "name": name, "arguments": { "who": name } })).await;
                assert_eq!(got.result()["description"], "shop");
                assert!(ann.era == Era::Legacy || got.result()["resultType"] == "complete");
                let sent = last("prompts/get");
                assert_eq!((&sent["name"], &sent["arguments"]["who"]), (&json!("greet"), &json!(name)));

                let prompt = |name| json!({ "type": "ref/prompt", "name": name });
                let template = json!({ "type": "ref/resource", "uri": "shop://items/{id}" });
                for (asked, forwarded) in [(prompt(name), prompt("greet")), (template.clone(), template)] {
                    let params = json!({ "ref": asked, "argument": { "name": "id", "value": "s" } });
                    let completed = editor.request("completion/complete", params).await;
                    assert_eq!(completed.result()["completion"]["values"], json!(["shop"]));
                    assert_eq!(last("completion/complete")["ref"], forwarded);
                }
            }
            assert_eq!(
                ann.request("prompts/get", json!({ "name": "shop_other" })).await.json()["error"]["code"],
                -32602
            );
        }
        assert_eq!(scene.spent().await, 4, "only the gets count");
    }
}

#[tokio::test]
async fn a_role_that_does_not_reach_an_upstream_neither_lists_nor_reads_it() {
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        let bob = team.gateway.editor(BOB, "outsider").await;
        for bob in ERAS.map(|era| bob.in_era(era)) {
            assert_eq!(bob.entries("resources/list", "uri").await, ["docs://about", COMMON]);
            assert_eq!(bob.entries("resources/templates/list", "name").await, ["docs"]);
            assert_eq!(bob.entries("prompts/list", "name").await, ["docs_greet"]);
            assert!(bob.at("shop").entries("resources/list", "uri").await.is_empty());
            let completion = json!({ "ref": { "type": "ref/prompt", "name": "shop_greet" }, "argument": {} });
            for refused in [
                bob.read("shop://about").await,
                bob.read(&format!("postern://shop/{COMMON}")).await,
                bob.at("shop").read(COMMON).await,
                bob.request("prompts/get", json!({ "name": "shop_greet" })).await,
                bob.at("shop").request("prompts/get", json!({ "name": "greet" })).await,
                bob.request("completion/complete", completion).await,
            ] {
                assert_eq!(refusal_code(&refused), "forbidden");
            }
        }
        for method in ["resources/read", "prompts/get", "completion/complete"] {
            assert!(shop.server.seen(method).is_empty(), "{method}");
        }
        assert_eq!(team.outcomes("resources/read").await, ["forbidden"; 6]);
        assert_eq!(team.outcomes("prompts/get").await, ["forbidden"; 4]);
    }
}

#[tokio::test]
async fn reads_and_gets_share_the_quota_with_calls_and_are_on_record() {
    for upstream_era in ERAS {
        let shop = Library::start(upstream_era, "shop").await;
        let team = Team::before(shop.server.clone(), "", &POLICY.replace("50/day", "5/day")).await;
        team.ann.call("shop_get_item", "{}").await.ok();
        let get = json!({ "name": "shop_greet", "arguments": { "who": "Ada" } });
        for ann in ERAS.map(|era| team.ann.in_era(era)) {
            ann.read("shop://about").await.result();
            ann.request("prompts/get", get.clone()).await.result();
        }
        for ann in ERAS.map(|era| team.ann.in_era(era)) {
            for refused in [ann.read("shop://about").await, ann.request("prompts/get", get.clone()).await] {
                assert_eq!(refusal_code(&refused), "rate_limited");
                assert!(refused.json()["error"]["data"]["error"]["retry_after_seconds"].as_u64().unwrap() > 2);
            }
        }
        for (method, arguments) in [("resources/read", json!({ "uri": "shop://about" })), ("prompts/get", get)] {
            assert_eq!(shop.server.seen(method).len(), 2);
            assert_eq!(team.outcomes(method).await, ["ok", "ok", "rate_limited", "rate_limited"]);
            let line = &team.gateway.calls(method).await[0];
            assert_eq!((&line["user"], &line["class"], &line["arguments"]), (&json!(ANN), &json!("read"), &arguments));
        }
    }
}

#[tokio::test]
async fn a_built_in_tool_cannot_be_run_as_a_prompt_or_a_resource() {
    let gateway = Gateway::start("").await;
    let viewer = gateway.editor(BOB, "viewer").await;
    let tool = viewer.at("board").tool_names().await.remove(0);
    for answer in [
        viewer.at("board").request("prompts/get", json!({ "name": tool })).await,
        viewer.at("board").read(&tool).await,
        viewer.read(&format!("postern://board/{tool}")).await,
    ] {
        assert!(answer.json()["error"].is_object(), "{}", answer.text);
    }
}

#[tokio::test]
async fn each_caller_hears_the_logs_of_its_own_call_at_its_own_level() {
    const LEVELS: [&str; 3] = ["debug", "info", "error"];
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        shop.server.on("get_item", move |seen| {
            let (messages, response) = open_stream();
            // A modern server logs only when the request asks it to.
            if upstream_era == Era::Legacy
                || seen.json["params"]["_meta"]["io.modelcontextprotocol/logLevel"].is_string()
            {
                for level in LEVELS {
                    messages
                        .send(notification("message", json!({ "level": level, "data": seen.arguments() })))
                        .unwrap();
                }
            }
            messages.send(json!({ "jsonrpc": "2.0", "id": seen.json["id"], "result": { "content": [] } })).unwrap();
            ready(response)
        });
        let hears = async |era, level: &str, expected: &[&str]| {
            let editor = team.ann.in_era(era).declaring(json!({})).await;
            let mut params = json!({ "name": "shop_get_item", "arguments": { "for": level } });
            match era {
                Era::Legacy => {
                    assert_eq!(editor.request("logging/setLevel", json!({ "level": level })).await.result(), &json!({}))
                }
                Era::Modern => params["_meta"] = json!({ "io.modelcontextprotocol/logLevel": level }),
            }
            let answer = editor.request("tools/call", params).await;
            let logs: Vec<_> = answer.messages.iter().filter_map(|message| message.get("params").cloned()).collect();
            let expected: Vec<_> =
                expected.iter().map(|own| json!({ "level": own, "data": { "for": level } })).collect();
            assert_eq!(logs, expected, "{era:?} to {upstream_era:?}");
        };
        for era in ERAS {
            tokio::join!(hears(era, "debug", &LEVELS), hears(era, "warning", &["error"]), hears(era, "alert", &[]));
        }
        assert_eq!(team.ann.call("shop_get_item", "{}").await.messages.len(), 1, "no level means no logs");
    }
}
