//! The OAuth 2.1 authorization server that editors see.

mod assertion;
mod authorize;
mod clients;
mod document;
mod error;
mod metadata;
mod params;
pub mod redirect;
mod register;
mod resource;
mod revoke;
mod token;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

use crate::audit::Audit;
use crate::config::Config;
use crate::db::{self, Db, Tx, sql};
use crate::http::html::{Access, Pages, SessionCookie};
use crate::identity::Identity;
use crate::identity::grants::{CLIENT_CREDENTIALS, JWT_BEARER};
use crate::policy::Policies;
use crate::quota::{Throttle, ThrottleStore};
use crate::upstream::Upstreams;
use crate::util::clock::Time;

pub struct OAuth {
    config: Arc<Config>,
    base: String,
    db: Db,
    audit: Audit,
    identity: Arc<Identity>,
    policies: Arc<Policies>,
    upstreams: Arc<Upstreams>,
    documents: document::Documents,
    session_cookie: SessionCookie,
    throttles: ThrottleStore,
    /// Registrations and fetches of client documents, by address.
    new_clients: Throttle,
    /// Registrations from all addresses together, which bounds the rows that strangers can add.
    registrations: Throttle,
}

impl OAuth {
    pub fn new(
        config: Arc<Config>,
        db: Db,
        audit: Audit,
        identity: Arc<Identity>,
        policies: Arc<Policies>,
        upstreams: Arc<Upstreams>,
    ) -> Arc<OAuth> {
        Arc::new(OAuth {
            base: config.public_url(),
            documents: document::Documents::new(&config.network),
            session_cookie: SessionCookie::new(&config),
            throttles: ThrottleStore::new(db.clone(), identity.signer().clone()),
            new_clients: Throttle::new("new clients", &config.limits.registrations_per_address),
            registrations: Throttle::new("registrations", &config.limits.registrations_per_server),
            config,
            db,
            audit,
            identity,
            policies,
            upstreams,
        })
    }

    fn takes_assertions(&self) -> bool {
        self.config.oidc.as_ref().is_some_and(|oidc| oidc.enterprise)
    }

    fn grant_types(&self) -> Vec<&'static str> {
        let always = ["authorization_code", "refresh_token", CLIENT_CREDENTIALS];
        always.into_iter().chain(self.takes_assertions().then_some(JWT_BEARER)).collect()
    }

    /// What clients call. No cookie counts here, so any origin may.
    pub fn api(self: &Arc<Self>) -> Router {
        let cors = CorsLayer::new().allow_origin(Any).allow_methods(Any).allow_headers(AllowHeaders::mirror_request());
        Router::new()
            .route("/.well-known/oauth-protected-resource", get(metadata::resource))
            .route("/.well-known/oauth-protected-resource/{*path}", get(metadata::resource))
            .route("/.well-known/oauth-authorization-server", get(metadata::server))
            .route("/jwks", get(metadata::jwks))
            .route("/register", post(register::register))
            .route("/token", post(token::token))
            .route("/revoke", post(revoke::revoke))
            .layer(cors)
            .with_state(self.clone())
    }

    /// What browsers open. The console wraps these with its sessions and CSRF check.
    pub fn pages(self: &Arc<Self>) -> Pages {
        let pages = Pages::new().get(Access::Anyone, "/authorize", authorize::ask);
        pages.post(Access::Anyone, "/authorize", authorize::decide).with_state(self.clone())
    }
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM oauth_clients WHERE expires_at < $1").bind(before).run(tx).await?;
    Ok(())
}
