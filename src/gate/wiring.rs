//! Gives each stage what it needs.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::admit::Admission;
use super::approve::{Approver, Notifier};
use super::authorize::Authorizer;
use super::connect::Connector;
use super::dispatch::Dispatcher;
use super::inspect::Inspector;
use super::intent::Intents;
use super::own_tools::OwnTools;
use super::record::Recorder;
use super::reserve::QuotaStage;
use super::resolve::Resolver;
use super::{Access, Coverage, Gate, Listing};
use crate::approval::Approvals;
use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::crypto::Signer;
use crate::guard::Memory;
use crate::identity::Identity;
use crate::limits::CallSlots;
use crate::policy::Policies;
use crate::quota::Quotas;
use crate::upstream::Upstreams;

pub struct Dependencies<'a> {
    pub config: &'a Arc<Config>,
    pub cluster: &'a Cluster,
    pub audit: &'a Audit,
    pub access: &'a Arc<Access>,
    pub identity: &'a Arc<Identity>,
    pub memory: &'a Arc<Memory>,
    pub policies: &'a Arc<Policies>,
    pub approvals: &'a Arc<Approvals>,
    pub coverage: &'a Arc<Coverage>,
    pub upstreams: &'a Arc<Upstreams>,
    pub quotas: &'a Arc<Quotas>,
    pub signer: &'a Signer,
    /// Ends the waits for a person when the server stops.
    pub stopping: &'a CancellationToken,
}

impl Dependencies<'_> {
    pub fn gate(&self) -> Gate {
        let Dependencies { config, audit, access, policies, approvals, coverage, upstreams, quotas, .. } = *self;
        let (connector, listing) = (self.connector(), self.listing());
        let admission = Admission {
            slots: Arc::new(CallSlots::new(&config.limits)),
            access: access.clone(),
            upstreams: upstreams.clone(),
            listing: listing.clone(),
            calls_in_flight: config.limits.calls_in_flight,
        };
        let resolver = Resolver {
            policies: policies.clone(),
            upstreams: upstreams.clone(),
            connector: connector.clone(),
            listing,
        };
        let authorizer = Authorizer { policies: policies.clone() };
        let inspector = Inspector {
            policies: policies.clone(),
            identity: self.identity.clone(),
            upstreams: upstreams.clone(),
            memory: self.memory.clone(),
        };
        let approver = Approver {
            config: config.clone(),
            access: access.clone(),
            policies: policies.clone(),
            approvals: approvals.clone(),
            coverage: coverage.clone(),
            resolver: resolver.clone(),
            authorizer: authorizer.clone(),
            inspector: inspector.clone(),
            connector: connector.clone(),
            notifier: Notifier { config: config.clone(), stopping: self.stopping.clone() },
            signer: self.signer.clone(),
            stopping: self.stopping.clone(),
        };
        Gate {
            own_tools: OwnTools {
                base: config.public_url(),
                policies: policies.clone(),
                approvals: approvals.clone(),
                upstreams: upstreams.clone(),
                quotas: quotas.clone(),
                json_depth: config.limits.json_depth,
                admission: admission.clone(),
                approver: approver.clone(),
                connector: connector.clone(),
            },
            quotas: QuotaStage { quotas: quotas.clone(), access: access.clone(), retry_wait: config.retry_wait.0 },
            intents: Intents { audit: audit.clone(), approvals: approvals.clone(), approver: approver.clone() },
            dispatcher: Dispatcher {
                upstreams: upstreams.clone(),
                access: access.clone(),
                approver: approver.clone(),
                connector,
                retry_wait: config.retry_wait.0,
            },
            recorder: Recorder {
                audit: audit.clone(),
                access: access.clone(),
                quotas: quotas.clone(),
                audited_refusals: config.limits.audited_refusals,
            },
            admission,
            resolver,
            authorizer,
            inspector,
            approver,
        }
    }

    pub fn listing(&self) -> Listing {
        Listing {
            policies: self.policies.clone(),
            upstreams: self.upstreams.clone(),
            connector: self.connector(),
            max_subscriptions: self.config.limits.subscriptions,
        }
    }

    fn connector(&self) -> Connector {
        Connector {
            base: self.config.public_url(),
            cluster: self.cluster.clone(),
            upstreams: self.upstreams.clone(),
            signer: self.signer.clone(),
            max_wait: self.config.limits.approval_wait.0,
            stopping: self.stopping.clone(),
        }
    }
}
