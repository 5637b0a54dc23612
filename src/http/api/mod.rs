//! The admin API, under `/api/v1`. Its OpenAPI document is made from these routes.

mod audit;
mod guard;
mod overview;
mod people;
mod policy;
mod reply;
mod services;
mod tools;
mod upstreams;

use std::sync::Arc;

use axum::routing::{any, get};
use axum::{Json, Router};
use http::StatusCode;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

use crate::admin::Admin;
use crate::approval::Approvals;
use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::db::Db;
use crate::gate::Coverage;
use crate::identity::Identity;
use crate::policy::Policies;
use crate::quota::Quotas;
use crate::upstream::Upstreams;
use reply::Failure;

pub struct Api {
    pub config: Arc<Config>,
    pub db: Db,
    pub cluster: Cluster,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
    pub admin: Arc<Admin>,
    pub approvals: Arc<Approvals>,
    pub coverage: Arc<Coverage>,
    pub quotas: Arc<Quotas>,
}

type Routes = OpenApiRouter<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Postern admin API", description = "Takes a token from `postern token create EMAIL --admin`."),
    security(("admin_token" = [])),
    components(schemas(reply::Refusal)),
)]
struct Document;

impl Api {
    pub fn router(self) -> Router {
        let api = Arc::new(self);
        let routes = [
            people::routes(),
            services::routes(),
            policy::routes(),
            upstreams::routes(),
            tools::routes(),
            audit::routes(),
            overview::routes(),
        ]
        .into_iter()
        .fold(Routes::new(), Routes::merge);
        let (router, mut document) =
            Routes::with_openapi(Document::openapi()).nest("/api/v1", routes).split_for_parts();
        let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("admin_token", token);
        reply::describe_failures(&mut document);
        let wrong_method =
            async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", "wrong method for this route");
        router
            .method_not_allowed_fallback(wrong_method)
            .route("/api/{*rest}", any(async || Failure::missing("there is no such route; see /api/v1/openapi.json")))
            .route_layer(axum::middleware::from_fn_with_state(api.clone(), guard::guard))
            .route("/api/v1/openapi.json", get(Json(document)))
            .with_state(api)
    }
}
