//! What a delete would take away, as its approver is shown it.

use serde_json::json;

use super::Card;
use crate::builtin::Loss;
use crate::crypto;

/// How many of a board's cards are named.
pub const MAX_NAMED: usize = 20;
/// In bytes, of a title or a value, and of a body.
const LONGEST_VALUE: usize = 2000;
const LONGEST_BODY: usize = 100_000;

pub fn of_card(board: &str, card: &Card) -> Loss {
    let Card { id, title, column, values, body, archived, .. } = card;
    let heading = [line(id, column, title), format!("On the board {board}.")];
    let shown = values.iter().map(|(name, value)| format!("{name}: {}", start(&value.to_string(), LONGEST_VALUE)));
    let lines = Vec::from_iter(heading.into_iter().chain(shown).chain([start(body, LONGEST_BODY)]));
    let digest = crypto::sha256_hex(json!([board, id, title, column, values, body, archived]).to_string());
    Loss { text: lines.join("\n").trim_end().into(), digest }
}

/// `version` is drawn anew for each change to the board, so it stands for all its cards without reading them.
pub fn of_board(name: &str, version: &str, count: usize, named: Vec<String>) -> Loss {
    let heading = format!("The board {name}, with {count} card{}.", if count == 1 { "" } else { "s" });
    let rest = (count > named.len()).then(|| format!("… and {} more.", count - named.len()));
    let text = Vec::from_iter([heading].into_iter().chain(named).chain(rest)).join("\n");
    Loss { digest: crypto::sha256_hex(json!([version, text]).to_string()), text }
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
