//! Applying the settings file's upstreams while Postern runs.

use serde_json::json;

use crate::harness::*;
use crate::stdio::program::Program;

async fn has(editor: &Editor, tool: &str) -> bool {
    editor.tool_names().await.contains(&tool.into())
}

#[tokio::test]
async fn only_what_has_changed_is_restarted_on_every_replica() {
    let (program, other) = (Program::new(Era::Legacy), Upstream::start(Era::Modern).await);
    let Team { gateway, shop, ann } = program.team(&other.named("old")).await;
    let (replica, bob) = (gateway.replica().await, gateway.editor(BOB, "editor").await);
    bob.call("local_get_item", "{}").await.ok();
    let bobs_child = program.hears("get_item", 1).await.child;

    let changed = shop.named("shop") + "headers = { X-Key = 'new' }\n";
    gateway.write(
        "postern.toml",
        &format!("retry_wait = '1s'\n{changed}{}# A comment\n{}", other.named("new"), program.table()),
    );
    let ran = gateway.try_run(&["reload"], "").await;
    assert_eq!(ran.stdout, "added new\nchanged shop\nremoved old\n", "{}", ran.stderr);
    assert!(ran.stderr.contains("only a restart applies the changes to retry_wait"));
    for editor in [ann.clone(), replica.editor_with(&ann.token)] {
        eventually("it is in force", async || {
            has(&editor, "new_get_item").await && !has(&editor, "old_get_item").await
        })
        .await;
        editor.call("shop_get_item", "{}").await.ok();
    }
    assert!(shop.seen("get_item").iter().all(|seen| seen.headers["x-key"] == "new"));
    bob.call("local_get_item", "{}").await.ok();
    assert_eq!(program.hears("get_item", 2).await.child.pid, bobs_child.pid);

    gateway.write("postern.toml", &format!("{}env = {{ A = 'b' }}", program.table()));
    gateway.send_signal("HUP").await;
    eventually("its old child has ended", async || bobs_child.is_gone()).await;
    bob.call("local_get_item", "{}").await.ok();
    let last = gateway.audit().await.into_iter().rfind(|line| line["event"] == "settings.reloaded").unwrap();
    assert_eq!(last["detail"]["upstreams"], json!({ "added": [], "changed": ["local"], "removed": ["new", "shop"] }));
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_the_command_says_why() {
    let mut team = Team::start().await;
    let needs_variable = format!("{}headers = {{ A = '${{ONLY_IN_THE_SHELL}}' }}", team.shop.named("other"));
    team.gateway.write("postern.toml", &needs_variable);
    let ran = team.gateway.command(&["reload"]).env("ONLY_IN_THE_SHELL", "x").output().await.unwrap();
    let complaint = String::from_utf8(ran.stderr).unwrap();
    assert!(!ran.status.success() && complaint.contains("changed nothing: postern.toml, line 3"), "{complaint}");

    team.gateway.write("postern.toml", "[upstreams.shop");
    assert!(team.gateway.fails(&["reload"]).await.contains("line 1"));
    std::fs::remove_file(team.gateway.path("postern.toml")).unwrap();
    team.gateway.send_signal("HUP").await;
    eventually("it is refused", async || team.events("settings.reload_refused").await.len() == 2).await;
    team.ann.call("shop_get_item", "{}").await.ok();

    team.gateway.shut_down().await;
    assert!(team.gateway.fails(&["reload"]).await.contains("no running gateway answered"));
}

#[tokio::test]
async fn an_approval_does_not_pass_to_the_next_server_nor_an_exemption_outlast_its_table() {
    let (team, other) = (Team::start().await, Upstream::start(Era::Modern).await);
    team.gateway.run(&["upstream", "add", "stored", &team.shop.url]).await;
    eventually("it is served", async || has(&team.ann, "stored_get_item").await).await;
    let asked = team.approved("{}").await;

    team.gateway.write("postern.toml", &other.named("shop"));
    team.gateway.run(&["reload"]).await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
    let refusal = team.ann.call("stored_get_item", "{}").await.refusal();
    assert!(refusal["message"].as_str().unwrap().contains("not public"), "{refusal}");
    assert!(team.shop.seen("tools/call").is_empty() && other.seen("tools/call").is_empty());
}
