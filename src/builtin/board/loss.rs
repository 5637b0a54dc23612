//! What a delete would take away, as its approver is shown it.

use std::collections::HashSet;

use serde_json::json;

use super::{Card, Value};
use crate::builtin::Loss;
use crate::crypto;

/// How many of a board's cards are named.
pub const MAX_NAMED: usize = 20;
/// In bytes, of a title or a value, and of a body.
const LONGEST_VALUE: usize = 2000;
const LONGEST_BODY: usize = 100_000;

pub fn of_card(board: &str, card: &Card, comments: usize) -> Loss {
    let Card { id, title, column, values, body, archived, .. } = card;
    let with = if comments == 0 { String::new() } else { format!(" Its comments go too: {comments}.") };
    let heading = [line(id, column, title), format!("On the board {board}.{with}")];
    let shown = values.iter().map(|(name, value)| format!("{name}: {}", start(&value.to_string(), LONGEST_VALUE)));
    let lines = Vec::from_iter(heading.into_iter().chain(shown).chain([start(body, LONGEST_BODY)]));
    let digest = crypto::sha256_hex(json!([board, id, title, column, values, body, archived, comments]).to_string());
    Loss { text: lines.join("\n").trim_end().into(), digest }
}

/// `version` is drawn anew for each change to the board, so it stands for all its cards without reading them.
pub fn of_board(name: &str, version: &str, count: usize, named: Vec<String>) -> Loss {
    let heading = format!("The board {name}, with {count} card{}.", if count == 1 { "" } else { "s" });
    let rest = (count > named.len()).then(|| format!("… and {} more.", count - named.len()));
    let text = Vec::from_iter([heading].into_iter().chain(named).chain(rest)).join("\n");
    Loss { digest: crypto::sha256_hex(json!([version, text]).to_string()), text }
}

/// What cards would lose with a property or with some options.
#[derive(Default)]
pub struct LostValues {
    pub cards: usize,
    pub options: HashSet<String>,
    named: Vec<String>,
    digest: String,
}

impl LostValues {
    pub fn add(&mut self, card: &Card, value: &Value, are_options: bool) {
        self.cards += 1;
        self.options.extend(value.items().iter().filter(|_| are_options).cloned());
        if self.named.len() < MAX_NAMED {
            let title = start(&card.title, LONGEST_VALUE / 10);
            self.named.push(format!("{} ({title}): {}", card.id, start(&value.to_string(), LONGEST_VALUE)));
        }
        self.digest = crypto::sha256_hex(json!([self.digest, card.id, value]).to_string());
    }

    /// `what` names the property or options, and their board.
    pub fn into_loss(self, what: &str) -> Loss {
        let heading = format!("{what}, from {} card{}.", self.cards, if self.cards == 1 { "" } else { "s" });
        let rest = (self.cards > self.named.len()).then(|| format!("… and {} more.", self.cards - self.named.len()));
        let text = Vec::from_iter([heading].into_iter().chain(self.named).chain(rest)).join("\n");
        Loss { digest: crypto::sha256_hex(json!([self.digest, text]).to_string()), text }
    }
}

pub fn line(id: &str, column: &str, title: &str) -> String {
    format!("{id} in {column}: {}", start(title, LONGEST_VALUE))
}

fn start(text: &str, bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (whole, "") => whole.into(),
        (start, rest) => format!("{start}… and {} more bytes", rest.len()),
    }
}
