//! Services: accounts for programs, which prove themselves with a secret (RFC 6749 §4.4) and never sign in to a page.

use std::net::IpAddr;

use serde_json::json;

use super::grants::{CLIENT_CREDENTIALS, Grant};
use super::{Identity, User};
use crate::audit::Record;
use crate::crypto::Token;
use crate::db::{self, Tx, sql};
use crate::policy::Class;
use crate::util::clock::Time;

/// It has no `@`, so it can never pass for a person's address.
pub fn is_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
    name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed)
}

/// Replaces the secret, if there was one.
pub async fn new_secret(tx: &mut Tx, service: &User) -> db::Result<Token> {
    let secret = Token::generate("psc_");
    sql("UPDATE users SET secret_hash = $2 WHERE id = $1").bind(&service.id).bind(&secret.hash()).run(tx).await?;
    Ok(secret)
}

impl Identity {
    /// `None` unless the secret is that of a service which is not disabled.
    pub async fn service(&self, id: &str, secret: &Token, from: IpAddr, now: Time) -> db::Result<Option<User>> {
        let row = sql(
            "SELECT email, secret_hash FROM users WHERE id = $1 AND secret_hash IS NOT NULL AND disabled_at IS NULL",
        );
        let Some((name, hash)) = row.bind(id).optional::<(String, String)>(&self.db).await? else { return Ok(None) };
        if !secret.hash().matches(&hash) {
            self.audit_failure(Record::event(now, "sign_in.failed", Some(&name), json!({ "address": from })), false)
                .await;
            return Ok(None);
        }
        Ok(Some(User { id: id.into(), email: name }))
    }

    /// The grant for a service whose secret has been checked. `None` if that has been replaced since.
    pub async fn service_grant(&self, service: User, secret: &Token, now: Time) -> db::Result<Option<Grant>> {
        let mut tx = self.db.begin().await?;
        let unchanged = sql("UPDATE users SET secret_hash = $2 WHERE id = $1 AND secret_hash = $2");
        if unchanged.bind(&service.id).bind(&secret.hash()).run(&mut tx).await? == 0 {
            return Ok(None);
        }
        let (client_id, name) = (Some(service.id.clone()), service.email.clone());
        let grant_type = Some(CLIENT_CREDENTIALS.into());
        let grant = Grant { client_id, grant_type, ..Grant::new(service, name, Class::Destructive, now) };
        self.commit_standing_grant(tx, grant, Vec::new()).await.map(Some)
    }
}
