//! The parts that only a running server has, and its doors.

use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::middleware::from_fn_with_state;

use super::App;
use super::reload::Reloader;
use crate::approval::Approvals;
use crate::audit::Shipper;
use crate::calls::{Calls, Shutdown};
use crate::gate::{Access, Coverage, Dependencies, Listing};
use crate::guard::Memory;
use crate::http::api::Api;
use crate::http::console::Console;
use crate::http::mcp::{self, Endpoints, Sessions};
use crate::http::oauth::OAuth;
use crate::http::server::{self, Health};
use crate::quota::Quotas;

pub struct Gateway {
    pub app: App,
    pub access: Arc<Access>,
    pub coverage: Arc<Coverage>,
    pub quotas: Arc<Quotas>,
    pub calls: Arc<Calls>,
    pub sessions: Arc<Sessions>,
    pub health: Arc<Health>,
    pub shutdown: Shutdown,
    pub reloader: Arc<Reloader>,
    pub shipper: Option<Arc<Shipper>>,
    approvals: Arc<Approvals>,
    memory: Arc<Memory>,
    listing: Listing,
}

impl Gateway {
    pub async fn on(app: App) -> anyhow::Result<Gateway> {
        let App { config, db, cluster, keys, audit, identity, policies, upstreams, .. } = &app;
        let (shutdown, signer) = (Shutdown::default(), &keys.signer);
        let approvals = Arc::new(Approvals::new(db.clone(), audit.clone(), keys.cipher.clone()));
        let quotas = Arc::new(Quotas::load(db.clone(), cluster, audit).await?);
        let coverage =
            Arc::new(Coverage::new(db.clone(), approvals.clone(), policies.clone(), upstreams.clone(), signer.clone()));
        let access = Arc::new(Access::new(identity.clone(), policies.clone(), upstreams.clone(), coverage.clone()));
        let memory = Arc::new(Memory::new(db.clone(), audit.clone(), keys.cipher.clone()));
        let dependencies = Dependencies {
            config,
            cluster,
            audit,
            access: &access,
            identity,
            memory: &memory,
            policies,
            approvals: &approvals,
            coverage: &coverage,
            upstreams,
            quotas: &quotas,
            signer,
            stopping: &shutdown.stopping,
        };
        let (gate, listing) = (Arc::new(dependencies.gate()), dependencies.listing());
        let calls = Arc::new(Calls::new(
            config,
            gate,
            cluster.clone(),
            quotas.clone(),
            upstreams.memory.clone(),
            shutdown.clone(),
        ));
        let sessions = Arc::new(Sessions::new(
            db.clone(),
            cluster.clone(),
            listing.clone(),
            quotas.clone(),
            config.limits.subscriptions,
        ));
        let health = Arc::new(Health {
            db: db.clone(),
            keys: keys.clone(),
            access: access.clone(),
            approvals: approvals.clone(),
            upstreams: upstreams.clone(),
            stopping: shutdown.stopping.clone(),
            last_probe: Arc::default(),
        });
        let ship = |ship| Shipper::new(audit.clone(), ship, &config.network.egress).map(Arc::new);
        let shipper = config.audit.ship.as_ref().map(ship).transpose().context("cannot use audit.ship")?;
        let reloader = Reloader::new(&app).await?;
        Ok(Gateway {
            app,
            reloader,
            shipper,
            access,
            coverage,
            quotas,
            calls,
            sessions,
            health,
            shutdown,
            approvals,
            memory,
            listing,
        })
    }

    pub fn router(&self, endpoint: &Arc<Endpoints>) -> Router {
        endpoint.router().merge(self.health.probes()).merge(self.other_doors())
    }

    pub fn endpoint(&self) -> Arc<Endpoints> {
        Arc::new(
            mcp::Dependencies {
                config: &self.app.config,
                calls: &self.calls,
                access: &self.access,
                listing: &self.listing,
                sessions: &self.sessions,
                identity: &self.app.identity,
                policies: &self.app.policies,
                upstreams: &self.app.upstreams,
                quotas: &self.quotas,
                signer: &self.app.keys.signer,
                stopping: &self.shutdown.stopping,
            }
            .endpoint(),
        )
    }

    fn other_doors(&self) -> Router {
        let App { config, db, cluster, keys, audit, identity, policies, upstreams, admin, .. } = &self.app;
        let Gateway { approvals, coverage, quotas, .. } = self;
        let oauth = OAuth::new(
            config.clone(),
            db.clone(),
            audit.clone(),
            identity.clone(),
            policies.clone(),
            upstreams.clone(),
        );
        let console = Console {
            cluster: cluster.clone(),
            config: config.clone(),
            db: db.clone(),
            audit: audit.clone(),
            admin: admin.clone(),
            identity: identity.clone(),
            policies: policies.clone(),
            approvals: approvals.clone(),
            coverage: coverage.clone(),
            quotas: quotas.clone(),
            upstreams: upstreams.clone(),
            signer: keys.signer.clone(),
            memory: self.memory.clone(),
            listing: self.listing.clone(),
            stopping: self.shutdown.stopping.clone(),
        };
        let api = Api {
            config: config.clone(),
            db: db.clone(),
            cluster: cluster.clone(),
            audit: audit.clone(),
            identity: identity.clone(),
            policies: policies.clone(),
            upstreams: upstreams.clone(),
            admin: admin.clone(),
            approvals: approvals.clone(),
            coverage: coverage.clone(),
            quotas: quotas.clone(),
        };
        let doors = oauth.api().merge(api.router()).merge(console.router(oauth.pages()));
        doors.layer(from_fn_with_state(self.access.clone(), server::unless_stale))
    }
}
