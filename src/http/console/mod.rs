//! The pages: plain forms that work without JavaScript.

mod accounts;
mod approval;
mod as_tool;
mod audit;
mod boards;
mod ceremony;
mod chart;
mod edited;
mod editors;
mod grants;
mod guard;
mod home;
mod links;
mod notes;
mod notices;
mod overview;
mod passkeys;
mod people;
mod profile;
mod provider;
mod roles;
mod routes;
mod services;
mod sign_in;
mod state;
mod tools;
mod toolsets;
mod upload;
mod upstreams;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRef};
use axum::routing::get;
use http::{StatusCode, header};

pub use guard::sweep;
pub use state::Console;

use crate::http::html::{Pages, Problem};

const STYLES: &str = concat!(
    include_str!("../../../assets/postern.css"),
    include_str!("../../../assets/console.css"),
    include_str!("../../../assets/approvals.css"),
    include_str!("../../../assets/tools.css"),
    include_str!("../../../assets/boards.css"),
    include_str!("../../../assets/notes.css"),
    include_str!("../../../assets/charts.css")
);
const SCRIPTS: &str = concat!(
    include_str!("../../../assets/postern.js"),
    include_str!("../../../assets/approvals.js"),
    include_str!("../../../assets/passkeys.js")
);

impl Console {
    /// Every page, `other_pages` included, is behind the one guard.
    pub fn router(self, other_pages: Pages) -> Router {
        let guard = state::Guard::from_ref(&self);
        let asset = |kind: &'static str, text: &'static str| {
            get(move || async move { ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], text) })
        };
        (routes::all().with_state(self).into_router())
            .merge(other_pages.into_router())
            // The guard has read each form, within its own limit.
            .route_layer(DefaultBodyLimit::disable())
            .route_layer(axum::middleware::from_fn_with_state(guard, guard::guard))
            .route("/assets/postern.css", asset("text/css; charset=utf-8", STYLES))
            .route("/assets/postern.js", asset("text/javascript; charset=utf-8", SCRIPTS))
            .route("/assets/postern.svg", asset("image/svg+xml", include_str!("../../../assets/postern.svg")))
            .method_not_allowed_fallback(async || {
                Problem::page(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "This page takes no such request",
                    "Start from the home page.",
                )
            })
            .fallback(async || Problem::not_found())
    }
}
