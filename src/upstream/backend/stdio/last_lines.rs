//! What a child last printed while it was starting, which is often the only clue to why it did not.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::crypto;
use crate::util::text::printable;

const LINES: usize = 10;
const LONGEST_LINE: usize = 200;

/// Held by whoever starts the child. Once that is dropped, nothing more is kept.
#[derive(Default)]
pub struct Startup(Arc<Mutex<VecDeque<String>>>);

#[derive(Clone)]
pub struct LastLines(Weak<Mutex<VecDeque<String>>>);

impl Startup {
    pub fn for_new_child(&self) -> LastLines {
        self.0.lock().clear();
        LastLines(Arc::downgrade(&self.0))
    }

    /// `cause`, with the lines if there are any. Everyone who may use the upstream reads this.
    pub fn explain(&self, cause: String) -> String {
        let shown = |line: &String| format!("{:.LONGEST_LINE$}", printable(crypto::masked(line).0.trim()));
        let lines = Vec::from_iter(self.0.lock().iter().map(shown));
        if lines.is_empty() { cause } else { format!("{cause}, after it printed: {}", lines.join(" | ")) }
    }
}

impl LastLines {
    pub fn push(&self, line: impl FnOnce() -> String) {
        let Some(lines) = self.0.upgrade() else { return };
        let (line, mut lines) = (line(), lines.lock());
        // A stack trace of Node's or Java's would push out the error above it.
        if !(line.starts_with(char::is_whitespace) && line.trim_start().starts_with("at ")) {
            lines.push_back(line);
        }
        if lines.len() > LINES {
            lines.pop_front();
        }
    }
}
