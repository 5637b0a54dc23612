//! What every API request passes through. Only an admin token counts: no cookie, and no editor's token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{Method, StatusCode, header};

use super::{Api, Failure};
use crate::admin::{By, catch_up};
use crate::http::server;
use crate::identity::members;
use crate::mcp::headers;
use crate::net;
use crate::util::clock;

/// Hands the route a [`By`], and a body that has arrived whole.
pub async fn guard(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result<Response, Failure> {
    let (mut parts, body) = request.into_parts();
    let unauthorized = || {
        let advice = "send `Authorization: Bearer TOKEN`, with a token from `postern token create EMAIL --admin`";
        Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", advice)
    };
    let token = headers::bearer(&parts.headers).ok_or_else(unauthorized)?.into();
    // Before the body, so that a stranger cannot make Postern hold one, and again after it, so
    // that a slow body cannot carry a request past its token's revocation.
    let grant = api.identity.authenticate_admin(&token, clock::now()).await?.ok_or_else(unauthorized)?;
    server::mark_authenticated(&parts.extensions, &grant.user_id);
    let body = net::read_request(body, net::ADMIN_BODY, api.config.limits.body_timeout.0).await;
    let now = clock::now();
    let grant = api.identity.authenticate_admin(&token, now).await?.ok_or_else(unauthorized)?;
    catch_up(&api.cluster, &api.policies, &api.upstreams).await?;
    let (policy, member) = (api.policies.get(), members::of(&api.db, &grant.user_id).await?);
    let forbidden = |why: &str| Failure::new(StatusCode::FORBIDDEN, "forbidden", format!("{} {why}", grant.email));
    if !policy.may_audit(&member) {
        return Err(forbidden("is no longer an admin"));
    }
    if !(policy.is_admin(&member) && !member.is_service || is_for_auditors(&parts)) {
        return Err(forbidden("is not an admin, and may only read the audit and the overview"));
    }
    let body = body.map_err(|error| Failure::new(error.status(), "invalid", error.to_string()))?;
    parts.extensions.insert(By { email: Some(grant.email), door: format!("API: {}", grant.name), now });
    let response = next.run(Request::from_parts(parts, body.into())).await;
    Ok(([(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response).into_response())
}

fn is_for_auditors(request: &Parts) -> bool {
    request.method == Method::GET && matches!(request.uri.path().split('/').nth(3), Some("audit" | "overview"))
}
