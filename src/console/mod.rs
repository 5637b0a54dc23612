//! The pages: plain forms that work without JavaScript.

mod accounts;
mod approval;
mod editors;
mod guard;
mod home;
mod links;
mod page;
mod sign_in;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use http::header;

pub use guard::Visitor;
pub use page::{Choice, Problem, render};
pub use text::Visible;

use crate::admin::Admin;
use crate::approval::Approvals;
use crate::config::Config;
use crate::db::Db;
use crate::identity::Identity;
use crate::policy::Policies;
use crate::secret::Signer;
use crate::upstream::Upstreams;

pub struct Console {
    pub config: Arc<Config>,
    pub db: Db,
    pub admin: Arc<Admin>,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub approvals: Arc<Approvals>,
    pub upstreams: Arc<Upstreams>,
    pub signer: Signer,
}

impl Console {
    /// Every page, `other_pages` included, is behind the one guard.
    pub fn router(self, other_pages: Router) -> Router {
        let console = Arc::new(self);
        let asset = |kind: &'static str, text: &'static str| {
            get(move || async move { ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], text) })
        };
        Router::new()
            .route("/", get(home::show))
            .route("/editors/{id}/revoke", post(home::revoke))
            .route("/sign-in", get(sign_in::show).post(sign_in::submit))
            .route("/sign-out", post(sign_in::sign_out))
            .route("/setup/{token}", get(links::show_setup).post(links::submit_setup))
            .route("/invite/{token}", get(links::show_invitation).post(links::submit_invitation))
            .route("/approvals/{id}", get(approval::show).post(approval::decide))
            .route("/connect/{upstream}", get(accounts::connect))
            .route("/connect/{upstream}/callback", get(accounts::callback))
            .route("/connect/{upstream}/disconnect", post(accounts::disconnect))
            .route("/connect/{upstream}/client.json", get(accounts::client_document))
            .with_state(console.clone())
            .merge(other_pages)
            .route_layer(axum::middleware::from_fn_with_state(console, guard::guard))
            .route("/assets/postern.css", asset("text/css; charset=utf-8", include_str!("../../assets/postern.css")))
            .route(
                "/assets/postern.js",
                asset("text/javascript; charset=utf-8", include_str!("../../assets/postern.js")),
            )
            .route("/assets/postern.svg", asset("image/svg+xml", include_str!("../../assets/postern.svg")))
            .fallback(async || Problem::not_found())
    }
}
