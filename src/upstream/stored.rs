//! Upstreams that are kept in the database, and what must not outlive one.

use serde_json::json;

use super::{Upstreams, catalog, credentials};
use crate::approval;
use crate::audit::Record;
use crate::cluster::Area;
use crate::config::{Definition, UpstreamName, UpstreamTables};
use crate::crypto::{self, Cipher, sha256_hex};
use crate::db::{self, Db, Durability, Tx, sql};
use crate::util::clock;

pub struct Stored {
    pub name: String,
    /// New for each server that has had the name.
    id: String,
    pub definition: Definition,
}

pub struct Removed {
    /// Absent if it could not be read, which must not keep it from being removed.
    pub definition: Option<Definition>,
    pub was_in_force: bool,
}

impl Stored {
    pub(super) fn source(&self) -> String {
        // The id is new too when it becomes an API, or stops being one.
        sha256_hex(json!([self.id, self.definition.url, self.definition.auth]).to_string())
    }

    fn open(cipher: &Cipher, (name, id, sealed): (String, String, String)) -> db::Result<Stored> {
        let plain = cipher.open(&place(&name, &id), &sealed);
        let definition = plain.and_then(|plain| serde_json::from_slice(&plain).ok());
        let definition = definition.ok_or_else(|| db::corrupt(format!("the stored upstream {name} was altered")))?;
        Ok(Stored { name, id, definition })
    }
}

/// Each of these is called with the catalog's counter bumped, so that changes take turns.
impl Upstreams {
    pub async fn stored(&self, tx: &mut Tx, name: &str) -> db::Result<Option<Stored>> {
        let row = sql("SELECT name, id, sealed FROM upstreams WHERE name = $1").bind(name).optional(tx).await?;
        row.map(|row| Stored::open(&self.cipher, row)).transpose()
    }

    /// `before` is what had the name.
    pub async fn store(
        &self,
        tx: &mut Tx,
        name: &str,
        before: Option<&Stored>,
        definition: &Definition,
    ) -> db::Result<()> {
        let same_server = before.filter(|before| before.definition.has_address_of(definition));
        let id = same_server.map_or_else(crypto::new_id, |before| before.id.clone());
        let after = Stored { name: name.to_owned(), id, definition: definition.clone() };
        approval::void_upstream(tx, name, None).await?;
        if before.is_none_or(|before| before.source() != after.source()) {
            catalog::forget_listings(tx, name).await?;
            credentials::forget_all(tx, name).await?;
        }
        if same_server.is_none() {
            catalog::forget_pins(tx, name).await?;
        }
        sql("INSERT INTO upstreams (name, id, source, sealed, shadowed) VALUES ($1, $2, $3, $4, 0)
             ON CONFLICT (name) DO UPDATE SET id = excluded.id, source = excluded.source, sealed = excluded.sealed")
        .bind(name)
        .bind(&after.id)
        .bind(&after.source())
        .bind(&self.cipher.seal(&place(name, &after.id), json!(definition).to_string().as_bytes()))
        .run(tx)
        .await?;
        Ok(())
    }

    pub async fn remove(&self, tx: &mut Tx, name: &str) -> db::Result<Option<Removed>> {
        let delete = sql("DELETE FROM upstreams WHERE name = $1 RETURNING id, source, sealed, shadowed").bind(name);
        let row: Option<(String, String, String, i64)> = delete.optional(&mut *tx).await?;
        let Some((id, source, sealed, shadowed)) = row else { return Ok(None) };
        if shadowed == 0 {
            forget_trust(tx, name).await?;
            credentials::forget_all(tx, name).await?;
        } else {
            // All else under the name belongs to the upstream in the settings file.
            credentials::forget_source(tx, &source).await?;
        }
        let definition = Stored::open(&self.cipher, (name.to_owned(), id, sealed)).ok().map(|stored| stored.definition);
        Ok(Some(Removed { definition, was_in_force: shadowed == 0 }))
    }
}

impl Upstreams {
    /// Before the settings file's upstreams come into force.
    pub(super) async fn note_settings(&self, configured: &UpstreamTables) -> db::Result<()> {
        self.note_shadows(configured).await?;
        self.note_pins(configured).await
    }

    /// When the settings file turns `pin` on, the tools that are in use stay on offer.
    async fn note_pins(&self, configured: &UpstreamTables) -> db::Result<()> {
        let unpinned: Vec<(String,)> = sql("SELECT name FROM unpinned_upstreams").all(&self.db).await?;
        for (UpstreamName(name), settings) in configured {
            match (settings.pin, unpinned.contains(&(name.clone(),))) {
                (false, false) => {
                    let note = sql("INSERT INTO unpinned_upstreams (name) VALUES ($1) ON CONFLICT DO NOTHING");
                    note.bind(name).commit(&self.db, Durability::ProcessCrash).await?;
                }
                (true, true) => {
                    let mut tx = self.db.begin().await?;
                    Area::Catalog.bump(&mut tx).await?;
                    if sql("DELETE FROM unpinned_upstreams WHERE name = $1").bind(name).run(&mut tx).await? == 1 {
                        let tools = catalog::keep_in_use(&mut tx, &self.catalog(), name).await?;
                        let detail = json!({ "upstream": name, "tools_in_use": tools });
                        self.audit
                            .commit_with(tx, Record::event(clock::now(), "upstream.pinned", None, detail))
                            .await?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A name passes to another server when the settings file takes it, or gives it back.
    async fn note_shadows(&self, configured: &UpstreamTables) -> db::Result<()> {
        let rows: Vec<(String, i64)> = sql("SELECT name, shadowed FROM upstreams").all(&self.db).await?;
        for (name, was_shadowed) in rows {
            let shadowed = i64::from(configured.contains_key(name.as_str()));
            if shadowed != was_shadowed {
                let mut tx = self.db.begin().await?;
                Area::Catalog.bump(&mut tx).await?;
                let mark = sql("UPDATE upstreams SET shadowed = $2 WHERE name = $1 AND shadowed <> $2");
                if mark.bind(&name).bind(shadowed).run(&mut tx).await? == 1 {
                    forget_trust(&mut tx, &name).await?;
                    tx.commit().await?;
                }
            }
        }
        Ok(())
    }
}

/// One that cannot be read is left out, so that it does not take the others with it.
pub(super) async fn all(db: &Db, cipher: &Cipher) -> db::Result<Vec<Stored>> {
    let rows = sql("SELECT name, id, sealed FROM upstreams").all(db).await?;
    let opened = rows.into_iter().map(|row| Stored::open(cipher, row));
    Ok(opened
        .filter_map(|stored| stored.inspect_err(|error| tracing::error!(%error, "upstream left out")).ok())
        .collect())
}

pub(super) async fn is_current(tx: &mut Tx, name: &str, source: &str) -> db::Result<bool> {
    let row = sql("SELECT name FROM upstreams WHERE name = $1 AND source = $2").bind(name).bind(source);
    Ok(row.optional::<(String,)>(tx).await?.is_some())
}

async fn forget_trust(tx: &mut Tx, name: &str) -> db::Result<()> {
    approval::void_upstream(tx, name, None).await?;
    catalog::forget_listings(tx, name).await?;
    catalog::forget_pins(tx, name).await
}

fn place(name: &str, id: &str) -> String {
    format!("upstream {name} {id}")
}
