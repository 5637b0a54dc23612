//! Downloads of what a search finds.

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use http::header;

use super::{Search, misread};
use crate::audit::Format;
use crate::http::console::state::AuditPages;
use crate::http::html::Problem;

pub async fn csv(State(pages): State<AuditPages>, search: Search) -> Result<Response, Problem> {
    download(&pages, search, Format::Csv).await
}

pub async fn jsonl(State(pages): State<AuditPages>, search: Search) -> Result<Response, Problem> {
    download(&pages, search, Format::Jsonl).await
}

async fn download(pages: &AuditPages, Search(criteria): Search, format: Format) -> Result<Response, Problem> {
    let (kind, disposition) = match format {
        Format::Csv => ("text/csv; charset=utf-8", "attachment; filename=\"audit.csv\""),
        Format::Jsonl => ("application/jsonl", "attachment; filename=\"audit.jsonl\""),
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let lines = pages.audit.export_matching(format, criteria.parse().map_err(misread)?).await?;
    // An error breaks the connection, so a part is never taken for the whole.
    let lines = lines.inspect_err(|error| tracing::error!("an export of the audit failed: {error:#}"));
    Ok((headers, Body::from_stream(lines)).into_response())
}
