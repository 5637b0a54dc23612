//! The MCP endpoints: Streamable HTTP on `/mcp` and `/mcp/UPSTREAM`, in both eras.

mod admit;
mod batch;
mod body;
mod calls;
mod era;
mod listen;
mod lists;
mod methods;
mod reject;
mod remote_resume;
mod respond;
mod running;
mod session_cache;
mod session_state;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::cluster::bus::Bus;
use crate::db::{self, Tx};
use crate::gate::{Gate, Watch};
use crate::http::server;
use crate::identity::Caller;
use crate::limits::MemoryPermit;
use crate::mcp::{RpcError, headers};
use crate::net;
use crate::util::clock::Time;
use reject::Rejection;
use respond::Accepts;

pub struct Endpoint {
    gate: Arc<Gate>,
    base: String,
    origins: Vec<HeaderValue>,
    bus: Arc<Bus>,
    running: running::Running,
    parked: calls::Parked,
    sessions: session_cache::SessionCache,
    lists: parking_lot::Mutex<lists::Lists>,
    /// Calls run here, so that they finish and are recorded whatever becomes of the connection.
    tasks: TaskTracker,
    /// Cancels the calls that are still running when the server can wait no longer.
    cut_off: CancellationToken,
}

/// What the messages of one POST have in common.
#[derive(Clone)]
struct Post {
    caller: Arc<Caller>,
    upstream: Option<Arc<str>>,
    headers: HeaderMap,
    /// For a large body, held until the last call in it ends.
    memory: Option<Arc<MemoryPermit>>,
    /// From before the token was checked.
    watch: Watch,
}

impl Endpoint {
    pub fn new(gate: Arc<Gate>, bus: Arc<Bus>, tasks: TaskTracker, cut_off: CancellationToken) -> Arc<Endpoint> {
        let base = gate.config.public_url();
        let origins = gate.config.allowed_origins.iter().map(|origin| &origin.0).chain([&base]);
        let origins = origins.filter_map(|origin| origin.parse().ok()).collect();
        let (running, parked, sessions) = (Default::default(), Default::default(), session_cache::SessionCache::new());
        Arc::new(Endpoint {
            gate,
            base,
            origins,
            bus,
            running,
            parked,
            sessions,
            lists: Default::default(),
            tasks,
            cut_off,
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::list(self.origins.clone()))
            .allow_methods([Method::POST, Method::GET, Method::DELETE])
            // The names of `Mcp-Param-*` headers come from each tool.
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([header::WWW_AUTHENTICATE, headers::SESSION, headers::VERSION])
            .max_age(Duration::from_secs(3600));
        let for_pages: Arc<MethodRouter> = Arc::new(any(serve).layer(cors).with_state(self.clone()));
        // Only a browser needs the layer, which would otherwise take its share of every call.
        let any_caller = move |State(endpoint): State<Arc<Endpoint>>, upstream, request: Request| async move {
            if !request.headers().contains_key(header::ORIGIN) && request.method() != Method::OPTIONS {
                return serve(State(endpoint), upstream, request).await;
            }
            endpoint.check_origin(request.headers())?;
            let Ok(response) = MethodRouter::<()>::clone(&for_pages).oneshot(request).await;
            Ok(response)
        };
        let routes = ["/mcp", "/mcp/", "/mcp/{upstream}", "/mcp/{upstream}/"];
        routes
            .into_iter()
            .fold(Router::new(), |router, path| router.route(path, any(any_caller.clone())))
            .with_state(self.clone())
    }
}

pub async fn sweep(tx: &mut Tx, now: Time) -> db::Result<()> {
    running::sweep(tx, now).await
}

async fn serve(
    State(endpoint): State<Arc<Endpoint>>,
    upstream: Option<Path<Arc<str>>>,
    request: Request,
) -> Result<Response, Rejection> {
    let (parts, body) = request.into_parts();
    let upstream = upstream.map(|Path(name)| name);
    let watch = Watch::start(&endpoint.gate);
    // Before the body is read, so that a stranger cannot make Postern hold one.
    let caller = endpoint.admit(&parts.headers, upstream.as_deref()).await?;
    server::mark_authenticated(&parts.extensions, &caller.user_id);
    let mut post = Post { caller, upstream, headers: parts.headers, memory: None, watch };
    match parts.method {
        Method::POST => {}
        Method::GET
            if Accepts::of(&post.headers).is_some_and(|accepts| accepts.events)
                && !endpoint.legacy_version(&post)?.is_modern() =>
        {
            return Ok(respond::event_stream(Box::pin(endpoint.listen_legacy(&post)).await?));
        }
        Method::DELETE if post.headers.contains_key(headers::SESSION) => {
            Box::pin(endpoint.forget(&post)).await?;
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        _ => return Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()),
    }
    let refuse = |status: StatusCode, message: &str| Rejection::new(status, RpcError::invalid_request(message));
    if !net::has_media_type(&post.headers, "application/json") {
        return Err(refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type must be application/json"));
    }
    let accepts = Accepts::of(&post.headers)
        .ok_or_else(|| refuse(StatusCode::NOT_ACCEPTABLE, "Accept must list application/json and text/event-stream"))?;

    let body = endpoint.read_body(&mut post, body).await?;
    let text = str::from_utf8(&body).map_err(RpcError::parse)?;

    if text.trim_ascii_start().starts_with('[') {
        return Box::pin(endpoint.serve_batch(&post, text)).await;
    }
    let handled = endpoint.handle(&post, text, accepts.events).await?;
    drop(body);
    Ok(endpoint.respond(&post, handled, accepts).await)
}
