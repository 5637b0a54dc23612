//! `allow_for`.

use serde_json::{Value, json};

use crate::harness::*;

pub const ALLOWING: &str =
    "[roles.editor]\nread = 'allow'\nwrite = 'allow'\ndestructive = 'confirm'\nallow_for = '1h'\n";
const BRIEFLY: (&str, &str) = ("allow_for", "15m");
const ASKS: &str = "confirmation_required";

pub fn taking(name: &str, arguments: &[&str]) -> Value {
    let mut tool = tool(name, "destructive");
    tool["inputSchema"]["properties"] = arguments.iter().map(|name| (*name, json!({}))).collect();
    tool
}

/// Presses each End button on the home page.
pub async fn end_all(browser: &mut Browser) {
    let home = browser.get("/").await;
    for action in home.html.split('"').filter(|part| part.starts_with("/account/allowances/")) {
        assert_eq!(browser.submit(&home, action, &[]).await.status, 200);
    }
}

async fn team() -> (Team, Browser) {
    let team = Team::with("", ALLOWING).await;
    let browser = team.gateway.browser(ANN).await;
    (team, browser)
}

async fn delete(editor: &Editor, id: u32) -> String {
    editor.call("shop_delete_item", json!({ "id": id })).await.outcome()
}

#[tokio::test]
async fn calls_run_under_an_allowance_and_are_counted_and_audited_until_it_is_ended_on_any_replica() {
    let (team, mut browser) = team().await;
    let replica = team.gateway.replica().await;
    let elsewhere = replica.editor_with(&team.ann.token);
    team.allow(&mut browser, r#"{"id":1}"#, &[BRIEFLY]).await;
    assert_eq!([delete(&team.ann, 2).await, delete(&elsewhere, 3).await], ["ok", "ok"]);
    assert!(browser.get("/").await.html.contains("2 calls so far"));
    assert_eq!(team.ann.own_status().await["allowances"][0]["tools"], json!(["shop_delete_item"]));

    team.gateway.add_user(BOB, "admin").await;
    let given = team.events("allowance.given").await.pop().unwrap();
    let end = format!("/account/allowances/{}/end", given["detail"]["allowance_id"].as_str().unwrap());
    assert_eq!(team.gateway.browser(BOB).await.post(&end, &[]).await.status, 404);
    end_all(&mut browser).await;
    assert_eq!([delete(&elsewhere, 4).await, delete(&team.ann, 5).await], [ASKS, ASKS]);

    for line in &team.gateway.calls("shop_delete_item").await[2..4] {
        assert_eq!(
            [&line["approved_by"], &line["detail"]["allowance_id"]],
            [&json!(ANN), &given["detail"]["allowance_id"]]
        );
    }
    let ended = team.events("allowance.ended").await.pop().unwrap();
    assert_eq!([&ended["user"], &ended["detail"]["calls"]], [&json!(ANN), &json!(2)]);
}

#[tokio::test]
async fn no_allowance_is_given_unasked_past_the_roles_limit_or_without_the_role() {
    let (team, mut browser) = team().await;
    let asked = team.ask(r#"{"id":1}"#).await;
    let page = browser.get(&asked.url).await;
    assert!(
        page.html.contains("Allow for 1 hour") && !page.html.contains(" checked") && !page.html.contains(" selected")
    );
    for fields in [
        &[("allow_for", "61m")][..],
        &[("allow_for", "0s")],
        &[("allow_for", "soon")],
        &[BRIEFLY, ("allow_same", "other")],
    ] {
        assert_eq!(browser.submit(&page, &asked.url, fields).await.status, 400, "{fields:?}");
    }
    browser.fill(&page, page.url.path(), &[("decision", "approve")]).await;
    assert_eq!([delete(&team.ann, 1).await, delete(&team.ann, 2).await], ["ok", ASKS]);

    let reviewed = "[roles.reviewed]\ndestructive = 'review'\nreviewers = ['editor']\nallow_for = '1h'";
    let api = team.gateway.admin_api().await;
    team.gateway.apply_policy(&format!("{ALLOWING}{reviewed}")).await;
    let bob = team.gateway.editor(BOB, "reviewed").await;
    let root = team.gateway.editor_with(&team.gateway.run(&["token", "create", ROOT]).await);
    eventually("the role is known", async || {
        api.get("/policy").await.to_string().contains("reviewed")
            && bob.tool_names().await.contains(&"shop_delete_item".into())
    })
    .await;
    for (editor, mut decider) in [(bob, browser), (root, team.gateway.browser(ROOT).await)] {
        let asked = editor.call("shop_delete_item", "{}").await.asked();
        assert!(!decider.get(&asked.url).await.html.contains("allow_for"));
        assert_eq!(decider.post(&asked.url, &[("decision", "approve"), BRIEFLY]).await.status, 400);
    }
    assert!(team.events("allowance.given").await.is_empty());
}

#[tokio::test]
async fn a_waiting_call_runs_once_under_a_new_allowance_and_a_denied_one_does_not() {
    let (team, mut browser) = team().await;
    let (waiting, denied) = (team.ask(r#"{"id":1}"#).await, team.ask(r#"{"id":2}"#).await);
    browser.decide(&denied.url, "deny").await;
    let (ran, ()) = tokio::join!(team.ann.run_approved(&waiting), team.allow(&mut browser, "{}", &[BRIEFLY]));
    assert_eq!(ran.ok()["id"], 1);
    assert_eq!(team.ann.run_approved(&waiting).await.outcome(), "forbidden");
    assert_eq!(delete(&team.ann, 2).await, "declined");
    assert!(browser.get(&waiting.url).await.html.contains("has run under an allowance"));
    assert_eq!(team.shop.seen("delete_item").len(), 2);
}

#[tokio::test]
async fn taking_an_approval_back_ends_its_allowance_and_so_does_an_end_during_a_retry() {
    let (team, mut browser) = team().await;
    let asked = team.ask(r#"{"id":1}"#).await;
    browser.post(&asked.url, &[BRIEFLY]).await;
    assert_eq!(delete(&team.ann, 2).await, "ok");
    browser.decide(&asked.url, "deny").await;
    assert_eq!(delete(&team.ann, 3).await, ASKS);

    team.allow(&mut browser, "{}", &[BRIEFLY]).await;
    let release = team.shop.rate_limit_once("delete_item", 1);
    let ending = async {
        team.shop.receives("delete_item", 3).await;
        end_all(&mut browser).await;
        release.cancel();
    };
    assert_eq!(tokio::join!(delete(&team.ann, 4), ending).0, ASKS);
    assert_eq!(team.shop.seen("delete_item").len(), 3);
}

#[tokio::test]
async fn an_allowance_for_an_upstream_covers_the_tools_that_it_had_and_that_take_the_bound_arguments() {
    let (team, mut browser) = team().await;
    let mut tools =
        vec![taking("delete_item", &["shelf"]), taking("drop_shelf", &["shelf"]), taking("burn_all", &["why"])];
    team.change_tools(json!(tools), "burn_all").await;
    let stale = browser.get(&team.ask("{}").await.url).await;
    team.allow(&mut browser, r#"{"shelf":"a"}"#, &[BRIEFLY, ("allow_upstream", "true"), ("allow_same", "shelf")]).await;
    tools.push(taking("purge_shelf", &["shelf"]));
    team.change_tools(json!(tools), "purge_shelf").await;
    for (tool, outcome) in [("shop_drop_shelf", "ok"), ("shop_burn_all", ASKS), ("shop_purge_shelf", ASKS)] {
        assert_eq!(team.ann.call(tool, r#"{"shelf":"a"}"#).await.outcome(), outcome, "{tool}");
    }
    let refused = browser.submit(&stale, stale.url.path(), &[BRIEFLY, ("allow_upstream", "true")]).await;
    assert!(refused.html.contains("Nothing was approved"), "the page had not named the new tool");
}

#[tokio::test]
async fn an_allowance_bound_to_a_board_does_not_reach_another_through_a_cards_address() {
    let (team, mut browser) = team().await;
    let mut cards = Vec::new();
    for board in ["ops", "hr"] {
        team.ann.call("board_create_board", json!({ "name": board })).await.ok();
        for _ in 0..2 {
            cards.push(
                team.ann.call("board_create_task", json!({ "board": board, "title": "Plan" })).await.ok().clone(),
            );
        }
    }
    let delete = async |id: &Value| team.ann.call("board_delete_task", json!({ "board": "ops", "id": id })).await;
    browser.post(&delete(&cards[0]["id"]).await.asked().url, &[BRIEFLY, ("allow_same", "board")]).await;
    delete(&cards[1]["id"]).await.ok();
    assert!(cards[2]["url"].is_string());
    assert_eq!(delete(&cards[2]["url"]).await.outcome(), ASKS);
}

#[tokio::test]
async fn disabling_a_person_or_revoking_a_grant_ends_its_allowances_for_good() {
    let (team, mut browser) = team().await;
    team.allow(&mut browser, "{}", &[BRIEFLY]).await;
    let api = team.gateway.admin_api().await;
    for disabled in [true, false] {
        api.ok("PATCH", &format!("/people/{ANN}"), json!({ "disabled": disabled })).await;
    }
    assert_eq!(delete(&team.ann, 1).await, ASKS);

    let mut browser = team.gateway.browser(ANN).await;
    team.allow(&mut browser, "{}", &[BRIEFLY]).await;
    team.gateway.run(&["token", "revoke", &team.ann.token]).await;
    assert!(!browser.get("/").await.html.contains("Allowed for a while"));
    team.gateway.run(&["user", "remove", ANN]).await;
}

#[tokio::test]
async fn the_role_page_sets_both_keys_and_a_policy_that_could_not_work_is_refused() {
    let gateway = Gateway::start("").await;
    gateway.add_user(ROOT, "admin").await;
    let mut admin = gateway.browser(ROOT).await;
    let mut save = async |fields: &[(&str, &str)]| {
        let page = admin.get("/admin/roles/edit?name=editor").await;
        admin.fill(&page, "/admin/roles/edit", &[fields, &[("action", "save")]].concat()).await.html
    };
    assert!(save(&[("allow_for", "90m"), ("approve_with", "passkey")]).await.contains("passkeys need a host name"));
    save(&[]).await;
    let stored = gateway.run(&["policy", "export"]).await;
    assert!(stored.contains("allow_for = \"1h 30m\"\napprove_with = \"passkey\""), "{stored}");
    assert!(save(&[("trust_editor_prompt", "true")]).await.contains("cannot use a passkey"));
    for wrong in ["allow_for = '0s'", "allow_for = 'a while'", "approve_with = 'fingerprint'"] {
        gateway.write("wrong.toml", &format!("[roles.a]\n{wrong}"));
        assert!(gateway.fails(&["policy", "apply", "wrong.toml"]).await.contains(wrong.split(' ').next().unwrap()));
    }
}
