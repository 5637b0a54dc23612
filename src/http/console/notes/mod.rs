//! The knowledge base.

pub mod edit;
pub mod read;
pub mod receipts;
pub mod write;

use std::sync::Arc;

use serde_json::Value;

use super::state::NotePages;
use crate::builtin::notes::{Author, NAME, Notes, Viewer};
use crate::http::html::{Problem, Visitor};

pub const NEW: &str = "/notes/new";

impl NotePages {
    /// For a page that stands for this call of a tool.
    async fn notes_for(&self, visitor: &Visitor, tool: &str, arguments: Value) -> Result<&Arc<Notes>, Problem> {
        self.as_tool.admit(visitor, &format!("{NAME}_{tool}"), &arguments).await?;
        self.upstreams.notes().ok_or_else(Problem::not_found)
    }

    fn offers(&self, visitor: &Visitor, tool: &str) -> bool {
        self.as_tool.offers(visitor, &format!("{NAME}_{tool}"))
    }
}

impl Visitor {
    fn viewer(&self) -> Viewer {
        Viewer(self.user.as_ref().map(|user| user.id.clone()))
    }

    fn author(&self) -> Result<Author, Problem> {
        let by = self.by()?;
        Ok(Author {
            name: self.signed_in()?.email.clone(),
            viewer: self.viewer(),
            is_admin: self.is_admin(),
            now: by.now,
            door: Some(by.door),
        })
    }
}

fn tags(typed: &str) -> Vec<String> {
    typed.split([',', '，', '、']).map(|tag| tag.trim().to_owned()).filter(|tag| !tag.is_empty()).collect()
}

fn id(in_path: &str) -> Result<i64, Problem> {
    in_path.parse().map_err(|_| Problem::not_found())
}
