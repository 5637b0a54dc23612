//! Boards and cards as tools return them.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::builtin::Result;
use crate::builtin::board::address::collection;
use crate::builtin::board::compare::{Difference, differences};
use crate::builtin::board::model::LARGEST_SCHEMA;
use crate::builtin::board::size::{Brief, Budget, LARGEST_PAGE, shortened};
use crate::builtin::board::{Board, Boards, Card, Property, Snapshot};
use crate::util::clock::Time;

/// How many cards of each kind a report names.
const MAX_NAMED: usize = 50;
/// In bytes, of a title in a report.
const LONGEST_TITLE: usize = 1000;
/// For each property of a board that an earlier version let grow past the limit.
const OPTIONS_SHOWN: usize = 10;

/// As in a list. What a card does not have is left out.
pub fn brief(Brief { card, is_cut }: &Brief) -> Value {
    let mut shown = json!({ "id": card.id, "title": card.title, "column": card.column, "version": card.version });
    if !card.values.is_empty() {
        shown["properties"] = json!(card.values);
    }
    for (key, holds) in [("has_body", !card.body.is_empty()), ("archived", card.archived), ("truncated", *is_cut)] {
        if holds {
            shown[key] = true.into();
        }
    }
    shown
}

pub fn whole(boards: &Boards, board: &str, card: &Card) -> Value {
    let (card, cut) = card.bounded();
    let mut shown = json!({
        "id": card.id, "title": card.title, "column": card.column, "properties": card.values, "body": card.body,
        "archived": card.archived, "createdTime": card.created, "lastEditedTime": card.edited,
        "version": card.version, "board": board, "url": format!("{}/{}", boards.url(board), card.id),
    });
    if !cut.is_empty() {
        shown["truncated"] = cut.into();
        shown["notice"] = "This card is too large for one reply. `fetch` with `property` gives one in full.".into();
    }
    shown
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

/// The summary, and the properties.
pub fn definition(boards: &Boards, board: &Board) -> Value {
    let mut shown = summary(boards, board);
    if board.schema.size() <= LARGEST_SCHEMA {
        shown["properties"] = json!(board.schema);
        return shown;
    }
    let cut = |Property { name, kind, options }: &Property| {
        json!(Property { options: options.iter().take(OPTIONS_SHOWN).cloned().collect(), ..Property::new(name, *kind) })
    };
    shown["properties"] = board.schema.properties().iter().map(cut).collect();
    shown["notice"] =
        format!("The options are too many for one reply. Each property shows its first {OPTIONS_SHOWN}.").into();
    shown
}

fn named(card: &Card, key: &str, value: impl serde::Serialize) -> Value {
    json!({ "id": card.id, "title": shortened(&card.title, LONGEST_TITLE), "column": card.column, key: value })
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
        "overdue": Value::from_iter(found.overdue.iter().take(MAX_NAMED).map(|(card, due)| named(card, "due", due))),
        "stuck_count": found.stuck.len(),
        "stuck": Value::from_iter(found.stuck.iter().take(MAX_NAMED).map(|(card, days)| named(card, "days", days))),
    })
}

pub async fn comparison(sides: &[Arc<Snapshot>; 2]) -> Result<Value> {
    let (count, first) = differences(sides, 4 * MAX_NAMED).await?;
    let mut briefs = Vec::new();
    for (side, board) in sides.iter().enumerate() {
        let places = Vec::from_iter(first.iter().filter_map(|difference| difference.places[side]));
        briefs.push(board.briefs(&places, &mut Budget::new(LARGEST_PAGE / 4, places.len())).await?);
    }
    let shown = first.iter().map(|Difference { places, fields }| {
        let card = |side: usize| places[side].and_then(|place| briefs[side].get(&place)).map(brief);
        match places {
            [Some(_), Some(_)] => json!({ "differs_in": fields, "card": card(0), "other": card(1) }),
            [Some(_), None] => json!({ "only_in": sides[0].name, "card": card(0) }),
            [None, _] => json!({ "only_in": sides[1].name, "card": card(1) }),
        }
    });
    let mut bytes = 0;
    let shown = shown.take_while(|difference| {
        bytes += difference.to_string().len();
        bytes <= LARGEST_PAGE
    });
    Ok(
        json!({ "board": sides[0].name, "other": sides[1].name, "count": count, "differences": Value::from_iter(shown) }),
    )
}
