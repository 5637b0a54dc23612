//! Keeps a list within its bytes. A page always has the same cards, and the large ones are cut.

use serde_json::{Value, json};

use crate::builtin::board::size::LARGEST_PAGE;
use crate::builtin::{Result, refused};

#[derive(Clone, Copy)]
pub struct Page {
    number: usize,
    size: usize,
}

impl Page {
    pub fn new(number: Option<usize>, size: Option<usize>) -> Result<Page> {
        match (number.unwrap_or(1), size.unwrap_or(100).min(500)) {
            (0, _) | (_, 0) => Err(refused("`page` and `page_size` start at 1.")),
            (number, size) => Ok(Page { number, size }),
        }
    }

    /// How many cards this page and those before it hold.
    pub fn end(self) -> usize {
        self.number.saturating_mul(self.size)
    }

    pub fn of<T>(self, all: &[T]) -> &[T] {
        all.chunks(self.size).nth(self.number - 1).unwrap_or_default()
    }

    /// `count` is of all pages.
    pub fn reply(self, key: &str, cards: Vec<Value>, count: usize) -> Value {
        let cut = cards.iter().filter(|card| card["truncated"] == true).count();
        let mut reply = json!({ "count": count, "page": self.number, "has_more": self.end() < count });
        reply[key] = cards.into();
        if cut > 0 {
            reply["notice"] = format!(
                "Cards cut to fit this page: {cut}. Each has `truncated`. Use `fetch`, or a smaller `page_size`, for the rest."
            )
            .into();
        }
        reply
    }
}

/// A report on each board. Once the reply is full, the rest lose their `details` and say so.
pub struct Reports {
    pub all: Vec<Value>,
    details: &'static [&'static str],
    bytes: usize,
}

impl Reports {
    pub fn new(details: &'static [&'static str]) -> Reports {
        Reports { all: Vec::new(), details, bytes: 0 }
    }

    pub fn push(&mut self, mut report: Value) {
        let bytes = self.bytes + report.to_string().len();
        if bytes <= LARGEST_PAGE || self.all.is_empty() {
            self.bytes = bytes;
        } else if let Some(members) = report.as_object_mut() {
            members.retain(|key, _| !self.details.contains(&key.as_str()));
            members.insert("truncated".into(), true.into());
        }
        self.all.push(report);
    }
}
