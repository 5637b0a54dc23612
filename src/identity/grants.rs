//! What a person has allowed one editor or script to do.

use std::time::Duration;

use serde_json::json;
use sqlx::AssertSqlSafe;

use super::{Identity, User};
use crate::audit::Record;
use crate::cluster::Area;
use crate::crypto::{self, Token, TokenHash};
use crate::db::{self, Db, Query, Source, Tx, sql};
use crate::mcp::Endpoint;
use crate::policy::Class;
use crate::util::clock::Time;

pub(super) const SCRIPT_PREFIX: &str = "pst_";
pub(super) const ADMIN_PREFIX: &str = "psa_";
pub const CLIENT_CREDENTIALS: &str = "client_credentials";
pub const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Grant {
    pub id: String,
    pub user_id: String,
    pub email: String,
    /// `None` for a script's token.
    pub client_id: Option<String>,
    /// Set where no person consented: one of the two constants above.
    pub grant_type: Option<String>,
    pub name: String,
    #[sqlx(try_from = "String")]
    pub scope: Class,
    #[sqlx(rename = "upstream", try_from = "Option<String>")]
    pub endpoint: Endpoint,
    /// The token opens the admin API, and nothing else.
    pub administers: bool,
    /// None of its calls has been sent yet, so no result can have misled its model.
    pub is_unused: bool,
    /// How many refresh tokens have been replaced.
    pub generation: i64,
    pub created_at: Time,
    pub refreshed_at: Time,
    pub expires_at: Time,
}

impl Grant {
    pub fn new(user: User, name: String, scope: Class, now: Time) -> Grant {
        Grant {
            id: crypto::new_id(),
            user_id: user.id,
            email: user.email,
            client_id: None,
            grant_type: None,
            name,
            scope,
            endpoint: Endpoint::All,
            administers: false,
            is_unused: true,
            generation: 0,
            created_at: now,
            refreshed_at: now,
            expires_at: now,
        }
    }

    pub fn is_of_service(&self) -> bool {
        self.grant_type.as_deref() == Some(CLIENT_CREDENTIALS)
    }

    pub fn event(&self, now: Time, name: &str, by: Option<&str>, reason: Option<&str>) -> Record {
        let mut detail = json!({
            "grant": self.id, "user": self.email, "client_id": self.client_id, "scope": self.scope, "upstream": self.endpoint.upstream(),
        });
        if let Some(set) = self.endpoint.set() {
            detail["toolset"] = set.into();
        }
        if let Some(grant_type) = &self.grant_type {
            detail["grant_type"] = grant_type.as_str().into();
        }
        if let Some(reason) = reason {
            detail["reason"] = reason.into();
        }
        Record::event(now, name, by, detail).through(&self.name)
    }

    pub(super) async fn insert(&self, tx: &mut Tx, token: Option<&TokenHash>) -> db::Result<()> {
        sql("INSERT INTO grants (id, user_id, client_id, token_hash, name, scope, upstream, generation,
                 created_at, refreshed_at, expires_at, administers, grant_type, is_unused)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8, $8, $9, $10, $11, 1)")
        .bind(&self.id)
        .bind(&self.user_id)
        .bind(&self.client_id)
        .bind(token)
        .bind(&self.name)
        .bind(self.scope.as_str())
        .bind(&self.endpoint.path())
        .bind(self.created_at)
        .bind(self.expires_at)
        .bind(i64::from(self.administers))
        .bind(&self.grant_type)
        .run(tx)
        .await?;
        Ok(())
    }
}

/// Grants that are neither revoked nor expired at `now`, which is `$1`.
fn live<'a>(condition: &'static str, now: Time) -> Query<'a> {
    let text = format!(
        "SELECT grants.id, user_id, email, client_id, grant_type, name, scope, upstream, generation,
             grants.created_at, refreshed_at, expires_at, administers <> 0 AS administers, is_unused <> 0 AS is_unused
         FROM grants JOIN users ON users.id = user_id
         WHERE revoked_at IS NULL AND expires_at > $1 AND {condition} ORDER BY grants.created_at"
    );
    sql(AssertSqlSafe(text)).bind(now)
}

/// A live grant whose owner is not disabled, nor past their end.
pub async fn usable(db: &Db, id: &str, now: Time) -> db::Result<Option<Grant>> {
    live("grants.id = $2 AND disabled_at IS NULL AND (ends_at IS NULL OR ends_at > $1)", now)
        .bind(id)
        .optional(db)
        .await
}

pub(super) async fn usable_by_token(db: &Db, token: &Token, now: Time) -> db::Result<Option<Grant>> {
    live("token_hash = $2 AND disabled_at IS NULL AND (ends_at IS NULL OR ends_at > $1)", now)
        .bind(&token.hash())
        .optional(db)
        .await
}

pub async fn find(db: &Db, id: &str, now: Time) -> db::Result<Option<Grant>> {
    live("grants.id = $2", now).bind(id).optional(db).await
}

pub async fn find_by_token(db: &Db, token: &Token, now: Time) -> db::Result<Option<Grant>> {
    live("token_hash = $2", now).bind(&token.hash()).optional(db).await
}

pub async fn of_user<'a>(source: impl Into<Source<'a>>, user: &User, now: Time) -> db::Result<Vec<Grant>> {
    live("user_id = $2", now).bind(&user.id).all(source).await
}

pub async fn of_scripts(db: &Db, now: Time) -> db::Result<Vec<Grant>> {
    live("client_id IS NULL", now).all(db).await
}

/// False if it was revoked already.
pub async fn revoke(tx: &mut Tx, grant: &Grant, now: Time) -> db::Result<bool> {
    Area::Identity.bump(tx).await?;
    let revoke = sql("UPDATE grants SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
    Ok(revoke.bind(&grant.id).bind(now).run(tx).await? == 1)
}

/// Also voids the codes that would become grants. Returns how many grants there were.
pub async fn revoke_all(tx: &mut Tx, user: &User, now: Time) -> db::Result<u64> {
    Area::Identity.bump(tx).await?;
    sql("DELETE FROM oauth_codes WHERE user_id = $1").bind(&user.id).run(tx).await?;
    let revoke = sql("UPDATE grants SET revoked_at = $2 WHERE user_id = $1 AND revoked_at IS NULL");
    revoke.bind(&user.id).bind(now).run(tx).await
}

/// Ends the grants and codes that are for this endpoint alone. Returns how many grants there were.
pub async fn revoke_endpoint(tx: &mut Tx, endpoint: &Endpoint, now: Time) -> db::Result<u64> {
    Area::Identity.bump(tx).await?;
    let path = endpoint.path();
    sql("DELETE FROM oauth_codes WHERE upstream = $1").bind(&path).run(tx).await?;
    let revoke = sql("UPDATE grants SET revoked_at = $2 WHERE upstream = $1 AND revoked_at IS NULL");
    revoke.bind(&path).bind(now).run(tx).await
}

impl Identity {
    pub async fn create_script_token(
        &self,
        tx: &mut Tx,
        grant: &mut Grant,
        lifetime: Option<Duration>,
    ) -> db::Result<Token> {
        let token = Token::generate(if grant.administers { ADMIN_PREFIX } else { SCRIPT_PREFIX });
        grant.expires_at = grant.created_at + lifetime.unwrap_or(self.lifetimes.script_token.0);
        grant.insert(tx, Some(&token.hash())).await?;
        Ok(token)
    }

    /// A client that shows its credentials for each token keeps one grant, so that its approvals outlast a token.
    /// `tx` has locked the user's row.
    pub(super) async fn commit_standing_grant(
        &self,
        mut tx: Tx,
        new: Grant,
        mut records: Vec<Record>,
    ) -> db::Result<Grant> {
        let (now, lifetimes) = (new.created_at, &self.lifetimes);
        let expires_at = now + lifetimes.grant_idle.0.max(lifetimes.access_token.0);
        let standing = live("user_id = $2 AND client_id = $3 AND grant_type = $4", now);
        let standing = standing.bind(&new.user_id).bind(&new.client_id).bind(&new.grant_type);
        let grant = match standing.optional::<Grant>(&mut tx).await? {
            Some(grant) => {
                let extend = sql("UPDATE grants SET refreshed_at = $2, expires_at = $3 WHERE id = $1");
                extend.bind(&grant.id).bind(now).bind(expires_at).run(&mut tx).await?;
                Grant { expires_at, ..grant }
            }
            None => {
                let grant = Grant { expires_at, ..new };
                grant.insert(&mut tx, None).await?;
                records.push(grant.event(now, "grant.created", Some(&grant.email), None));
                grant
            }
        };
        match records.is_empty() {
            true => tx.commit().await?,
            false => drop(self.audit.commit_all_with(tx, &records).await?),
        }
        Ok(grant)
    }

    /// Ends the grant and every token of it.
    pub async fn revoke(&self, grant: &Grant, by: Option<&str>, reason: &str, now: Time) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        if revoke(&mut tx, grant, now).await? {
            self.audit.commit_with(tx, grant.event(now, "grant.revoked", by, Some(reason))).await?;
        } else {
            drop(tx);
        }
        self.sync().await
    }
}
