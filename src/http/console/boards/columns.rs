//! One board's page. Each column pages by itself.

use std::collections::{BTreeMap, HashMap, HashSet};

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use url::form_urlencoded;

use crate::builtin::board::address::{number, path};
use crate::builtin::board::freshness::{Freshness, STALE_AFTER_DAYS};
use crate::builtin::board::size::{Budget, LARGEST_PAGE};
use crate::builtin::board::{Board, Card, Value, search};
use crate::http::console::state::BoardPages;
use crate::http::html::text::{ago, count};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

const CARDS_PER_COLUMN: usize = 50;
/// A board of many columns shows fewer cards in each.
const CARDS_PER_PAGE: usize = 1000;
const NEWEST: usize = 5;

#[derive(Template)]
#[template(path = "boards/board.html")]
struct BoardPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    board: &'a Board,
    asked: &'a Asked,
    is_stale: bool,
    /// By card, and the second with the days.
    overdue: HashSet<&'a str>,
    stuck: HashMap<&'a str, u64>,
    columns: Vec<Column<'a>>,
    /// Where a new card would be on a later page.
    newest: Vec<&'a Card>,
    found: usize,
    archived: usize,
    may_add: bool,
}

struct Column<'a> {
    name: &'a str,
    total: usize,
    shown: Vec<&'a Card>,
    page: usize,
    pages: usize,
}

/// `q`, `archived`, and for the nth column `pN`, its page.
struct Asked(BTreeMap<String, String>);

impl Asked {
    fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", |value| value.trim())
    }

    fn is_archive(&self) -> bool {
        !self.text("archived").is_empty()
    }

    /// This view, with one column on another page.
    fn turned(&self, column: &usize, page: usize) -> String {
        let is_kept = |key: &&String| !["notice", "unsent"].contains(&key.as_str()) && **key != format!("p{column}");
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.0.iter().filter(|(key, _)| is_kept(key)));
        format!("?{}#column-{column}", query.append_pair(&format!("p{column}"), &page.to_string()).finish())
    }
}

pub async fn show(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Query(query): Query<BTreeMap<String, String>>,
) -> Result<Response, Problem> {
    let ((boards, reach), now, asked) = (pages.boards(&visitor)?, clock::now(), &Asked(query));
    let board = &boards.open(&reach, &name).await?;
    let mut places = match asked.text("q") {
        "" => board.places(|_| true),
        words => search::matches(board, &search::words(words)?).await?.into_iter().map(|(place, _)| place).collect(),
    };
    let archived = places.iter().filter(|place| board.cards[**place].archived).count();
    places.retain(|place| board.cards[*place].archived == asked.is_archive());
    let mut by_column: HashMap<&str, Vec<usize>> = HashMap::new();
    places.iter().for_each(|place| by_column.entry(&board.cards[*place].column).or_default().push(*place));

    let per_column = (CARDS_PER_PAGE / by_column.len().max(1)).clamp(1, CARDS_PER_COLUMN);
    let paged = Vec::from_iter(board.schema.columns().iter().enumerate().map(|(nth, name)| {
        let all = by_column.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        let pages = all.len().div_ceil(per_column).max(1);
        let page = asked.text(&format!("p{nth}")).parse().unwrap_or(1).clamp(1, pages);
        (
            Column { name, total: all.len(), shown: Vec::new(), page, pages },
            all.chunks(per_column).nth(page - 1).unwrap_or_default(),
        )
    }));
    let found = places.len();
    let is_long = paged.iter().any(|(column, _)| column.pages > 1) && !asked.is_archive();
    let age = |place: &usize| std::cmp::Reverse((board.cards[*place].created, number(&board.cards[*place].id)));
    if places.len() > NEWEST {
        places.select_nth_unstable_by_key(NEWEST, age);
    }
    places.truncate(if is_long { NEWEST } else { 0 });
    places.sort_by_key(age);

    let wanted = HashSet::<_>::from_iter(paged.iter().flat_map(|(_, shown)| *shown).chain(&places).copied());
    let briefs =
        board.briefs(&Vec::from_iter(wanted.iter().copied()), &mut Budget::new(LARGEST_PAGE, wanted.len())).await?;
    let cards = |places: &[usize]| places.iter().filter_map(|place| Some(&briefs.get(place)?.card)).collect();
    let Freshness { is_stale, overdue, stuck, .. } = board.freshness(now, STALE_AFTER_DAYS);
    Ok(render(&BoardPage {
        visitor: &visitor,
        overdue: overdue.iter().map(|(card, _)| &*card.id).collect(),
        stuck: stuck.iter().map(|(card, days)| (&*card.id, *days)).collect(),
        columns: paged.into_iter().map(|(column, shown)| Column { shown: cards(shown), ..column }).collect(),
        newest: cards(&places),
        may_add: pages.offers(&visitor, "create_task", &board.name),
        now,
        board,
        asked,
        is_stale,
        found,
        archived,
    }))
}
