//! Who may call what: roles, their rules and their quotas.

mod arguments;
mod changes;
mod check;
mod class;
mod condition;
mod decide;
mod declared;
mod file;
mod guarded;
mod member;
mod partitions;
mod patterns;
mod permit;
#[cfg(test)]
mod properties;
mod role;
mod rule_index;
mod subject;
mod toolset;

use std::sync::Arc;

pub use arguments::{Arguments, fold as fold_key};
pub use class::Class;
pub use condition::Unevaluable;
pub use decide::Policy;
pub use declared::{Declared, Properties};
pub use file::{ADMIN, ApproveWith, Decision, Group, Override, PolicyFile, Role, Rule, Toolset};
pub use member::Member;
pub use partitions::{Partitioning, Partitions};
pub use patterns::Patterns;
pub use permit::{BuiltinAccess, Clearance, Permitted, SpentApproval};
pub use role::{Ruling, Terms};
pub use subject::Subject;

use crate::cluster::{Area, Snapshot};
use crate::db::{self, Db, Source, Tx, sql};

/// The policy in force.
pub struct Policies {
    db: Db,
    current: Snapshot<Policy>,
}

impl Policies {
    pub async fn load(db: Db) -> db::Result<Policies> {
        let policies = Policies { db, current: Snapshot::new(Area::Policy, Policy::default()) };
        policies.sync().await?;
        Ok(policies)
    }

    pub fn get(&self) -> Arc<Policy> {
        self.current.get()
    }

    pub async fn sync(&self) -> db::Result<()> {
        self.current.sync(&self.db, async { Ok(Policy::new(stored(&self.db).await?)) }).await
    }
}

pub async fn stored<'a>(source: impl Into<Source<'a>>) -> db::Result<PolicyFile> {
    let (document,): (String,) = sql("SELECT document FROM policy").one(source).await?;
    serde_json::from_str(&document).map_err(db::corrupt)
}

pub async fn store(tx: &mut Tx, file: &PolicyFile) -> db::Result<()> {
    sql("UPDATE policy SET document = $1").bind(&serde_json::json!(file).to_string()).run(tx).await?;
    Area::Policy.bump(tx).await
}
