//! Services. Under `/people/NAME`, one is shown and changed as a person is.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Body, Failure, Reply, Unchanged};
use super::{Api, Routes};
use crate::admin::{By, Grantee, Service, ServiceCredentials, Until};
use crate::crypto::Token;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_services, add_service))
        .routes(routes!(remove_service))
        .routes(routes!(rotate_service))
        .routes(routes!(set_service_key, remove_service_key))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewService {
    name: String,
    #[serde(default)]
    roles: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(default)]
    until: Until,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ApiKey {
    #[schema(value_type = String)]
    key: Token,
}

/// List services
#[utoipa::path(get, path = "/services", tag = "services", responses((status = OK, body = Vec<Service>)))]
async fn list_services(State(api): State<Arc<Api>>) -> Reply<Vec<Service>> {
    Ok(Json(api.admin.services.list().await?.into_iter().map(Service::from).collect()))
}

/// Add a service
#[utoipa::path(post, path = "/services", tag = "services", request_body = NewService, responses((status = CREATED, body = ServiceCredentials)))]
async fn add_service(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Body(NewService { name, roles, groups, until }): Body<NewService>,
) -> Result<(StatusCode, Json<ServiceCredentials>), Failure> {
    Ok((StatusCode::CREATED, Json(api.admin.services.add(&by, &name, &Grantee { roles, groups, until }).await?)))
}

/// Replace a service's secret, and end its tokens
#[utoipa::path(post, path = "/services/{name}/rotate", tag = "services", params(Unchanged), responses((status = OK, body = ServiceCredentials)))]
async fn rotate_service(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(name): Path<String>,
    Unchanged { digest }: Unchanged,
) -> Reply<ServiceCredentials> {
    Ok(Json(api.admin.services.rotate(&by, &name, digest.as_deref()).await?))
}

/// Delete a service, and end all its access
#[utoipa::path(delete, path = "/services/{name}", tag = "services", params(Unchanged), responses((status = NO_CONTENT)))]
async fn remove_service(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(name): Path<String>,
    Unchanged { digest }: Unchanged,
) -> Result<StatusCode, Failure> {
    api.admin.people.remove_user(&by, &api.admin.services.service(&name).await?.email, digest.as_deref()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Test and store a service's API key for an upstream
#[utoipa::path(put, path = "/services/{name}/keys/{upstream}", tag = "services", request_body = ApiKey, responses((status = NO_CONTENT)))]
async fn set_service_key(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path((name, upstream)): Path<(String, String)>,
    Body(ApiKey { key }): Body<ApiKey>,
) -> Result<StatusCode, Failure> {
    api.admin.services.set_key(&by, &name, &upstream, Some(&key)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Forget a service's API key for an upstream
#[utoipa::path(delete, path = "/services/{name}/keys/{upstream}", tag = "services", responses((status = NO_CONTENT)))]
async fn remove_service_key(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path((name, upstream)): Path<(String, String)>,
) -> Result<StatusCode, Failure> {
    api.admin.services.set_key(&by, &name, &upstream, None).await?;
    Ok(StatusCode::NO_CONTENT)
}
