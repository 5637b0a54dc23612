//! Gives each part what it needs.

use std::sync::Arc;

use super::Admin;
use super::boards::BoardAdmin;
use super::commit::Committer;
use super::ends::Ends;
use super::explain::Explainer;
use super::keys::KeyAdmin;
use super::onboarding::Onboarding;
use super::password::Passwords;
use super::people::People;
use super::policy::PolicyAdmin;
use super::services::Services;
use super::tokens::Tokens;
use super::tools::{ToolAdmin, ToolViews};
use super::upstreams::{UpstreamAdmin, UpstreamViews};
use crate::audit::Audit;
use crate::config::Config;
use crate::crypto::Keys;
use crate::db::Db;
use crate::identity::Identity;
use crate::policy::Policies;
use crate::upstream::Upstreams;

pub struct Dependencies<'a> {
    pub config: &'a Arc<Config>,
    pub db: &'a Db,
    pub keys: &'a Keys,
    pub audit: &'a Audit,
    pub identity: &'a Arc<Identity>,
    pub policies: &'a Arc<Policies>,
    pub upstreams: &'a Arc<Upstreams>,
}

impl Dependencies<'_> {
    pub fn admin(self) -> Admin {
        let Dependencies { config, db, keys, audit, identity, policies, upstreams } = self;
        let committer = Arc::new(Committer {
            db: db.clone(),
            audit: audit.clone(),
            identity: identity.clone(),
            policies: policies.clone(),
            upstreams: upstreams.clone(),
        });
        let policy = Arc::new(PolicyAdmin {
            committer: committer.clone(),
            config: config.clone(),
            db: db.clone(),
            audit: audit.clone(),
            upstreams: upstreams.clone(),
        });
        Admin {
            people: People {
                committer: committer.clone(),
                config: config.clone(),
                db: db.clone(),
                upstreams: upstreams.clone(),
            },
            services: Services { committer: committer.clone(), db: db.clone(), upstreams: upstreams.clone() },
            ends: Ends { db: db.clone(), audit: audit.clone(), identity: identity.clone() },
            passwords: Passwords {
                committer: committer.clone(),
                config: config.clone(),
                db: db.clone(),
                identity: identity.clone(),
            },
            onboarding: Onboarding {
                committer: committer.clone(),
                config: config.clone(),
                db: db.clone(),
                audit: audit.clone(),
                identity: identity.clone(),
            },
            tokens: Tokens {
                committer: committer.clone(),
                db: db.clone(),
                identity: identity.clone(),
                policies: policies.clone(),
            },
            keys: KeyAdmin {
                committer: committer.clone(),
                config: config.clone(),
                db: db.clone(),
                keys: keys.clone(),
                audit: audit.clone(),
            },
            boards: BoardAdmin { committer: committer.clone(), upstreams: upstreams.clone() },
            explainer: Explainer {
                config: config.clone(),
                db: db.clone(),
                policies: policies.clone(),
                upstreams: upstreams.clone(),
            },
            tools: ToolAdmin {
                committer: committer.clone(),
                db: db.clone(),
                upstreams: upstreams.clone(),
                policy: policy.clone(),
            },
            tool_views: ToolViews { db: db.clone(), policies: policies.clone(), upstreams: upstreams.clone() },
            upstreams: UpstreamAdmin { committer: committer.clone(), db: db.clone(), upstreams: upstreams.clone() },
            upstream_views: UpstreamViews { policies: policies.clone(), upstreams: upstreams.clone() },
            policy,
        }
    }
}
