//! Commits a change together with its record, and keeps any change from taking away the last admin.

use std::sync::Arc;

use super::{Result, refused};
use crate::audit::{Audit, Record};
use crate::cluster::Area;
use crate::db::{Db, Tx};
use crate::identity::users::State;
use crate::identity::{Identity, members};
use crate::policy::{self, Policies};
use crate::upstream::Upstreams;

/// Whether there is any admin, and whether there is one who has a way to sign in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Admins {
    None,
    OnlyLapsed,
    OnlyInvited,
    /// Each will stop being one on a date.
    OnlyEnding,
    Active,
}

pub struct Committer {
    pub db: Db,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
}

impl Committer {
    /// The change is in force in this process at once, and elsewhere within a second.
    pub(super) async fn commit(&self, tx: Tx, event: Record) -> Result<()> {
        self.audit.commit_with(tx, event).await?;
        // The change stands even if these fail, and the timer tries them again.
        let _ =
            Box::pin(async { tokio::join!(self.identity.sync(), self.policies.sync(), self.upstreams.sync()) }).await;
        Ok(())
    }

    /// Changes to access queue behind one lock, so two cannot each leave the last admin to the other.
    pub(super) async fn begin_access_change(&self) -> Result<(Tx, Admins)> {
        let mut tx = self.db.begin().await?;
        Area::Identity.bump(&mut tx).await?;
        let admins = admins(&mut tx).await?;
        Ok((tx, admins))
    }

    pub(super) async fn commit_access_change(&self, mut tx: Tx, before: Admins, event: Record) -> Result<()> {
        keep_an_admin(&mut tx, before).await?;
        self.commit(tx, event).await
    }
}

pub async fn keep_an_admin(tx: &mut Tx, before: Admins) -> Result<()> {
    match admins(tx).await? {
        after if after >= before => Ok(()),
        Admins::None => Err(refused("that would leave no admin; add another first")),
        Admins::OnlyLapsed => {
            Err(refused("that would leave only admins whose accounts have lapsed; add another first"))
        }
        Admins::OnlyEnding => Err(refused("that would leave only admins whose access ends; keep one without an end")),
        _ => {
            Err(refused("that would leave no admin who can sign in; wait until another has accepted their invitation"))
        }
    }
}

async fn admins(tx: &mut Tx) -> Result<Admins> {
    let groups = policy::stored(&mut *tx).await?.groups;
    let each = members::admins(tx).await?.into_iter().map(|admin| match admin.state {
        State::Active if admin.lasting().is_admin(&groups) => Admins::Active,
        State::Active => Admins::OnlyEnding,
        State::Invited => Admins::OnlyInvited,
        State::Lapsed => Admins::OnlyLapsed,
        State::Disabled | State::Ended => Admins::None,
    });
    Ok(each.max().unwrap_or(Admins::None))
}
