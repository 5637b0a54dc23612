//! Stored boards in memory, each brought up to date when it is asked for.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::{Mutex, Semaphore};

use super::Snapshot;
use super::model::folded;
use super::rows::{Rows, batch_len};
use super::store::{self, Head, changes};
use crate::db::{self, Db};

/// In bytes, of the snapshots that are kept for the next call.
const MAX_REMEMBERED: u32 = 256 << 20;
/// How many large boards may be read whole at once.
const MAX_LOADING: usize = 2;
/// How many cards over the limit may be in memory at once.
const MAX_OVERSIZED: usize = 2;

pub struct Snapshots {
    db: Db,
    /// By folded name, each as it was last read.
    remembered: Cache<String, Arc<Snapshot>>,
    /// Callers who find a board changed wait for one reading of it.
    reading: Cache<String, Arc<Mutex<()>>>,
    loading: Semaphore,
    oversized: Arc<Semaphore>,
}

impl Snapshots {
    pub fn new(db: Db) -> Snapshots {
        // Even the largest board is kept, so that its readers share one copy.
        let weight = |_: &String, board: &Arc<Snapshot>| board.weight().min(MAX_REMEMBERED as usize) as u32;
        let remembered = Cache::builder().max_capacity(MAX_REMEMBERED.into()).weigher(weight);
        Snapshots {
            db,
            remembered: remembered.eviction_policy(EvictionPolicy::lru()).build(),
            reading: Cache::new(store::MAX_BOARDS as u64),
            loading: Semaphore::new(MAX_LOADING),
            oversized: Arc::new(Semaphore::new(MAX_OVERSIZED)),
        }
    }

    /// The board as of `found`, or later. `None` if it has been deleted since.
    pub async fn get(&self, found: &Head) -> db::Result<Option<Arc<Snapshot>>> {
        let key = folded(&found.name);
        let at = |version: &str| self.remembered.get(&key).filter(|board| board.version == version);
        if let Some(board) = at(&found.version) {
            return Ok(Some(board));
        }
        let reading = self.reading.get_with_by_ref(&key, Arc::default);
        let _turn = reading.lock().await;
        if let Some(board) = at(&found.version) {
            return Ok(Some(board));
        }
        // The newest version serves all who have waited, whichever they found.
        let Some(head) = store::head(&self.db, &key).await? else { return Ok(None) };
        if let Some(board) = at(&head.version) {
            return Ok(Some(board));
        }
        let board = Arc::new(self.read(&head, self.remembered.get(&key)).await?);
        self.remembered.insert(key, board.clone());
        // Frees the old version now.
        self.remembered.run_pending_tasks();
        Ok(Some(board))
    }

    async fn read(&self, head: &Head, old: Option<Arc<Snapshot>>) -> db::Result<Snapshot> {
        let rows = self.rows(head)?;
        if let Some(old) = old.filter(|old| old.can_follow())
            && let Some(changes) = changes::since(&self.db, (old.revision, &old.version), head).await?
        {
            return old.follow(head, rows, changes).await;
        }
        let sizes = rows.sizes().await?;
        let is_large = batch_len(sizes.iter().map(|(_, size)| *size)) < sizes.len();
        let _loading = if is_large { Some(self.loading.acquire().await) } else { None };
        Snapshot::load(head, rows, &sizes).await
    }

    pub fn rows(&self, head: &Head) -> db::Result<Rows> {
        Ok(Rows::new(&self.db, &head.name, head.pending()?, &self.oversized))
    }

    pub fn forget(&self, name: &str) {
        self.remembered.invalidate(&folded(name));
    }
}
