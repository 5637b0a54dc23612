//! Tools and their classes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Body, Failure, Reply};
use super::{Api, Routes};
use crate::admin::{By, Seen, Selection, ToolFilter, ToolPage, ToolView};
use crate::policy::Class;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tools))
        .routes(routes!(get_tool))
        .routes(routes!(accept_tools))
        .routes(routes!(override_tools))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    tools: Vec<Seen>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ClassOverride {
    tools: Vec<String>,
    /// Null removes the overrides.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    class: Option<Class>,
    /// By name, the `digest` that you read. The change is refused if that tool or its override has changed since.
    #[serde(default)]
    digests: BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    /// Those that were waiting.
    accepted: BTreeSet<String>,
}

#[derive(Serialize, ToSchema)]
struct Overridden {
    /// What changed in the policy.
    changes: Vec<String>,
}

/// List tools with their classes and pending changes
#[utoipa::path(get, path = "/tools", tag = "tools", params(ToolFilter), responses((status = OK, body = ToolPage)))]
async fn list_tools(State(api): State<Arc<Api>>, filter: Result<Query<ToolFilter>, QueryRejection>) -> Reply<ToolPage> {
    let Query(filter) = filter.map_err(|error| Failure::invalid(error.body_text()))?;
    Ok(Json(api.admin.tool_views.list_tools(&filter).await?))
}

/// Show a tool
#[utoipa::path(get, path = "/tools/{name}", tag = "tools", responses((status = OK, body = ToolView)))]
async fn get_tool(State(api): State<Arc<Api>>, Path(name): Path<String>) -> Reply<ToolView> {
    Ok(Json(api.admin.tool_views.tool(&name).await?))
}

/// Accept tools as they were listed, all or none
#[utoipa::path(post, path = "/tools/accept", tag = "tools", request_body = Acceptance, responses((status = OK, body = Accepted)))]
async fn accept_tools(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Body(Acceptance { tools }): Body<Acceptance>,
) -> Reply<Accepted> {
    let accepted = api.admin.tools.accept_tools(&by, &Selection::Seen(tools)).await?;
    Ok(Json(Accepted { accepted: accepted.iter().map(|tool| tool.name.clone()).collect() }))
}

/// Set the class of tools in the policy
#[utoipa::path(post, path = "/tools/override", tag = "tools", request_body = ClassOverride, responses((status = OK, body = Overridden)))]
async fn override_tools(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Body(ClassOverride { tools, class, digests }): Body<ClassOverride>,
) -> Reply<Overridden> {
    let seen = Vec::from_iter(digests.into_iter().map(|(name, digest)| Seen { name, digest }));
    Ok(Json(Overridden { changes: api.admin.tools.override_tools(&by, &tools, class, &seen).await? }))
}
