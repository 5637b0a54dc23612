//! How large a card is, and how one is cut to fit a reply.

use super::{Card, Value};
use crate::builtin::{Result, refused};

/// In bytes of JSON, as are all sizes here. Earlier versions stored larger cards.
pub const LARGEST_CARD: usize = 1 << 20;
/// Of the cards on one page.
pub const LARGEST_PAGE: usize = 1 << 20;
/// Quotes and commas around a value or a list's item.
const PUNCTUATION: usize = 8;
/// No number or date is longer.
const SCALAR: usize = 80;
const ELLIPSIS: &str = "…";

/// Bytes to share among a number of parts. Serve the smallest first, and what they leave goes to the rest.
pub struct Budget {
    bytes: usize,
    parts: usize,
}

impl Budget {
    pub fn new(bytes: usize, parts: usize) -> Budget {
        Budget { bytes, parts }
    }

    /// What the next part may have.
    pub fn share(&self) -> usize {
        self.bytes / self.parts.max(1)
    }

    pub fn spend(&mut self, bytes: usize) {
        (self.bytes, self.parts) = (self.bytes.saturating_sub(bytes), self.parts.saturating_sub(1));
    }
}

/// A card as a list shows it. Its body only says whether there is one.
pub struct Brief {
    pub card: Card,
    /// Whether it lacks some of its title or values.
    pub is_cut: bool,
}

impl Card {
    pub fn size(&self) -> usize {
        self.listed_size(json_len) + json_len(&self.body)
    }

    /// Its size without JSON's escapes, which takes no look at the text.
    pub fn raw_size(&self) -> usize {
        self.listed_size(str::len) + self.body.len()
    }

    /// About what it takes in memory.
    pub fn weight(&self) -> usize {
        let items = |value: &Value| if let Value::List(items) = value { items.len() } else { 0 };
        self.raw_size() + self.values.values().map(|value| 128 + 32 * items(value)).sum::<usize>()
    }

    /// Of its title and values.
    pub fn listed_size(&self, len: fn(&str) -> usize) -> usize {
        len(&self.title) + self.values.iter().map(|(name, value)| entry_size(name, value, len)).sum::<usize>()
    }

    /// A card that is too large already may still move or shrink.
    pub fn check_size(&self, before: &Card) -> Result<()> {
        match self.size() {
            size if size > LARGEST_CARD && size > before.size() => Err(refused(format!(
                "A card's title, properties and body can have {} MiB together, and this one would have {size} bytes.",
                LARGEST_CARD >> 20
            ))),
            _ => Ok(()),
        }
    }

    pub fn brief(&self, bytes: usize) -> Brief {
        let Card { archived, created, edited, moved, version, .. } = *self;
        let (id, column) = (self.id.clone(), self.column.clone());
        let (title, body) = (String::new(), if self.body.is_empty() { "" } else { ELLIPSIS }.into());
        let mut card =
            Card { id, title, column, values: Default::default(), body, archived, created, edited, moved, version };
        let raw = self.listed_size(str::len);
        if raw <= bytes && self.listed_size(json_len) <= bytes {
            (card.title, card.values) = (self.title.clone(), self.values.clone());
            return Brief { card, is_cut: false };
        }
        card.title = shortened(&self.title, bytes - (raw - self.title.len()).min(bytes / 2));
        let mut budget = Budget::new(bytes.saturating_sub(json_len(&card.title)), self.values.len());
        let mut entries = Vec::from_iter(&self.values);
        entries.sort_by_cached_key(|(name, value)| entry_size(name, value, str::len));
        for (name, value) in entries {
            let kept = budget.share().checked_sub(json_len(name) + PUNCTUATION).and_then(|bytes| cut(value, bytes));
            budget.spend(kept.as_ref().map_or(0, |kept| entry_size(name, kept, json_len)));
            card.values.extend(kept.map(|kept| (name.clone(), kept)));
        }
        Brief { card, is_cut: true }
    }

    /// The card within [`LARGEST_CARD`], and the names of the parts that had to be cut.
    pub fn bounded(&self) -> (Card, Vec<String>) {
        if self.raw_size() <= LARGEST_CARD && self.size() <= LARGEST_CARD {
            return (self.clone(), Vec::new());
        }
        // Any body that a tool can write stays whole.
        let body = shortened(&self.body, LARGEST_CARD / 4 * 3);
        let card = Card { body: String::new(), ..self.brief(LARGEST_CARD - json_len(&body)).card };
        let own = [("title", card.title != self.title), ("body", body != self.body)];
        let values = self.values.iter().map(|(name, value)| (name.as_str(), card.values.get(name) != Some(value)));
        let cut = own.into_iter().chain(values).filter(|(_, is_cut)| *is_cut).map(|(name, _)| name.into()).collect();
        (Card { body, ..card }, cut)
    }
}

fn entry_size(name: &str, value: &Value, len: fn(&str) -> usize) -> usize {
    let own = match value {
        Value::Text(text) => len(text),
        Value::List(items) => items.iter().map(|item| len(item) + PUNCTUATION).sum(),
        Value::Checkbox(_) | Value::Number(_) => SCALAR / 4,
        Value::Date { end, .. } => {
            if end.is_some() {
                SCALAR
            } else {
                SCALAR / 2
            }
        }
    };
    len(name) + PUNCTUATION + own
}

/// `None` if nothing of it fits.
fn cut(value: &Value, bytes: usize) -> Option<Value> {
    match value {
        Value::Text(text) => Some(shortened(text, bytes)).filter(|_| bytes > ELLIPSIS.len()).map(Value::Text),
        Value::List(items) => {
            let mut used = 0;
            let kept = items.iter().take_while(|item| {
                used += json_len(item) + PUNCTUATION;
                used <= bytes
            });
            Some(Vec::from_iter(kept.cloned())).filter(|kept| !kept.is_empty()).map(Value::List)
        }
        _ => (entry_size("", value, str::len) <= bytes + PUNCTUATION).then(|| value.clone()),
    }
}

/// The text, or as much of its start as fits and then `…`.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes && json_len(text) <= bytes {
        return text.into();
    }
    let mut used = ELLIPSIS.len();
    let end = text.bytes().position(|byte| {
        used += escaped_len(byte);
        used > bytes
    });
    format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(end.unwrap_or(text.len()))])
}

pub fn json_len(text: &str) -> usize {
    text.bytes().map(escaped_len).sum()
}

fn escaped_len(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..0x20 => 6,
        _ => 1,
    }
}
