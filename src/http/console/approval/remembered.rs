//! The addresses that the guard no longer asks a person about.

use axum::extract::{Path, State};
use axum::response::Response;

use crate::http::console::state::ApprovalPages;
use crate::http::html::{Problem, Visitor};
use crate::util::clock;

pub async fn forget(
    State(pages): State<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    pages.memory.forget(visitor.signed_in()?.into(), &id, clock::now()).await?;
    Ok(pages.notices.done(&visitor, "/", "The address is forgotten."))
}
