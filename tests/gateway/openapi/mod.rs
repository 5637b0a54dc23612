//! Services that an OpenAPI document describes.

mod documents;
mod replies;
mod requests;
mod running;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::*;

type Handler = Arc<dyn Fn(&Sent) -> Response + Send + Sync>;

/// Records each request, and answers `{}` unless a test says otherwise.
#[derive(Clone)]
struct Service {
    origin: String,
    sent: Arc<Mutex<Vec<Sent>>>,
    handlers: Arc<Mutex<Vec<(String, Handler)>>>,
}

#[derive(Clone, Debug)]
struct Sent {
    /// Such as `GET /v1/pets?limit=1`.
    line: String,
    headers: http::HeaderMap,
    body: Bytes,
}

impl Sent {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Service {
    async fn start() -> Service {
        let service = Service { origin: String::new(), sent: Arc::default(), handlers: Arc::default() };
        let own = service.clone();
        let answer = async move |Parts { method, uri, headers, .. }: Parts, body: Bytes| {
            let sent = Sent { line: format!("{method} {uri}"), headers, body };
            own.sent.lock().push(sent.clone());
            let handler = own.handlers.lock().iter().rfind(|(path, _)| path == uri.path()).cloned();
            handler.map_or_else(|| axum::Json(json!({})).into_response(), |(_, handler)| handler(&sent))
        };
        Service { origin: serve("127.0.0.1", axum::Router::new().fallback(answer)).await, ..service }
    }

    fn on<R: IntoResponse>(&self, path: &str, handler: impl Fn(&Sent) -> R + Send + Sync + 'static) {
        self.handlers.lock().push((path.into(), Arc::new(move |sent| handler(sent).into_response())));
    }

    /// Since this was last asked.
    fn take(&self) -> Vec<Sent> {
        std::mem::take(&mut self.sent.lock())
    }
}

struct Scene {
    gateway: Gateway,
    service: Service,
    /// Ann's, on `/mcp/api`. Nothing of hers waits for approval.
    editor: Editor,
}

const TRUSTING: &str = "[roles.editor]\nread = 'allow'\nwrite = 'allow'\nquota = ['1000/s']
rules = [{ tools = 'api_*', decision = 'allow', waive_approval = true }]";

impl Scene {
    /// `keys` are added to the upstream's table.
    async fn with(document: &str, keys: &str) -> Scene {
        let service = Service::start().await;
        let url = if keys.contains("url =") { String::new() } else { "url = 'ORIGIN/v1/'".into() };
        let table = format!("builtin = []\n[upstreams.api]\nopenapi = 'api.yaml'\n{url}\n{keys}");
        let mut gateway = Gateway::stopped(&table.replace("ORIGIN", &service.origin)).await;
        gateway.write("api.yaml", document);
        gateway.apply_policy(TRUSTING).await;
        gateway.serve().await;
        let editor = gateway.editor(ANN, "editor").await.at("api");
        eventually("the document is read", async || gateway.log().contains("upstream is")).await;
        Scene { gateway, service, editor }
    }

    /// From what stands under `paths`, and any top-level keys after it.
    async fn of(paths: &str) -> Scene {
        Scene::with(&format!("openapi: 3.0.3\npaths:{paths}"), "").await
    }

    /// The one request that a call makes.
    async fn sends(&self, tool: &str, arguments: impl std::fmt::Display) -> Sent {
        self.editor.call(tool, arguments).await.ok();
        let [sent] = self.service.take().try_into().unwrap();
        sent
    }

    /// Why a call makes no request.
    async fn refuses(&self, tool: &str, arguments: impl std::fmt::Display) -> String {
        let answer = self.editor.call(tool, &arguments).await;
        assert_eq!(Vec::from_iter(self.service.take().into_iter().map(|sent| sent.line)), [""; 0], "{arguments}");
        answer.complaint().into()
    }

    async fn properties(&self, tool: &str) -> Value {
        self.editor.listed(tool).await["inputSchema"]["properties"].clone()
    }

    async fn argument_names(&self, tool: &str) -> Vec<String> {
        self.properties(tool).await.as_object().unwrap().keys().cloned().collect()
    }

    async fn tool_names(&self) -> Vec<String> {
        self.editor.tool_names().await.into_iter().filter(|name| !name.starts_with("postern_")).collect()
    }
}
