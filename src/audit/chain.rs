//! How records are numbered, hashed and stored. `docs/reference/audit.md` states the format.

use std::sync::Arc;

use aws_lc_rs::hmac;
use sqlx::AssertSqlSafe;

use super::batch::{self, SIZE};
use super::record::INTENT;
use super::{Checkpoint, Record};
use crate::crypto::{self, Key, Keys, Ring};
use crate::db::{self, Append, BatchConnection, Db, Durability, Param, SideWrite, Source, Tx, sql};

const COLUMNS: &str = "seq, key_version, time, kind, name, email, client, class, arguments, outcome, \
                       duration_ms, approved_by, detail, intent, hash";
const HEAD: &str = "SELECT seq, hash, key_version FROM audit ORDER BY seq DESC LIMIT 1";
const HASHED: usize = 14;

/// A row of [`HEAD`].
type Head = (i64, String, i64);

pub struct Chain {
    pub keys: Keys,
}

#[derive(sqlx::FromRow)]
pub struct Stored {
    pub seq: i64,
    pub key_version: i64,
    pub hash: String,
    #[sqlx(flatten)]
    pub record: Record,
}

impl Chain {
    /// Gives the last record before these, and the last of them.
    pub async fn append(&self, db: &Db, tx: &mut Tx, records: &[Record]) -> db::Result<(Checkpoint, Checkpoint)> {
        let (head, ring) = self.lock_head(tx).await?;
        let key = ring.audit.newest();
        let links = link(key, &head, records);
        let text = format!("INSERT INTO audit ({COLUMNS}) VALUES {}", db.placeholders(records.len(), HASHED + 1));
        sql(AssertSqlSafe(text)).bind_all(values(key.version, &links, records)).run(tx).await?;
        for (link, record) in links.iter().zip(records) {
            if let Some(result) = &record.result {
                result.insert(tx, link.seq).await?;
            }
        }
        let last = links.last().unwrap_or(&head).clone();
        Ok((head, last))
    }

    /// Appends with one statement, provided that `head` is still the last record. A key rotation leaves a
    /// record, so then the key is still the newest too. `None` if another writer came between.
    pub async fn append_after(
        &self,
        head: &Checkpoint,
        connection: &mut BatchConnection,
        records: &[Record],
        side: impl FnOnce() -> Option<SideWrite>,
    ) -> db::Result<Option<Checkpoint>> {
        let ring = self.keys.ring();
        let key = ring.audit.newest();
        let mut links = link(key, head, records);
        let has_intent = records.iter().any(|record| record.kind == INTENT);
        let append = Append {
            table: "audit",
            columns: COLUMNS,
            values: values(key.version, &links, records),
            check: "SELECT hash FROM audit ORDER BY seq DESC LIMIT 1",
            expected: &head.hash,
            durability: if has_intent { Durability::PowerLoss } else { Durability::ProcessCrash },
        };
        let is_stored = connection.append(append, side).await?;
        Ok(links.pop().filter(|_| is_stored))
    }

    /// Keeps other writers out. Gives the last record, and keys whose newest is the one to sign with.
    pub async fn lock_head(&self, tx: &mut Tx) -> db::Result<(Checkpoint, Arc<Ring>)> {
        tx.advisory_lock("audit").await?;
        let (seq, hash, head_version): Head = sql(HEAD).optional(&mut *tx).await?.unwrap_or_default();
        let mut ring = self.keys.ring();
        // A rotation leaves a record under the new key, so no writer can miss it.
        if ring.audit.newest().version < head_version {
            let reloaded = self.keys.reload_from(tx).await?;
            ring = reloaded.ok_or_else(|| db::corrupt("the new audit key needs the new master key"))?;
        }
        Ok((Checkpoint { seq, hash }, ring))
    }

    /// What is wrong with the record, if it does not follow `previous`.
    pub fn fault(&self, previous: &Checkpoint, stored: &Stored) -> Option<&'static str> {
        let (ring, fields) = (self.keys.ring(), fields(stored.seq, stored.key_version, &stored.record));
        if ring.is_rolled_back {
            return Some("cannot be checked: an audit key was removed, or put back as it was before its retirement");
        }
        let signer = ring.audit.get(stored.key_version);
        let Some(key) = signer.filter(|key| hash(&key.hmac, &previous.hash, fields) == stored.hash) else {
            return Some("was changed or moved");
        };
        if key.retired_after.as_ref().is_some_and(|(last, _)| stored.seq > *last) {
            return Some("is signed with a key that was retired before it");
        }
        let mut ends = ring.audit.all().filter_map(|key| key.retired_after.as_ref());
        ends.any(|(seq, hash)| *seq == stored.seq && *hash != stored.hash)
            .then_some("is not the one at which its key was retired: it or an earlier record was rewritten")
    }
}

fn link(key: &Key, head: &Checkpoint, records: &[Record]) -> Vec<Checkpoint> {
    let mut links: Vec<Checkpoint> = Vec::with_capacity(records.len());
    for record in records {
        let previous = links.last().unwrap_or(head);
        let seq = previous.seq.saturating_add(1);
        links.push(Checkpoint { seq, hash: hash(&key.hmac, &previous.hash, fields(seq, key.version, record)) });
    }
    links
}

fn values<'a>(key_version: i64, links: &'a [Checkpoint], records: &'a [Record]) -> Vec<Param<'a>> {
    let mut values = Vec::with_capacity((records.len() + 1) * (HASHED + 1));
    for (link, record) in links.iter().zip(records) {
        values.extend(fields(link.seq, key_version, record));
        values.push((&link.hash).into());
    }
    values
}

pub async fn head<'a>(source: impl Into<Source<'a>>) -> db::Result<Checkpoint> {
    Ok(sql(HEAD).optional(source).await?.unwrap_or_default())
}

/// The next few records after number `after`, up to `end`.
pub async fn page(db: &Db, after: i64, end: i64) -> db::Result<Vec<Stored>> {
    let select = |columns: &str, last: i64| {
        let text = format!("SELECT {columns} FROM audit WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT 200");
        sql(AssertSqlSafe(text)).bind(after).bind(last)
    };
    while let Some(last) = batch::take(&mut select(SIZE, end).all(db).await?).pop() {
        let page = select(COLUMNS, last).all(db).await?;
        // Empty if they have expired since they were measured, which is not the end.
        if !page.is_empty() {
            return Ok(page);
        }
    }
    Ok(Vec::new())
}

/// One list serves both the insert and the hash, so no column can go uncovered.
fn fields(seq: i64, key_version: i64, record: &Record) -> [Param<'_>; HASHED] {
    let Record {
        time,
        kind,
        name,
        email,
        client,
        class,
        arguments,
        outcome,
        duration_ms,
        approved_by,
        detail,
        intent,
        result: _,
    } = record;
    [
        seq.into(),
        key_version.into(),
        (*time).into(),
        kind.into(),
        name.into(),
        email.into(),
        client.into(),
        class.into(),
        arguments.into(),
        outcome.into(),
        (*duration_ms).into(),
        approved_by.into(),
        detail.into(),
        (*intent).into(),
    ]
}

fn hash(key: &hmac::Key, previous: &str, fields: [Param<'_>; HASHED]) -> String {
    let mut message = Vec::with_capacity(512);
    for field in std::iter::once(previous.into()).chain(fields) {
        match field {
            Param::Integer(None) | Param::Text(None) => message.push(0),
            Param::Integer(Some(number)) => {
                message.push(1);
                message.extend(number.to_be_bytes());
            }
            Param::Text(Some(text)) => {
                let text = db::without_nul(text);
                message.push(2);
                message.extend((text.len() as u64).to_be_bytes());
                message.extend(text.as_bytes());
            }
        }
    }
    crypto::hex(hmac::sign(key, &message))
}
