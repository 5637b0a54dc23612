//! In-memory snapshots that follow a counter in the database, so calls need not ask it.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

use crate::db::{Db, Result, Source, Tx, sql};

#[derive(Clone, Copy)]
pub enum Area {
    Identity,
    Policy,
    Catalog,
    McpSessions,
    /// Moves when `postern reload` asks.
    Settings,
}

impl Area {
    fn name(self) -> &'static str {
        match self {
            Area::Identity => "identity",
            Area::Policy => "policy",
            Area::Catalog => "catalog",
            Area::McpSessions => "mcp_sessions",
            Area::Settings => "settings",
        }
    }

    /// Tells every process to reload. Changes to one area also queue behind this row.
    pub async fn bump(self, tx: &mut Tx) -> Result<()> {
        sql("UPDATE revisions SET revision = revision + 1 WHERE area = $1").bind(self.name()).run(tx).await.map(drop)
    }

    pub async fn revision<'a>(self, source: impl Into<Source<'a>>) -> Result<i64> {
        Ok(sql("SELECT revision FROM revisions WHERE area = $1").bind(self.name()).one::<(i64,)>(source).await?.0)
    }
}

pub struct Snapshot<T> {
    area: Area,
    value: ArcSwap<T>,
    revision: Mutex<i64>,
}

impl<T> Snapshot<T> {
    pub fn new(area: Area, empty: T) -> Snapshot<T> {
        Snapshot { area, value: ArcSwap::from_pointee(empty), revision: Mutex::new(0) }
    }

    pub fn get(&self) -> Arc<T> {
        self.value.load_full()
    }

    /// Awaits `load` only if the counter has moved.
    pub async fn sync(&self, db: &Db, load: impl Future<Output = Result<T>>) -> Result<()> {
        let mut known = self.revision.lock().await;
        // The counter is read first, so a change made during the load is caught next time.
        let stored = self.area.revision(db).await?;
        if stored != *known {
            self.value.store(Arc::new(load.await?));
            *known = stored;
        }
        Ok(())
    }
}
