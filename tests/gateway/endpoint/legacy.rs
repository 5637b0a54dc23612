//! The three revisions that open with `initialize`.

use super::*;

const VERSION: &str = "mcp-protocol-version";
const SESSION: &str = "mcp-session-id";

async fn initialize(editor: &Editor, version: &str) -> Answer {
    let hello =
        json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    Answer::to(editor.post(message(0, "initialize", hello).to_string())).await
}

#[tokio::test]
async fn each_revision_initializes_lists_and_calls() {
    let (_gateway, editor) = scene("").await;
    for (version, header) in [("2025-03-26", ""), ("2025-06-18", "2025-06-18"), ("2025-11-25", "2025-11-25")] {
        let hello = initialize(&editor, version).await;
        assert_eq!(hello.result()["protocolVersion"], version);
        assert_eq!(hello.result()["capabilities"], capabilities());
        assert_eq!(hello.result()["serverInfo"]["name"], "postern");
        let headers = [(VERSION, header), (SESSION, hello.header(SESSION))];
        let post = async |body: Value| send(editor.post(body.to_string()), &headers).await;

        let noted = post(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        assert_eq!((noted.status, noted.text.as_str()), (202, ""));
        assert_eq!(post(json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })).await.result(), &json!({}));
        let list = post(json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" })).await;
        assert_eq!(Vec::from_iter(list.result().as_object().unwrap().keys()), ["tools"]);
        assert_eq!(post(message(3, "tools/call", json!({ "name": "board_list_tasks" }))).await.ok()["count"], 0);
        // A 404 would tell these clients that their session is gone.
        assert_eq!(fault(&post(message(4, "tasks/list", json!({}))).await), (200, -32601));
    }
}

#[tokio::test]
async fn an_unknown_revision_is_countered_in_initialize_and_refused_in_the_header() {
    let (_gateway, editor) = scene("").await;
    for version in ["2024-11-05", "2026-07-28", "2099-01-01"] {
        assert_eq!(initialize(&editor, version).await.result()["protocolVersion"], "2025-11-25");
    }
    assert_eq!(fault(&Answer::to(editor.post(message(1, "initialize", json!({})).to_string())).await).1, -32602);
    for version in ["2099-01-01", "latest"] {
        let ping = editor.post(message(1, "ping", json!({})).to_string());
        assert_eq!(fault(&send(ping, &[(VERSION, version)]).await), (400, -32022));
    }
}

#[tokio::test]
async fn a_request_is_served_whatever_its_session_id_and_the_id_grants_nothing() {
    let (gateway, editor) = scene("").await;
    let session = initialize(&editor, "2025-11-25").await.header(SESSION).to_owned();
    let ended = http().delete(&editor.url).bearer_auth(&editor.token).header(SESSION, &session);
    assert_eq!(Answer::to(ended).await.status, 204);

    let bob = gateway.editor("bob@example.com", "viewer").await;
    for era in ERAS {
        let status = || bob.in_era(era).prepare("tools/call", r#"{"name":"postern_status"}"#);
        for id in ["", "unknown", "é", &format!("{session}x"), &session] {
            assert_eq!(send(status(), &[(SESSION, id)]).await.ok()["user"], "bob@example.com", "{id}");
        }
        assert_eq!(send(status(), &[(SESSION, &session), ("authorization", "")]).await.status, 401);
    }
}

#[tokio::test]
async fn each_member_of_a_batch_is_answered_as_it_would_be_alone() {
    let (gateway, editor) = scene("").await;
    let call =
        |id: u8, name: &str, arguments| message(id, "tools/call", json!({ "name": name, "arguments": arguments }));
    let note = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let batch = json!([
        call(1, "board_add_inbox", json!({ "task": "One" })),
        note,
        call(2, "board_delete_task", json!({ "id": "T-001" })),
        message(3, "nothing", json!({})),
        [message(4, "ping", json!({}))],
    ]);
    let answer = Answer::to(editor.post(batch.to_string())).await;
    let replies = answer.json().as_array().unwrap();
    let reply = |id: Value| replies.iter().find(|reply| reply["id"] == id).unwrap();
    assert_eq!(replies.len(), 4);
    assert_eq!(reply(json!(1))["result"]["structuredContent"]["id"], "T-001");
    assert!(reply(json!(2))["result"]["content"][0]["text"].as_str().unwrap().contains("confirmation_required"));
    assert_eq!([&reply(json!(3))["error"]["code"], &reply(Value::Null)["error"]["code"]], [-32601, -32600]);
    assert_eq!(gateway.calls("board_add_inbox").await.len(), 1);

    assert_eq!(Answer::to(editor.post(json!([note, note]).to_string())).await.status, 202);
    assert_eq!(fault(&Answer::to(editor.post("[]")).await), (400, -32600));
    assert_eq!(fault(&Answer::to(editor.post("[{}")).await), (400, -32700));
}

#[tokio::test]
async fn later_revisions_have_no_batches() {
    let (gateway, editor) = scene("").await;
    let batch = json!([message(1, "tools/call", json!({ "name": "board_list_tasks" }))]).to_string();
    let hello = initialize(&editor, "2025-06-18").await;
    for header in
        [(VERSION, "2025-06-18"), (VERSION, "2025-11-25"), (VERSION, "2026-07-28"), (SESSION, hello.header(SESSION))]
    {
        assert_eq!(fault(&send(editor.post(batch.clone()), &[header]).await), (400, -32600), "{header:?}");
    }
    assert!(gateway.calls("board_list_tasks").await.is_empty());
}
