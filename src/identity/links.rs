//! One-time links: an invitation to set a password, or the link that creates the first admin.

use super::{User, members};
use crate::crypto::Token;
use crate::db::{self, Db, Tx, sql};
use crate::util::clock::Time;

/// Without a user, the link is for the first admin.
pub async fn create(tx: &mut Tx, user: Option<&User>, is_reset: bool, expires: Time) -> db::Result<Token> {
    let token = Token::generate("");
    sql("INSERT INTO links (hash, user_id, expires_at, is_reset) VALUES ($1, $2, $3, $4)")
        .bind(&token.hash())
        .bind(user.map(|user| user.id.as_str()))
        .bind(expires)
        .bind(i64::from(is_reset))
        .run(tx)
        .await?;
    Ok(token)
}

#[derive(sqlx::FromRow)]
pub struct Invitation {
    #[sqlx(flatten)]
    pub user: User,
    pub is_reset: bool,
}

pub async fn exists(db: &Db, token: &Token) -> db::Result<bool> {
    Ok(sql("SELECT hash FROM links WHERE hash = $1").bind(&token.hash()).optional::<(String,)>(db).await?.is_some())
}

pub async fn invited(db: &Db, token: &Token, now: Time) -> db::Result<Option<Invitation>> {
    sql("SELECT id, email, is_reset <> 0 AS is_reset FROM links JOIN users ON id = user_id
         WHERE hash = $1 AND expires_at > $2 AND disabled_at IS NULL")
    .bind(&token.hash())
    .bind(now)
    .optional(db)
    .await
}

pub async fn is_open_setup(db: &Db, token: &Token, now: Time) -> db::Result<bool> {
    let hash = token.hash();
    let link =
        sql("SELECT hash FROM links WHERE hash = $1 AND user_id IS NULL AND expires_at > $2").bind(&hash).bind(now);
    Ok(link.optional::<(String,)>(db).await?.is_some() && !members::has_admin(db).await?)
}

/// False if someone else got there first.
pub async fn spend(tx: &mut Tx, token: &Token) -> db::Result<bool> {
    Ok(sql("DELETE FROM links WHERE hash = $1").bind(&token.hash()).run(tx).await? == 1)
}

/// For a change that may take away the last admin, which must not bring an old link back to life.
pub(super) async fn void_setup_if_done(tx: &mut Tx) -> db::Result<()> {
    if members::has_admin(&mut *tx).await? {
        sql("DELETE FROM links WHERE user_id IS NULL").run(tx).await?;
    }
    Ok(())
}
