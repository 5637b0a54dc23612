//! One upstream's rows in `connections`.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::approval;
use crate::audit::{Audit, Record};
use crate::crypto::{self, Cipher};
use crate::db::{self, Db, Tx, sql};
use crate::identity::User;
use crate::upstream::catalog::Catalogs;
use crate::util::clock::{self, Time};

#[derive(Clone)]
pub struct Store {
    pub upstream: String,
    pub source: Arc<str>,
    pub db: Db,
    pub audit: Audit,
    pub cipher: Cipher,
    pub catalogs: Arc<Catalogs>,
}

impl Store {
    /// Commits `tx` with the user's new tokens or key in it.
    pub async fn replace(&self, mut tx: Tx, user: &User, secret: &impl Serialize, record: Record) -> db::Result<()> {
        // It may be another account than before, so what the old one listed goes, and what was approved for it.
        self.catalogs.forget(&mut tx, &self.upstream, &user.id).await?;
        approval::void_upstream(&mut tx, &self.upstream, Some(&user.id)).await?;
        let id = crypto::new_id();
        sql("INSERT INTO connections (upstream, user_id, id, source, sealed, created_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (upstream, user_id) DO UPDATE
             SET id = excluded.id, source = excluded.source, sealed = excluded.sealed, created_at = excluded.created_at,
                 refreshing_until = 0")
            .bind(&self.upstream)
            .bind(&user.id)
            .bind(&id)
            .bind(&*self.source)
            .bind(&self.seal(&self.place(&user.id, &id), secret))
            .bind(clock::now())
            .run(&mut tx)
            .await?;
        self.audit.commit_with(tx, record).await?;
        self.catalogs.sync().await
    }

    pub(super) fn seal(&self, place: &str, value: &impl Serialize) -> String {
        self.cipher.seal(place, &serde_json::to_vec(value).unwrap_or_default())
    }

    pub(super) fn unseal<T: DeserializeOwned>(&self, place: &str, sealed: &str) -> db::Result<T> {
        let value = self.cipher.open(place, sealed).and_then(|plain| serde_json::from_slice(&plain).ok());
        value.ok_or_else(|| db::corrupt("a sealed credential was altered"))
    }

    /// Binds what is sealed to its user and upstream.
    pub(super) fn place(&self, user_id: &str, connection_id: &str) -> String {
        format!("connection {} {user_id} {connection_id}", self.upstream)
    }

    pub fn event(&self, now: Time, name: &str, email: &str) -> Record {
        Record::event(now, name, Some(email), json!({ "upstream": self.upstream }))
    }
}
