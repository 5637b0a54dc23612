//! From a bearer token to the caller behind it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use moka::sync::Cache;

use super::grants::{self, ADMIN_PREFIX, Grant, SCRIPT_PREFIX};
use super::provider::{self, Credential};
use super::{Identity, Unconfirmed, members};
use crate::crypto::{Token, sha256};
use crate::db::{self, Durability, sql};
use crate::guard;
use crate::mcp::Endpoint;
use crate::policy::{Class, Member};
use crate::util::clock::Time;

#[derive(Clone, Debug)]
pub struct Caller {
    pub user_id: String,
    pub email: String,
    pub member: Member,
    pub grant_id: String,
    pub client: String,
    pub is_script: bool,
    pub scope: Class,
    /// What the token is for.
    pub endpoint: Endpoint,
    /// As last known here. Another replica may have sent the grant's first call.
    may_be_unused: Arc<AtomicBool>,
    expires_at: Time,
    /// When the identity provider must be asked again.
    confirmed_until: Time,
}

impl<'a> From<&'a Caller> for guard::Grant<'a> {
    fn from(caller: &'a Caller) -> guard::Grant<'a> {
        guard::Grant { id: &caller.grant_id, user_id: &caller.user_id }
    }
}

impl Caller {
    pub fn may_be_unused(&self) -> bool {
        self.may_be_unused.load(Ordering::Relaxed)
    }
}

/// Tokens already checked, by hash. It fills on demand, so a new grant needs no reload anywhere.
pub type Callers = Cache<[u8; 32], Arc<Caller>>;

pub fn no_callers() -> Callers {
    Cache::new(100_000)
}

impl Identity {
    pub async fn authenticate(&self, token: &str, now: Time) -> Result<Option<Arc<Caller>>, Unconfirmed> {
        // Taken before the lookup: if a revocation lands meanwhile, the entry goes into a
        // snapshot that is being replaced.
        let callers = self.callers.get();
        let key = sha256(token);
        if let Some(caller) = callers.get(&key).filter(|caller| caller.confirmed_until > now && !self.has_end_due(now))
        {
            return Ok((caller.expires_at > now).then_some(caller));
        }
        let Some(grant) = Box::pin(self.grant_as_presented(&token.into(), now)).await? else {
            return Ok(None);
        };
        // Before the groups are read, which the provider may change.
        let confirmed_until = Box::pin(self.confirm_owner(&grant, now)).await?;
        let caller = Arc::new(Caller {
            member: Box::pin(members::of(&self.db, &grant.user_id)).await?,
            user_id: grant.user_id,
            email: grant.email,
            grant_id: grant.id,
            client: grant.name,
            is_script: grant.client_id.is_none(),
            scope: grant.scope,
            endpoint: grant.endpoint,
            may_be_unused: Arc::new(grant.is_unused.into()),
            expires_at: grant.expires_at,
            confirmed_until,
        });
        callers.insert(key, caller.clone());
        Ok(Some(caller))
    }

    /// The caller as they stand now, for a call that has waited. `None` if their access has ended.
    pub async fn recheck(&self, caller: &Caller, now: Time) -> db::Result<Option<Caller>> {
        if grants::usable(&self.db, &caller.grant_id, now).await?.is_none()
            || provider::has_lapsed(&self.db, &caller.user_id).await?
        {
            return Ok(None);
        }
        Ok(Some(Caller { member: members::of(&self.db, &caller.user_id).await?, ..caller.clone() }))
    }

    /// Whether none of the grant's calls has been sent yet.
    pub async fn is_unused(&self, caller: &Caller) -> db::Result<bool> {
        let unused = sql("SELECT 1 = 1 FROM grants WHERE id = $1 AND is_unused = 1").bind(&caller.grant_id);
        Ok(caller.may_be_unused() && unused.optional::<(bool,)>(&self.db).await?.is_some())
    }

    pub async fn note_used(&self, caller: &Caller) -> db::Result<()> {
        let note = sql("UPDATE grants SET is_unused = 0 WHERE id = $1").bind(&caller.grant_id);
        note.commit(&self.db, Durability::ProcessCrash).await?;
        caller.may_be_unused.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// The grant of a token made for the admin API. Whether its owner is an admin is not checked here.
    pub async fn authenticate_admin(&self, token: &Token, now: Time) -> Result<Option<Grant>, Unconfirmed> {
        if !token.expose().starts_with(ADMIN_PREFIX) {
            return Ok(None);
        }
        let Some(grant) = grants::usable_by_token(&self.db, token, now).await?.filter(|grant| grant.administers) else {
            return Ok(None);
        };
        self.confirm_owner(&grant, now).await?;
        Ok(Some(grant))
    }

    pub(super) async fn confirm_owner(&self, grant: &Grant, now: Time) -> Result<Time, Unconfirmed> {
        let held = if grant.client_id.is_some() && !grant.is_of_service() {
            Credential::FromSignIn
        } else {
            Credential::Token
        };
        self.confirm(&grant.user_id, held, now).await
    }

    /// The token's grant, narrowed to what the token itself allows.
    async fn grant_as_presented(&self, token: &Token, now: Time) -> db::Result<Option<Grant>> {
        if token.expose().starts_with(SCRIPT_PREFIX) {
            return Ok(grants::usable_by_token(&self.db, token, now).await?.filter(|grant| !grant.administers));
        }
        let Some(access) = self.access_tokens.verify(token, now).filter(|access| access.expires_at > now) else {
            return Ok(None);
        };
        Ok(grants::usable(&self.db, &access.grant_id, now).await?.map(|grant| Grant {
            scope: grant.scope.min(access.scope),
            endpoint: if grant.endpoint == Endpoint::All { access.endpoint } else { grant.endpoint },
            expires_at: grant.expires_at.min(access.expires_at),
            ..grant
        }))
    }
}
