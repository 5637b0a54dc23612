//! Asking the provider again. One request asks, on whichever replica, and the others wait for its
//! answer: a refresh token that is sent twice can end the grant.

use std::sync::Arc;
use std::time::Duration;

use openidconnect::{Nonce, OAuth2TokenResponse, RefreshToken};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::Provider;
use super::accounts::{self, Account, LEASES};
use super::claims::Profile;
use super::client::Fault;
use crate::cluster::Area;
use crate::cluster::lease::Lease;
use crate::db::{self, Durability, sql};
use crate::identity::members::{self, Origin};
use crate::identity::{Identity, sessions};
use crate::util::clock::{self, Time};

const LONGEST_WAIT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);
/// After a failure, requests are refused at once for this long.
const PAUSE: Duration = Duration::from_secs(2);
const FOREVER: Time = Time(i64::MAX);

/// Why a session or token that is otherwise good does not count now.
#[derive(Debug, thiserror::Error)]
pub enum Unconfirmed {
    /// Holds the address of the sign-in page.
    #[error("the token's owner must sign in to Postern again, through the identity provider: {0}")]
    SignInAgain(String),
    #[error("Postern cannot reach the identity provider. Try again later.")]
    Unreachable,
    #[error(transparent)]
    Db(#[from] db::Error),
}

#[derive(PartialEq)]
pub enum Credential {
    /// A browser's session or an editor's grant.
    FromSignIn,
    /// A script's or the admin API's, which an account that never signs in may hold.
    Token,
}

enum Finding {
    Confirmed(Profile),
    Lapsed(String),
    Failed(String),
}

impl Identity {
    /// Until when the person counts without another question to the provider.
    pub(in crate::identity) async fn confirm(
        &self,
        user_id: &str,
        held: Credential,
        now: Time,
    ) -> Result<Time, Unconfirmed> {
        let (started, sign_in_again) = (Instant::now(), || Unconfirmed::SignInAgain(self.sign_in_url.clone()));
        while started.elapsed() < LONGEST_WAIT {
            let Some(account) = accounts::of(&self.db, user_id).await? else {
                return (self.local_passwords || held == Credential::Token)
                    .then_some(FOREVER)
                    .ok_or_else(sign_in_again);
            };
            let provider = self.provider.as_ref().filter(|provider| provider.settings.issuer.text == account.issuer);
            let (provider, confirmed_at) = provider.zip(account.confirmed_at).ok_or_else(sign_in_again)?;
            let until = confirmed_at + provider.settings.recheck();
            if until > now {
                return Ok(until);
            }
            // A replica that lacks a new storage key would take the refresh token for lost.
            let lacks_key =
                account.sealed_refresh_token.as_ref().is_some_and(|sealed| provider.cipher.lacks_key(sealed));
            if account.failed_at + PAUSE > now || lacks_key {
                break;
            }
            if account.asking_until > now + started.elapsed() {
                sleep(POLL).await;
                continue;
            }
            // On a task of its own: a refresh that was dropped halfway would lose the new token.
            let Ok(Ok(asked)) = timeout(LONGEST_WAIT, tokio::spawn(provider.clone().recheck(account))).await else {
                break;
            };
            asked?;
            self.sync().await?;
        }
        Err(Unconfirmed::Unreachable)
    }
}

impl Provider {
    /// Leaves its finding in the account's row, unless another request has the lease.
    async fn recheck(self: Arc<Self>, account: Account) -> db::Result<()> {
        let now = clock::now();
        let Some(lease) = LEASES.acquire(&self.db, &account.user.id, account.fence, now, now).await? else {
            return Ok(());
        };
        let mut token = self.refresh_token(&account);
        let sent = token.as_ref().map(|token| token.secret().clone());
        let finding = match &mut token {
            None => Finding::Lapsed("the provider gave no refresh token".into()),
            Some(token) => self.ask(&account, token).await.unwrap_or_else(|fault| match fault {
                Fault::Refused(cause) => {
                    tracing::info!(user = account.user.email, cause, "the identity provider refused a refresh token");
                    Finding::Lapsed("the provider refused the refresh token".into())
                }
                Fault::ClientRefused(_) | Fault::Unusable(_) => Finding::Failed(fault.to_string()),
            }),
        };
        if let Finding::Failed(cause) = &finding {
            tracing::warn!(user = account.user.email, cause, "the identity provider could not be asked");
            // With no new token to store, the fence stays, and a slower holder can still store its own.
            if token.as_ref().map(RefreshToken::secret) == sent.as_ref() {
                let failed = sql("UPDATE provider_accounts SET failed_at = $2 WHERE user_id = $1");
                failed.bind(&account.user.id).bind(clock::now()).commit(&self.db, Durability::ProcessCrash).await?;
                lease.release(&self.db).await;
                return Ok(());
            }
        }
        self.settle(&account, &lease, token, finding, clock::now()).await
    }

    /// Replaces `token` as soon as the provider has, so the new one is kept whatever fails afterwards.
    async fn ask(&self, account: &Account, token: &mut RefreshToken) -> Result<Finding, Fault> {
        let client = self.party.discover().await?;
        let tokens = client.refresh(token).await?;
        if let Some(new) = tokens.refresh_token() {
            *token = new.clone();
        }
        // OpenID Connect Core §12.2: the subject must be the same, and there need be no nonce.
        let (subject, profile) = client.verify(&tokens, |_: Option<&Nonce>| Ok(()))?.unzip();
        if subject.is_some_and(|subject| subject != account.subject) {
            return Ok(Finding::Lapsed("the provider answered about someone else".into()));
        }
        let profile = match client.complete(profile, &tokens, &account.subject).await? {
            None if self.settings.groups_claim.is_some() => {
                return Ok(Finding::Lapsed("the provider names groups only at a sign-in".into()));
            }
            profile => profile.unwrap_or_default(),
        };
        Ok(self.check_profile(&account.user, &profile).map_or_else(Finding::Lapsed, |()| Finding::Confirmed(profile)))
    }

    async fn settle(
        &self,
        Account { user, confirmed_at, .. }: &Account,
        lease: &Lease,
        token: Option<RefreshToken>,
        finding: Finding,
        now: Time,
    ) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        // Silence may mean no groups, or that only a sign-in names them. A guess could lift a group's deny rule.
        let is_silent = matches!(&finding, Finding::Confirmed(profile) if profile.omits_groups(&self.settings));
        let finding = match is_silent && !members::groups(&mut tx, user, Origin::Provider).await?.is_empty() {
            true => Finding::Lapsed("the provider left out the groups claim".into()),
            false => finding,
        };
        let (token, confirmed_at, failed_at) = match &finding {
            Finding::Confirmed(_) => (token, Some(now), Time(0)),
            Finding::Lapsed(_) => (None, None, Time(0)),
            Finding::Failed(_) => (token, *confirmed_at, now),
        };
        if !matches!(finding, Finding::Failed(_)) {
            // Before the row, which is the order in which a sign-in locks them.
            Area::Identity.bump(&mut tx).await?;
        }
        // A sign-in, a reset or a later recheck in the meantime wins.
        let is_current = match finding {
            Finding::Lapsed(_) => lease.claim_refusal(&mut tx).await?,
            _ => lease.claim_write(&mut tx).await?,
        };
        if !is_current {
            drop(tx);
            lease.release(&self.db).await;
            return Ok(());
        }
        let store = "UPDATE provider_accounts SET sealed_refresh_token = $2, confirmed_at = $3, failed_at = $4
                     WHERE user_id = $1";
        let sealed = token.map(|token| self.seal(user, &token));
        sql(store).bind(&user.id).bind(&sealed).bind(confirmed_at).bind(failed_at).run(&mut tx).await?;
        let event = match finding {
            Finding::Confirmed(profile) => {
                accounts::set_groups(&mut tx, user, profile.groups()).await?.map(|detail| ("user.groups", detail))
            }
            Finding::Lapsed(reason) => {
                sessions::end_all(&mut tx, user).await?;
                Some(("user.lapsed", json!({ "user": user.email, "reason": reason })))
            }
            Finding::Failed(_) => None,
        };
        match event {
            Some((name, detail)) => {
                self.audit.commit_with(tx, self.event(now, name, Some(&user.email), detail)).await.map(drop)
            }
            None => tx.commit().await,
        }
    }
}
