//! The tie between a person and who they are at the provider.

use std::time::Duration;

use openidconnect::RefreshToken;
use serde_json::json;

use super::Provider;
use crate::audit::Record;
use crate::cluster::Area;
use crate::cluster::lease::Leases;
use crate::db::{self, Db, Source, Tx, sql};
use crate::identity::members::{self, Origin};
use crate::identity::{User, links};
use crate::util::clock::Time;

/// Longer than all the requests of one recheck can take.
pub static LEASES: Leases =
    Leases { table: "provider_accounts", key: "user_id", until: "asking_until", length: Duration::from_secs(60) };

#[derive(sqlx::FromRow)]
pub struct Account {
    #[sqlx(flatten)]
    pub user: User,
    pub issuer: String,
    pub subject: String,
    pub sealed_refresh_token: Option<String>,
    /// `None` once they must sign in again.
    pub confirmed_at: Option<Time>,
    pub asking_until: Time,
    pub failed_at: Time,
    pub fence: i64,
}

pub async fn of<'a>(source: impl Into<Source<'a>>, user_id: &str) -> db::Result<Option<Account>> {
    sql("SELECT id, email, issuer, subject, sealed_refresh_token, confirmed_at, asking_until, failed_at, fence
         FROM provider_accounts JOIN users ON id = user_id WHERE user_id = $1")
    .bind(user_id)
    .optional(source)
    .await
}

pub async fn has_lapsed(db: &Db, user_id: &str) -> db::Result<bool> {
    Ok(of(db, user_id).await?.is_some_and(|account| account.confirmed_at.is_none()))
}

/// Makes the person a local one, without the provider's groups.
pub async fn unlink(tx: &mut Tx, user: &User) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    set_groups(tx, user, &[]).await?;
    sql("DELETE FROM provider_accounts WHERE user_id = $1").bind(&user.id).run(tx).await?;
    Ok(())
}

/// Gives the detail for the audit, if they changed.
pub async fn set_groups(tx: &mut Tx, user: &User, groups: &[String]) -> db::Result<Option<serde_json::Value>> {
    let mut before = members::groups(tx, user, Origin::Provider).await?;
    // The database may collate differently.
    before.sort();
    if before == groups {
        return Ok(None);
    }
    links::void_setup_if_done(tx).await?;
    members::set_groups(tx, user, Origin::Provider, groups).await?;
    let (before, after) = (json!({ "provider_groups": before }), json!({ "provider_groups": groups }));
    Ok(Some(json!({ "user": user.email, "before": before, "after": after })))
}

impl Provider {
    pub(super) async fn user_known_as(&self, tx: &mut Tx, subject: &str) -> db::Result<Option<User>> {
        sql("SELECT id, email FROM provider_accounts JOIN users ON id = user_id WHERE issuer = $1 AND subject = $2")
            .bind(&self.settings.issuer.text)
            .bind(subject)
            .optional(tx)
            .await
    }

    /// Also overrules a recheck that is under way. Some providers give a refresh token only at the first sign-in.
    pub(super) async fn record_sign_in(
        &self,
        tx: &mut Tx,
        user: &User,
        subject: &str,
        refresh_token: Option<&RefreshToken>,
        now: Time,
    ) -> db::Result<()> {
        sql("INSERT INTO provider_accounts (user_id, issuer, subject, sealed_refresh_token, confirmed_at, fence)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (user_id) DO UPDATE SET confirmed_at = $5, asking_until = 0, failed_at = 0,
                 fence = CASE WHEN provider_accounts.asking_until < $6 THEN $6 ELSE provider_accounts.asking_until + 1 END,
                 sealed_refresh_token = COALESCE($4, provider_accounts.sealed_refresh_token)")
        .bind(&user.id)
        .bind(&self.settings.issuer.text)
        .bind(subject)
        .bind(&refresh_token.map(|token| self.seal(user, token)))
        .bind(now)
        .bind(LEASES.overruling_fence(now))
        .run(tx)
        .await?;
        Ok(())
    }

    pub(super) fn seal(&self, user: &User, token: &RefreshToken) -> String {
        self.cipher.seal(&place(user), token.secret().as_bytes())
    }

    pub(super) fn refresh_token(&self, account: &Account) -> Option<RefreshToken> {
        let plain = self.cipher.open(&place(&account.user), account.sealed_refresh_token.as_ref()?)?;
        String::from_utf8(plain).ok().map(RefreshToken::new)
    }

    pub(super) fn event(&self, now: Time, name: &str, by: Option<&str>, detail: serde_json::Value) -> Record {
        Record::event(now, name, by, detail).through(self.settings.name())
    }
}

fn place(user: &User) -> String {
    format!("provider refresh token {}", user.id)
}
