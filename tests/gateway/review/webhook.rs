//! `[notify] url`.

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::team_with_a_lead;
use crate::harness::*;

/// The setting that leads to a chat which answers with `status`, and what the chat is sent.
async fn chat(status: StatusCode) -> (String, UnboundedReceiver<Value>) {
    let (listener, (sender, received)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), unbounded_channel());
    let setting = format!("notify.url = \"http://{}/hook/s3cret\"", listener.local_addr().unwrap());
    let take = async move |axum::Json(message): axum::Json<Value>| {
        sender.send(message).unwrap();
        status.into_response()
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/hook/s3cret", axum::routing::post(take))).into_future(),
    );
    (setting, received)
}

#[tokio::test]
async fn a_review_is_announced_once_with_its_link_without_its_arguments_and_as_text() {
    let (setting, mut received) = chat(StatusCode::OK).await;
    let (team, _) = team_with_a_lead(&setting).await;
    let first = team.ask(r#"{"id":"private-sku"}"#).await;
    let message = received.recv().await.unwrap();
    let text = message["text"].as_str().unwrap();
    assert!([ANN, "shop_delete_item", &first.url].iter().all(|fact| text.contains(fact)), "{text}");
    assert!(!message.to_string().contains("private-sku"));

    team.ask(r#"{"id":"private-sku"}"#).await;
    let hostile = team.gateway.editor("<!channel>&<https://x.test|here>@example.com", "editor").await;
    let second = hostile.call("shop_delete_item", "{}").await.asked();
    let message = received.recv().await.unwrap();
    let text = message["text"].as_str().unwrap();
    assert!(text.starts_with("&lt;!channel&gt;&amp;&lt;") && text.ends_with(&second.url), "{text}");
}

#[tokio::test]
async fn a_failing_chat_is_tried_again_holds_up_nothing_and_its_address_stays_out_of_the_log() {
    let (setting, mut received) = chat(StatusCode::BAD_GATEWAY).await;
    let (team, mut bob) = team_with_a_lead(&setting).await;
    let asked = team.ask("{}").await;
    bob.decide(&asked.url, "approve").await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "ok");
    assert_eq!(received.recv().await, received.recv().await);
    let log = team.gateway.log();
    assert!(log.contains("webhook") && !log.contains("s3cret"), "{log}");
}
