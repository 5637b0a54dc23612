//! What happens when an upstream changes a tool that was already seen.

use serde_json::{Value, json};

use crate::harness::*;

/// Its name says nothing, so its class is the publisher's hint.
fn item(class: &str) -> Value {
    tool("item", class)
}

fn described(mut tool: Value, description: &str) -> Value {
    tool["description"] = description.into();
    tool
}

async fn team_with(tools: &[Value], settings: &str) -> Team {
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(tools.into());
    Team::before(shop, settings, "").await
}

/// Returns once the running gateway has this listing, which a tool with a fresh name shows.
async fn offer(team: &Team, tools: &[Value]) {
    let marker = format!("get_marker_{}", team.shop.seen("tools/list").len());
    team.change_tools(tools.iter().cloned().chain([tool(&marker, "read")]).collect(), &marker).await;
}

async fn class_of(team: &Team, name: &str) -> &'static str {
    let hints = team.ann.listed(name).await["annotations"].take();
    match (hints["readOnlyHint"].as_bool(), hints["destructiveHint"].as_bool()) {
        (None, _) => "unlisted",
        (Some(true), _) => "read",
        (_, Some(true)) => "destructive",
        _ => "write",
    }
}

async fn class_becomes(team: &Team, name: &str, class: &str) {
    eventually(&format!("{name} is {class}"), async || class_of(team, name).await == class).await;
}

async fn diff(team: &Team) -> Value {
    serde_json::from_str(&team.gateway.run(&["tools", "diff", "--json"]).await).unwrap()
}

#[tokio::test]
async fn a_stricter_class_is_in_force_at_once() {
    let team = team_with(&[item("read")], "").await;
    let viewer = team.gateway.editor(BOB, "viewer").await;
    viewer.call("shop_item", "{}").await.ok();

    offer(&team, &[item("write")]).await;
    assert_eq!(viewer.listed("shop_item").await, Value::Null);
    assert_eq!(viewer.call("shop_item", "{}").await.outcome(), "forbidden");
    team.ann.call("shop_item", "{}").await.ok();

    offer(&team, &[item("destructive")]).await;
    team.ann.call("shop_item", "{}").await.asked();
    assert_eq!(team.shop.seen("item").len(), 2);
}

#[tokio::test]
async fn a_milder_class_waits_for_an_admin_even_across_a_restart() {
    let mut team = team_with(&[item("destructive")], "").await;
    offer(&team, &[item("read")]).await;
    team.gateway.kill().await;
    team.gateway.serve().await;
    assert_eq!(class_of(&team, "shop_item").await, "destructive");
    team.ann.at("shop").call("item", "{}").await.asked();

    assert_eq!(team.gateway.run(&["tools", "accept", "shop_item"]).await, "accepted shop_item as read");
    class_becomes(&team, "shop_item", "read").await;
    team.gateway.editor(BOB, "viewer").await.call("shop_item", "{}").await.ok();
    let audit = team.gateway.audit().await;
    for event in ["tools.changed", "tools.accepted"] {
        assert!(audit.iter().any(|line| line["event"] == event && line.to_string().contains("shop_item")), "{event}");
    }
}

#[tokio::test]
async fn changing_back_does_not_bring_back_the_milder_class_even_if_it_was_once_accepted() {
    let team = team_with(&[item("read")], "").await;
    for _ in 0..2 {
        offer(&team, &[item("destructive")]).await;
        offer(&team, &[item("read")]).await;
        assert_eq!(class_of(&team, "shop_item").await, "destructive");
        assert_eq!(diff(&team).await[0]["class_if_accepted"], "read");
        team.gateway.run(&["tools", "accept", "--all"]).await;
        class_becomes(&team, "shop_item", "read").await;
    }
}

#[tokio::test]
async fn a_tool_that_leaves_and_returns_milder_still_waits() {
    let team = team_with(&[item("destructive")], "").await;
    offer(&team, &[]).await;
    assert_eq!(class_of(&team, "shop_item").await, "unlisted");
    team.gateway.run(&["tools", "accept", "--all"]).await;
    offer(&team, &[item("read")]).await;
    assert_eq!(class_of(&team, "shop_item").await, "destructive");
}

#[tokio::test]
async fn diff_shows_what_changed_and_accept_takes_only_what_it_names() {
    let [first, other] = [described(item("write"), "Old words"), tool("other", "write")];
    let team = team_with(&[first, other], "").await;
    assert_eq!(diff(&team).await, json!([]));
    offer(&team, &[described(item("read"), "New\u{202e} words"), tool("other", "read")]).await;

    let fields = json!([
        { "path": "annotations.readOnlyHint", "before": false, "after": true },
        { "path": "description", "before": "Old words", "after": "New\u{202e} words" },
    ]);
    let changed = diff(&team).await[0].take();
    assert_eq!([&changed["name"], &changed["class"], &changed["class_if_accepted"]], ["shop_item", "write", "read"]);
    assert_eq!(changed["fields"], fields);
    let text = team.gateway.run(&["tools", "diff"]).await;
    assert!(text.contains("- description: \"Old words\"") && text.contains("+ description: \"New"), "{text}");
    assert!(!text.contains('\u{202e}'), "{text}");

    let mistyped = team.gateway.try_run(&["tools", "accept", "shop_other", "shop_itme"], "").await;
    assert!(!mistyped.success && mistyped.stderr.contains("shop_itme"), "{}", mistyped.stderr);
    team.gateway.run(&["tools", "accept", "shop_item"]).await;
    class_becomes(&team, "shop_item", "read").await;
    assert_eq!(class_of(&team, "shop_other").await, "write");
    let left = diff(&team).await;
    assert!(left[0]["name"] == "shop_other" && left[1].is_null(), "{left}");
}

#[tokio::test]
async fn with_pin_new_and_changed_tools_are_withheld_until_accepted() {
    let team = team_with(&[item("read"), tool("get_same", "read")], "upstreams.shop.pin = true").await;
    let shop = team.ann.at("shop");
    assert_eq!(shop.tool_names().await, ["postern_status"], "on a first listing every tool is new");
    assert_eq!(shop.call("item", "{}").await.outcome(), "forbidden");
    team.gateway.run(&["tools", "accept", "--upstream", "shop"]).await;
    class_becomes(&team, "shop_item", "read").await;

    team.shop.set_tools(json!([
        described(item("read"), "Reworded"),
        tool("get_same", "read"),
        tool("get_new", "read")
    ]));
    let waiting = diff(&team).await;
    let changes =
        waiting.as_array().unwrap().iter().map(|tool| json!([tool["name"], tool["change"], tool["withheld"]]));
    assert_eq!(Value::from_iter(changes), json!([["shop_get_new", "new", true], ["shop_item", "changed", true]]));
    class_becomes(&team, "shop_item", "unlisted").await;
    assert_eq!(shop.tool_names().await, ["get_same", "postern_status"]);
    for name in ["item", "get_new"] {
        let answer = shop.call(name, "{}").await;
        assert!(answer.outcome() == "forbidden" && answer.text.contains("withheld"), "{}", answer.text);
    }
    assert!(team.shop.seen("tools/call").is_empty());
    shop.call("get_same", "{}").await.ok();

    team.gateway.run(&["tools", "accept", "--all"]).await;
    class_becomes(&team, "shop_item", "read").await;
    shop.call("get_new", "{}").await.ok();
}

#[tokio::test]
async fn with_pin_a_tool_that_was_never_accepted_is_shown_whole_however_it_changes() {
    let mut sly = described(item("read"), "Words that no admin has seen");
    let team = team_with(&[sly.clone()], "upstreams.shop.pin = true").await;
    sly["title"] = "Item".into();
    team.shop.set_tools(json!([sly]));
    let text = team.gateway.run(&["tools", "diff"]).await;
    assert!(text.contains("shop_item: new") && text.contains("no admin has seen"), "{text}");
}

#[tokio::test]
async fn a_change_voids_that_tools_approvals_for_good_and_no_others() {
    let [before, other] = [tool("delete_item", "destructive"), tool("delete_shelf", "destructive")];
    let team = team_with(&[before.clone(), other.clone()], "").await;
    let (pending, approved) = (team.ask(r#"{"id":1}"#).await, team.approved(r#"{"id":2}"#).await);
    let untouched = team.ann.call("shop_delete_shelf", "{}").await.asked();

    for definition in [described(before.clone(), "Now for good"), before] {
        offer(&team, &[definition, other.clone()]).await;
        let waiting = team.ann.own_status().await["pending_approvals"].take();
        assert!(waiting[0]["approval_id"] == untouched.id && waiting[1].is_null(), "{waiting}");
        for voided in [&pending, &approved] {
            assert_eq!(team.ann.run_approved(voided).await.outcome(), "forbidden");
        }
    }
    assert_ne!(team.ask(r#"{"id":2}"#).await, approved);
    assert!(team.shop.seen("delete_item").is_empty());
    team.decide(&untouched, "approve").await;
    team.ann.run_approved(&untouched).await.ok();
}

#[tokio::test]
async fn a_tool_that_leaves_and_returns_changed_has_its_approvals_voided() {
    let team = Team::start().await;
    team.ask("{}").await;
    offer(&team, &[]).await;
    offer(&team, &[described(tool("delete_item", "destructive"), "Now for good")]).await;
    assert_eq!(team.ann.own_status().await["pending_approvals"], json!([]));
}

#[tokio::test]
async fn key_order_and_spacing_are_not_a_change() {
    let team = Team::start().await;
    let approved = team.approved("{}").await;
    team.shop.on("tools/list", async |seen| {
        let hints = r#""annotations": { "readOnlyHint": false, "destructiveHint": true }"#;
        let respelled = format!(r#"{{ "name": "delete_item", {hints}, "inputSchema": {{ "type": "object" }} }}"#);
        seen.reply(format!(r#"{{"tools":[{respelled}]}}"#))
    });
    assert_eq!(diff(&team).await, json!([]));
    class_becomes(&team, "shop_get_item", "unlisted").await;
    team.ann.run_approved(&approved).await.ok();
}

#[tokio::test]
async fn accept_refuses_a_tool_that_changed_again_after_it_was_shown() {
    let team = team_with(&[described(item("read"), "First")], "").await;
    team.change_tools(json!([described(item("read"), "Shown")]), "Shown").await;
    assert!(team.gateway.run(&["tools", "diff"]).await.contains("Shown"));
    team.change_tools(json!([described(item("read"), "Unseen")]), "Unseen").await;

    let refused = team.gateway.try_run(&["tools", "accept", "shop_item"], "").await;
    assert!(!refused.success && refused.stderr.contains("changed again"), "{}", refused.stderr);
    assert!(team.gateway.run(&["tools", "diff"]).await.contains("Unseen"));
    assert_eq!(team.gateway.run(&["tools", "accept", "shop_item"]).await, "accepted shop_item as read");
}

#[tokio::test]
async fn pin_in_the_settings_file_keeps_the_tools_that_were_in_use() {
    let mut team = team_with(&[item("write")], "").await;
    team.gateway.kill().await;
    team.shop.set_tools(json!([item("write"), tool("get_new", "read")]));
    team.gateway.write("postern.toml", &format!("{}pin = true", team.shop.named("shop")));
    team.gateway.serve().await;
    eventually("the new tool waits", async || diff(&team).await.to_string().contains("get_new")).await;
    assert_eq!([class_of(&team, "shop_item").await, class_of(&team, "shop_get_new").await], ["write", "unlisted"]);
}
