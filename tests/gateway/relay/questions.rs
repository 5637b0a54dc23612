//! An upstream's elicitation and sampling, and the continuations that carry them.

use serde_json::{Value, json};

use super::Scene;
use crate::harness::*;

fn form(message: &str) -> Value {
    let schema = json!({ "type": "object", "properties": { "say": { "type": "string" } } });
    json!({ "method": "elicitation/create", "params": { "message": message, "requestedSchema": schema } })
}

fn sampling(prompt: &str) -> Value {
    json!({ "method": "sampling/createMessage", "params": { "messages": [], "systemPrompt": prompt, "maxTokens": 9 } })
}

fn filled(text: &str) -> Value {
    json!({ "action": "accept", "content": { "say": text } })
}

fn sampled(text: &str) -> Value {
    json!({ "role": "assistant", "model": "any", "content": { "type": "text", "text": text } })
}

fn asking(name: &str, questions: &[Value]) -> Value {
    json!({ "name": name, "arguments": { "questions": questions } })
}

async fn able(editor: &Editor, era: Era) -> Editor {
    editor.in_era(era).declaring(json!({ "elicitation": {}, "sampling": {} })).await
}

#[tokio::test]
async fn questions_reach_only_their_caller_when_two_users_overlap() {
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        shop.asks("get_item");
        let bob = team.gateway.editor(BOB, "viewer").await;
        for era in ERAS {
            let mut calls = Vec::new();
            for (editor, who) in [(&team.ann, ANN), (&bob, BOB)] {
                let params = asking("shop_get_item", &[form(who), sampling(who)]);
                calls.push((able(editor, era).await.converse("tools/call", params).await, who));
            }
            for (call, who) in calls.iter_mut().rev() {
                assert_eq!(call.question(), form(who));
                call.answer(&filled(who)).await;
            }
            for (call, who) in &mut calls {
                assert_eq!(call.question(), sampling(who));
                call.answer(&sampled(who)).await;
                assert_eq!(call.result()["structuredContent"]["answers"], json!([filled(who), sampled(who)]));
            }
        }
    }
}

#[tokio::test]
async fn a_question_that_names_no_call_is_put_to_neither_of_two_callers() {
    let Scene { team, shop, .. } = Scene::shared().await;
    let release = shop.server.hold("get_item");
    let ann = able(&team.ann, Era::Legacy).await;
    let bob = able(&team.gateway.editor(BOB, "viewer").await, Era::Modern).await;
    let meanwhile = async {
        shop.server.receives("get_item", 2).await;
        shop.announce(notification("message", json!({ "level": "error", "data": "whose?" }))).await;
        let mut question = form("whose?");
        (question["jsonrpc"], question["id"]) = (json!("2.0"), json!("stray"));
        shop.announce(question).await;
        assert!(shop.server.response_to("stray").await["error"].is_object());
        release.cancel();
    };
    let (anns, bobs, ()) = tokio::join!(ann.call("shop_get_item", "{}"), bob.call("shop_get_item", "{}"), meanwhile);
    for answer in [anns, bobs] {
        assert!(answer.ok().is_object() && !answer.text.contains("whose?"), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_client_is_never_asked_for_what_it_did_not_declare() {
    let link = json!({ "method": "elicitation/create", "params": { "mode": "url", "url": "https://example.com" } });
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        shop.asks("get_item");
        let (forms, samples) = (json!({ "elicitation": {} }), json!({ "sampling": {} }));
        for era in ERAS {
            for (declared, question) in [(&samples, form("?")), (&forms, sampling("?")), (&forms, link.clone())] {
                let editor = team.ann.in_era(era).declaring(declared.clone()).await;
                let answer = editor.request("tools/call", asking("shop_get_item", &[question])).await;
                assert!(answer.messages.len() == 1 && !answer.text.contains("inputRequests"), "{}", answer.text);
                match upstream_era {
                    Era::Legacy => assert_eq!(answer.ok()["answers"][0]["code"], -32601),
                    Era::Modern => {
                        assert_eq!(answer.outcome(), "upstream_error");
                        let meta = shop.server.seen("get_item").pop().unwrap().json["params"]["_meta"].take();
                        let told = &meta["io.modelcontextprotocol/clientCapabilities"];
                        assert_eq!(told.get("sampling"), declared.get("sampling"));
                    }
                }
            }
        }
    }
}

#[tokio::test]
async fn a_continuation_works_once_and_only_for_the_same_grant_and_call() {
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        shop.asks("add_item");
        let ann = able(&team.ann, Era::Modern).await;
        let mut call = ann.converse("tools/call", asking("shop_add_item", &[form("1"), form("2")])).await;
        let refused = async |editor: &Editor, params: Value| {
            let answer = editor.request("tools/call", params).await;
            assert_eq!(answer.json()["error"]["code"], -32602, "{}", answer.text);
        };
        let first = call.continuation(&filled("wrong"));
        refused(&team.ann_with_scope("destructive").await, first.clone()).await;
        refused(&team.gateway.editor(BOB, "editor").await, first.clone()).await;
        // The last is the upstream's own state, which no client may supply.
        for (key, value) in [("arguments", json!({})), ("name", json!("shop_get_item")), ("requestState", json!("[]"))]
        {
            let mut changed = first.clone();
            changed[key] = value;
            refused(&ann, changed).await;
        }

        call.answer(&filled("one")).await;
        refused(&ann, first).await;
        let second = call.continuation(&filled("two"));
        let (a, b) = tokio::join!(ann.request("tools/call", second.clone()), ann.request("tools/call", second));
        let results: Vec<_> = [&a, &b].into_iter().filter_map(|answer| answer.json().get("result")).collect();
        assert_eq!(results.len(), 1, "{} {}", a.text, b.text);
        assert_eq!(results[0]["structuredContent"]["answers"], json!([filled("one"), filled("two")]));
        assert_eq!(shop.server.seen("add_item").len(), if upstream_era == Era::Modern { 3 } else { 1 });
    }
}

#[tokio::test]
async fn all_rounds_of_a_call_have_one_approval_one_quota_charge_and_one_audit_line() {
    for upstream_era in ERAS {
        let scene = Scene::start(upstream_era).await;
        let team = &scene.team;
        scene.shop.asks("delete_item");
        let mut runs = 0;
        for era in ERAS {
            for by_id in [false, true] {
                runs += 1;
                let same = asking("shop_delete_item", &[form(&format!("run {runs}")), sampling("why")]);
                let asked = team.approved(&same["arguments"]).await;
                let named = json!({ "name": "postern_run_approved", "arguments": { "approval_id": asked.id } });
                let params = if by_id { named } else { same.clone() };
                let mut call = able(&team.ann, era).await.converse("tools/call", params).await;
                call.answer(&filled("yes")).await;
                call.answer(&sampled("so")).await;
                assert_eq!(call.result()["structuredContent"]["answers"], json!([filled("yes"), sampled("so")]));
                assert_ne!(team.ask(&same["arguments"]).await, asked, "the approval is spent");
                assert_eq!(scene.spent().await, runs);
            }
        }
        let mut lines = team.gateway.calls("shop_delete_item").await;
        lines.retain(|line| line["outcome"] != "confirmation_required");
        assert_eq!(lines.len(), 4);
        assert!(lines.iter().all(|line| line["outcome"] == "ok" && line["approved_by"] == ANN), "{lines:?}");
    }
}

#[tokio::test]
async fn a_prompt_can_ask_for_input_too() {
    for upstream_era in ERAS {
        let Scene { team, shop, .. } = Scene::start(upstream_era).await;
        shop.asks("greet");
        for era in ERAS {
            let mut get = able(&team.ann, era).await.converse("prompts/get", asking("shop_greet", &[form("?")])).await;
            get.answer(&filled("Ada")).await;
            assert_eq!(get.result()["structuredContent"]["answers"], json!([filled("Ada")]));
        }
        assert_eq!(team.outcomes("prompts/get").await, ["ok", "ok"]);
    }
}

#[tokio::test]
async fn a_question_about_a_call_whose_stream_broke_does_not_reach_the_next_caller() {
    let Scene { team, shop, .. } = Scene::shared().await;
    shop.server.on("add_item", async |_| open_stream().1);
    assert_eq!(able(&team.ann, Era::Legacy).await.call("shop_add_item", "{}").await.outcome(), "outcome_unknown");

    let release = shop.server.hold("get_item");
    let bob = able(&team.gateway.editor(BOB, "viewer").await, Era::Modern).await;
    let meanwhile = async {
        shop.server.receives("get_item", 1).await;
        let mut question = form("for Ann");
        (question["jsonrpc"], question["id"]) = (json!("2.0"), json!("late"));
        shop.announce(question).await;
        assert!(shop.server.response_to("late").await["error"].is_object());
        release.cancel();
    };
    let (answer, ()) = tokio::join!(bob.call("shop_get_item", "{}"), meanwhile);
    assert!(answer.ok().is_object() && !answer.text.contains("for Ann"), "{}", answer.text);
}

#[tokio::test]
async fn a_write_does_not_go_on_for_someone_who_lost_their_role_while_it_waited() {
    let Scene { team, shop, .. } = Scene::start(Era::Modern).await;
    shop.asks("add_item");
    let ann = able(&team.ann, Era::Modern).await;
    let mut call = ann.converse("tools/call", asking("shop_add_item", &[form("which?")])).await;
    team.gateway.run(&["user", "roles", ANN, "viewer"]).await;
    call.answer(&json!({ "action": "accept", "content": {} })).await;
    assert_eq!(call.result()["structuredContent"]["error"]["code"], "outcome_unknown");
    assert_eq!(shop.server.seen("add_item").len(), 1);
}
