//! The built-in task boards.

pub mod activity;
pub mod address;
mod cache;
mod change;
mod compare;
mod dates;
pub mod draft;
pub mod export;
mod filter;
pub mod freshness;
pub mod import;
mod live;
mod loss;
pub mod markdown;
pub mod model;
mod reshape;
mod rewrite;
mod rows;
pub mod search;
pub mod size;
mod snapshot;
pub mod sql;
mod store;
mod tools;
mod value;
mod vocabulary;

use std::sync::Arc;

pub use model::{Board, Card, Kind, Property, Schema};
pub use snapshot::Snapshot;
pub use tools::{Server, call_from_page};
pub use value::{Moment, Value};

use crate::builtin::{Problem, Result, refused};
use crate::config::Config;
use crate::db::{self, Db};
use crate::policy::{Partitioning, Partitions};
use activity::{Activity, Thread};
use cache::Snapshots;
use live::Live;
use model::{folded, no_card, pick};
use rows::Permit;

pub const NAME: &str = "board";
pub static PARTITIONING: Partitioning = Partitioning {
    argument: "board",
    implied: "default",
    names: &["changes", "column", "id", "name", "options", "properties", "property"],
    canonical: address::canonical,
};
/// The tool whose arguments the audit keeps whole, as named on `/mcp`.
pub const QUERY: &str = "board_query-data-sources";
/// In bytes, of all its arguments. A longer one is not run.
pub const LONGEST_QUERY: usize = 64 << 10;

/// Every way to a board takes the caller's reach, so none can forget to check it.
pub struct Boards {
    config: Arc<Config>,
    db: Db,
    /// Each hides a stored board of its name.
    live: Vec<Arc<Live>>,
    snapshots: Snapshots,
    sql: sql::Pool,
}

/// One whole card.
pub struct Found {
    pub board: String,
    pub schema: Schema,
    pub card: Card,
    thread: Thread,
    _permit: Permit,
}

impl Boards {
    pub fn new(config: Arc<Config>, db: Db) -> Boards {
        Boards {
            live: config.boards.iter().map(|(name, board)| Live::new(name, &board.file, db.clone())).collect(),
            snapshots: Snapshots::new(db.clone()),
            sql: sql::Pool::default(),
            config,
            db,
        }
    }

    pub async fn names(&self, reach: &Partitions) -> db::Result<Vec<String>> {
        let stored = store::names(&self.db).await?.into_iter();
        let all = stored.filter(|name| self.live(name).is_none()).chain(self.live.iter().map(|live| live.name.clone()));
        Ok(all.filter(|name| reach.has(name)).collect())
    }

    /// The board as it is now.
    pub async fn open(&self, reach: &Partitions, name: &str) -> Result<Arc<Snapshot>> {
        if let Some(live) = self.live(name).filter(|_| reach.has(name)) {
            return live.open().await;
        }
        match self.snapshots.get(&self.stored(reach, name).await?).await? {
            Some(board) => Ok(board),
            None => Err(self.unknown(reach, name).await),
        }
    }

    /// Reads no other card of a stored board.
    pub async fn card(&self, reach: &Partitions, name: &str, id: &str) -> Result<Found> {
        if let Some(live) = self.live(name).filter(|_| reach.has(name)) {
            let board = live.open().await?;
            let card = board.card(id)?.clone();
            let thread = live.thread(&card.id);
            return Ok(Found { board: board.name.clone(), schema: board.schema.clone(), card, thread, _permit: None });
        }
        let head = self.stored(reach, name).await?;
        let (card, _permit) = self.snapshots.rows(&head)?.find(id).await?.ok_or_else(|| no_card(id))?;
        Ok(Found { schema: head.schema()?, thread: Thread::new(head.key(), &card.id), board: head.name, card, _permit })
    }

    pub async fn activity(&self, found: &Found, page: u32) -> db::Result<Activity> {
        found.thread.read(&self.db, page).await
    }

    /// The boards in reach that have a card of this id. A file that cannot be read has none.
    async fn names_with(&self, reach: &Partitions, id: &str) -> db::Result<Vec<String>> {
        let mut names = store::names_with(&self.db, address::number(id).unwrap_or(-1)).await?;
        names.retain(|name| reach.has(name) && self.live(name).is_none());
        for live in self.live.iter().filter(|live| reach.has(&live.name)) {
            names.extend(live.open().await.is_ok_and(|board| board.card(id).is_ok()).then(|| live.name.clone()));
        }
        Ok(names)
    }

    /// The address of the board's page.
    pub fn url(&self, board: &str) -> String {
        format!("{}{}", self.config.public_url(), address::path(board))
    }

    fn live(&self, name: &str) -> Option<&Arc<Live>> {
        self.live.iter().find(|live| folded(&live.name) == folded(name))
    }

    async fn stored(&self, reach: &Partitions, name: &str) -> Result<store::Head> {
        match store::head(&self.db, name).await?.filter(|_| reach.has(name)) {
            Some(head) => Ok(head),
            None => Err(self.unknown(reach, name).await),
        }
    }

    /// A board that is out of reach is answered like one that does not exist.
    async fn unknown(&self, reach: &Partitions, name: &str) -> Problem {
        let picked = self
            .names(reach)
            .await
            .map_err(Problem::from)
            .and_then(|names| pick("board", name, names.iter(), |name| name).map(drop));
        picked.err().unwrap_or_else(|| refused("That board has only just been made. Try again."))
    }
}

/// Off the threads that other calls share.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> db::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(db::corrupt)
}
