//! What is kept about a form. It may hold a new token or a session, so only the form's own browser can open it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::crypto::{AeadKey, sha256, sha256_hex};
use crate::db::{self, Db, Durability, Tx, sql};
use crate::util::clock::{self, Time};

/// One row of `submissions`.
#[derive(Clone)]
pub struct Slot {
    db: Db,
    hash: String,
    key: AeadKey,
}

pub enum Kept<T> {
    Nothing,
    /// A request has claimed it, and is not done.
    Claimed,
    Since(Time, T),
}

impl Slot {
    pub fn new(db: &Db, secret: &str) -> db::Result<Slot> {
        let key = AeadKey::new(&sha256(format!("key {secret}"))).ok_or_else(|| db::corrupt("a hash is not a key"))?;
        Ok(Slot { db: db.clone(), hash: sha256_hex(format!("row {secret}")), key })
    }

    pub async fn read<T: DeserializeOwned>(&self) -> db::Result<Kept<T>> {
        let row = sql("SELECT content, created_at FROM submissions WHERE hash = $1").bind(&self.hash);
        let (content, time) = match row.optional::<(Option<String>, Time)>(&self.db).await? {
            None => return Ok(Kept::Nothing),
            Some((None, _)) => return Ok(Kept::Claimed),
            Some((Some(content), time)) => (content, time),
        };
        let plain = self.key.open(&self.hash, &content).ok_or_else(|| db::corrupt("a kept form was altered"))?;
        Ok(Kept::Since(time, serde_json::from_slice(&plain).map_err(db::corrupt)?))
    }

    /// False if another request was first. `replacing` is the time of what was kept before, if anything was.
    pub async fn claim(&self, replacing: Option<Time>) -> db::Result<bool> {
        let claim = sql("INSERT INTO submissions (hash, created_at) VALUES ($1, $2)
                         ON CONFLICT (hash) DO UPDATE SET content = NULL, created_at = $2 WHERE submissions.created_at = $3");
        Ok(claim.bind(&self.hash).bind(clock::now()).bind(replacing).commit(&self.db, Durability::ProcessCrash).await?
            == 1)
    }

    pub async fn keep(&self, content: &impl Serialize) -> db::Result<()> {
        let content = self.key.seal(&self.hash, &serde_json::to_vec(content).map_err(db::corrupt)?);
        let keep = sql("INSERT INTO submissions (hash, content, created_at) VALUES ($1, $2, $3)
                        ON CONFLICT (hash) DO UPDATE SET content = $2, created_at = $3");
        keep.bind(&self.hash)
            .bind(&content)
            .bind(clock::now())
            .commit(&self.db, Durability::ProcessCrash)
            .await
            .map(drop)
    }

    pub async fn clear(&self) -> db::Result<()> {
        let clear = sql("DELETE FROM submissions WHERE hash = $1").bind(&self.hash);
        clear.commit(&self.db, Durability::ProcessCrash).await.map(drop)
    }
}

/// `before` must be earlier than any browser session that still lasts.
pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM submissions WHERE created_at < $1").bind(before).run(tx).await.map(drop)
}
