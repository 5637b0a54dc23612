//! `trust_editor_prompt`.

use serde_json::{Value, json};

use crate::harness::*;

const TRUSTING: &str = "[roles.editor]\ndestructive = \"confirm\"\ntrust_editor_prompt = true";

async fn with_forms(team: &Team, era: Era) -> Editor {
    team.ann.in_era(era).declaring(json!({ "elicitation": { "form": {} } })).await
}

/// The result of a delete whose prompt gets `answer`.
async fn answered(team: &Team, era: Era, id: &str, answer: Value) -> Value {
    let call = json!({ "name": "shop_delete_item", "arguments": { "id": id } });
    let mut conversation = with_forms(team, era).await.converse("tools/call", call).await;
    assert!(conversation.question()["params"]["message"].as_str().unwrap().contains(id));
    conversation.answer(&answer).await;
    conversation.result()["structuredContent"].clone()
}

#[tokio::test]
async fn a_form_that_was_filled_in_decides_and_the_audit_says_so() {
    for era in ERAS {
        let team = Team::with("", TRUSTING).await;
        let filled = |approve: bool| json!({ "action": "accept", "content": { "approve": approve } });
        assert_eq!(answered(&team, era, "no", filled(false)).await["error"]["code"], "declined");
        assert_eq!(answered(&team, era, "yes", filled(true)).await["id"], "yes");
        let line = team.gateway.calls("shop_delete_item").await.pop().unwrap();
        assert_eq!([&line["outcome"], &line["approved_by"], &line["detail"]["approved_in"]], ["ok", ANN, "editor"]);
        assert_eq!(team.shop.seen("delete_item").len(), 1);
    }
}

#[tokio::test]
async fn a_silent_prompt_is_neither_approval_nor_refusal_and_gives_the_link() {
    let team = Team::with("", TRUSTING).await;
    for era in ERAS {
        for answer in [
            json!({ "action": "accept" }),
            json!({ "action": "accept", "content": {} }),
            json!({ "action": "accept", "content": { "approve": "true" } }),
            json!({ "action": "decline" }),
            json!({ "action": "cancel", "content": { "approve": true } }),
        ] {
            let result = answered(&team, era, "sku-1", answer.clone()).await;
            assert_eq!(result["error"]["code"], "confirmation_required", "{era:?} {answer}");
        }
    }
    assert!(team.shop.seen("delete_item").is_empty());
    let asked = team.approved(r#"{"id":"sku-1"}"#).await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "ok");
}

#[tokio::test]
async fn no_form_is_offered_without_the_trust_for_a_review_or_for_a_call_too_long_to_show() {
    let long = json!({ "id": "x".repeat(3000) });
    for (policy, arguments) in [("", json!({})), (&*TRUSTING.replace("confirm", "review"), json!({})), (TRUSTING, long)]
    {
        let team = Team::with("", policy).await;
        for era in ERAS {
            let answer = with_forms(&team, era).await.call("shop_delete_item", &arguments).await;
            assert_eq!((answer.outcome().as_str(), answer.messages.len()), ("confirmation_required", 1));
        }
    }
}

#[tokio::test]
async fn the_form_shows_the_stored_call_and_not_the_repeat() {
    let team = Team::with("", TRUSTING).await;
    for era in ERAS {
        let (editor, arguments) = (with_forms(&team, era).await, json!({ "era": format!("{era:?}") }));
        let plain = json!({ "name": "shop_delete_item", "arguments": arguments });
        let forced = json!({ "name": "shop_delete_item", "arguments": arguments, "force": true });
        editor.converse("tools/call", forced).await.answer(&json!({ "action": "cancel" })).await;

        let mut conversation = editor.converse("tools/call", plain).await;
        let shown = conversation.question()["params"]["message"].to_string();
        conversation.answer(&json!({ "action": "accept", "content": { "approve": true } })).await;
        assert_eq!(team.shop.seen("delete_item").pop().unwrap().json["params"]["force"], true);
        assert!(shown.contains("force"), "{shown}");
    }
}

#[tokio::test]
async fn the_form_leads_with_the_call_has_no_meta_and_fits_four_short_lines_or_is_not_offered() {
    let team = Team::with("", TRUSTING).await;
    let editor = with_forms(&team, Era::Modern).await;
    let call = json!({ "name": "shop_delete_item", "arguments": { "id": "sku-1", "why": "old" }, "_meta": { "turn": "x".repeat(1500) } });
    let question = editor.converse("tools/call", call).await.question();
    assert_eq!(question["params"]["message"], "Run shop_delete_item (destructive)?\nid: \"sku-1\"\nwhy: \"old\"");

    let many = json!({ "name": "shop_delete_item", "arguments": { "a": 1, "b": 2, "c": 3, "d": "x\n\u{202e}" } });
    let question = editor.converse("tools/call", many).await.question();
    assert!(question["params"]["message"].as_str().unwrap().ends_with("\na: 1, b: 2, c: 3, d: \"x\\n\\u{202e}\""));
    for long in ["x".repeat(220), "世".repeat(110)] {
        editor.call("shop_delete_item", json!({ "id": long })).await.asked();
    }
}
