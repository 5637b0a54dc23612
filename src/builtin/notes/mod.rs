//! The built-in knowledge base: saved texts and pages, and lessons from tasks.

mod analysis;
mod backlog;
mod browse;
mod check;
mod delete;
mod history;
pub mod import;
mod index;
mod intake;
mod lessons;
mod link;
mod memory;
mod model;
pub mod page;
mod privacy;
mod quality;
mod relations;
mod save;
mod search;
mod semantic;
mod snippet;
mod source;
mod split;
mod store;
mod tools;
mod update;
pub mod view;

use std::sync::Arc;

use serde_json::Value;

pub use browse::Listing;
pub use delete::{Deleted, delete_private};
pub use history::{Edition, Version};
pub use lessons::Receipt;
pub use model::{Kind, Note};
pub use privacy::{Viewer, Visibility, without_private};
pub use relations::Relation;
pub use save::{Item, Saved, Status};
pub use search::{Hit, Searched};
pub use semantic::Progress;
pub use tools::Server;
pub use update::Update;

use crate::audit::{Audit, Record};
use crate::config::Config;
use crate::db::{self, Db, Tx};
use crate::search::Encoder;
use crate::util::clock::Time;

pub const NAME: &str = "notes";

pub struct Notes {
    config: Arc<Config>,
    db: Db,
    audit: Audit,
    index: index::Following,
    pages: page::Reader,
    semantic: Option<Arc<Encoder>>,
    /// Held for a batch, so that no two embed the same notes.
    embedding: tokio::sync::Mutex<()>,
    llm: Option<analysis::Llm>,
    /// Memories are written one at a time, so that two alike are merged.
    remembering: tokio::sync::Mutex<()>,
}

/// Who makes a change. The door has checked that they may write.
#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub viewer: Viewer,
    pub is_admin: bool,
    pub now: Time,
    /// For the audit. `None` for a tool call, which the gate records.
    pub door: Option<String>,
}

impl Author {
    pub fn may_change(&self, note: &Note) -> bool {
        match note.owner {
            Some(_) => self.viewer.sees(&note.owner),
            None => self.is_admin || self.name == note.author,
        }
    }
}

impl Notes {
    pub fn new(config: Arc<Config>, db: Db, audit: Audit, semantic: Option<Arc<Encoder>>) -> Notes {
        Notes {
            index: index::Following::new(semantic.as_ref().map(|semantic| semantic.model_key.clone())),
            pages: page::Reader::new(&config.network),
            llm: config.notes.llm.as_ref().map(|settings| analysis::Llm::new(settings, &config.network.egress)),
            remembering: Default::default(),
            embedding: Default::default(),
            semantic,
            config,
            db,
            audit,
        }
    }

    /// The address of the note's page.
    pub fn url(&self, id: i64) -> String {
        format!("{}/notes/{id}", self.config.public_url())
    }

    /// A change and its record commit together.
    async fn commit(&self, tx: Tx, by: &Author, event: &str, detail: Value) -> db::Result<()> {
        let Some(door) = &by.door else { return tx.commit().await };
        let email = Some(&*by.name).filter(|name| *name != door);
        self.audit.commit_with(tx, Record::event(by.now, event, email, detail).through(door)).await.map(drop)
    }
}

/// Off the threads that other calls share.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> db::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(db::corrupt)
}
