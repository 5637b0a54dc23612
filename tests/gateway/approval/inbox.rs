//! The Approvals page.

use serde_json::{Value, json};

use super::{DELETE, opening_links};
use crate::harness::*;

async fn digest(browser: &mut Browser, base: &str, seen: &str) -> String {
    let request = http().get(format!("{base}/approvals/changes?seen={seen}")).header("x-postern-watching", "true");
    serde_json::from_str::<Value>(&browser.send(request).await.html).unwrap()["digest"].as_str().unwrap().into()
}

#[tokio::test]
async fn several_calls_are_shown_in_full_and_decided_together() {
    let team = Team::start().await;
    let mut browser = team.gateway.browser(ANN).await;
    let long = "x".repeat(5000);
    let asked = [
        team.ask(json!({ "id": 1, "text": long })).await,
        team.ask(r#"{"id":2}"#).await,
        team.ask(r#"{"id":3}"#).await,
    ];
    let large = team.ask(json!({ "text": long.repeat(20) })).await;
    let page = browser.get("/approvals").await;
    assert!(page.html.contains("<title>(4) Approvals") && page.html.contains(&long));
    assert!(
        page.html.contains(&format!("value=\"{} ", asked[0].id))
            && !page.html.contains(&format!("value=\"{}", large.id))
    );

    let bobs = team.gateway.editor(BOB, "editor").await.call("shop_delete_item", "{}").await.asked();
    assert_eq!(
        browser.post("/approvals", &[("decision", "approve"), ("call", &asked[2].id), ("call", &bobs.id)]).await.status,
        404
    );
    assert_eq!(browser.post("/approvals", &[("decision", "approve")]).await.status, 400);
    browser.decide(&asked[1].url, "deny").await;
    let done =
        browser.post("/approvals", &[("decision", "approve"), ("call", &asked[0].id), ("call", &asked[1].id)]).await;
    assert!(
        done.html.contains("Approved 1 call. It was too late for 1 call") && done.html.contains("Take back"),
        "{}",
        done.html
    );
    assert_eq!(team.ann.run_approved(&asked[0]).await.outcome(), "ok");
    assert_eq!(team.ann.run_approved(&asked[1]).await.outcome(), "declined");
    assert_eq!(team.ask(r#"{"id":3}"#).await, asked[2]);
}

#[tokio::test]
async fn nothing_is_approved_together_once_what_one_call_would_lose_has_changed() {
    let team = Team::start().await;
    team.ann.call("board_create_task", json!({ "title": "Old" })).await.ok();
    let (card, item) =
        (team.ann.call("board_delete_task", json!({ "id": "T-001" })).await.asked(), team.ask("{}").await);
    let mut browser = team.gateway.browser(ANN).await;
    let ticked =
        |page: Page| page.html.split('"').find(|part| part.starts_with(&format!("{} ", card.id))).unwrap().to_owned();
    let stale = ticked(browser.get("/approvals").await);
    team.ann.call("board_update_task", json!({ "id": "T-001", "title": "New" })).await.ok();
    let fresh = ticked(browser.get("/approvals").await);
    for (shown, said) in [(stale, "Nothing was decided"), (fresh, "Approved 2 calls.")] {
        let page = browser.post("/approvals", &[("decision", "approve"), ("call", &item.id), ("call", &shown)]).await;
        assert!(page.html.contains(said), "{}", page.html);
    }
    team.ann.run_approved(&card).await.ok();
}

#[tokio::test]
async fn while_the_page_is_open_a_call_waits_there_and_the_editor_is_asked_nothing() {
    let team = Team::start().await;
    let (mut browser, base) = (team.gateway.browser(ANN).await, &team.gateway.url);
    for era in ERAS {
        let editor = opening_links(&team.ann, era).await;
        let seen = digest(&mut browser, base, "").await;
        let deciding = async {
            let is_waiting =
                async || team.ann.own_status().await["pending_approvals"][0]["approval_url"].as_str().map(String::from);
            eventually("the call waits", async || is_waiting().await.is_some()).await;
            eventually("the page is told", async || digest(&mut browser, base, &seen).await != seen).await;
            browser.decide(&is_waiting().await.unwrap(), "approve").await;
        };
        let (answer, ()) = tokio::join!(Answer::to(editor.prepare("tools/call", DELETE)), deciding);
        assert_eq!((&answer.ok()["id"], answer.messages.len()), (&json!(1), 1), "{era:?}");
    }

    let editor = opening_links(&team.ann, Era::Modern).await;
    digest(&mut browser, base, "").await;
    let with_progress = r#"{"name":"shop_delete_item","_meta":{"progressToken":7}}"#;
    let mut events = Events::of(editor.prepare("tools/call", with_progress)).await;
    assert!(events.next().await["params"]["message"].as_str().unwrap().contains("/approvals/"));
    team.gateway.database.run("DELETE FROM approval_watchers").await;
    assert_eq!(events.next().await["result"]["resultType"], "input_required", "the page has been closed");
}
