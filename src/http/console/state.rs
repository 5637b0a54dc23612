//! What each group of pages may use. A handler names its group as its `State`.

use std::sync::Arc;

use axum::extract::FromRef;
use tokio_util::sync::CancellationToken;

use crate::admin::Admin;
use crate::approval::Approvals;
use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::crypto::Signer;
use crate::db::Db;
use crate::gate::{Coverage, Listing};
use crate::guard::Memory;
use crate::identity::Identity;
use crate::policy::Policies;
use crate::quota::Quotas;
use crate::upstream::Upstreams;

/// All that any page uses. Only the router holds it.
macro_rules! console {
    ($($field:ident: $type:ty,)*) => {
        #[derive(Clone)]
        pub struct Console {
            $(pub $field: $type,)*
        }

        $(impl FromRef<Console> for $type {
            fn from_ref(console: &Console) -> $type {
                console.$field.clone()
            }
        })*
    };
}

/// A struct for each group, whose fields are taken from the [`Console`] by their types.
macro_rules! groups {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone)]
        pub struct $name {
            $(pub(super) $field: $type,)*
        }

        impl FromRef<Console> for $name {
            fn from_ref(console: &Console) -> $name {
                $name { $($field: FromRef::from_ref(console),)* }
            }
        }
    )*};
}

console! {
    config: Arc<Config>,
    db: Db,
    cluster: Cluster,
    audit: Audit,
    coverage: Arc<Coverage>,
    memory: Arc<Memory>,
    listing: Listing,
    quotas: Arc<Quotas>,
    admin: Arc<Admin>,
    identity: Arc<Identity>,
    policies: Arc<Policies>,
    approvals: Arc<Approvals>,
    upstreams: Arc<Upstreams>,
    signer: Signer,
    stopping: CancellationToken,
}

groups! {
    Guard { config: Arc<Config>, db: Db, cluster: Cluster, identity: Arc<Identity>, policies: Arc<Policies>, upstreams: Arc<Upstreams>, signer: Signer, notices: Notices }
    Notices { signer: Signer }
    AsTool { quotas: Arc<Quotas>, policies: Arc<Policies>, upstreams: Arc<Upstreams> }
    Revoker { db: Db, admin: Arc<Admin> }
    AccountPages { config: Arc<Config>, notices: Notices, db: Db, policies: Arc<Policies>, upstreams: Arc<Upstreams>, signer: Signer }
    ApprovalPages { config: Arc<Config>, db: Db, identity: Arc<Identity>, notices: Notices, stopping: CancellationToken, coverage: Arc<Coverage>, memory: Arc<Memory>, policies: Arc<Policies>, approvals: Arc<Approvals>, upstreams: Arc<Upstreams> }
    AuditPages { db: Db, audit: Audit, upstreams: Arc<Upstreams> }
    BoardPages { as_tool: AsTool, audit: Audit, notices: Notices, policies: Arc<Policies>, upstreams: Arc<Upstreams> }
    HomePages { config: Arc<Config>, db: Db, admin: Arc<Admin>, revoker: Revoker, accounts: AccountPages, approvals: ApprovalPages, toolsets: ToolsetPages }
    ImportPages { admin: Arc<Admin> }
    LinkPages { config: Arc<Config>, db: Db, admin: Arc<Admin> }
    NotePages { as_tool: AsTool, upstreams: Arc<Upstreams>, notices: Notices }
    OverviewPages { config: Arc<Config>, admin: Arc<Admin>, audit: Audit, upstreams: Arc<Upstreams>, approvals: ApprovalPages }
    PeoplePages { config: Arc<Config>, db: Db, upstreams: Arc<Upstreams>, quotas: Arc<Quotas>, admin: Arc<Admin>, policies: Arc<Policies>, notices: Notices, revoker: Revoker }
    ProfilePages { config: Arc<Config>, db: Db, quotas: Arc<Quotas>, admin: Arc<Admin>, identity: Arc<Identity>, policies: Arc<Policies>, notices: Notices, revoker: Revoker }
    RolePages { db: Db, admin: Arc<Admin>, policies: Arc<Policies>, upstreams: Arc<Upstreams>, notices: Notices }
    SignInPages { config: Arc<Config>, db: Db, identity: Arc<Identity> }
    ToolPages { admin: Arc<Admin>, policies: Arc<Policies>, upstreams: Arc<Upstreams>, notices: Notices }
    ToolsetPages { config: Arc<Config>, admin: Arc<Admin>, policies: Arc<Policies>, upstreams: Arc<Upstreams>, listing: Listing, notices: Notices }
    UpstreamPages { config: Arc<Config>, admin: Arc<Admin>, notices: Notices, accounts: AccountPages }
}
