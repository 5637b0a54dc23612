//! The figures of the console's overview.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::reply::{Failure, Reply};
use super::{Api, Routes};
use crate::admin::By;
use crate::audit::{Overview, Period};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_overview))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Chosen {
    #[serde(default)]
    #[param(inline)]
    period: Period,
}

/// Count calls, refusals and latency over a period
#[utoipa::path(get, path = "/overview", tag = "audit", params(Chosen), responses((status = OK, body = Overview)))]
async fn get_overview(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    chosen: Result<Query<Chosen>, QueryRejection>,
) -> Reply<Overview> {
    let period = chosen.map_err(|error| Failure::invalid(error.body_text()))?.period;
    Ok(Json(api.audit.overview(period, by.now).await?))
}
