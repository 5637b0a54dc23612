//! On stdio, a question or a log message names no request. It must still reach no other caller.

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::program::*;
use crate::harness::*;

fn log_and_ask(call: &Heard, name: &str) {
    let (log, schema) = (json!({ "level": "error", "data": name }), json!({ "type": "object", "properties": {} }));
    call.child.say(json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": log }));
    let question = json!({ "message": name, "requestedSchema": schema });
    call.child.say(json!({ "jsonrpc": "2.0", "id": name, "method": "elicitation/create", "params": question }));
}

async fn ann_and_bob(team: &Team) -> [Editor; 2] {
    let askable = async |editor: &Editor| editor.in_era(Era::Legacy).declaring(json!({ "elicitation": {} })).await;
    [askable(&team.ann).await, askable(&team.gateway.editor(BOB, "editor").await).await]
}

fn start_call(editor: &Editor) -> JoinHandle<Answer> {
    let editor = editor.clone();
    tokio::spawn(async move { editor.call("local_add_item", "{}").await })
}

#[tokio::test]
async fn two_users_whose_calls_overlap_each_get_only_their_own_questions_and_logs() {
    for keys in ["", "shared = true"] {
        let program = Program::new(Era::Legacy);
        program.on("add_item", |_| {});
        let team = program.team(keys).await;
        let mut running = Vec::new();
        for (editor, name) in ann_and_bob(&team).await.into_iter().zip(["ann", "bob"]) {
            let events = tokio::spawn(Events::of(editor.prepare("tools/call", r#"{"name":"local_add_item"}"#)));
            running.push((editor, name, events, program.hears("add_item", running.len() + 1).await));
        }
        running.iter().for_each(|(_, name, _, call)| log_and_ask(call, name));

        for (n, (editor, name, events, call)) in running.into_iter().enumerate() {
            let mut events = events.await.unwrap();
            assert_eq!(events.next().await["params"]["data"], name);
            let question = events.next().await;
            assert_eq!(question["params"]["message"], name);
            let result = json!({ "action": "accept", "content": { "from": name } });
            Answer::to(editor.post(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }).to_string()))
                .await;

            let answer = program.hears("answer", n + 1).await;
            assert_eq!((answer.child.pid, &answer.json["result"]), (call.child.pid, &result));
            assert_eq!(answer.json["id"], name);
            call.reply(json!({ "content": [], "structuredContent": { "for": name } }));
            assert_eq!(events.next().await["result"]["structuredContent"]["for"], name);
        }
    }
}

#[tokio::test]
async fn users_who_must_share_a_child_never_get_each_others_questions_or_logs() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = program.team("shared = true\nmax_processes = 1").await;
    let running = ann_and_bob(&team).await.each_ref().map(start_call);
    log_and_ask(&program.hears("add_item", 2).await, "whose");
    assert!(program.hears("answer", 1).await.json["error"].is_object());
    program.heard("add_item").iter().for_each(Heard::succeed);
    for call in running {
        let answer = call.await.unwrap();
        assert!(answer.outcome() == "ok" && !answer.text.contains("whose"), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_question_about_a_cancelled_call_does_not_reach_the_next_user() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = program.team("shared = true\nmax_processes = 1").await;
    let [_, bob] = ann_and_bob(&team).await;
    let given_up = start_call(&team.ann);
    let anns = program.hears("add_item", 1).await;
    given_up.abort();
    assert_eq!(program.hears("notifications/cancelled", 1).await.json["params"]["requestId"], anns.json["id"]);

    let running = start_call(&bob);
    let bobs = program.hears("add_item", 2).await;
    log_and_ask(&anns, "for ann");
    assert_eq!(program.hears("answer", 1).await.json["result"], Value::Null);
    bobs.succeed();
    assert!(!running.await.unwrap().text.contains("for ann"));
}

#[tokio::test]
async fn a_hung_child_is_replaced_even_when_it_is_not_the_first_in_the_pool() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = program.team("shared = true\ntimeout = '5s'").await;
    let [ann, bob] = ann_and_bob(&team).await;
    let anns = start_call(&ann);
    let first = program.hears("add_item", 1).await;
    let bobs = start_call(&bob);
    let hung = program.hears("add_item", 2).await.child;
    let pid = hung.pid;
    program.on("", move |heard| {
        if heard.child.pid != pid {
            heard.answer_as_usual();
        }
    });
    first.succeed();
    anns.await.unwrap();
    assert_eq!(bobs.await.unwrap().outcome(), "outcome_unknown");
    eventually("the hung child is gone", async || hung.is_gone()).await;
    recovers(&bob, "local_add_item").await;
}
