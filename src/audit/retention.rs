//! Removes the oldest records. Where the chain then starts is signed, so nobody else can do the same unseen.

use std::time::Duration;

use serde_json::json;

use super::index::BLOCK;
use super::{Audit, Checkpoint, Record, chain};
use crate::crypto::{self, Ring};
use crate::db::{self, Source, Tx, sql};
use crate::util::clock::Time;

const PURPOSE: &str = "audit start";
/// Leaves the database to others while a backlog is worked off.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(sqlx::FromRow)]
pub struct Start {
    #[sqlx(flatten)]
    last_removed: Checkpoint,
    key_version: i64,
    tag: String,
}

impl Start {
    /// A rotation signs the start anew, so a retired key never counts.
    pub fn verified(self, ring: &Ring) -> Option<Checkpoint> {
        let key = ring.audit.get(self.key_version).filter(|key| key.retired_after.is_none());
        let is_signed =
            key.is_some_and(|key| crypto::same(&key.tag(PURPOSE, &self.last_removed.to_string()), &self.tag));
        (is_signed || self.last_removed == Checkpoint::default()).then_some(self.last_removed)
    }
}

pub async fn stored_start<'a>(source: impl Into<Source<'a>>) -> db::Result<Option<Start>> {
    sql("SELECT seq, hash, key_version, tag FROM audit_start").optional(source).await
}

pub async fn sign_start(tx: &mut Tx, start: &Checkpoint, ring: &Ring) -> db::Result<()> {
    let key = ring.audit.newest();
    let tag = key.tag(PURPOSE, &start.to_string());
    sql("UPDATE audit_start SET key_version = $1, tag = $2").bind(key.version).bind(&tag).run(tx).await.map(drop)
}

impl Audit {
    /// Removes records from the start of the chain, up to the first that is not older than `before`,
    /// and not past number `at_most`.
    pub async fn expire(&self, before: Time, at_most: i64, now: Time) -> db::Result<()> {
        loop {
            let start = self.start_of_chain().await?.ok_or_else(|| db::corrupt("the audit's start was changed"))?;
            match self.last_expired(&start, before, at_most).await? {
                Ok(end) if end == start => return self.prune_index(&start, before).await,
                Ok(end) => self.remove(&start, &end, before, now).await?,
                // Another replica has just removed them.
                Err(_) if self.start_of_chain().await?.is_some_and(|moved| moved != start) => {}
                Err(seq) => return Err(db::corrupt(format!("audit record {seq} does not verify, so it is kept"))),
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// The last record that was removed. `None` if Postern did not sign that.
    pub(super) async fn start_of_chain(&self) -> db::Result<Option<Checkpoint>> {
        let Some(start) = stored_start(&self.db).await? else { return Ok(None) };
        if start.last_removed.seq > 0 {
            self.learn_key(start.key_version).await?;
        }
        Ok(start.verified(&self.writer.chain.keys.ring()))
    }

    /// Goes about a block far. `Err` is the number at which the chain breaks: evidence, which must not expire.
    async fn last_expired(
        &self,
        start: &Checkpoint,
        before: Time,
        at_most: i64,
    ) -> db::Result<Result<Checkpoint, i64>> {
        let mut end = start.clone();
        while end.seq - start.seq < BLOCK
            && let page = chain::page(&self.db, end.seq, at_most).await?
            && !page.is_empty()
        {
            for stored in page {
                if stored.record.time >= before {
                    return Ok(Ok(end));
                }
                self.learn_key(stored.key_version).await?;
                if stored.seq != end.seq + 1 || self.writer.chain.fault(&end, &stored).is_some() {
                    return Ok(Err(end.seq + 1));
                }
                end = Checkpoint { seq: stored.seq, hash: stored.hash };
            }
        }
        Ok(Ok(end))
    }

    async fn remove(&self, start: &Checkpoint, end: &Checkpoint, before: Time, now: Time) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        let claim = sql("UPDATE audit_start SET seq = $2, hash = $3 WHERE seq = $1");
        if claim.bind(start.seq).bind(end.seq).bind(&end.hash).run(&mut tx).await? == 0 {
            return Ok(());
        }
        let (_, ring) = self.writer.chain.lock_head(&mut tx).await?;
        sign_start(&mut tx, end, &ring).await?;
        // First, because the record that it follows may be among those removed.
        let detail = json!({ "first": start.seq + 1, "last": end.seq, "older_than": before });
        self.writer.chain.append(&self.db, &mut tx, &[Record::event(now, "audit.expired", None, detail)]).await?;
        for remove in
            ["DELETE FROM audit WHERE seq > $1 AND seq <= $2", "DELETE FROM audit_results WHERE seq > $1 AND seq <= $2"]
        {
            sql(remove).bind(start.seq).bind(end.seq).run(&mut tx).await?;
        }
        for prune in ["DELETE FROM audit_terms WHERE block < $1", "DELETE FROM audit_blocks WHERE block < $1"] {
            sql(prune).bind(end.seq / BLOCK).run(&mut tx).await?;
        }
        tx.commit().await
    }

    /// The counts name people too.
    async fn prune_index(&self, start: &Checkpoint, before: Time) -> db::Result<()> {
        if start.seq == 0 {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        sql("DELETE FROM audit_tallies WHERE start + span <= $1").bind(before).run(&mut tx).await?;
        tx.commit().await
    }
}
