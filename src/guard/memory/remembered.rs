//! The addresses that an approver has asked Postern to remember for a person.

use std::time::Duration;

use serde_json::json;
use sqlx::AssertSqlSafe;

use super::{Memory, Person, row_id};
use crate::audit::Record;
use crate::crypto::KeyedHash;
use crate::db::{self, Durability, Param, sql};
use crate::guard::Address;
use crate::util::clock::Time;

const LASTS: Duration = Duration::from_secs(90 * 24 * 3600);
/// For one person. The oldest make room.
const MAX_ADDRESSES: i64 = 500;

pub struct Remembered {
    pub id: String,
    pub address: Address,
    approval_id: String,
    pub expires_at: Time,
}

impl Memory {
    pub async fn remember(
        &self,
        person: Person<'_>,
        approver: Person<'_>,
        approval_id: &str,
        addresses: &[Address],
        now: Time,
    ) -> db::Result<()> {
        let key = self.key_of(person.id).await?;
        let mut tx = self.db.begin().await?;
        Memory::lock(&mut tx, person.id).await?;
        for address in addresses {
            let id = id_of(&key, address);
            let sealed = self.cipher.seal(&id, json!(address).to_string().as_bytes());
            let store =
                sql("INSERT INTO guard_remembered (id, user_id, approver_id, approval_id, sealed_address, expires_at)
                 VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (id) DO UPDATE SET approver_id = $3, approval_id = $4, expires_at = $6");
            store
                .bind(&id)
                .bind(person.id)
                .bind(approver.id)
                .bind(approval_id)
                .bind(&sealed)
                .bind(now + LASTS)
                .run(&mut tx)
                .await?;
        }
        let trim = "DELETE FROM guard_remembered WHERE user_id = $1 AND expires_at <= (
                        SELECT expires_at FROM guard_remembered WHERE user_id = $1 ORDER BY expires_at DESC LIMIT 1 OFFSET $2)";
        sql(trim).bind(person.id).bind(MAX_ADDRESSES).run(&mut tx).await?;
        // A name can spell a secret. The call's own record has those that do not.
        let detail = json!({ "approval_id": approval_id, "for": person.email, "count": addresses.len() });
        self.audit
            .commit_with(tx, Record::event(now, "destination.remembered", Some(approver.email), detail))
            .await
            .map(drop)
    }

    pub async fn remembered(&self, person: Person<'_>, now: Time) -> db::Result<Vec<Remembered>> {
        let all = sql(
            "SELECT id, approval_id, sealed_address, expires_at FROM guard_remembered WHERE user_id = $1 AND expires_at > $2",
        );
        let rows = all.bind(person.id).bind(now).all::<(String, String, String, Time)>(&self.db).await?;
        let mut all = Vec::from_iter(rows.into_iter().filter_map(|(id, approval_id, sealed, expires_at)| {
            Some(Remembered {
                address: serde_json::from_slice(&self.cipher.open(&id, &sealed)?).ok()?,
                id,
                approval_id,
                expires_at,
            })
        }));
        all.sort_by(|one, other| one.address.cmp(&other.address));
        Ok(all)
    }

    pub async fn forget(&self, person: Person<'_>, id: &str, now: Time) -> db::Result<()> {
        let Some(own) = self.remembered(person, now).await?.into_iter().find(|own| own.id == id) else { return Ok(()) };
        let mut tx = self.db.begin().await?;
        sql("DELETE FROM guard_remembered WHERE id = $1").bind(id).run(&mut tx).await?;
        let event =
            Record::event(now, "destination.forgotten", Some(person.email), json!({ "approval_id": own.approval_id }));
        self.audit.commit_with(tx, event).await.map(drop)
    }

    /// For an approval that is taken back.
    pub async fn forget_given_with(&self, approval_id: &str) -> db::Result<()> {
        let forget = sql("DELETE FROM guard_remembered WHERE approval_id = $1").bind(approval_id);
        forget.commit(&self.db, Durability::PowerLoss).await.map(drop)
    }

    /// For each address that is remembered, whether someone other than its person approved it.
    pub(super) async fn approved(
        &self,
        key: &KeyedHash,
        addresses: &[&Address],
        now: Time,
    ) -> db::Result<Vec<Option<bool>>> {
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        let (ids, among) = (
            Vec::from_iter(addresses.iter().map(|address| id_of(key, address))),
            self.db.placeholders(1, addresses.len()),
        );
        let query = format!("SELECT id, approver_id <> user_id, expires_at FROM guard_remembered WHERE id IN {among}");
        let query = sql(AssertSqlSafe(query)).uncached().bind_all(ids.iter().map(Param::from));
        let rows = query.all::<(String, bool, Time)>(&self.db).await?;
        Ok(ids.iter().map(|id| rows.iter().find(|(own, _, end)| own == id && *end > now).map(|row| row.1)).collect())
    }
}

fn id_of(key: &KeyedHash, address: &Address) -> String {
    row_id(key, &["remembered"], address)
}
