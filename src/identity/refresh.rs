//! An editor's tokens: the first pair, and rotation with a grace period.
//!
//! A refresh token is a signed note of its grant and generation. None is stored, yet a late
//! refresh can still be answered with the grant's one current token.

use std::time::Duration;

use super::grants::{self, Grant};
use super::{Identity, Unconfirmed};
use crate::crypto::Token;
use crate::db::{self, Tx, sql};
use crate::util::clock::Time;

const PREFIX: &str = "psr_";
const PURPOSE: &str = "refresh token";

pub struct Issued {
    pub access_token: Token,
    /// A client that can show its credentials again gets none.
    pub refresh_token: Option<Token>,
    pub expires_in: Duration,
}

impl Identity {
    pub async fn create_grant(&self, tx: &mut Tx, grant: &mut Grant) -> db::Result<()> {
        grant.expires_at = self.end_of(grant, grant.created_at);
        grant.insert(tx, None).await
    }

    /// Tokens for the grant as given, which the caller may have narrowed.
    pub fn issue(&self, grant: &Grant, now: Time) -> jsonwebtoken::errors::Result<Issued> {
        let expires = (now + self.lifetimes.access_token.0).min(grant.expires_at);
        let note = format!("{PREFIX}{}.{}", grant.id, grant.generation);
        Ok(Issued {
            access_token: self.access_tokens.sign(grant, now, expires)?,
            refresh_token: grant.grant_type.is_none().then(|| self.keys.signer.sign(PURPOSE, &note).as_str().into()),
            expires_in: expires.since(now),
        })
    }

    /// The usable grant that a refresh token belongs to, and the token's generation.
    pub async fn grant_to_refresh(&self, token: &Token, now: Time) -> Result<Option<(Grant, i64)>, Unconfirmed> {
        let Some((id, generation)) = self.read_refresh_token(token) else {
            return Ok(None);
        };
        let Some(grant) = grants::usable(&self.db, id, now).await? else {
            return Ok(None);
        };
        self.confirm_owner(&grant, now).await?;
        Ok(Some((grant, generation)))
    }

    /// The live grant that an access or refresh token belongs to, however old the token.
    pub async fn grant_of(&self, token: &Token, now: Time) -> db::Result<Option<Grant>> {
        let from_refresh = self.read_refresh_token(token).map(|(id, _)| id.to_owned());
        match from_refresh.or_else(|| Some(self.access_tokens.verify(token, now)?.grant_id)) {
            Some(id) => grants::find(&self.db, &id, now).await,
            None => Ok(None),
        }
    }

    /// The grant at its current generation. Reuse after the grace period revokes it instead.
    pub async fn rotate(&self, grant: &Grant, presented: i64, now: Time) -> db::Result<Option<Grant>> {
        let grace_start = now - self.refresh_grace;
        let mut tx = self.db.begin().await?;
        // A token can be ahead of the database only if that was restored from a backup.
        let rotate = sql(
            "UPDATE grants SET generation = $2 + 1, refreshed_at = $3, expires_at = $4 WHERE id = $1 AND generation <= $2",
        );
        if rotate.bind(&grant.id).bind(presented).bind(now).bind(self.end_of(grant, now)).run(&mut tx).await? == 1 {
            let forget = sql("DELETE FROM grant_rotations WHERE grant_id = $1 AND replaced_at <= $2");
            forget.bind(&grant.id).bind(grace_start).run(&mut tx).await?;
            let remember = sql("INSERT INTO grant_rotations (grant_id, generation, replaced_at) VALUES ($1, $2, $3)");
            remember.bind(&grant.id).bind(presented).bind(now).run(&mut tx).await?;
            tx.commit().await?;
            return grants::usable(&self.db, &grant.id, now).await;
        }
        drop(tx);

        let recent =
            sql("SELECT generation FROM grant_rotations WHERE grant_id = $1 AND generation = $2 AND replaced_at > $3");
        if recent.bind(&grant.id).bind(presented).bind(grace_start).optional::<(i64,)>(&self.db).await?.is_some() {
            return grants::usable(&self.db, &grant.id, now).await;
        }
        self.revoke(grant, Some(&grant.email), "refresh token reuse", now).await?;
        Ok(None)
    }

    fn read_refresh_token<'a>(&self, token: &'a Token) -> Option<(&'a str, i64)> {
        let (id, generation) =
            self.keys.signer.verify(PURPOSE, token.expose())?.strip_prefix(PREFIX)?.split_once('.')?;
        Some((id, generation.parse().ok()?))
    }

    fn end_of(&self, grant: &Grant, last_used: Time) -> Time {
        (last_used + self.lifetimes.grant_idle.0).min(grant.created_at + self.lifetimes.grant.0)
    }
}
