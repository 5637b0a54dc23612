//! The quotas of the one server on SQLite: decided in memory, and stored with the audit's next commit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;

use super::bucket::{Bucket, Buckets};
use super::rows;
use crate::audit::CommitHook;
use crate::db::{self, Db, Durability, SideWrite, sql};
use crate::util::clock::Time;

/// A charge that is refilled sooner than a process can start is not worth storing.
const FASTEST_RESTART: Duration = Duration::from_millis(10);

pub struct Own {
    db: Db,
    state: Mutex<State>,
}

struct State {
    by_email: HashMap<String, Buckets>,
    unsaved: HashSet<String>,
}

impl Own {
    pub async fn load(db: Db) -> db::Result<Own> {
        let state = State { by_email: rows::all(&db).await?.into_iter().collect(), unsaved: HashSet::new() };
        Ok(Own { db, state: Mutex::new(state) })
    }

    pub fn charge(
        &self,
        email: &str,
        buckets: &[&Bucket],
        max_wait: Duration,
        now: Time,
    ) -> Result<Duration, Duration> {
        let State { by_email, unsaved } = &mut *self.state.lock();
        let used = match by_email.get_mut(email) {
            Some(used) => used,
            None => by_email.entry(email.to_owned()).or_default(),
        };
        let wait = used.charge(buckets, max_wait, now)?;
        if !used.are_full_by(now + FASTEST_RESTART) && !unsaved.contains(email) {
            unsaved.insert(email.to_owned());
        }
        Ok(wait)
    }

    pub fn refund(&self, email: &str, buckets: &[&Bucket]) {
        let State { by_email, unsaved } = &mut *self.state.lock();
        if let Some(used) = by_email.get_mut(email) {
            used.refund(buckets);
            unsaved.insert(email.to_owned());
        }
    }

    pub fn of(&self, email: &str) -> Buckets {
        self.state.lock().by_email.get(email).cloned().unwrap_or_default()
    }

    /// For changes that no audit record follows.
    pub async fn save(&self) -> db::Result<()> {
        if self.state.lock().unsaved.is_empty() {
            return Ok(());
        }
        let mut tx = self.db.begin_with(Durability::ProcessCrash).await?;
        let saved = async {
            if let Some(SideWrite { text, param }) = self.pending() {
                sql(text).bind(&param).run(&mut tx).await?;
            }
            tx.commit().await
        };
        saved.await.inspect_err(|_| self.was_lost())
    }
}

impl CommitHook for Own {
    fn pending(&self) -> Option<SideWrite> {
        let State { by_email, unsaved } = &mut *self.state.lock();
        let changed = BTreeMap::from_iter(unsaved.drain().filter_map(|email| by_email.get_key_value(&email)));
        let param = serde_json::to_string(&changed).ok().filter(|_| !changed.is_empty())?;
        Some(SideWrite { text: rows::STORE_OBJECT, param })
    }

    fn was_lost(&self) {
        let State { by_email, unsaved } = &mut *self.state.lock();
        unsaved.extend(by_email.keys().cloned());
    }
}
