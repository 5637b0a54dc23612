//! HTTP itself: origins, media types and limits.

use std::time::Duration;

use axum::response::IntoResponse;
use http::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

const ALLOWED: &str = "https://inspector.example";

/// Sends `bytes` and no more, and gives all that comes back until the gateway hangs up.
async fn until_closed(gateway: &Gateway, bytes: &str) -> String {
    let mut stream = TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
    let mut reply = Vec::new();
    // A reset is a hang-up too.
    let _ = stream.write_all(bytes.as_bytes()).await;
    let _ =
        tokio::time::timeout(Duration::from_secs(50), stream.read_to_end(&mut reply)).await.expect("it stayed open");
    String::from_utf8(reply).unwrap()
}

fn head(editor: &Editor, length: &str) -> String {
    let token = &editor.token;
    format!(
        "POST /mcp HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n{length}\r\n\r\n"
    )
}

#[tokio::test]
async fn only_our_own_and_allowed_origins_are_served() {
    let (gateway, editor) = scene(&format!("allowed_origins = [\"{ALLOWED}\"]")).await;
    for (origin, expected) in [
        ("", 200),
        (&gateway.url, 200),
        (ALLOWED, 200),
        ("https://other.example", 403),
        ("http://inspector.example", 403),
        ("https://inspector.example:8443", 403),
        ("https://inspector.example.other.example", 403),
        ("null", 403),
    ] {
        for editor in [editor.clone(), editor.in_era(Era::Legacy).at("board")] {
            let answer = send(editor.prepare("tools/list", "{}"), &[("origin", origin)]).await;
            assert_eq!(answer.status, expected, "{origin}");
            assert!(expected == 200 || !answer.headers.contains_key("access-control-allow-origin"));
        }
    }
    // After DNS rebinding, `Host` and `Origin` agree with each other.
    let rebound = [("host", "other.example"), ("origin", "http://other.example"), ("authorization", "")];
    assert_eq!(send(editor.prepare("tools/list", "{}"), &rebound).await.status, 403);
}

#[tokio::test]
async fn a_client_in_a_browser_gets_its_preflight_and_can_read_the_challenge_and_session() {
    let (_gateway, editor) = scene(&format!("allowed_origins = [\"{ALLOWED}\"]")).await;
    let wanted = "authorization,content-type,mcp-method,mcp-param-region,mcp-protocol-version,mcp-session-id";
    let preflight = async |origin: &str| {
        let asks =
            [("origin", origin), ("access-control-request-method", "POST"), ("access-control-request-headers", wanted)];
        send(http().request(Method::OPTIONS, &editor.url), &asks).await
    };
    let allowed = preflight(ALLOWED).await;
    assert_eq!((allowed.status, allowed.header("access-control-allow-origin")), (200, ALLOWED));
    assert_eq!(allowed.header("access-control-allow-headers"), wanted);
    assert!(allowed.header("access-control-allow-methods").contains("POST"));
    assert_eq!(preflight("https://other.example").await.status, 403);

    let hello = || editor.in_era(Era::Legacy).prepare("initialize", r#"{"protocolVersion":"2025-11-25"}"#);
    let stranger = send(hello(), &[("origin", ALLOWED), ("authorization", "")]).await;
    for (answer, name) in
        [(stranger, "www-authenticate"), (send(hello(), &[("origin", ALLOWED)]).await, "mcp-session-id")]
    {
        assert_eq!(answer.header("access-control-allow-origin"), ALLOWED);
        assert!(answer.headers.contains_key(name) && answer.header("access-control-expose-headers").contains(name));
    }
}

#[tokio::test]
async fn only_posts_of_json_are_taken() {
    let (_gateway, editor) = scene("").await;
    // Only the legacy era has a GET stream.
    for method in [Method::GET, Method::PUT, Method::DELETE] {
        let request = http().request(method, &editor.url).bearer_auth(&editor.token);
        let answer =
            Answer::to(request.header("accept", "text/event-stream").header("mcp-protocol-version", "2026-07-28"))
                .await;
        assert_eq!((answer.status, answer.header("allow")), (405, "POST"));
    }
    for (header, expected) in [
        (("content-type", "Application/JSON; charset=utf-8"), 200),
        (("content-type", "text/plain"), 415),
        (("content-type", ""), 415),
        (("accept", "text/html"), 406),
        (("authorization", &format!("bearer {}", editor.token)), 200),
    ] {
        assert_eq!(send(editor.prepare("tools/list", "{}"), &[header]).await.status, expected, "{header:?}");
    }
}

#[tokio::test]
async fn the_reply_is_json_or_an_event_stream_as_the_client_accepts() {
    const JSON: &str = "application/json";
    const EVENTS: &str = "text/event-stream";
    let upstream = Upstream::start(Era::Modern).await;
    upstream.on("get_item", async |seen| {
        let params = json!({ "progressToken": seen.json["params"]["_meta"]["progressToken"], "progress": 1 });
        let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
        // A result over two lines must still be one event for the client.
        let result = seen.message("{\"content\":[],\ndata: \"structuredContent\":{\"done\":true}}");
        ([("content-type", EVENTS)], format!("data: {progress}\n\ndata: {result}\n\n")).into_response()
    });
    let (_gateway, editor) = scene_with(&upstream).await;
    for editor in ERAS.map(|era| editor.in_era(era)) {
        for (accept, quiet, with_progress) in [
            ("application/json, text/event-stream", JSON, EVENTS),
            ("text/event-stream;q=0.9,application/json", JSON, EVENTS),
            (EVENTS, EVENTS, EVENTS),
            (JSON, JSON, JSON),
            ("*/*", JSON, JSON),
        ] {
            let list = send(editor.prepare("tools/list", "{}"), &[("accept", accept)]).await;
            assert!(list.header("content-type") == quiet && list.result()["tools"].is_array(), "{accept}");

            let params = r#"{"name":"shop_get_item","_meta":{"progressToken":"mine"}}"#;
            let call = send(editor.prepare("tools/call", params), &[("accept", accept)]).await;
            assert_eq!((call.header("content-type"), &call.ok()["done"]), (with_progress, &json!(true)), "{accept}");
            if with_progress == EVENTS {
                assert_eq!((call.messages.len(), &call.messages[0]["params"]["progressToken"]), (2, &json!("mine")));
                assert_eq!(call.header("x-accel-buffering"), "no");
            }
        }
    }
}

#[tokio::test]
async fn a_body_of_eight_mebibytes_is_served_and_a_larger_one_is_refused_unread() {
    let (gateway, editor) = scene("").await;
    let ping = message(1, "ping", json!({})).to_string();
    let padding = " ".repeat((8 << 20) - ping.len());
    assert_eq!(fault(&Answer::to(editor.post(ping + &padding)).await), (200, 0));
    let reply = until_closed(&gateway, &head(&editor, &format!("content-length: {}", (8 << 20) + 1))).await;
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("8.0 MiB"), "{reply}");
}

#[tokio::test]
async fn a_body_of_unknown_length_is_cut_off_at_the_limit() {
    let (gateway, editor) = scene("[limits]\nrequest_body = \"1 KiB\"").await;
    let chunks = format!("200\r\n{}\r\n", " ".repeat(0x200)).repeat(3);
    let reply = until_closed(&gateway, &(head(&editor, "transfer-encoding: chunked") + &chunks)).await;
    assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
}

#[tokio::test]
async fn headers_that_never_end_are_hung_up_on() {
    let gateway = Gateway::start("[limits]\nheader_timeout = \"200ms\"").await;
    for sent in ["", "POST /mcp HTTP/1.1\r\nhost: x\r\n"] {
        let reply = until_closed(&gateway, sent).await;
        assert!(reply.is_empty() || reply.starts_with("HTTP/1.1 408"), "{reply}");
    }
}

#[tokio::test]
async fn a_body_that_never_ends_gets_408_on_every_route() {
    let (gateway, editor) = scene("[limits]\nbody_timeout = \"200ms\"").await;
    let json = head(&editor, "content-length: 100") + "{";
    let form = json.replace("application/json", "application/x-www-form-urlencoded");
    for (path, request) in
        [("/mcp", &json), ("/register", &json), ("/token", &form), ("/revoke", &form), ("/sign-in", &form)]
    {
        let reply = until_closed(&gateway, &request.replacen("/mcp", path, 1)).await;
        assert!(reply.starts_with("HTTP/1.1 408"), "{path}: {reply}");
    }
}
