//! The built-in task boards.

pub mod address;
mod draft;
pub mod export;
pub mod freshness;
pub mod import;
mod live;
mod loss;
pub mod markdown;
pub mod model;
pub mod sql;
mod store;
mod tools;
mod value;

use std::sync::Arc;

use moka::sync::Cache;
use tokio::sync::Mutex;

pub use model::{Board, Card, Kind, Property, Schema};
pub use tools::Server;
pub use value::{Moment, Value};

use crate::builtin::{Problem, Result, Visit, refused};
use crate::config::Config;
use crate::db::{Db, Tx};
use crate::policy::BoardReach;
use draft::Edit;
use live::Live;
use model::{folded, pick};

pub const NAME: &str = crate::policy::BOARD;
/// The tool whose arguments the audit keeps whole, as named on `/mcp`.
pub const QUERY: &str = "board_query-data-sources";
/// In bytes, of all its arguments. A longer one is not run.
pub const LONGEST_QUERY: usize = 64 << 10;
/// In cards. A board that is larger still is read anew for each call.
const MOST_REMEMBERED: u64 = 500_000;

/// Every way to a board takes the caller's reach, so none can forget to check it.
pub struct Boards {
    config: Arc<Config>,
    db: Db,
    /// Each hides a stored board of its name.
    live: Vec<Arc<Live>>,
    /// By folded name, each as it was last read.
    remembered: Cache<String, Arc<Board>>,
    /// Callers who find a board changed wait for one reading of it.
    reading: Mutex<()>,
    sql: sql::Pool,
}

impl Boards {
    pub fn new(config: Arc<Config>, db: Db) -> Boards {
        let weight = |_: &String, board: &Arc<Board>| u32::try_from(board.cards.len() + 1).unwrap_or(u32::MAX);
        let remembered = Cache::builder().max_capacity(MOST_REMEMBERED).weigher(weight).build();
        let live = config.boards.iter().map(|(name, board)| Live::new(name, &board.file, db.clone())).collect();
        Boards { config, db, live, remembered, reading: Mutex::new(()), sql: sql::Pool::default() }
    }

    pub async fn names(&self, reach: &BoardReach) -> Result<Vec<String>> {
        let stored = store::heads(&self.db).await?.into_iter().map(|head| head.name);
        let all = stored.filter(|name| self.live(name).is_none()).chain(self.live.iter().map(|live| live.name.clone()));
        Ok(all.filter(|name| reach.has(name)).collect())
    }

    /// The board as it is now.
    pub async fn open(&self, reach: &BoardReach, name: &str) -> Result<Arc<Board>> {
        if let Some(live) = self.live(name).filter(|_| reach.has(name)) {
            return live.open().await;
        }
        let head = self.stored(reach, name).await?;
        let current = || self.remembered.get(&folded(name)).filter(|board| board.version == head.version);
        if let Some(board) = current() {
            return Ok(board);
        }
        let _turn = self.reading.lock().await;
        if let Some(board) = current() {
            return Ok(board);
        }
        let board = Arc::new(store::load(&self.db, head).await?);
        self.remembered.insert(folded(name), board.clone());
        Ok(board)
    }

    /// Gives the card as it is now, or as it was before it was deleted.
    async fn edit(&self, visit: &Visit, name: &str, edit: Edit<'_>) -> Result<Card> {
        let reach = &visit.boards;
        if let Some(live) = self.live(name).filter(|_| reach.has(name)) {
            return live.edit(edit, visit).await;
        }
        if reach.has(name)
            && let Some(card) = store::edit(&self.db, name, edit, visit).await?
        {
            return Ok(card);
        }
        Err(self.unknown(reach, name).await)
    }

    /// Adds a whole board in `tx`. Its cards must have their numbers.
    pub async fn add(&self, tx: &mut Tx, reach: &BoardReach, board: &Board, author: &str) -> Result<()> {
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
    async fn delete(&self, visit: &Visit, name: &str) -> Result<u64> {
        let reach = &visit.boards;
        if !reach.has(name) {
            return Err(self.unknown(reach, name).await);
        }
        self.check_deletable(name)?;
        let Some(cards) = store::delete(&self.db, name, visit).await? else {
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

    fn live(&self, name: &str) -> Option<&Arc<Live>> {
        self.live.iter().find(|live| folded(&live.name) == folded(name))
    }

    async fn stored(&self, reach: &BoardReach, name: &str) -> Result<store::Head> {
        match store::head(&self.db, name).await?.filter(|_| reach.has(name)) {
            Some(head) => Ok(head),
            None => Err(self.unknown(reach, name).await),
        }
    }

    /// A board that is out of reach is answered like one that does not exist.
    async fn unknown(&self, reach: &BoardReach, name: &str) -> Problem {
        let picked = self.names(reach).await.and_then(|names| pick("board", name, names.iter(), |name| name).map(drop));
        picked.err().unwrap_or_else(|| refused("That board has only just been made. Try again."))
    }
}
