//! Tokens for scripts and for the admin API, and the grants of editors.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::commit::Committer;
use super::people::find_user;
use super::{By, Error, Result, refused};
use crate::crypto::Token;
use crate::db::Db;
use crate::identity::grants::{self, Grant};
use crate::identity::{Identity, members, users};
use crate::policy::{Class, Policies};
use crate::util::clock::Time;

/// What a token opens.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Tools(Class),
    AdminApi,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Grant)]
pub struct Listed {
    pub id: String,
    pub user: String,
    pub name: String,
    /// `editor`, `token`, or `service` for the tokens that a service gets with its secret.
    pub kind: &'static str,
    /// `read`, `write`, `destructive`, or `admin` for a token of the admin API.
    pub scope: &'static str,
    pub created: Time,
    pub expires: Time,
}

impl From<&Grant> for Listed {
    fn from(grant: &Grant) -> Listed {
        Listed {
            id: grant.id.clone(),
            user: grant.email.clone(),
            name: grant.name.clone(),
            kind: match grant.client_id {
                None => "token",
                Some(_) if grant.is_of_service() => "service",
                Some(_) => "editor",
            },
            scope: if grant.administers { "admin" } else { grant.scope.as_str() },
            created: grant.created_at,
            expires: grant.expires_at,
        }
    }
}

/// Keeps a person from filling the database through their own page.
const MAX_GRANTS: usize = 200;

pub struct Tokens {
    pub(super) committer: Arc<Committer>,
    pub(super) db: Db,
    pub(super) identity: Arc<Identity>,
    pub(super) policies: Arc<Policies>,
}

impl Tokens {
    /// Without a `lifetime`, it lasts as long as the settings say.
    pub async fn create_token(
        &self,
        by: &By,
        email: &str,
        name: &str,
        reach: Reach,
        lifetime: Option<Duration>,
    ) -> Result<Token> {
        if lifetime.is_some_and(|lifetime| lifetime < Duration::from_secs(1)) {
            return Err(refused("a token lasts at least a second"));
        }
        let (user, name) = (find_user(&self.db, email).await?, name.trim());
        if name.is_empty() || name.chars().count() > 100 {
            return Err(refused("a token's name has 1 to 100 characters"));
        }
        if grants::of_user(&self.db, &user, by.now).await?.len() >= MAX_GRANTS {
            return Err(refused(format!("{} has {MAX_GRANTS} editors and tokens; revoke some first", user.email)));
        }
        let mut tx = self.db.begin().await?;
        if users::is_disabled(&mut tx, &user).await? {
            return Err(refused(format!("{} is disabled", user.email)));
        }
        let mut grant = match reach {
            Reach::Tools(scope) => Grant::new(user, name.to_owned(), scope, by.now),
            Reach::AdminApi if self.policies.get().may_audit(&members::of(&mut tx, &user.id).await?) => {
                Grant { administers: true, ..Grant::new(user, name.to_owned(), Class::Read, by.now) }
            }
            Reach::AdminApi => return Err(refused(format!("{} is not an admin or an auditor", user.email))),
        };
        let token = self.identity.create_script_token(&mut tx, &mut grant, lifetime).await?;
        let detail = json!({ "user": grant.email, "grant": grant.id, "before": null, "after": Listed::from(&grant) });
        self.committer.commit(tx, by.event("token.created", detail)).await?;
        Ok(token)
    }

    /// Ends an editor's grant or a token. Takes an id, or the token itself as found in a leak.
    pub async fn revoke(&self, by: &By, id_or_token: &Token) -> Result<Grant> {
        let grant = match grants::find(&self.db, id_or_token.expose(), by.now).await? {
            Some(grant) => Some(grant),
            None => grants::find_by_token(&self.db, id_or_token, by.now).await?,
        };
        let missing = || Error::Missing("there is no such token; `postern token list` gives the ids".into());
        let grant = grant.ok_or_else(missing)?;
        let is_own = by.email.as_ref() == Some(&grant.email);
        let detail = json!({
            "user": grant.email, "grant": grant.id, "before": Listed::from(&grant), "after": null,
            "reason": if is_own { "revoked by its owner" } else { "revoked by an admin" },
        });
        let mut tx = self.db.begin().await?;
        if grants::revoke(&mut tx, &grant, by.now).await? {
            self.committer.commit(tx, by.event("grant.revoked", detail)).await?;
        }
        Ok(grant)
    }
}
