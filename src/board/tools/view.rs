//! Boards and cards as tools return them.

use serde_json::{Value, json};

use crate::board::address::collection;
use crate::board::freshness::Difference;
use crate::board::{Board, Boards, Card};
use crate::builtin::{Result, refused};
use crate::clock::Time;

/// How many cards of each kind a report names.
const MOST_NAMED: usize = 50;

/// As in a list. What a card does not have is left out.
pub fn brief(card: &Card) -> Value {
    let mut shown = json!({ "id": card.id, "title": card.title, "column": card.column });
    if !card.values.is_empty() {
        shown["properties"] = json!(card.values);
    }
    for (key, holds) in [("has_body", !card.body.is_empty()), ("archived", card.archived)] {
        if holds {
            shown[key] = true.into();
        }
    }
    shown
}

pub fn whole(boards: &Boards, board: &str, card: &Card) -> Value {
    json!({
        "id": card.id, "title": card.title, "column": card.column, "properties": card.values, "body": card.body,
        "archived": card.archived, "createdTime": card.created, "lastEditedTime": card.edited,
        "board": board, "url": format!("{}/{}", boards.url(board), card.id),
    })
}

pub fn summary(boards: &Boards, board: &Board) -> Value {
    json!({
        "name": board.name,
        "url": boards.url(&board.name),
        "data_source_url": collection(&board.name),
        "count": board.open_cards().count(),
        "columns": Value::from_iter(board.counts().map(|(column, count)| json!({ "name": column, "count": count }))),
    })
}

/// One page of `all` under `key`, and how many there are.
pub fn page<T>(
    key: &str,
    all: &[T],
    page: Option<usize>,
    size: Option<usize>,
    show: impl Fn(&T) -> Value,
) -> Result<Value> {
    let (page, size) = (page.unwrap_or(1), size.unwrap_or(100).min(500));
    if page == 0 || size == 0 {
        return Err(refused("`page` and `page_size` start at 1."));
    }
    let shown = all.chunks(size).nth(page - 1).unwrap_or_default();
    let has_more = page.saturating_mul(size) < all.len();
    Ok(json!({ "count": all.len(), key: Value::from_iter(shown.iter().map(show)), "page": page, "has_more": has_more }))
}

fn named(card: &Card, key: &str, value: impl serde::Serialize) -> Value {
    json!({ "id": card.id, "title": card.title, "column": card.column, key: value })
}

pub fn freshness(board: &Board, now: Time, stale_after_days: u64) -> Value {
    let found = board.freshness(now, stale_after_days);
    json!({
        "board": board.name,
        "stale": found.is_stale,
        "last_change": board.changed,
        "days_idle": found.days_idle,
        "newest_card": found.newest.map(|card| named(card, "createdTime", card.created)),
        "overdue_count": found.overdue.len(),
        "overdue": Value::from_iter(found.overdue.iter().take(MOST_NAMED).map(|(card, due)| named(card, "due", due))),
        "stuck_count": found.stuck.len(),
        "stuck": Value::from_iter(found.stuck.iter().take(MOST_NAMED).map(|(card, days)| named(card, "days", days))),
    })
}

pub fn comparison(board: &Board, other: &Board) -> Value {
    let differences = board.differences(other);
    let shown = differences.iter().take(4 * MOST_NAMED).map(|Difference { here, there, fields }| match (here, there) {
        (Some(here), Some(there)) => json!({ "differs_in": fields, "card": brief(here), "other": brief(there) }),
        (Some(here), None) => json!({ "only_in": board.name, "card": brief(here) }),
        (None, there) => json!({ "only_in": other.name, "card": there.map(brief) }),
    });
    json!({ "board": board.name, "other": other.name, "count": differences.len(), "differences": Value::from_iter(shown) })
}
