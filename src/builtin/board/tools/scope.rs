//! The boards that a call is about, opened one at a time.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::builtin::board::address::board_name;
use crate::builtin::board::{Boards, Snapshot};
use crate::builtin::{BuiltinContext, Problem, Result};

pub struct Scope<'a> {
    boards: &'a Boards,
    context: &'a BuiltinContext,
    names: std::vec::IntoIter<String>,
    is_named: bool,
    unreadable: Vec<Value>,
}

impl<'a> Scope<'a> {
    /// Without a name it is every board in reach, and one broken file does not hide the others.
    pub async fn new(boards: &'a Boards, context: &'a BuiltinContext, name: Option<&str>) -> Result<Scope<'a>> {
        let is_named = name.is_some_and(|name| !name.trim().is_empty());
        let names = if is_named { vec![board_name(name)] } else { boards.names(&context.boards).await? };
        Ok(Scope { boards, context, names: names.into_iter(), is_named, unreadable: Vec::new() })
    }

    pub async fn next(&mut self) -> Result<Option<Arc<Snapshot>>> {
        for name in self.names.by_ref() {
            match self.boards.open(&self.context.boards, &name).await {
                Err(Problem::Refused(why)) if !self.is_named => {
                    self.unreadable.push(json!({ "board": name, "problem": why }));
                }
                opened => return opened.map(Some),
            }
        }
        Ok(None)
    }

    /// Adds why any board could not be read.
    pub fn complete(self, mut reply: Value) -> Value {
        if !self.unreadable.is_empty() {
            reply["unreadable"] = self.unreadable.into();
        }
        reply
    }
}
