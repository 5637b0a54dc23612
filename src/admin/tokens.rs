//! Tokens for scripts.

use super::{Admin, Result, refused};
use crate::clock::Time;
use crate::identity::grants::{self, Grant};
use crate::identity::users;
use crate::policy::Class;
use crate::secret::Token;

impl Admin {
    pub async fn create_token(&self, email: &str, name: &str, scope: Class, now: Time) -> Result<Token> {
        let user = self.user(email).await?;
        let mut tx = self.db.begin().await?;
        if users::is_disabled(&mut tx, &user).await? {
            return Err(refused(format!("{} is disabled", user.email)));
        }
        let mut grant = Grant::new(user, name.to_owned(), scope, now);
        let token = self.identity.create_script_token(&mut tx, &mut grant).await?;
        self.audit.commit_with(tx, grant.event(now, "token.created", None, None)).await?;
        Ok(token)
    }

    /// Takes an id or the token itself, as found in a leak.
    pub async fn revoke_token(&self, id_or_token: &Token, now: Time) -> Result<Grant> {
        let grant = match grants::find(&self.db, id_or_token.expose(), now).await? {
            Some(grant) => Some(grant),
            None => grants::find_by_token(&self.db, id_or_token, now).await?,
        };
        let grant = grant.ok_or_else(|| refused("there is no such token; `postern token list` gives the ids"))?;
        self.identity.revoke(&grant, None, "revoked by an admin", now).await?;
        Ok(grant)
    }
}
