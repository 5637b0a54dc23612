//! The addresses in one grant's results and arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sqlx::AssertSqlSafe;

use super::{Grant, Memory, row_id};
use crate::crypto::KeyedHash;
use crate::db::{self, Durability, Param, Source, sql};
use crate::guard::{Address, Given, Kind, SHOWN, Sent, Sighting, Unvouched};
use crate::util::clock::Time;

const SEEN_LASTS: Duration = Duration::from_secs(24 * 3600);
/// Longer, since an upstream keeps what it was sent and can echo it in any later result.
const SENT_LASTS: Duration = Duration::from_secs(30 * 24 * 3600);
/// For one grant, of what it has seen and of what it has sent.
const MAX_ROWS: i64 = 10_000;
const COLUMNS: &str = "guard_seen (id, grant_id, was_sent, sealed_sighting, expires_at)";
const REFRESH: &str = "ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at";

/// The ids of one grant's rows.
struct Ids<'a> {
    key: KeyedHash,
    grant_id: &'a str,
}

impl Ids<'_> {
    fn field(&self, address: &Address) -> String {
        row_id(&self.key, &[self.grant_id, "field"], address)
    }

    /// Stands for every address at the domain of a mail address that was a field.
    fn domain(&self, address: &Address) -> Option<String> {
        Some(row_id(&self.key, &[self.grant_id, "domain"], &address.domain()?))
    }

    fn text(&self, address: &Address) -> String {
        row_id(&self.key, &[self.grant_id, "text"], address)
    }

    fn sent(&self, upstream: &str, address: &Address) -> String {
        row_id(&self.key, &[self.grant_id, "sent", upstream], address)
    }

    /// Stands for every address, once more have gone to an upstream than can be kept.
    fn sent_all(&self, upstream: &str) -> String {
        self.key.of([self.grant_id, "sent all", upstream])
    }
}

impl Memory {
    /// Those of the addresses that no result and no reviewer vouches for.
    ///
    /// A read sends no mail, and can at most look an address's domain up. So for a read the domain is enough.
    pub async fn unvouched(
        &self,
        grant: Grant<'_>,
        addresses: &BTreeSet<Address>,
        is_read: bool,
        now: Time,
    ) -> db::Result<Vec<Unvouched>> {
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        let ids = self.ids(grant).await?;
        let vouching =
            |address| [Some(ids.field(address)), ids.domain(address).filter(|_| is_read)].into_iter().flatten();
        let wanted = addresses.iter().flat_map(|address| vouching(address).chain([ids.text(address)]));
        let rows = self.rows(&self.db, &Vec::from_iter(wanted), now).await?;
        let left =
            Vec::from_iter(addresses.iter().filter(|address| !vouching(address).any(|id| rows.contains_key(&id))));
        let approved = self.approved(&ids.key, &left, now).await?;
        let mut unvouched = Vec::new();
        for (address, by_reviewer) in
            left.into_iter().zip(approved).filter(|(_, by_reviewer)| *by_reviewer != Some(true))
        {
            let id = ids.text(address);
            let sealed = rows.get(&id).filter(|_| unvouched.len() < SHOWN);
            let first_seen = sealed.and_then(|sealed| serde_json::from_slice(&self.cipher.open(&id, sealed)?).ok());
            unvouched.push(Unvouched { address: address.clone(), first_seen, is_self_approved: by_reviewer.is_some() });
        }
        Ok(unvouched)
    }

    /// For a write that is about to leave. That upstream's results then do not vouch for these addresses.
    pub async fn note_sent(&self, grant: Grant<'_>, upstream: &str, sent: &Sent, now: Time) -> db::Result<()> {
        // Numbers are left out, or every id would be kept.
        let hosts = sent.lookalikes.iter().filter(|address| address.kind == Kind::Host);
        let all = sent.addresses.iter().chain(hosts).cloned().collect();
        let unvouched = self.unvouched(grant, &all, false, now).await?;
        if unvouched.is_empty() && !sent.has_too_many {
            return Ok(());
        }
        let (ids, mut tx) = (self.ids(grant).await?, self.db.begin_with(Durability::ProcessCrash).await?);
        Memory::lock(&mut tx, grant.user_id).await?;
        let count = sql("SELECT COUNT(*) FROM guard_seen WHERE grant_id = $1 AND was_sent = 1").bind(grant.id);
        let marks = match count.one::<(i64,)>(&mut tx).await?.0 + unvouched.len() as i64 > MAX_ROWS || sent.has_too_many
        {
            true => vec![ids.sent_all(upstream)],
            false => unvouched.iter().map(|sent| ids.sent(upstream, &sent.address)).collect(),
        };
        let rows = marks.iter().map(|id| row(id, grant, 1, "", now + SENT_LASTS));
        self.db.insert_rows(&mut tx, COLUMNS, REFRESH, rows.collect()).await?;
        tx.commit().await
    }

    /// `sent` is of the call that got this result.
    pub async fn note_given(
        &self,
        grant: Grant<'_>,
        (upstream, tool): (&str, &str),
        (sent, is_read): (&Sent, bool),
        given: &Given,
        now: Time,
    ) -> db::Result<()> {
        let (fields, passages) = (given.vouching(sent, is_read), &given.passages);
        if fields.is_empty() && passages.is_empty() {
            return Ok(());
        }
        let ids = self.ids(grant).await?;
        let is_news = |id: &String| !self.stored.contains_key(id);
        let fields =
            Vec::from_iter(fields.into_iter().map(|it| (ids.sent(upstream, it), it)).filter(|(mark, _)| is_news(mark)));
        let mut new = BTreeMap::new();
        for (id, passage) in
            passages.iter().map(|(address, passage)| (ids.text(address), passage)).filter(|(id, _)| is_news(id))
        {
            let sighting = Sighting { tool: tool.into(), time: now.0, passage: passage.without_secrets() };
            let sealed = self.cipher.seal(&id, &serde_json::to_vec(&sighting).map_err(db::corrupt)?);
            new.insert(id, sealed);
        }
        if fields.is_empty() && new.is_empty() {
            return Ok(());
        }
        let handled = Vec::from_iter(fields.iter().map(|(mark, _)| mark).chain(new.keys()).cloned());

        let (all, mut tx) = (ids.sent_all(upstream), self.db.begin_with(Durability::ProcessCrash).await?);
        Memory::lock(&mut tx, grant.user_id).await?;
        let marks = Vec::from_iter(fields.iter().map(|(mark, _)| mark).chain([&all]).cloned());
        let echoes = self.rows(&mut tx, &marks, now).await?;
        for (_, address) in fields.iter().filter(|(mark, _)| !echoes.contains_key(mark) && !echoes.contains_key(&all)) {
            new.extend(
                [Some(ids.field(address)), ids.domain(address)].into_iter().flatten().map(|id| (id, String::new())),
            );
        }
        let rows = new.iter().map(|(id, sealed)| row(id, grant, 0, sealed, now + SEEN_LASTS));
        self.db.insert_rows(&mut tx, COLUMNS, REFRESH, rows.collect()).await?;
        let trim = "DELETE FROM guard_seen WHERE grant_id = $1 AND was_sent = 0 AND expires_at <= (
                        SELECT expires_at FROM guard_seen WHERE grant_id = $1 AND was_sent = 0
                        ORDER BY expires_at DESC LIMIT 1 OFFSET $2)";
        sql(trim).bind(grant.id).bind(MAX_ROWS).run(&mut tx).await?;
        tx.commit().await?;
        handled.into_iter().for_each(|id| self.stored.insert(id, ()));
        Ok(())
    }

    async fn ids<'a>(&self, grant: Grant<'a>) -> db::Result<Ids<'a>> {
        Ok(Ids { key: self.key_of(grant.user_id).await?, grant_id: grant.id })
    }

    /// Those that have not expired, each with its sealed sighting. There is at least one id.
    async fn rows<'s>(
        &self,
        source: impl Into<Source<'s>>,
        ids: &[String],
        now: Time,
    ) -> db::Result<BTreeMap<String, String>> {
        let among = self.db.placeholders(1, ids.len());
        let query =
            sql(AssertSqlSafe(format!("SELECT id, sealed_sighting, expires_at FROM guard_seen WHERE id IN {among}")));
        let rows = query.uncached().bind_all(ids.iter().map(Param::from)).all::<(String, String, Time)>(source).await?;
        Ok(rows.into_iter().filter(|(.., end)| *end > now).map(|(id, sealed, _)| (id, sealed)).collect())
    }
}

fn row<'a>(id: &'a str, grant: Grant<'a>, was_sent: i64, sealed: &'a str, end: Time) -> [Param<'a>; 5] {
    [id.into(), grant.id.into(), was_sent.into(), sealed.into(), end.into()]
}
