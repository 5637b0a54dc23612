//! The built-in task boards.

pub mod address;
mod compare;
pub mod draft;
pub mod export;
pub mod freshness;
pub mod import;
mod live;
mod loss;
pub mod markdown;
pub mod model;
mod rows;
pub mod size;
mod snapshot;
pub mod sql;
mod store;
mod tools;
mod value;

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::{Mutex, Semaphore};

pub use model::{Board, Card, Kind, Property, Schema};
pub use snapshot::Snapshot;
pub use tools::Server;
pub use value::{Moment, Value};

use crate::builtin::{BuiltinContext, Problem, Result, refused};
use crate::config::Config;
use crate::db::{self, Db, Tx};
use crate::policy::{Partitioning, Partitions};
use draft::Edit;
use live::Live;
use model::{folded, no_card, pick};
use rows::{Permit, Rows};

pub const NAME: &str = "board";
pub static PARTITIONING: Partitioning = Partitioning { argument: "board", implied: "default" };
/// The tool whose arguments the audit keeps whole, as named on `/mcp`.
pub const QUERY: &str = "board_query-data-sources";
/// In bytes, of all its arguments. A longer one is not run.
pub const LONGEST_QUERY: usize = 64 << 10;
/// In bytes, of the snapshots that are kept for the next call.
const MAX_REMEMBERED: u32 = 256 << 20;
const MAX_LOADING: usize = 2;
/// How many cards over the limit may be in memory at once.
const MAX_OVERSIZED: usize = 2;

/// Every way to a board takes the caller's reach, so none can forget to check it.
pub struct Boards {
    config: Arc<Config>,
    db: Db,
    /// Each hides a stored board of its name.
    live: Vec<Arc<Live>>,
    /// By folded name, each as it was last read.
    remembered: Cache<String, Arc<Snapshot>>,
    /// Callers who find a board changed wait for one reading of it.
    reading: Cache<String, Arc<Mutex<()>>>,
    loading: Semaphore,
    oversized: Arc<Semaphore>,
    sql: sql::Pool,
}

/// One whole card.
pub struct Found {
    pub board: String,
    pub schema: Schema,
    pub card: Card,
    _permit: Permit,
}

impl Boards {
    pub fn new(config: Arc<Config>, db: Db) -> Boards {
        // Even the largest board is kept, so that its readers share one copy.
        let weight = |_: &String, board: &Arc<Snapshot>| board.weight().min(MAX_REMEMBERED as usize) as u32;
        let remembered = Cache::builder().max_capacity(MAX_REMEMBERED.into()).weigher(weight);
        Boards {
            live: config.boards.iter().map(|(name, board)| Live::new(name, &board.file, db.clone())).collect(),
            remembered: remembered.eviction_policy(EvictionPolicy::lru()).build(),
            reading: Cache::new(store::MAX_BOARDS as u64),
            loading: Semaphore::new(MAX_LOADING),
            oversized: Arc::new(Semaphore::new(MAX_OVERSIZED)),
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
        let key = folded(name);
        let at = |version: &str| self.remembered.get(&key).filter(|board| board.version == version);
        let version = self.stored(reach, name).await?.version;
        if let Some(board) = at(&version) {
            return Ok(board);
        }
        let reading = self.reading.get_with_by_ref(&key, Arc::default);
        let _turn = reading.lock().await;
        if let Some(board) = at(&version) {
            return Ok(board);
        }
        // The newest version serves all who have waited, whichever they found.
        let head = self.stored(reach, name).await?;
        if let Some(board) = at(&head.version) {
            return Ok(board);
        }
        let _loading = self.loading.acquire().await;
        let board = Arc::new(Snapshot::load(head.into_board()?, self.rows(name)).await?);
        self.remembered.insert(key, board.clone());
        // Frees the old version now.
        self.remembered.run_pending_tasks();
        Ok(board)
    }

    /// Reads no other card of a stored board.
    pub async fn card(&self, reach: &Partitions, name: &str, id: &str) -> Result<Found> {
        if let Some(live) = self.live(name).filter(|_| reach.has(name)) {
            let board = live.open().await?;
            let card = board.card(id)?.clone();
            return Ok(Found { board: board.name.clone(), schema: board.schema.clone(), card, _permit: None });
        }
        let Board { name, schema, .. } = self.stored(reach, name).await?.into_board()?;
        let (card, _permit) = self.rows(&name).find(id).await?.ok_or_else(|| no_card(id))?;
        Ok(Found { board: name, schema, card, _permit })
    }

    /// Gives the card as it is now, or as it was before it was deleted.
    async fn edit(&self, context: &BuiltinContext, name: &str, edit: Edit<'_>) -> Result<(Card, Permit)> {
        let reach = &context.boards;
        if !reach.has(name) {
            return Err(self.unknown(reach, name).await);
        }
        if let Some(live) = self.live(name) {
            return Ok((live.edit(edit, context).await?, None));
        }
        let permit = match edit {
            Edit::Add(_) => None,
            Edit::Update(id, _) | Edit::Delete(id) => self.rows(name).permit_for(id).await?,
        };
        match store::edit(&self.db, name, edit, context).await? {
            Some(card) => Ok((card, permit)),
            None => Err(self.unknown(reach, name).await),
        }
    }

    /// Adds a whole board in `tx`. Its cards must have their numbers.
    pub async fn add(&self, tx: &mut Tx, reach: &Partitions, board: &Board, author: &str) -> Result<()> {
        address::check_board_name(&board.name)?;
        if !reach.has(&board.name) {
            return Err(refused(format!("Your role does not reach a board named {:?}.", board.name)));
        }
        if let Some(live) = self.live(&board.name) {
            return Err(refused(format!("There is a board {:?} already.", live.name)));
        }
        store::insert(tx, board, author).await
    }

    /// Returns how many cards went with it.
    async fn delete(&self, context: &BuiltinContext, name: &str) -> Result<u64> {
        let reach = &context.boards;
        if !reach.has(name) {
            return Err(self.unknown(reach, name).await);
        }
        self.check_deletable(name)?;
        let Some(cards) = store::delete(&self.db, name, context).await? else {
            return Err(self.unknown(reach, name).await);
        };
        self.remembered.invalidate(&folded(name));
        Ok(cards)
    }

    fn check_deletable(&self, name: &str) -> Result<()> {
        if self.live(name).is_some() {
            return Err(refused("That board is a Markdown file, which only the settings can take away."));
        }
        match folded(name) == address::DEFAULT {
            true => Err(refused("The default board cannot be deleted. Name another in `board`.")),
            false => Ok(()),
        }
    }

    /// The address of the board's page.
    pub fn url(&self, board: &str) -> String {
        format!("{}{}", self.config.public_url(), address::path(board))
    }

    fn rows(&self, name: &str) -> Rows {
        Rows::new(&self.db, name, &self.oversized)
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
