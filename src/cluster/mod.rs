//! How processes that share a database keep in step. What differs between one node and replicas is here.

pub mod bus;
mod cancellations;
pub mod lease;
mod revision;

use std::sync::Arc;
use std::time::Duration;

pub use revision::{Area, Snapshot};

use crate::crypto::Cipher;
use crate::db::{self, Db, Tx};
use crate::util::clock::Time;
use bus::Bus;

/// By when every replica has seen a revision move.
const SPREAD: Duration = Duration::from_millis(350);

#[derive(Clone)]
pub struct Cluster {
    db: Db,
    pub bus: Arc<Bus>,
}

impl Cluster {
    pub fn new(db: Db, cipher: Cipher) -> Cluster {
        Cluster { bus: Arc::new(Bus::new(db.clone(), cipher)), db }
    }

    /// For a request that may follow a change which was made a moment ago on another replica.
    pub async fn catch_up(&self, reload: impl Future<Output = db::Result<()>>) -> db::Result<()> {
        if self.db.is_shared() { reload.await } else { Ok(()) }
    }

    /// Returns once a change that was just stored is in force wherever the next request may land.
    pub async fn wait_for_replicas(&self) {
        if self.db.is_shared() {
            tokio::time::sleep(SPREAD).await;
        }
    }

    /// Picks between two ways of keeping some state: one process's memory, or the shared database.
    pub fn choose<T>(&self, alone: T, with_replicas: T) -> T {
        if self.db.is_shared() { with_replicas } else { alone }
    }
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    bus::sweep(tx, before).await?;
    cancellations::sweep(tx).await
}
