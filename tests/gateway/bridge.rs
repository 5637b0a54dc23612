//! `postern bridge`, as an editor that only speaks stdio runs it.

use std::convert::Infallible;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpListener;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use crate::harness::{ERAS, Era, Gateway, Upstream, eventually, http};

const EMAIL: &str = "sam@example.com";
const LINK: &str = "To sign in, open ";
/// Only ends a test that would otherwise hang.
const LIMIT: Duration = Duration::from_secs(60);

struct Bridge {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Lines<BufReader<ChildStderr>>,
    era: Era,
}

impl Bridge {
    fn start(url: &str, era: Era, variables: &[(&str, &str)]) -> Bridge {
        let mut command = Command::new(env!("CARGO_BIN_EXE_postern"));
        // This browser prints, and none of that may reach the editor.
        command.args(["bridge", url]).env_clear().env("BROWSER", "/bin/echo").envs(variables.iter().copied());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        let stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        Bridge { child, stdout, stderr, era }
    }

    /// Past the handshake, if its era has one.
    async fn with_token(url: &str, era: Era, token: &str) -> Bridge {
        let mut bridge = Bridge::start(url, era, &[("POSTERN_TOKEN", token)]);
        if era == Era::Legacy {
            bridge.initialize().await;
            assert_eq!(bridge.read().await["result"]["protocolVersion"], "2025-11-25");
        }
        bridge
    }

    /// With no token, and a first request under way.
    async fn asking(gateway: &Gateway, home: &TempDir) -> Bridge {
        let variables = [("HOME", home.path().to_str().unwrap()), ("RUST_LOG", "trace")];
        let mut bridge = Bridge::start(&format!("{}/mcp", gateway.url), Era::Modern, &variables);
        bridge.request(1, "tools/list", "").await;
        bridge
    }

    async fn initialize(&mut self) {
        self.request(0, "initialize", r#""protocolVersion":"2025-11-25","capabilities":{}"#).await;
        self.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
    }

    async fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).await.unwrap();
    }

    /// `members` is the inside of `params`. Gives the line that was sent.
    async fn request(&mut self, id: u32, method: &str, members: &str) -> String {
        let meta = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
        let params = [members, if self.era == Era::Modern { meta } else { "" }].join(",");
        let params = params.trim_matches(',');
        let line = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{params}}}}}"#);
        self.send(&line).await;
        line
    }

    async fn call(&mut self, id: u32, tool: &str, arguments: &str) -> String {
        self.request(id, "tools/call", &format!(r#""name":"{tool}","arguments":{arguments}"#)).await
    }

    async fn cancel(&mut self, id: u32) {
        let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
        self.send(cancel.to_string()).await;
    }

    async fn line(&mut self) -> String {
        next(&mut self.stdout).await.expect("stdout closed")
    }

    async fn read(&mut self) -> Value {
        serde_json::from_str(&self.line().await).unwrap()
    }

    async fn error(&mut self, id: u32) -> String {
        let answer = self.read().await;
        assert_eq!(answer["id"], id, "{answer}");
        answer["error"]["message"].as_str().unwrap_or_else(|| panic!("no error: {answer}")).into()
    }

    async fn gets_tools(&mut self) {
        let answer = self.read().await;
        assert!(answer["result"]["tools"].is_array(), "{answer}");
    }

    /// Reads stderr up to a line that starts so, and gives the rest of it.
    async fn note(&mut self, start: &str) -> String {
        loop {
            if let Some(rest) = next(&mut self.stderr).await.expect("stderr closed").strip_prefix(start) {
                return rest.into();
            }
        }
    }

    /// Closes stdin, and gives the rest of stderr. Stdout must have nothing more.
    async fn close(mut self) -> String {
        drop(self.child.stdin.take());
        let mut log = String::new();
        while let Some(line) = next(&mut self.stderr).await {
            log += &line;
        }
        assert_eq!(next(&mut self.stdout).await, None);
        assert!(self.child.wait().await.unwrap().success(), "{log}");
        log
    }
}

async fn next(lines: &mut Lines<BufReader<impl AsyncRead + Unpin>>) -> Option<String> {
    tokio::time::timeout(LIMIT, lines.next_line()).await.expect("no line came").unwrap()
}

async fn decide(gateway: &Gateway, link: &str, decision: &str) {
    let back = gateway.browser(EMAIL).await.decide(link, decision).await.url;
    assert_eq!(http().get(back).send().await.unwrap().status(), 200);
}

async fn newcomer() -> (Gateway, TempDir) {
    let gateway = Gateway::start("").await;
    gateway.add_user(EMAIL, "editor").await;
    (gateway, TempDir::new().unwrap())
}

async fn sign_in(gateway: &Gateway, home: &TempDir) -> String {
    let mut bridge = Bridge::asking(gateway, home).await;
    decide(gateway, &bridge.note(LINK).await, "approve").await;
    bridge.gets_tools().await;
    bridge.close().await
}

fn token_file(home: &TempDir) -> PathBuf {
    let mut files = fs::read_dir(home.path().join(".config/postern")).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().unwrap() == "json").unwrap()
}

fn saved(home: &TempDir, token: &str) -> String {
    let file: Value = serde_json::from_slice(&fs::read(token_file(home)).unwrap()).unwrap();
    file["credentials"]["token_response"][token].as_str().unwrap().into()
}

/// To the bridge this is the same as expiry, and no test has to wait for it.
fn spoil(home: &TempDir, token: &str) {
    let text = fs::read_to_string(token_file(home)).unwrap();
    fs::write(token_file(home), text.replace(&saved(home, token), "spoiled")).unwrap();
}

fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

/// Sends one message and stays open. `closed` fires when the client hangs up.
fn endless(message: &str, closed: CancellationToken) -> Response {
    let guard = closed.drop_guard();
    let chunks = stream::iter([format!("data: {message}\n\n")]).chain(stream::pending());
    events(Body::from_stream(chunks.map(move |chunk| {
        let _held = &guard;
        Ok::<_, Infallible>(chunk)
    })))
}

#[tokio::test]
async fn a_given_token_lists_and_calls_tools_in_both_eras() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(EMAIL, "editor").await;
    for era in ERAS {
        let mut bridge = Bridge::with_token(&editor.url, era, &editor.token).await;
        bridge.request(1, "tools/list", "").await;
        bridge.gets_tools().await;
        bridge.call(2, "postern_status", "{}").await;
        assert!(bridge.line().await.contains(EMAIL));
        assert_eq!(bridge.close().await, "");
    }
}

#[tokio::test]
async fn a_refused_given_token_is_an_error_and_starts_no_sign_in() {
    let gateway = Gateway::start("").await;
    let mut bridge = Bridge::with_token(&format!("{}/mcp", gateway.url), Era::Modern, "not-a-live-one").await;
    bridge.request(1, "tools/list", "").await;
    assert!(bridge.error(1).await.contains("refused POSTERN_TOKEN"));
    let log = bridge.close().await;
    assert!(!log.contains(LINK) && !log.contains("not-a-live-one"), "{log}");
}

#[tokio::test]
async fn every_digit_key_order_and_unknown_field_crosses_both_ways() {
    const ODD: &str = r#"{"z":123456789012345678901234567890,"a":1.10,"half":"\ud800","new":{"kind":[]}}"#;
    for era in ERAS {
        let server = Upstream::start(era).await;
        server.on("get_item", |seen| async move { seen.reply(format!("\r\n{ODD}")) });
        let mut bridge = Bridge::with_token(&server.url, era, "token").await;
        let arguments = ODD.replace(r"\ud800", r"\u00e9");
        let sent = bridge.call(1, "get_item", &arguments).await;
        assert_eq!(bridge.line().await, format!(r#"{{"jsonrpc":"2.0","id":1,"result":  {ODD}}}"#));
        assert_eq!(server.seen("get_item")[0].text, sent);
    }
}

#[tokio::test]
async fn modern_requests_get_the_headers_that_mirror_their_bodies() {
    let server = Upstream::start(Era::Modern).await;
    let schema =
        json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
    server.set_tools(json!([{ "name": "get_item", "inputSchema": schema }]));
    let mut bridge = Bridge::with_token(&server.url, Era::Modern, "token").await;
    bridge.request(1, "tools/list", "").await;
    bridge.gets_tools().await;
    bridge.call(2, "get_item", r#"{"region":"é"}"#).await;
    bridge.request(3, "prompts/get", r#""name":"greet""#).await;
    bridge.request(4, "resources/read", r#""uri":"note://1""#).await;
    for _ in 2..=4 {
        bridge.read().await;
    }
    for (method, name) in [("tools/call", "get_item"), ("prompts/get", "greet"), ("resources/read", "note://1")] {
        let headers = &server.seen(method)[0].headers;
        let found = ["mcp-protocol-version", "mcp-method", "mcp-name"].map(|header| &headers[header]);
        assert_eq!(found, ["2026-07-28", method, name]);
    }
    assert_eq!(server.seen("tools/call")[0].headers["mcp-param-region"], "=?base64?w6k=?=");
}

#[tokio::test]
async fn a_subscription_holds_up_nothing_and_cancelling_it_closes_its_connection() {
    let (server, closed) = (Upstream::start(Era::Modern).await, CancellationToken::new());
    let (note, hung_up) = (r#"{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged"}"#, closed.clone());
    server.on("subscriptions/listen", move |_| std::future::ready(endless(note, hung_up.clone())));
    let mut bridge = Bridge::with_token(&server.url, Era::Modern, "token").await;
    bridge.request(1, "subscriptions/listen", r#""notifications":{"toolsListChanged":true}"#).await;
    assert_eq!(bridge.line().await, note);
    bridge.request(2, "tools/list", "").await;
    bridge.gets_tools().await;
    assert!(!closed.is_cancelled());

    bridge.cancel(1).await;
    eventually("the connection closes", async || closed.is_cancelled()).await;
    bridge.close().await;
    assert!(server.seen("notifications/cancelled").is_empty());
}

#[tokio::test]
async fn a_legacy_server_gets_answers_and_cancellations_in_its_session() {
    let server = Upstream::start(Era::Legacy).await;
    let question = r#"{"jsonrpc":"2.0","id":1,"method":"roots/list"}"#;
    server.on("get_item", move |_| std::future::ready(endless(question, CancellationToken::new())));
    // The stand-in finds messages by `params.name`, which here rides along as an unknown field.
    let answer = r#"{"jsonrpc":"2.0","id":1,"result":{"roots":[]},"params":{"name":"answer"}}"#;
    let mut bridge = Bridge::with_token(&server.url, Era::Legacy, "token").await;
    bridge.call(1, "get_item", "{}").await;
    assert_eq!(bridge.line().await, question);
    bridge.send(answer).await;
    bridge.cancel(1).await;
    for name in ["answer", "notifications/cancelled"] {
        eventually(name, async || !server.seen(name).is_empty()).await;
        let headers = &server.seen(name)[0].headers;
        assert!(headers["mcp-session-id"].as_bytes().starts_with(b"life-0."));
        assert_eq!(headers["mcp-protocol-version"], "2025-11-25");
    }
    assert_eq!(server.seen("answer")[0].text, answer);
    bridge.close().await;
}

#[tokio::test]
async fn the_legacy_event_stream_is_reopened_where_it_ended() {
    let opened: Arc<Mutex<Vec<HeaderMap>>> = Arc::default();
    let record = opened.clone();
    let hello = json!({ "jsonrpc": "2.0", "id": 0, "result": { "protocolVersion": "2025-11-25" } });
    let route = axum::routing::post(async || ([("mcp-session-id", "s")], axum::Json(hello)));
    let route = route.get(async move |headers: HeaderMap| {
        record.lock().push(headers);
        let count = record.lock().len();
        events(format!("data: noise\n\nid: {count}\ndata: {{\"jsonrpc\":\"2.0\",\ndata: \"method\":\"n{count}\"}}\n\n"))
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/mcp", route)).into_future());

    let mut bridge = Bridge::with_token(&url, Era::Legacy, "token").await;
    assert_eq!(bridge.read().await["method"], "n1");
    assert_eq!(bridge.read().await["method"], "n2");
    let again = opened.lock()[1].clone();
    assert_eq!([&again["mcp-session-id"], &again["last-event-id"]], ["s", "1"]);
}

#[tokio::test]
async fn a_failed_request_gets_its_cause_and_is_sent_once() {
    let server = Upstream::start(Era::Legacy).await;
    let unread = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32600, "message": "too big" } });
    server.on("down", |_| async { StatusCode::BAD_GATEWAY.into_response() });
    server.on("garbled", |_| async { "<html>".into_response() });
    server.on("cut", |_| async { events(": nothing\n\n") });
    server.on("unread", move |_| std::future::ready((StatusCode::BAD_REQUEST, unread.to_string()).into_response()));
    let mut bridge = Bridge::with_token(&server.url, Era::Legacy, "token").await;
    let causes = [("down", "502"), ("garbled", "not an answer"), ("cut", "without an answer"), ("unread", "too big")];
    for (id, (tool, cause)) in (1..).zip(causes) {
        bridge.call(id, tool, "{}").await;
        assert!(bridge.error(id).await.contains(cause), "{tool}");
        assert_eq!(server.seen(tool).len(), 1);
    }
    server.restart(Era::Legacy);
    bridge.call(9, "get_item", "{}").await;
    assert!(bridge.error(9).await.contains("ended the session"));
}

#[tokio::test]
async fn the_bridge_outlives_a_restart_of_the_gateway() {
    let mut gateway = Gateway::start("").await;
    let editor = gateway.editor(EMAIL, "editor").await;
    let mut bridge = Bridge::with_token(&editor.url, Era::Modern, &editor.token).await;
    gateway.kill().await;
    bridge.request(1, "tools/list", "").await;
    assert!(bridge.error(1).await.contains("cannot be reached"));
    gateway.serve().await;
    bridge.request(2, "tools/list", "").await;
    bridge.gets_tools().await;
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_the_bridge_goes_on() {
    let server = Upstream::start(Era::Modern).await;
    let mut bridge = Bridge::with_token(&server.url, Era::Modern, "token").await;
    for (line, code) in [(&b"{oops"[..], -32700), (b"\xff", -32700), (b"\n[]", -32600)] {
        bridge.send(line).await;
        let answer = bridge.read().await;
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&Value::Null, &json!(code)));
    }
    bridge.request(1, "tools/list", "").await;
    bridge.gets_tools().await;
}

#[tokio::test]
async fn piped_input_waits_for_the_handshake_and_all_is_answered_before_the_exit() {
    let server = Upstream::start(Era::Legacy).await;
    server.on("stuck", |_| std::future::pending());
    let mut bridge = Bridge::start(&server.url, Era::Legacy, &[("POSTERN_TOKEN", "token")]);
    bridge.initialize().await;
    bridge.call(1, "stuck", "{}").await;
    bridge.request(2, "tools/list", "").await;
    assert_eq!(bridge.read().await["id"], 0);
    bridge.gets_tools().await;
    drop(bridge.child.stdin.take());
    assert!(bridge.error(1).await.contains("stdin closed"));
    bridge.close().await;
}

#[tokio::test]
async fn plain_http_off_loopback_is_refused_before_anything_is_read() {
    let mut bridge = Bridge::start("http://gateway.invalid/mcp", Era::Modern, &[("POSTERN_TOKEN", "token")]);
    assert!(bridge.note("error: ").await.contains("https"));
    assert!(!bridge.child.wait().await.unwrap().success());
}

#[tokio::test]
async fn signing_in_once_leaves_a_private_file_that_serves_the_next_run() {
    let (gateway, home) = newcomer().await;
    let log = sign_in(&gateway, &home).await;
    assert!(!log.contains(&saved(&home, "access_token")) && !log.contains(&saved(&home, "refresh_token")));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&token_file(&home)), mode(token_file(&home).parent().unwrap())), (0o600, 0o700));

    let mut again = Bridge::asking(&gateway, &home).await;
    again.gets_tools().await;
    assert!(!again.close().await.contains(LINK));
}

#[tokio::test]
async fn a_stray_callback_is_ignored_and_a_denial_is_reported() {
    let (gateway, home) = newcomer().await;
    let mut bridge = Bridge::asking(&gateway, &home).await;
    let link = url::Url::parse(&bridge.note(LINK).await).unwrap();
    let (_, callback) = link.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap();
    assert_eq!(http().get(format!("{callback}?code=x&state=other")).send().await.unwrap().status(), 400);
    decide(&gateway, link.as_str(), "deny").await;
    assert!(bridge.error(1).await.contains("access_denied"));
}

#[tokio::test]
async fn bridges_that_start_together_share_one_sign_in() {
    let (gateway, home) = newcomer().await;
    let mut first = Bridge::asking(&gateway, &home).await;
    let link = first.note(LINK).await;
    let mut second = Bridge::asking(&gateway, &home).await;
    second.note("Waiting for another bridge").await;
    decide(&gateway, &link, "approve").await;
    for mut bridge in [first, second] {
        bridge.gets_tools().await;
        assert!(!bridge.close().await.contains(LINK));
    }
}

#[tokio::test]
async fn a_stale_token_is_refreshed_once_however_many_requests_and_bridges_race() {
    let (gateway, home) = newcomer().await;
    sign_in(&gateway, &home).await;
    let before = saved(&home, "refresh_token");
    spoil(&home, "access_token");
    let mut bridges = [Bridge::asking(&gateway, &home).await, Bridge::asking(&gateway, &home).await];
    for bridge in &mut bridges {
        bridge.request(2, "tools/list", "").await;
    }
    for mut bridge in bridges {
        bridge.gets_tools().await;
        bridge.gets_tools().await;
        assert!(!bridge.close().await.contains(LINK));
    }
    assert_ne!(saved(&home, "refresh_token"), before);
    assert_eq!(gateway.database.texts("SELECT grant_id FROM grant_rotations").await.len(), 1);
}

#[tokio::test]
async fn a_dead_grant_leads_to_a_new_sign_in() {
    let (gateway, home) = newcomer().await;
    sign_in(&gateway, &home).await;
    spoil(&home, "access_token");
    spoil(&home, "refresh_token");
    sign_in(&gateway, &home).await;
}
