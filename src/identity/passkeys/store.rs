//! The stored passkeys.

use serde_json::json;
use webauthn_rs_core::proto::Credential;

use crate::crypto;
use crate::db::{self, Db, Source, Tx, sql};
use crate::identity::User;
use crate::util::clock::Time;

#[derive(sqlx::FromRow)]
pub struct Passkey {
    pub id: String,
    pub name: String,
    /// It works only while `public_url` has this host.
    pub host: String,
    pub created_at: Time,
    pub used_at: Option<Time>,
}

pub async fn of_user<'a>(source: impl Into<Source<'a>>, user: &User) -> db::Result<Vec<Passkey>> {
    let all = sql("SELECT id, name, host, created_at, used_at FROM passkeys WHERE user_id = $1 ORDER BY created_at");
    all.bind(&user.id).all(source).await
}

pub async fn credentials(db: &Db, user: &User, host: &str) -> db::Result<Vec<Credential>> {
    let all = sql("SELECT credential FROM passkeys WHERE user_id = $1 AND host = $2").bind(&user.id).bind(host);
    all.all::<(String,)>(db).await?.iter().map(|(stored,)| serde_json::from_str(stored).map_err(db::corrupt)).collect()
}

/// With its owner, who is not disabled, and its name.
pub async fn find(db: &Db, id: &str) -> db::Result<Option<(User, String, Credential)>> {
    let row = sql("SELECT user_id, email, name, credential FROM passkeys JOIN users ON users.id = user_id
                   WHERE passkeys.id = $1 AND disabled_at IS NULL");
    let Some((id, email, name, stored)) = row.bind(id).optional::<(_, _, _, String)>(db).await? else {
        return Ok(None);
    };
    Ok(Some((User { id, email }, name, serde_json::from_str(&stored).map_err(db::corrupt)?)))
}

/// False if anyone has it already.
pub async fn insert(
    tx: &mut Tx,
    user: &User,
    name: &str,
    host: &str,
    credential: &Credential,
    now: Time,
) -> db::Result<bool> {
    let insert = sql("INSERT INTO passkeys (id, user_id, name, host, credential, created_at)
                      VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING");
    let (id, stored) = (crypto::encode(&credential.cred_id), json!(credential).to_string());
    Ok(insert.bind(&id).bind(&user.id).bind(name).bind(host).bind(&stored).bind(now).run(tx).await? == 1)
}

/// Returns its name.
pub async fn delete(tx: &mut Tx, user: &User, id: &str) -> db::Result<Option<String>> {
    let delete = sql("DELETE FROM passkeys WHERE id = $1 AND user_id = $2 RETURNING name").bind(id).bind(&user.id);
    Ok(delete.optional::<(String,)>(tx).await?.map(|(name,)| name))
}

/// Also ends the sessions that they may have begun. Returns how many there were.
pub async fn delete_all(tx: &mut Tx, user: &User) -> db::Result<u64> {
    lock_owner(tx, user).await?;
    let count = sql("DELETE FROM passkeys WHERE user_id = $1").bind(&user.id).run(tx).await?;
    crate::identity::sessions::end_all(tx, user).await?;
    Ok(count)
}

/// Changes to one person's passkeys take turns.
pub async fn lock_owner(tx: &mut Tx, user: &User) -> db::Result<()> {
    sql("UPDATE users SET created_at = created_at WHERE id = $1").bind(&user.id).run(tx).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The library's own form is a part of our stored format.
    #[test]
    fn a_credential_of_format_12_is_still_read() {
        let stored = r#"{"cred_id":"AQID","cred":{"type_":"ES256","key":{"EC_EC2":{"curve":"SECP256R1","x":"BAU","y":"Bgc"}}},
            "counter":3,"transports":["internal"],"user_verified":true,"backup_eligible":false,"backup_state":false,
            "registration_policy":"required","attestation":{"data":"None","metadata":"None"},"attestation_format":"none",
            "extensions":{"cred_protect":"NotRequested","hmac_create_secret":"NotRequested","appid":"NotRequested","cred_props":"Ignored"}}"#;
        let credential: Credential = serde_json::from_str(stored).unwrap();
        assert_eq!(json!(credential), serde_json::from_str::<serde_json::Value>(stored).unwrap());
    }
}
