//! The MCP endpoints: Streamable HTTP on `/mcp` and `/mcp/UPSTREAM`, in both eras.

mod admit;
mod batch;
mod body;
mod era;
mod listen;
mod lists;
mod methods;
mod reject;
mod respond;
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
use tower::ServiceExt;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

pub use session_state::Sessions;

use crate::calls::{Calls, Source};
use crate::config::Config;
use crate::crypto::Signer;
use crate::gate::{Access, Listing};
use crate::http::server;
use crate::identity::Identity;
use crate::mcp::{RpcError, headers};
use crate::net;
use crate::policy::Policies;
use crate::quota::Quotas;
use crate::upstream::Upstreams;
use reject::Rejection;
use respond::Accepts;

pub struct Endpoint {
    pub config: Arc<Config>,
    pub calls: Arc<Calls>,
    pub access: Arc<Access>,
    pub listing: Listing,
    pub sessions: Arc<Sessions>,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
    pub quotas: Arc<Quotas>,
    pub signer: Signer,
    pub stopping: CancellationToken,
    pub lists: parking_lot::Mutex<lists::Lists>,
}

/// What the messages of one POST have in common.
#[derive(Clone)]
struct Post {
    source: Source,
    headers: HeaderMap,
}

impl Post {
    /// A legacy client's session id, or empty.
    fn session(&self) -> &str {
        headers::single(&self.headers, &headers::SESSION).unwrap_or_default()
    }
}

impl Endpoint {
    pub fn router(self: &Arc<Self>) -> Router {
        let base = self.config.public_url();
        let origins = self.config.allowed_origins.iter().map(|origin| &origin.0).chain([&base]);
        let origins: Arc<[HeaderValue]> = origins.filter_map(|origin| origin.parse().ok()).collect();
        let cors = CorsLayer::new()
            .allow_origin(AllowOrigin::list(origins.to_vec()))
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
            admit::check_origin(&origins, request.headers())?;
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

async fn serve(
    State(endpoint): State<Arc<Endpoint>>,
    upstream: Option<Path<Arc<str>>>,
    request: Request,
) -> Result<Response, Rejection> {
    let (parts, body) = request.into_parts();
    let upstream = upstream.map(|Path(name)| name);
    let watch = endpoint.access.watch();
    // Before the body is read, so that a stranger cannot make Postern hold one.
    let caller = endpoint.admit(&parts.headers, upstream.as_deref()).await?;
    server::mark_authenticated(&parts.extensions, &caller.user_id);
    let mut post = Post { source: Source { caller, upstream, memory: None, watch }, headers: parts.headers };
    match parts.method {
        Method::POST => {}
        Method::GET
            if Accepts::of(&post.headers).is_some_and(|accepts| accepts.events)
                && !endpoint.legacy_version(&post)?.is_modern() =>
        {
            return Ok(respond::event_stream(Box::pin(endpoint.listen_legacy(&post)).await?));
        }
        Method::DELETE if post.headers.contains_key(headers::SESSION) => {
            Box::pin(endpoint.sessions.forget(&post)).await?;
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
