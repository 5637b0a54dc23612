//! The MCP endpoints: Streamable HTTP on `/mcp` and `/mcp/UPSTREAM`, in both eras.

mod admit;
mod batch;
mod body;
mod era;
mod introduction;
mod listen;
mod lists;
mod methods;
mod reject;
mod respond;
mod session_cache;
mod session_state;
mod wiring;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::middleware::map_request;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use bytestring::ByteString;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

pub use session_state::Sessions;
pub use wiring::Dependencies;

use crate::calls::{Calls, Source};
use crate::config::Config;
use crate::gate::Access;
use crate::http::server::{self, FastPath};
use crate::limits::MemoryBudget;
use crate::mcp::{RpcError, headers};
use crate::net;
use reject::Rejection;
use respond::Accepts;

pub struct Endpoint {
    config: Arc<Config>,
    access: Arc<Access>,
    calls: Arc<Calls>,
    memory: Arc<MemoryBudget>,
    sessions: Arc<Sessions>,
    authenticator: admit::Authenticator,
    eras: era::Eras,
    listeners: Arc<listen::Listeners>,
    methods: methods::Methods,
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

impl FastPath for Endpoint {
    /// An editor's messages. A browser's need the CORS layer, and an escaped name needs decoding.
    fn takes(&self, method: &Method, path: &str, headers: &HeaderMap) -> bool {
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_endpoint = path == "/mcp" || path.strip_prefix("/mcp/").is_some_and(is_name);
        is_endpoint && method == Method::POST && !headers.contains_key(header::ORIGIN)
    }

    fn serve(&self, request: Request) -> BoxFuture<'_, Response> {
        let upstream = request.uri().path().strip_prefix("/mcp/").map(Into::into);
        Box::pin(async move { self.answer(upstream, request).await.unwrap_or_else(Rejection::into_response) })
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
        let serve = async |State(endpoint): State<Arc<Endpoint>>, upstream: Option<Path<Arc<str>>>, request| {
            endpoint.answer(upstream.map(|Path(name)| name), request).await
        };
        let check_origin = map_request(move |request: Request| {
            std::future::ready(admit::check_origin(&origins, request.headers()).map(|()| request))
        });
        let route = any(serve).layer::<_, Infallible>(cors).layer(check_origin);
        let paths = ["/mcp", "/mcp/", "/mcp/{upstream}", "/mcp/{upstream}/"];
        paths.into_iter().fold(Router::new(), |router, path| router.route(path, route.clone())).with_state(self.clone())
    }

    async fn answer(&self, upstream: Option<Arc<str>>, request: Request) -> Result<Response, Rejection> {
        let (parts, body) = request.into_parts();
        let watch = self.access.watch();
        // Before the body is read, so that a stranger cannot make Postern hold one.
        let caller = self.authenticator.admit(&parts.headers, upstream.as_deref()).await?;
        server::mark_authenticated(&parts.extensions, &caller.user_id);
        let mut post = Post { source: Source { caller, upstream, memory: None, watch }, headers: parts.headers };
        match parts.method {
            Method::POST => {}
            Method::GET
                if Accepts::of(&post.headers).is_some_and(|accepts| accepts.events)
                    && !self.eras.legacy_version(&post)?.is_modern() =>
            {
                return Ok(respond::event_stream(Box::pin(self.listeners.listen_legacy(&post)).await?));
            }
            Method::DELETE if post.headers.contains_key(headers::SESSION) => {
                Box::pin(self.sessions.forget(&post)).await?;
                return Ok(StatusCode::NO_CONTENT.into_response());
            }
            _ => return Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()),
        }
        let refuse = |status: StatusCode, message: &str| Rejection::new(status, RpcError::invalid_request(message));
        if !net::has_media_type(&post.headers, "application/json") {
            return Err(refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type must be application/json"));
        }
        let accepts = Accepts::of(&post.headers).ok_or_else(|| {
            refuse(StatusCode::NOT_ACCEPTABLE, "Accept must list application/json and text/event-stream")
        })?;

        let body = body::read(&self.config.limits, &self.memory, &mut post, body).await?;
        let text = ByteString::try_from(body).map_err(RpcError::parse)?;
        if text.trim_ascii_start().starts_with('[') {
            return Box::pin(batch::serve(&self.methods, &post, &text)).await;
        }
        let handled = self.methods.handle(&post, text, accepts.events).await?;
        Ok(respond::to(handled, accepts, &post, &self.calls, &self.authenticator).await)
    }
}
