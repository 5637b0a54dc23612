//! The MCP endpoints: Streamable HTTP on `/mcp` and `/mcp/UPSTREAM`, in both eras.

mod admit;
mod calls;
mod era;
mod listen;
mod memory;
mod methods;
mod reject;
mod respond;
mod running;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::future::join_all;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tokio_util::task::TaskTracker;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::gate::Gate;
use crate::identity::Caller;
use crate::mcp::{Message, Questions, RpcError, Version, headers, json};
use crate::net;
use reject::Rejection;
use respond::Accepts;

const LARGEST_BATCH: usize = 100;

struct Endpoint {
    gate: Arc<Gate>,
    base: String,
    origins: Vec<HeaderValue>,
    questions: Arc<Questions>,
    running: running::Running,
    parked: calls::Parked,
    memories: memory::Memories,
    /// Calls run here, so that they finish and are recorded whatever becomes of the connection.
    tasks: TaskTracker,
}

/// What the messages of one POST have in common.
#[derive(Clone)]
struct Post {
    caller: Arc<Caller>,
    upstream: Option<Arc<str>>,
    headers: HeaderMap,
}

pub fn router(gate: Arc<Gate>, tasks: TaskTracker) -> Router {
    let base = gate.config.public_url();
    let origins = gate.config.allowed_origins.iter().map(|origin| &origin.0).chain([&base]);
    let origins: Vec<HeaderValue> = origins.filter_map(|origin| origin.parse().ok()).collect();
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::list(origins.clone()))
        .allow_methods([Method::POST, Method::GET, Method::DELETE])
        // The names of `Mcp-Param-*` headers come from each tool.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::WWW_AUTHENTICATE, headers::SESSION, headers::VERSION])
        .max_age(Duration::from_secs(3600));
    let endpoint = Arc::new(Endpoint {
        gate,
        base,
        origins,
        questions: Arc::default(),
        running: Default::default(),
        parked: Default::default(),
        memories: memory::Memories::new(),
        tasks,
    });
    let routes = ["/mcp", "/mcp/", "/mcp/{upstream}", "/mcp/{upstream}/"];
    (routes.into_iter().fold(Router::new(), |router, path| router.route(path, any(serve))))
        .route_layer(cors)
        .route_layer(axum::middleware::from_fn_with_state(endpoint.clone(), admit::check_origin))
        .with_state(endpoint)
}

async fn serve(
    State(endpoint): State<Arc<Endpoint>>,
    upstream: Option<Path<Arc<str>>>,
    request: Request,
) -> Result<Response, Rejection> {
    let (parts, body) = request.into_parts();
    let upstream = upstream.map(|Path(name)| name);
    // Before the body is read, so that a stranger cannot make Postern hold one.
    let caller = endpoint.admit(&parts.headers, upstream.as_deref()).await?;
    let post = Post { caller, upstream, headers: parts.headers };
    match parts.method {
        Method::POST => {}
        Method::GET
            if Accepts::of(&post.headers).is_some_and(|accepts| accepts.events)
                && !endpoint.legacy_version(&post)?.is_modern() =>
        {
            return Ok(respond::event_stream(endpoint.listen_legacy(&post)?));
        }
        Method::DELETE if post.headers.contains_key(headers::SESSION) => {
            endpoint.memories.forget(&post);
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

    let limits = &endpoint.gate.config.limits;
    let body = net::read_request(body, limits.request_body, limits.body_timeout.0).await;
    let body = body.map_err(|error| refuse(error.status(), &error.to_string()))?;
    let text = str::from_utf8(&body).map_err(RpcError::parse)?;

    if text.trim_ascii_start().starts_with('[') {
        return Box::pin(endpoint.serve_batch(&post, text)).await;
    }
    let handled = endpoint.handle(&post, text, accepts.events)?;
    drop(body);
    Ok(endpoint.respond(&post, handled, accepts).await)
}

impl Endpoint {
    /// Only 2025-03-26 has batches. Each member passes the gate as it would alone.
    async fn serve_batch(self: &Arc<Self>, post: &Post, text: &str) -> Result<Response, Rejection> {
        let Some(members) = json::elements(text) else {
            return Err(Message::parse(text).err().unwrap_or_else(|| RpcError::parse("a broken array")).into());
        };
        if self.legacy_version(post)? != Version::V2025_03_26 {
            return Err(RpcError::invalid_request("this protocol version has no batches").into());
        }
        if !(1..=LARGEST_BATCH).contains(&members.len()) {
            return Err(RpcError::invalid_request(format!("a batch holds 1 to {LARGEST_BATCH} messages")).into());
        }
        let replies = members.into_iter().map(|member| async {
            match self.handle(post, member, false) {
                Ok(handled) => self.message(handled).await,
                Err(rejection) => Some(rejection.into_message()),
            }
        });
        let replies: Vec<String> = join_all(replies).await.into_iter().flatten().collect();
        Ok(if replies.is_empty() { StatusCode::ACCEPTED.into_response() } else { respond::json(json::array(replies)) })
    }
}
