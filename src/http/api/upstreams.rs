//! The servers behind the gate.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Body, Failure, Reply, Unchanged};
use super::{Api, Routes};
use crate::admin::{By, UpstreamDraft, UpstreamView};
use crate::upstream::Tested;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_upstreams, add_upstream))
        .routes(routes!(get_upstream, change_upstream, remove_upstream))
        .routes(routes!(try_upstream))
        .routes(routes!(test_upstream))
}

/// List upstreams with their health
#[utoipa::path(get, path = "/upstreams", tag = "upstreams", responses((status = OK, body = Vec<UpstreamView>)))]
async fn list_upstreams(State(api): State<Arc<Api>>) -> Json<Vec<UpstreamView>> {
    Json(api.admin.upstream_views.list_upstreams())
}

/// Add an upstream by URL
#[utoipa::path(post, path = "/upstreams", tag = "upstreams", request_body = UpstreamDraft, responses((status = CREATED, body = UpstreamView)))]
async fn add_upstream(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Body(draft): Body<UpstreamDraft>,
) -> Result<(StatusCode, Json<UpstreamView>), Failure> {
    let name = api.admin.upstreams.add_upstream(&by, &draft).await?;
    Ok((StatusCode::CREATED, Json(api.admin.upstream_views.upstream(&name)?)))
}

/// Show an upstream
#[utoipa::path(get, path = "/upstreams/{name}", tag = "upstreams", responses((status = OK, body = UpstreamView)))]
async fn get_upstream(State(api): State<Arc<Api>>, Path(name): Path<String>) -> Reply<UpstreamView> {
    Ok(Json(api.admin.upstream_views.upstream(&name)?))
}

/// Change a stored upstream
#[utoipa::path(patch, path = "/upstreams/{name}", tag = "upstreams", request_body = UpstreamDraft, responses((status = OK, body = UpstreamView)))]
async fn change_upstream(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(name): Path<String>,
    Body(draft): Body<UpstreamDraft>,
) -> Reply<UpstreamView> {
    api.admin.upstreams.change_upstream(&by, &name, &draft).await?;
    Ok(Json(api.admin.upstream_views.upstream(&name)?))
}

#[derive(Serialize, ToSchema)]
struct Effects {
    /// The accounts, overrides and acceptances that would be lost.
    effects: Vec<String>,
}

/// Show what a change to a stored upstream would take away
#[utoipa::path(post, path = "/upstreams/{name}/dry-run", tag = "upstreams", request_body = UpstreamDraft, responses((status = OK, body = Effects)))]
async fn try_upstream(
    State(api): State<Arc<Api>>,
    Path(name): Path<String>,
    Body(draft): Body<UpstreamDraft>,
) -> Reply<Effects> {
    Ok(Json(Effects { effects: api.admin.upstreams.try_change(&name, &draft).await? }))
}

/// Remove a stored upstream, with its accepted classes, approvals and connected accounts
#[utoipa::path(delete, path = "/upstreams/{name}", tag = "upstreams", params(Unchanged), responses((status = NO_CONTENT)))]
async fn remove_upstream(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(name): Path<String>,
    Unchanged { digest }: Unchanged,
) -> Result<StatusCode, Failure> {
    api.admin.upstreams.remove_upstream(&by, &name, digest.as_deref()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Ask an upstream for its tools now
#[utoipa::path(post, path = "/upstreams/{name}/test", tag = "upstreams", responses((status = OK, body = Tested)))]
async fn test_upstream(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(name): Path<String>,
) -> Reply<Tested> {
    Ok(Json(api.admin.upstreams.test_upstream(&by, &name).await?))
}
