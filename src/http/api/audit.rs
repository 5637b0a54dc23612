//! Searching the audit.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use http::StatusCode;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Failure, Reply};
use super::{Api, Routes};
use crate::audit::{Criteria, Entry, Length, Line, Recorded, Shipping};
use crate::util::clock::Time;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(search_audit))
        .routes(routes!(get_record))
        .routes(routes!(get_result))
        .routes(routes!(get_shipping))
}

#[derive(Serialize, ToSchema)]
struct AuditPage {
    /// Newest first, or oldest first with `after`.
    #[schema(value_type = Vec<Line>)]
    records: Vec<Entry>,
    /// The `cursor` for the next page. Only null means that there is none: a page may be short, or empty.
    next_cursor: Option<String>,
    /// Set when the search stopped before the page was full: the time of the last record that it looked at.
    searched_back_to: Option<Time>,
}

/// Find calls and events
#[utoipa::path(get, path = "/audit", tag = "audit", params(Criteria), responses((status = OK, body = AuditPage)))]
async fn search_audit(State(api): State<Arc<Api>>, query: Result<Query<Criteria>, QueryRejection>) -> Reply<AuditPage> {
    let filter = query.map_err(|error| Failure::invalid(error.body_text()))?.parse().map_err(Failure::invalid)?;
    let found = api.audit.search(&filter, Length::Whole).await?;
    let next_cursor = found.next.map(|seq| seq.to_string());
    Ok(Json(AuditPage { records: found.entries, next_cursor, searched_back_to: found.stopped_at }))
}

/// Show one call or event
#[utoipa::path(get, path = "/audit/{seq}", tag = "audit", responses((status = OK, body = Line)))]
async fn get_record(State(api): State<Arc<Api>>, Path(seq): Path<String>) -> Reply<Entry> {
    let missing = || Failure::missing(format!("there is no audit record {seq:?}"));
    api.audit.find(seq.parse().map_err(|_| missing())?).await?.map(Json).ok_or_else(missing)
}

/// Show what a call returned, if its upstream has `record_results`
#[utoipa::path(get, path = "/audit/{seq}/result", tag = "audit", responses((status = OK, body = Object)))]
async fn get_result(State(api): State<Arc<Api>>, Path(seq): Path<String>) -> Reply<Box<RawValue>> {
    let Json(entry) = get_record(State(api.clone()), Path(seq)).await?;
    match api.audit.result(entry.seq, &entry.detail).await? {
        Recorded::Result(result) => Ok(Json(RawValue::from_string(result).map_err(crate::db::corrupt)?)),
        Recorded::No => Err(Failure::missing("no result was recorded for this call")),
        Recorded::Altered => Err(Failure::new(StatusCode::CONFLICT, "invalid", "the result was changed or removed")),
    }
}

/// Show how far the collector has got
#[utoipa::path(get, path = "/audit/shipping", tag = "audit", responses((status = OK, body = Shipping)))]
async fn get_shipping(State(api): State<Arc<Api>>) -> Reply<Shipping> {
    api.config.audit.ship.as_ref().ok_or_else(|| Failure::missing("the settings have no `[audit] ship`"))?;
    Ok(Json(api.audit.shipping().await?))
}
