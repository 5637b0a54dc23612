//! Embeddings and summaries from an OpenAI-compatible server. A real model is in `tests/clients`.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use super::*;

/// Each is one dimension.
const SUBJECTS: [&[&str]; 3] = [&["cat", "kitten", "貓"], &["database", "pgbouncer", "postgres"], &["tulips"]];

#[derive(Default)]
struct Models {
    is_down: bool,
    takes_poison: bool,
    /// Each text that was embedded, after its model's name.
    embedded: Vec<String>,
}

type Shared = State<Arc<Mutex<Models>>>;

fn error(status: StatusCode, message: &str) -> (StatusCode, Json<Value>) {
    (status, Json(json!({ "error": { "message": message } })))
}

async fn embeddings(State(models): Shared, Json(asked): Json<Value>) -> (StatusCode, Json<Value>) {
    let (mut models, model) = (models.lock(), asked["model"].as_str().unwrap());
    let texts =
        Vec::from_iter(asked["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap().to_lowercase()));
    match () {
        () if models.is_down => return error(StatusCode::SERVICE_UNAVAILABLE, "loading"),
        () if model == "chatty" => return error(StatusCode::BAD_REQUEST, "this model does not support embeddings"),
        () if texts.len() > 10 => return error(StatusCode::BAD_REQUEST, "at most 10 inputs"),
        () if !models.takes_poison && texts.iter().any(|text| text.contains("poison")) => {
            return error(StatusCode::INTERNAL_SERVER_ERROR, "too long");
        }
        () => models.embedded.extend(texts.iter().map(|text| format!("{model}: {text}"))),
    }
    let vector = |text: &String| SUBJECTS.map(|words| f32::from(words.iter().any(|word| text.contains(word))));
    let data = texts.iter().enumerate().rev().map(|(index, text)| json!({ "index": index, "embedding": vector(text) }));
    (StatusCode::OK, Json(json!({ "data": Value::from_iter(data) })))
}

async fn chat(State(models): Shared, headers: HeaderMap, Json(asked): Json<Value>) -> (StatusCode, Json<Value>) {
    if models.lock().is_down || asked["model"] != "chatty" {
        let status = if asked["model"] == "chatty" { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::BAD_REQUEST };
        return error(status, &format!("no luck with {:?}", headers.get("authorization")));
    }
    let said = "<think>{}</think>```json\n{\"summary\": \"By the model.\", \"tags\": [\"Feline\"]}\n```";
    (StatusCode::OK, Json(json!({ "choices": [{ "message": { "content": said } }] })))
}

async fn models() -> (String, Arc<Mutex<Models>>) {
    let (models, routes) = (Arc::default(), Router::new().route("/v1/embeddings", post(embeddings)));
    (serve("127.0.0.1", routes.route("/v1/chat/completions", post(chat)).with_state(Arc::clone(&models))).await, models)
}

fn table(name: &str, url: &str, model: &str) -> String {
    format!("[notes.{name}]\nurl = \"{url}\"\nmodel = \"{model}\"\napi_key = \"hunter2\"\n")
}

#[tokio::test]
async fn meaning_is_fused_with_keywords_and_they_answer_alone_while_the_model_is_down() {
    let (url, models) = models().await;
    let (_gateway, editor) = start(&table("embedding", &url, "small")).await;
    for text in ["我家的貓愛睡覺", "A kitten sleeps all day", "Postgres never sleeps", "A poison kitten"] {
        add(&editor, text).await;
    }
    let search = async || ask(&editor, "search_knowledge", json!({ "query": "sleeping cat" })).await;
    let is_indexed = async || search().await["notice"] == "Semantic search covers 3 of 4 notes so far.";
    eventually("every note that the model takes is indexed", is_indexed).await;
    // The cat in Chinese shares no word with the query, and still comes before the sleepless database.
    let fused = search().await;
    assert_eq!(
        [&fused["searches"], &each(&fused["results"], "id")],
        [&json!(["keyword", "semantic"]), &json!([2, 1, 3])]
    );
    assert_eq!(ask(&editor, "get_relations", json!({ "noteId": 1 })).await["relations"][0]["id"], 2);

    models.lock().is_down = true;
    assert_eq!(add(&editor, "Tulips").await["status"], "created");
    let alone = search().await;
    assert_eq!([&alone["searches"], &each(&alone["results"], "id")], [&json!(["keyword"]), &json!([3, 2])]);
    assert!(alone["notice"].as_str().unwrap().contains("HTTP 503"), "{alone}");
}

#[tokio::test]
async fn a_memory_is_recalled_by_its_meaning() {
    let (url, _) = models().await;
    let (_gateway, editor) = start(&table("embedding", &format!("{url}/v1/embeddings"), "small")).await;
    ask(&editor, "write_task_memory", lesson("a")).await;
    let recall =
        async |goal| ask(&editor, "recall_for_task", json!({ "task": { "goal": goal, "task_kind": "config" } })).await;
    eventually("it is indexed", async || recall("Tune Postgres").await["notice"].is_null()).await;
    assert_eq!(recall("Tune Postgres").await["project_memories"][0]["why"], "It has a like meaning (1.00).");
    assert_eq!(recall("Water the tulips").await["project_memories"], json!([]));
}

#[tokio::test]
async fn vectors_outlast_a_restart_and_are_made_again_for_another_model() {
    let (url, models) = models().await;
    let (mut gateway, editor) = start("").await;
    add(&editor, "A kitten").await;
    for model in ["small", "small", "large"] {
        gateway.kill().await;
        gateway.write("postern.toml", &table("embedding", &url, model));
        gateway.serve().await;
        eventually("it is indexed", async || gateway.run(&["notes", "check"]).await.contains("1 of 1 notes")).await;
        assert_eq!(found(&editor, "cat").await, json!([1]));
    }
    let embedded = std::mem::take(&mut models.lock().embedded);
    assert_eq!(
        Vec::from_iter(embedded.iter().filter(|text| text.contains("kitten"))),
        ["small: a kitten", "large: a kitten"]
    );
}

#[tokio::test]
async fn a_summary_that_fails_loses_nothing_and_can_be_tried_again() {
    let (url, models) = models().await;
    let (gateway, editor) = start(&table("llm", &url, "chatty")).await;
    let states = ["status", "summary", "summary_by", "tags"];
    assert_eq!(
        pick(&add(&editor, "Cats purr.").await, states),
        json!(["created", "By the model.", "chatty", ["feline"]])
    );

    models.lock().is_down = true;
    let failed = add(&editor, "Cats nap.").await;
    assert_eq!(pick(&failed, states), json!(["created", "Cats nap.", "extractive", []]));
    assert!(failed["summary_error"].as_str().unwrap().contains("HTTP 429") && failed["summary_pending"] == true);
    assert!(!failed.to_string().contains("hunter2") && !gateway.log().contains("hunter2"));
    models.lock().is_down = false;
    assert_eq!(
        pick(&add(&editor, "Cats nap.").await, ["retried", "summary", "summary_error"]),
        json!([true, "By the model.", null])
    );

    gateway.write("cats.txt", "Cats climb.");
    gateway.run(&["notes", "import", "cats.txt"]).await;
    gateway.run(&["notes", "index"]).await;
    assert_eq!(ask(&editor, "list_notes", json!({ "tag": "feline" })).await["total"], 3);
}

#[tokio::test]
async fn a_check_says_which_model_is_of_the_wrong_kind() {
    let ((url, _), gateway) = (models().await, Gateway::stopped("").await);
    std::fs::create_dir(gateway.path("talker")).unwrap();
    gateway.write("talker/config.json", r#"{"model_type": "llama", "architectures": ["LlamaForCausalLM"]}"#);
    for (settings, is_fine, expected) in [
        (String::new(), true, "keywords alone"),
        (table("embedding", &url, "small") + &table("llm", &url, "chatty"), true, "3 dimensions"),
        (table("embedding", &url, "chatty"), false, "this is a chat model"),
        (table("llm", &url, "small"), false, "this is an embedding model"),
        #[cfg(feature = "local-embeddings")]
        ("notes.embedding.model = \"talker\"".into(), false, "it is a chat model"),
        #[cfg(not(feature = "local-embeddings"))]
        ("notes.embedding.model = \"talker\"".into(), false, "--features local-embeddings"),
        ("notes.embedding.model = \"small\"".into(), false, "also set `url`"),
        ("notes.embedding = { model = \"small\", threshold = 2.0 }".into(), false, "line 1"),
    ] {
        gateway.write("postern.toml", &settings);
        let Ran { success, stdout, stderr } = gateway.try_run(&["notes", "check"], "").await;
        assert!(success == is_fine && format!("{stdout}{stderr}").contains(expected), "{settings}: {stdout}{stderr}");
    }
}

#[tokio::test]
async fn a_batch_is_split_to_what_the_server_takes_and_a_refused_note_is_counted_and_tried_again() {
    let (url, models) = models().await;
    let gateway = Gateway::stopped(&table("embedding", &url, "small")).await;
    let long = String::from_iter((0..250).map(|line| format!("Line {line} is of no interest.\n"))) + "The cat is last.";
    gateway.write("long.txt", &long);
    gateway.write("odd.txt", "A poison tulip.");
    gateway.run(&["notes", "import", "long.txt", "odd.txt"]).await;
    assert!(gateway.fails(&["notes", "index"]).await.contains("refuses 1 of"));
    assert!(
        models.lock().embedded.len() > 10 && models.lock().embedded.iter().any(|text| text.contains("the cat is last"))
    );
    assert!(gateway.run(&["notes", "check"]).await.contains("Refused by the model: 1."));

    models.lock().takes_poison = true;
    gateway.run(&["notes", "index"]).await;
    assert!(!gateway.run(&["notes", "check"]).await.contains("Refused"));
}
