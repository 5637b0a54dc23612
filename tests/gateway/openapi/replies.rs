//! From a reply to a result, and when a request is sent again.

use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;

use super::*;

const DOCUMENT: &str = "openapi: 3.0.0
paths:
  /a: {get: {operationId: get, responses: {200: {headers: {X-Next: {}, Set-Cookie: {}}}}}, post: {operationId: add}}";
const TOKEN: &str = "t0ken-of-the-team";

async fn scene() -> Scene {
    Scene::with(DOCUMENT, &format!("headers = {{ Authorization = 'Bearer {TOKEN}' }}")).await
}

fn texts(answer: &Answer) -> Vec<&str> {
    answer.result()["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_reply_keeps_its_digits_and_says_where_the_rest_is() {
    let Scene { service, editor, gateway } = scene().await;
    let body = r#"{"z": 12345678901234567890123, "a": 0.10}"#;
    let headers = [("content-type", "application/json"), ("x-next", "2"), ("set-cookie", "a=b"), ("server", "x")];
    service.on("/v1/a", move |_| (headers, body));
    for era in ERAS {
        let answer = editor.in_era(era).call("get", "{}").await;
        assert_eq!((texts(&answer), answer.ok()), (vec![body, "Headers:\nx-next: 2"], &Value::Null));
    }
    assert_eq!(gateway.calls("api_get").await[0]["detail"]["http_status"], 200);

    service.on("/v1/a", |_| ([("content-type", "text/plain; charset=ISO-8859-1")], &b"caf\xe9"[..]));
    assert_eq!(texts(&editor.call("get", "{}").await), ["café"]);
    service.on("/v1/a", |_| StatusCode::NO_CONTENT);
    assert_eq!(texts(&editor.call("add", "{}").await), ["HTTP 204 No Content"]);
    service.on("/v1/a", |_| ([("content-type", "image/png")], &b"\x89PNG"[..]));
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "iVBORw==" });
    assert_eq!(editor.call("get", "{}").await.result()["content"][0], image);
}

#[tokio::test]
async fn an_http_error_is_a_tool_error_with_its_status_and_body_and_nothing_is_sent_twice() {
    let Scene { service, editor, gateway } = scene().await;
    for (status, remark) in
        [(401, ""), (422, ""), (500, "may have been made"), (303, "may have been made"), (307, "no redirect")]
    {
        let status = StatusCode::from_u16(status).unwrap();
        service.on("/v1/a", move |sent| {
            (status, [("location", "/v1/b")], format!("no: {}", sent.header("authorization")))
        });
        let answer = editor.call("add", "{}").await;
        let said = answer.complaint();
        assert!(said.starts_with(&format!("HTTP {status}")) && said.contains(remark), "{said}");
        assert!(
            said.ends_with("\n\nno: Bearer [redacted]") && texts(&answer)[1].ends_with("location: /v1/b"),
            "{said}"
        );
        assert_eq!(service.take().len(), 1);
    }
    assert!(gateway.calls("api_add").await.iter().all(|line| line["outcome"] == "tool_error"));
}

#[tokio::test]
async fn a_429_gets_the_usual_retry() {
    let Scene { service, editor, .. } = &scene().await;
    let is_first = AtomicBool::new(true);
    let limited = |seconds| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds)]).into_response();
    service.on(
        "/v1/a",
        move |_| if is_first.swap(false, Ordering::SeqCst) { limited("0") } else { "made".into_response() },
    );
    assert_eq!((texts(&editor.call("add", "{}").await), service.take().len()), (vec!["made"], 2));
    service.on("/v1/a", move |_| limited("90"));
    assert_eq!(editor.call("add", "{}").await.refusal()["retry_after_seconds"], 90);
    assert_eq!(service.take().len(), 1);
}

#[tokio::test]
async fn a_write_whose_connection_breaks_has_an_unknown_outcome() {
    let Scene { service, editor, .. } = &scene().await;
    let broken = || futures_util::stream::iter([Ok("{"), Err(std::io::Error::other("cut"))]);
    service.on("/v1/a", move |_| axum::body::Body::from_stream(broken()));
    assert_eq!(editor.call("add", "{}").await.outcome(), "outcome_unknown");
    assert_eq!(editor.call("get", "{}").await.outcome(), "upstream_error");
    assert_eq!(service.take().len(), 2);
}
