//! Stores listings, and keeps the catalog in memory in step with them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arc_swap::ArcSwap;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::pins::Pins;
use super::{Catalog, Entry, Listing};
use crate::approval;
use crate::audit::{Audit, Record};
use crate::cluster::{Area, Snapshot};
use crate::config::UpstreamTables;
use crate::crypto::{Cipher, sha256_hex};
use crate::db::{self, Db, Tx, sql};
use crate::upstream::stored;
use crate::util::clock;

pub struct Catalogs {
    /// The settings file's, as it was last read.
    configured: ArcSwap<UpstreamTables>,
    /// The built-in servers' listings, which change only with Postern itself.
    builtin: Vec<Arc<Listing>>,
    db: Db,
    audit: Audit,
    cipher: Cipher,
    current: Snapshot<Catalog>,
}

impl Catalogs {
    pub fn new(
        configured: UpstreamTables,
        builtin: Vec<(&str, String)>,
        db: Db,
        audit: Audit,
        cipher: Cipher,
    ) -> Catalogs {
        let builtin = builtin.iter().map(|(name, document)| Arc::new(Listing::parse(name, document, None))).collect();
        Catalogs {
            configured: ArcSwap::from_pointee(configured),
            builtin,
            db,
            audit,
            cipher,
            current: Snapshot::new(Area::Catalog, Catalog::default()),
        }
    }

    pub fn get(&self) -> Arc<Catalog> {
        self.current.get()
    }

    pub fn configured(&self) -> Arc<UpstreamTables> {
        self.configured.load_full()
    }

    /// They are in force once the catalog's counter has moved.
    pub fn configure(&self, tables: Arc<UpstreamTables>) {
        self.configured.store(tables);
    }

    pub async fn sync(&self) -> db::Result<()> {
        self.current.sync(&self.db, self.read()).await
    }

    async fn read(&self) -> db::Result<Catalog> {
        // In one statement, or a row could name a document that is dropped before it is read.
        let listed = "SELECT upstream, owner, source, digest, NULL FROM catalog
                      UNION ALL SELECT '', '', '', digest, document FROM listings";
        let (mut rows, mut documents) = (Vec::new(), HashMap::<String, String>::new());
        for (upstream, owner, source, digest, document) in
            sql(listed).all::<(String, String, String, String, Option<String>)>(&self.db).await?
        {
            match document {
                Some(document) => drop(documents.insert(digest, document)),
                None => rows.push((upstream, owner, source, digest)),
            }
        }
        let connections: Vec<(String, String, String, String, bool)> =
            sql("SELECT upstream, user_id, source, id, sealed IS NOT NULL FROM connections").all(&self.db).await?;
        // After the listings, so that no definition is seen without the floor that it raised.
        let pins = Pins::load((&self.db).into()).await?;
        // After the pins, so that a server which has just been removed is not seen without its own.
        let entries = Entry::all(&self.configured(), stored::all(&self.db, &self.cipher).await?);

        let mut catalog = Catalog { entries, ..Catalog::default() };
        let mut owners = HashSet::new();
        for (upstream, user_id, source, id, is_alive) in connections {
            if catalog.source(&upstream) == Some(&source) {
                owners.insert((upstream.clone(), user_id.clone()));
                catalog.upstreams.entry(upstream).or_default().connections.extend(is_alive.then_some((user_id, id)));
            }
        }
        let is_current = |upstream: &String, owner: &String, source: &str| {
            let has_sessions = catalog.entry(upstream).is_some_and(|entry| entry.has_own_sessions());
            catalog.source(upstream) == Some(source)
                && (owner.is_empty() || has_sessions || owners.contains(&(upstream.clone(), owner.clone())))
        };
        let rows: Vec<_> =
            rows.into_iter().filter(|(upstream, owner, source, _)| is_current(upstream, owner, source)).collect();
        for listing in &self.builtin {
            catalog.upstreams.entry(listing.upstream.clone()).or_default().shared = Some(listing.clone());
        }
        // Classifying thousands of tools would stall the calls on this thread.
        let build = move || {
            let mut parsed: HashMap<(String, String), Arc<Listing>> = HashMap::new();
            for (upstream, owner, _, digest) in rows {
                let Some(entry) = catalog.entries.get(&upstream) else { continue };
                let Some(document) = documents.get(&digest) else { continue };
                let parse = || Arc::new(Listing::parse(&upstream, document, Some((&pins, entry))));
                let listing = parsed.entry((upstream.clone(), digest)).or_insert_with(parse).clone();
                let offers = catalog.upstreams.entry(upstream).or_default();
                if owner.is_empty() {
                    offers.shared = Some(listing);
                } else {
                    offers.personal.insert(owner, listing);
                }
            }
            catalog
        };
        spawn_blocking(build).await.map_err(db::corrupt)
    }

    /// `owner` is the user whose own account, child or session gave the listing.
    pub async fn store(&self, entry: &Entry, owner: Option<&str>, document: String) -> db::Result<()> {
        let (upstream, source) = (entry.name.as_str(), &*entry.source);
        let (digest, user_id) = (sha256_hex(&document), owner.unwrap_or_default());
        let in_force = || {
            let row = "SELECT digest FROM catalog WHERE upstream = $1 AND owner IN ($2, '') AND source = $3
                       ORDER BY owner DESC LIMIT 1";
            sql(row).bind(upstream).bind(user_id).bind(source)
        };
        let is_the_same = |stored: &Option<(String,)>| stored.as_ref().is_some_and(|(stored,)| *stored == digest);
        if is_the_same(&in_force().optional(&self.db).await?) {
            return self.sync().await;
        }
        let name = upstream.to_owned();
        let (listing, document) =
            spawn_blocking(move || (Listing::parse(&name, &document, None), document)).await.map_err(db::corrupt)?;
        for fault in &listing.skipped {
            tracing::warn!(upstream, fault, "tool skipped");
        }
        let catalog = self.get();
        let before = catalog.view(user_id, Some(upstream));

        let mut tx = self.db.begin().await?;
        Area::Catalog.bump(&mut tx).await?;
        // It was removed or replaced while it was answering.
        let is_current = match entry.stored {
            Some(_) => stored::is_current(&mut tx, upstream, source).await?,
            None => self.get().source(upstream) == Some(source),
        };
        if !is_current {
            return Ok(());
        }
        // Another replica may have come first.
        let replaced = in_force().optional(&mut tx).await?;
        if is_the_same(&replaced) {
            drop(tx);
            return self.sync().await;
        }
        let pins = Pins::load((&mut tx).into()).await?;
        // A tool that was away from the last listing is compared with its pin.
        let is_changed = |tool: &&Arc<super::Tool>| {
            let old =
                if tool.is_instructions() { before.instructions().next() } else { before.tool(tool.local_name()) };
            old.map_or_else(|| pins.differs(tool), |old| old.digest != tool.digest)
        };
        let changed: Vec<&str> = listing.definitions().filter(is_changed).map(|tool| tool.name.as_str()).collect();
        pins.raise(&self.db, &mut tx, &listing).await?;
        for tool in &changed {
            approval::void(&mut tx, tool, owner).await?;
        }
        sql("INSERT INTO listings (digest, document) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(&digest)
            .bind(&document)
            .run(&mut tx)
            .await?;
        sql("INSERT INTO catalog (upstream, owner, source, digest) VALUES ($1, $2, $3, $4)
             ON CONFLICT (upstream, owner) DO UPDATE SET source = excluded.source, digest = excluded.digest")
        .bind(upstream)
        .bind(user_id)
        .bind(source)
        .bind(&digest)
        .run(&mut tx)
        .await?;
        // A user's own listing is kept only while it is newer than the one for all, and differs from it.
        let outdated = "DELETE FROM catalog WHERE upstream = $1 AND owner <> ''
                        AND ($2 = '' OR digest IN (SELECT digest FROM catalog WHERE upstream = $1 AND owner = ''))";
        sql(outdated).bind(upstream).bind(user_id).run(&mut tx).await?;
        drop_unused(&mut tx).await?;
        // A first listing is no change. What a person's own session drops is gone only once the one for all drops it.
        let known = HashSet::<&str>::from_iter(catalog.all_tools().into_iter().map(|tool| tool.name.as_str()));
        let listed = BTreeSet::from_iter(listing.tools().map(|tool| tool.name.as_str()));
        let added = listed.iter().copied().filter(|name| replaced.is_some() && !known.contains(name)).collect();
        let tells_removals = replaced.is_some() && (owner.is_none() || entry.settings.has_own_accounts());
        let removed =
            before.tools().map(|tool| tool.name.as_str()).filter(|name| tells_removals && !listed.contains(name));
        let events = [("tools.added", added), ("tools.removed", removed.collect()), ("tools.changed", changed)];
        let records = Vec::from_iter(events.into_iter().filter(|(_, tools)| !tools.is_empty()).map(|(name, tools)| {
            Record::event(clock::now(), name, None, json!({ "upstream": upstream, "tools": tools }))
        }));
        match records.is_empty() {
            true => tx.commit().await?,
            false => drop(self.audit.commit_all_with(tx, &records).await?),
        }
        self.sync().await
    }

    /// Drops what a user's own account gave.
    pub async fn forget(&self, tx: &mut Tx, upstream: &str, user_id: &str) -> db::Result<()> {
        Area::Catalog.bump(tx).await?;
        sql("DELETE FROM catalog WHERE upstream = $1 AND owner = $2").bind(upstream).bind(user_id).run(tx).await?;
        drop_unused(tx).await
    }
}

pub async fn forget_listings(tx: &mut Tx, upstream: &str) -> db::Result<()> {
    sql("DELETE FROM catalog WHERE upstream = $1").bind(upstream).run(tx).await?;
    drop_unused(tx).await
}

pub async fn forget_listings_of(tx: &mut Tx, user_id: &str) -> db::Result<()> {
    sql("DELETE FROM catalog WHERE owner = $1").bind(user_id).run(tx).await?;
    drop_unused(tx).await
}

async fn drop_unused(tx: &mut Tx) -> db::Result<()> {
    sql("DELETE FROM listings WHERE digest NOT IN (SELECT digest FROM catalog)").run(tx).await?;
    Ok(())
}
