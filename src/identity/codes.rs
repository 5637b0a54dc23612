//! Authorization codes, stored hashed.

use std::time::Duration;

use crate::crypto::Token;
use crate::db::{self, Db, Tx, sql};
use crate::mcp::Endpoint;
use crate::policy::Class;
use crate::util::clock::Time;

const LIFETIME: Duration = Duration::from_secs(5 * 60);

/// What a person consented to.
#[derive(sqlx::FromRow)]
pub struct Consent {
    pub user_id: String,
    pub email: String,
    pub client_id: String,
    pub client_name: String,
    pub redirect_uri: String,
    pub challenge: String,
    #[sqlx(try_from = "String")]
    pub scope: Class,
    #[sqlx(rename = "upstream", try_from = "Option<String>")]
    pub endpoint: Endpoint,
}

pub async fn create(tx: &mut Tx, consent: &Consent, now: Time) -> db::Result<Token> {
    let code = Token::generate("");
    sql("INSERT INTO oauth_codes (hash, user_id, client_id, client_name, redirect_uri, challenge, scope, upstream, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(&code.hash())
        .bind(&consent.user_id)
        .bind(&consent.client_id)
        .bind(&consent.client_name)
        .bind(&consent.redirect_uri)
        .bind(&consent.challenge)
        .bind(consent.scope.as_str())
        .bind(&consent.endpoint.path())
        .bind(now + LIFETIME)
        .run(tx)
        .await?;
    Ok(code)
}

/// Finds spent and expired codes too, so that a replay is recognised.
pub async fn find(db: &Db, code: &Token) -> db::Result<Option<Consent>> {
    sql("SELECT user_id, email, client_id, client_name, redirect_uri, challenge, scope, upstream
         FROM oauth_codes JOIN users ON id = user_id WHERE hash = $1 AND disabled_at IS NULL")
    .bind(&code.hash())
    .optional(db)
    .await
}

pub async fn spend(tx: &mut Tx, code: &Token, grant_id: &str, now: Time) -> db::Result<bool> {
    let spend = sql("UPDATE oauth_codes SET grant_id = $2 WHERE hash = $1 AND grant_id IS NULL AND expires_at > $3");
    Ok(spend.bind(&code.hash()).bind(grant_id).bind(now).run(tx).await? == 1)
}

pub async fn spent_on(db: &Db, code: &Token) -> db::Result<Option<String>> {
    let row = sql("SELECT grant_id FROM oauth_codes WHERE hash = $1").bind(&code.hash()).optional(db).await?;
    Ok(row.and_then(|(grant_id,)| grant_id))
}
