//! Puts every stored value out of the reach of earlier storage keys.

use sqlx::AssertSqlSafe;

use super::Keys;
use crate::db::{self, Db, Durability, sql};
use crate::util::clock;

/// Each table, a text column that finds its rows, and the column that is sealed.
const COLUMNS: &[(&str, &str, &str)] = &[
    ("upstreams", "name", "sealed"),
    ("upstream_clients", "issuer", "sealed"),
    ("connections", "id", "sealed"),
    ("connect_attempts", "state_hash", "sealed"),
    ("provider_accounts", "user_id", "sealed_refresh_token"),
    ("provider_sign_ins", "hash", "sealed"),
    ("approvals", "id", "sealed_arguments"),
    ("approvals", "id", "sealed_findings"),
    ("guard_keys", "user_id", "sealed"),
    ("guard_seen", "id", "sealed_sighting"),
    ("guard_remembered", "id", "sealed_address"),
    ("allowances", "id", "sealed_values"),
    ("letters", "mailbox", "sealed"),
    ("audit_results", "id", "sealed"),
];

impl Keys {
    /// A row at a time, so that calls go on. It may be stopped, repeated, and run by several processes at once.
    pub async fn reseal_values(&self, db: &Db) -> db::Result<()> {
        let version = self.ring().storage.current(clock::now()).version;
        if version == 1 {
            return Ok(());
        }
        for (table, id, column) in COLUMNS {
            let is_old =
                format!("{column} <> '' AND {column} NOT LIKE '{version}.%' AND {column} NOT LIKE '{version}+%'");
            let ids =
                format!("SELECT {id}, COALESCE({is_old}, FALSE) FROM {table} WHERE {id} > $1 ORDER BY {id} LIMIT 500");
            let read = format!("SELECT {column} FROM {table} WHERE {id} = $1 AND {is_old}");
            // A value that was replaced meanwhile is left alone.
            let write = format!("UPDATE {table} SET {column} = $3 WHERE {id} = $1 AND {column} = $2");
            let mut after = String::new();
            while let page = sql(AssertSqlSafe(ids.as_str())).bind(&after).all::<(String, bool)>(db).await?
                && let Some((last, _)) = page.last()
            {
                // The last id may have more rows than the page holds.
                for (id, _) in Vec::from_iter(page.iter().filter(|(id, is_old)| *is_old || id == last)) {
                    for (old,) in sql(AssertSqlSafe(read.as_str())).bind(id).all::<(String,)>(db).await? {
                        if let Some(new) = self.cipher.wrap(&old, version) {
                            let update = sql(AssertSqlSafe(write.as_str())).bind(id).bind(&old).bind(&new);
                            update.commit(db, Durability::PowerLoss).await?;
                        }
                    }
                }
                after.clone_from(last);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::util::text::pattern;

    #[test]
    fn every_sealed_column_is_listed() {
        let steps = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/sqlite")).unwrap();
        let schema = String::from_iter(steps.map(|step| fs::read_to_string(step.unwrap().path()).unwrap()));
        // The one more is in `keys`, under the master key.
        assert_eq!(pattern(r"\bsealed\w* TEXT").find_iter(&schema).count(), COLUMNS.len() + 1);
    }
}
