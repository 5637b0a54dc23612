//! The built-in task board, an rmcp server.

mod cards;
mod tools;

use crate::db::{self, Db};
use crate::mcp::Object;

pub const NAME: &str = "board";

#[derive(Clone)]
pub struct Board {
    db: Db,
}

/// The email of the person calling, which travels in the request's extensions.
#[derive(Clone)]
pub struct Author(pub String);

impl Board {
    pub fn new(db: Db) -> Board {
        Board { db }
    }

    /// What a call would destroy if it ran now, for the approval page.
    pub async fn preview(&self, tool: &str, arguments: &str) -> db::Result<Option<String>> {
        let arguments = Object::parse(arguments).unwrap_or_default();
        let Some(id) = arguments.text("id").filter(|_| tool == "delete_task") else {
            return Ok(None);
        };
        Ok(Some(match cards::find(&self.db, &id).await? {
            Some(card) => format!("{} in {}: {}", card.id, card.column, card.title),
            None => "Nothing: the board has no such card now.".into(),
        }))
    }
}
