//! Gives each part of the endpoint what it needs.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::admit::Authenticator;
use super::era::Eras;
use super::introduction::Introduction;
use super::listen::Listeners;
use super::lists::Lists;
use super::methods::Methods;
use super::{Endpoints, Sessions};
use crate::calls::Calls;
use crate::config::Config;
use crate::crypto::Signer;
use crate::gate::{Access, Listing};
use crate::identity::Identity;
use crate::policy::Policies;
use crate::quota::Quotas;
use crate::upstream::Upstreams;

pub struct Dependencies<'a> {
    pub config: &'a Arc<Config>,
    pub calls: &'a Arc<Calls>,
    pub access: &'a Arc<Access>,
    pub listing: &'a Listing,
    pub sessions: &'a Arc<Sessions>,
    pub identity: &'a Arc<Identity>,
    pub policies: &'a Arc<Policies>,
    pub upstreams: &'a Arc<Upstreams>,
    pub quotas: &'a Arc<Quotas>,
    pub signer: &'a Signer,
    pub stopping: &'a CancellationToken,
}

impl Dependencies<'_> {
    pub fn endpoint(self) -> Endpoints {
        let Dependencies { config, calls, access, listing, sessions, identity, policies, upstreams, .. } = self;
        let lists = Arc::new(Lists::new(policies.clone(), upstreams.clone(), listing.clone()));
        let eras = Eras { signer: self.signer.clone(), sessions: sessions.clone() };
        let listeners = Arc::new(Listeners {
            config: config.clone(),
            access: access.clone(),
            identity: identity.clone(),
            policies: policies.clone(),
            upstreams: upstreams.clone(),
            quotas: self.quotas.clone(),
            sessions: sessions.clone(),
            listing: listing.clone(),
            lists: lists.clone(),
            stopping: self.stopping.clone(),
        });
        Endpoints {
            config: config.clone(),
            access: access.clone(),
            calls: calls.clone(),
            memory: upstreams.memory.clone(),
            sessions: sessions.clone(),
            authenticator: Authenticator {
                base: config.public_url(),
                identity: identity.clone(),
                policies: policies.clone(),
                upstreams: upstreams.clone(),
            },
            eras: eras.clone(),
            listeners: listeners.clone(),
            methods: Methods {
                json_depth: config.limits.json_depth,
                calls: calls.clone(),
                access: access.clone(),
                upstreams: upstreams.clone(),
                sessions: sessions.clone(),
                eras,
                introduction: Introduction { listing: listing.clone(), upstreams: upstreams.clone() },
                lists,
                listeners,
            },
        }
    }
}
