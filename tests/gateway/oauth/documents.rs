//! Clients whose id is the URL of their own metadata document.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::{IntoResponse, Redirect};
use axum::serve::ListenerExt;
use http::{StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::app::*;

const OPENED: &str = "[network]\nclients = [\"127.0.0.0/8\"]";

/// Serves documents on loopback. `/moved/NAME` redirects to `/NAME`, and `/fresh*` may not be cached.
struct Publisher {
    port: u16,
    documents: Arc<Mutex<HashMap<String, Value>>>,
    connections: Arc<AtomicUsize>,
}

impl Publisher {
    async fn start() -> Publisher {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let publisher = Publisher { port, documents: Arc::default(), connections: Arc::default() };
        let (documents, connections) = (publisher.documents.clone(), publisher.connections.clone());
        let router = axum::Router::new().fallback(async move |uri: Uri| {
            if let Some(target) = uri.path().strip_prefix("/moved") {
                return Redirect::temporary(target).into_response();
            }
            let caching = if uri.path().starts_with("/fresh") { "no-store" } else { "max-age=3600" };
            let document = documents.lock().get(uri.path()).cloned().map(axum::Json).ok_or(StatusCode::NOT_FOUND);
            ([("cache-control", caching), ("connection", "close")], document).into_response()
        });
        let listener = listener.tap_io(move |_| _ = connections.fetch_add(1, Ordering::SeqCst));
        tokio::spawn(async { axum::serve(listener, router).await });
        publisher
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// A valid document, with `changes`. Returns its URL.
    fn publish(&self, path: &str, changes: Value) -> String {
        let mut document = json!({ "client_id": self.url(path), "client_name": "App", "redirect_uris": [CALLBACK] });
        document.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.documents.lock().insert(path.into(), document);
        self.url(path)
    }

    fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

#[tokio::test]
async fn every_editor_with_a_document_connects_without_registering() {
    let ((gateway, mut browser, _), publisher) = (scene(OPENED).await, Publisher::start().await);
    let same = |name, redirect| (name, redirect, redirect);
    for (name, listed, used) in [
        ("vscode", "http://127.0.0.1:33418/", "http://127.0.0.1:50121/"),
        ("claude-code", "http://localhost/callback", "http://localhost:50122/callback"),
        ("codex", "http://127.0.0.1/callback/a1B2", "http://127.0.0.1:50123/callback/a1B2"),
        ("zed", "http://127.0.0.1/callback", "http://127.0.0.1:50124/callback"),
        same("claude", "https://claude.ai/api/mcp/auth_callback"),
        same("antigravity", "https://antigravity.google/oauth-callback"),
        same("chatgpt", "https://chatgpt.com/connector/oauth/a1B2"),
    ] {
        let mut document =
            json!({ "client_name": name, "redirect_uris": [listed], "token_endpoint_auth_method": "none" });
        if name == "chatgpt" {
            document["token_endpoint_auth_method"] = "private_key_jwt".into();
            document["token_endpoint_auth_methods_supported"] = json!(["private_key_jwt", "none"]);
        }
        let app = App::new(&gateway, &publisher.publish(&format!("/{name}.json"), document), used);
        let first = app.connect(&mut browser, &[]).await;
        let editor = gateway.editor_with(&Tokens::of(&app.refresh(&first.refresh, &[]).await).access);
        assert_eq!(editor.call("postern_status", json!({})).await.ok()["client"], name);
    }
}

#[tokio::test]
async fn a_document_that_cannot_be_trusted_stops_at_an_error_page() {
    let ((gateway, mut browser, _), publisher) = (scene(OPENED).await, Publisher::start().await);
    publisher.publish("/target", json!({ "client_id": publisher.url("/moved/target") }));
    for id in [
        publisher.publish("/other-id", json!({ "client_id": publisher.url("/someone-else") })),
        publisher.publish("/no-id", json!({ "client_id": null })),
        publisher.publish("/other-redirect", json!({ "redirect_uris": ["https://other.example/callback"] })),
        publisher.publish("/script", json!({ "redirect_uris": [CALLBACK, "javascript:alert(1)"] })),
        publisher.publish("/no-shared-method", json!({ "token_endpoint_auth_method": "private_key_jwt" })),
        publisher.publish("/secret", json!({ "token_endpoint_auth_method": "client_secret_basic" })),
        publisher.publish("/huge", json!({ "padding": "x".repeat(1 << 20) })),
        publisher.publish("/", json!({})),
        publisher.url("/missing"),
        publisher.url("/moved/target"),
    ] {
        let page = browser.get(&App::new(&gateway, &id, CALLBACK).request(&[])).await;
        assert_eq!((page.status, page.url.path()), (400, "/authorize"), "{id}");
    }
}

#[tokio::test]
async fn a_document_is_kept_only_as_long_as_its_server_allows() {
    let ((gateway, mut browser, _), publisher) = (scene(OPENED).await, Publisher::start().await);
    App::new(&gateway, &publisher.publish("/kept", json!({})), CALLBACK).connect(&mut browser, &[]).await;
    assert_eq!(publisher.connections(), 1);

    let app = App::new(&gateway, &publisher.publish("/fresh", json!({})), CALLBACK);
    app.connect(&mut browser, &[]).await;
    publisher.publish("/fresh", json!({ "redirect_uris": ["https://app.example/new"] }));
    assert_eq!(browser.get(&app.request(&[])).await.status, 400);
}

#[tokio::test]
async fn a_document_on_a_private_address_is_never_fetched_unless_its_range_is_opened() {
    let publisher = Publisher::start().await;
    publisher.publish("/app.json", json!({}));
    for settings in ["", "[network]\nclients = [\"127.0.0.2/32\"]"] {
        let (gateway, mut browser, _) = scene(settings).await;
        for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"] {
            for scheme in ["http", "https"] {
                let app = App::new(&gateway, &format!("{scheme}://{host}:{}/app.json", publisher.port), CALLBACK);
                assert_eq!(browser.get(&app.request(&[])).await.status, 400, "{}", app.id);
                assert_eq!(app.redeem("code", &[]).await.status, 400, "{}", app.id);
            }
        }
    }
    assert_eq!(publisher.connections(), 0);
}
