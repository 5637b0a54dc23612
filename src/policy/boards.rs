//! A role's `boards`. On each board, only the roles that reach it count.

use std::collections::BTreeMap;

use crate::util::text::folded;

/// The built-in upstream that has boards.
pub const BOARD: &str = "board";

/// The boards on which one call may go ahead. By default there is none.
#[derive(Clone, Default)]
pub struct BoardReach {
    /// By name in lower case, each board that one of the caller's roles names.
    pub(super) named: BTreeMap<String, bool>,
    pub(super) others: bool,
}

impl BoardReach {
    /// For the command line, and for admins' own pages.
    pub fn all() -> BoardReach {
        BoardReach { named: BTreeMap::new(), others: true }
    }

    pub fn only(board: &str) -> BoardReach {
        BoardReach { named: [(folded(board), true)].into(), others: false }
    }

    pub fn has(&self, board: &str) -> bool {
        self.named.get(&folded(board)).copied().unwrap_or(self.others)
    }

    /// `None` if it has boards that no role names.
    pub fn names(&self) -> Option<Vec<&str>> {
        (!self.others).then(|| self.named.iter().filter(|(_, has)| **has).map(|(name, _)| &**name).collect())
    }
}
