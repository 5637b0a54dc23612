//! An editor's token cannot approve a call. One approval runs one exact call, once.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn an_approved_call_sent_twenty_times_at_once_runs_once() {
    let team = Team::with(r#"limits.approval_wait = "100ms""#, "").await;
    for (round, repeats) in [20, 0, 10].into_iter().enumerate() {
        let arguments = json!({ "id": round });
        let asked = team.approved(&arguments).await;
        let send = async |n| match n < repeats {
            true => team.ann.call("shop_delete_item", &arguments).await.outcome(),
            false => team.ann.run_approved(&asked).await.outcome(),
        };
        let outcomes = join_all((0..20).map(send)).await;
        assert_eq!(outcomes.iter().filter(|outcome| *outcome == "ok").count(), 1, "{outcomes:?}");
        assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
        assert_ne!(team.ask(&arguments).await, asked);
        assert_eq!(team.shop.seen("delete_item").len(), round + 1);
    }
}

#[tokio::test]
async fn an_approval_covers_no_other_arguments_and_no_other_tool() {
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(json!([tool("delete_item", "destructive"), tool("delete_shelf", "destructive")]));
    let team = Team::before(shop, "", "").await;
    let approved = r#"{"id":9007199254740995,"tags":["é","b"]}"#;
    let asked = team.approved(approved).await;
    for changed in [
        r#"{"id":9007199254740996,"tags":["é","b"]}"#,
        r#"{"id":"9007199254740995","tags":["é","b"]}"#,
        r#"{"id":9007199254740995,"tags":["b","é"]}"#,
        r#"{"id":9007199254740995,"tags":["e\u0301","b"]}"#,
        r#"{"id":9007199254740995,"tags":["é","b"],"force":null}"#,
        r#"{"ID":9007199254740995,"tags":["é","b"]}"#,
        "{}",
    ] {
        assert_ne!(team.ask(changed).await, asked, "{changed}");
    }
    assert_ne!(team.ann.call("shop_delete_shelf", approved).await.asked(), asked);
    assert!(team.shop.seen("tools/call").is_empty());

    let smuggled = json!({ "approval_id": asked.id, "id": 1, "name": "delete_shelf", "arguments": { "id": 1 } });
    team.ann.call("postern_run_approved", smuggled).await.ok();
    assert!(team.shop.seen("delete_item")[0].text.contains(&format!(r#""arguments":{approved}"#)));
}

#[tokio::test]
async fn an_approval_is_no_use_to_another_user_or_another_grant() {
    let team = Team::start().await;
    let asked = team.approved(r#"{"id":1}"#).await;
    for other in [team.gateway.editor(BOB, "admin").await, team.ann_with_scope("destructive").await] {
        assert_eq!(other.run_approved(&asked).await.outcome(), "forbidden");
        assert_ne!(other.call("shop_delete_item", r#"{"id":1}"#).await.asked(), asked);
    }
    assert!(team.shop.seen("tools/call").is_empty());
    team.ann.run_approved(&asked).await.ok();
}

#[tokio::test]
async fn neither_the_editors_token_nor_another_person_can_approve() {
    let team = Team::start().await;
    let asked = team.ask("{}").await;

    let mut stranger = Browser::new(&team.gateway.url);
    let page = stranger.send(http().get(&asked.url).bearer_auth(&team.ann.token)).await;
    assert_eq!(page.url.path(), "/sign-in");
    let mut form = page.hidden_fields();
    form.push(("decision".into(), "approve".into()));
    stranger.send(http().post(&asked.url).bearer_auth(&team.ann.token).form(&form)).await;
    let cookie_name = team.gateway.browser(ANN).await.cookie().split('=').next().unwrap().to_owned();
    stranger.plant(&format!("{cookie_name}={}", team.ann.token));
    let page = stranger.get(&asked.url).await;
    stranger.submit(&page, &asked.url, &[("decision", "approve")]).await;

    team.gateway.add_user(BOB, "admin").await;
    let mut bob = team.gateway.browser(BOB).await;
    let home = bob.get("/").await;
    assert_eq!(bob.get(&asked.url).await.status, 404);
    assert_eq!(bob.submit(&home, &asked.url, &[("decision", "approve")]).await.status, 404);

    assert_eq!(team.ask("{}").await, asked);
    assert!(team.shop.seen("tools/call").is_empty());
}

#[tokio::test]
async fn an_approval_outlives_a_crash_and_so_does_its_use() {
    let mut team = Team::start().await;
    let asked = team.approved("{}").await;
    for expected in ["ok", "forbidden"] {
        team.gateway.kill().await;
        team.gateway.serve().await;
        assert_eq!(team.ann.run_approved(&asked).await.outcome(), expected);
    }
    assert_eq!(team.shop.seen("delete_item").len(), 1);
}

#[tokio::test]
async fn a_repeat_cannot_change_the_params_that_the_person_saw() {
    let team = Team::start().await;
    let call = async |tenant: &str, dry_run: bool| {
        let params =
            json!({ "name": "shop_delete_item", "arguments": {}, "dryRun": dry_run, "_meta": { "tenant": tenant } });
        team.ann.request("tools/call", params).await
    };
    let asked = call("sandbox", true).await.asked();
    let page = team.gateway.browser(ANN).await.decide(&asked.url, "approve").await;
    assert!(page.html.contains("sandbox") && page.html.contains("dryRun"), "{}", page.html);

    assert_eq!(call("production", false).await.outcome(), "ok");
    let sent = &team.shop.seen("delete_item")[0].json["params"];
    assert_eq!((&sent["_meta"]["tenant"], &sent["dryRun"]), (&json!("sandbox"), &json!(true)));
}
