//! The MCP endpoints: Streamable HTTP on `/mcp`, `/mcp/UPSTREAM` and `/mcp/sets/NAME`, in both eras.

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
use axum::routing::{MethodRouter, any};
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
use crate::mcp::{Endpoint, RpcError, headers};
use crate::net;
use reject::Rejection;
use respond::Accepts;

pub struct Endpoints {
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

impl FastPath for Endpoints {
    /// An editor's messages. A browser's need the CORS layer, and an escaped name needs decoding.
    fn takes(&self, method: &Method, path: &str, headers: &HeaderMap) -> bool {
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+".contains(&byte))
        };
        let name = path.strip_prefix("/mcp/sets/").or(path.strip_prefix("/mcp/"));
        let is_endpoint = path == "/mcp" || name.is_some_and(is_name);
        is_endpoint && method == Method::POST && !headers.contains_key(header::ORIGIN)
    }

    fn serve(&self, request: Request) -> BoxFuture<'_, Response> {
        let endpoint = Endpoint::at(request.uri().path().strip_prefix("/mcp/").unwrap_or_default());
        Box::pin(async move { self.answer(endpoint, request).await.unwrap_or_else(Rejection::into_response) })
    }
}

impl Endpoints {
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
        let check_origin = map_request(move |request: Request| {
            std::future::ready(admit::check_origin(&origins, request.headers()).map(|()| request))
        });
        let route = |named: fn(Arc<str>) -> Endpoint| {
            let serve = async move |State(endpoints): State<Arc<Endpoints>>, name: Option<Path<Arc<str>>>, request| {
                endpoints.answer(name.map_or(Endpoint::All, |Path(name)| named(name)), request).await
            };
            any(serve).layer::<_, Infallible>(cors.clone()).layer(check_origin.clone())
        };
        let (upstream, set) = (route(Endpoint::Upstream), route(Endpoint::Set));
        let paths = [("/mcp", &upstream), ("/mcp/{name}", &upstream), ("/mcp/sets/{name}", &set)];
        let add = |router: Router<_>, (path, route): (&str, &MethodRouter<_>)| {
            router.route(path, route.clone()).route(&format!("{path}/"), route.clone())
        };
        paths.into_iter().fold(Router::new(), add).with_state(self.clone())
    }

    async fn answer(&self, endpoint: Endpoint, request: Request) -> Result<Response, Rejection> {
        let (parts, body) = request.into_parts();
        let watch = self.access.watch();
        // Before the body is read, so that a stranger cannot make Postern hold one.
        let caller = self.authenticator.admit(&parts.headers, &endpoint).await?;
        server::mark_authenticated(&parts.extensions, &caller.user_id);
        let mut post = Post { source: Source { caller, endpoint, memory: None, watch }, headers: parts.headers };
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
