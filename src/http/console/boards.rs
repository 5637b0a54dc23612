//! Boards as columns of cards. A person sees those that `list_tasks` would show them.

use std::collections::{HashMap, HashSet};

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use http::StatusCode;
use serde::Deserialize;

use super::state::BoardPages;
use crate::builtin;
use crate::builtin::board::address::path;
use crate::builtin::board::freshness::{Freshness, STALE_AFTER_DAYS};
use crate::builtin::board::model::MAX_CARDS;
use crate::builtin::board::size::{Budget, LARGEST_PAGE};
use crate::builtin::board::{Board, Boards, Card, Schema, Value};
use crate::http::html::text::{ago, count};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::policy::{Arguments, Decision, Partitions};
use crate::util::clock::{self, Time};

const CARDS_PER_COLUMN: usize = 50;
/// A board of many columns shows fewer cards in each.
const CARDS_PER_PAGE: usize = 1000;

#[derive(Template)]
#[template(path = "boards/list.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    /// Each with why it cannot be read, if so.
    boards: Vec<(String, Result<Summary, String>)>,
}

struct Summary {
    cards: usize,
    overdue: usize,
    stuck: usize,
    is_stale: bool,
    changed: Time,
}

impl Summary {
    fn of(board: &Board, now: Time) -> Summary {
        let Freshness { is_stale, overdue, stuck, .. } = board.freshness(now, STALE_AFTER_DAYS);
        let cards = board.open_cards().count();
        Summary { cards, overdue: overdue.len(), stuck: stuck.len(), is_stale, changed: board.changed }
    }
}

#[derive(Template)]
#[template(path = "boards/board.html")]
struct BoardPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    board: &'a Board,
    is_stale: bool,
    /// By card, and the second with the days.
    overdue: HashSet<&'a str>,
    stuck: HashMap<&'a str, u64>,
    columns: Vec<Column<'a>>,
    page: usize,
}

struct Column<'a> {
    name: &'a str,
    total: usize,
    shown: Vec<&'a Card>,
    has_more: bool,
}

#[derive(Template)]
#[template(path = "boards/card.html")]
struct CardPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    board: &'a str,
    schema: &'a Schema,
    card: &'a Card,
    /// The parts of which only the start is shown.
    cut: Vec<String>,
}

#[derive(Deserialize)]
pub struct Paging {
    page: Option<usize>,
}

pub async fn list(State(pages): State<BoardPages>, visitor: Visitor) -> Result<Response, Problem> {
    let ((all, reach), mut boards) = (pages.boards(&visitor)?, Vec::new());
    for name in all.names(&reach).await? {
        let opened = match all.open(&reach, &name).await {
            Err(builtin::Problem::Db(error)) => return Err(error.into()),
            opened => opened.map(|board| Summary::of(&board, clock::now())).map_err(|why| why.to_string()),
        };
        boards.push((name, opened));
    }
    Ok(render(&ListPage { visitor: &visitor, now: clock::now(), boards }))
}

pub async fn show(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Query(Paging { page }): Query<Paging>,
) -> Result<Response, Problem> {
    let ((boards, reach), now, page) = (pages.boards(&visitor)?, clock::now(), page.unwrap_or(1).clamp(1, MAX_CARDS));
    let board = &boards.open(&reach, &name).await?;
    let mut by_column: HashMap<&str, Vec<usize>> = HashMap::new();
    for place in board.places(|card| !card.archived) {
        by_column.entry(&board.cards[place].column).or_default().push(place);
    }
    let per_column = (CARDS_PER_PAGE / by_column.len().max(1)).clamp(1, CARDS_PER_COLUMN);
    let in_column = |name: &str| by_column.get(name).map_or(&[][..], Vec::as_slice);
    let on_page = |name: &str| in_column(name).chunks(per_column).nth(page - 1).unwrap_or_default();
    let places = Vec::from_iter(board.schema.columns().iter().flat_map(|name| on_page(name)).copied());
    let briefs = board.briefs(&places, &mut Budget::new(LARGEST_PAGE, places.len())).await?;
    let columns = board.schema.columns().iter().map(|name| {
        let shown = on_page(name).iter().filter_map(|place| briefs.get(place)).map(|brief| &brief.card);
        let total = in_column(name).len();
        Column { name, total, shown: shown.collect(), has_more: total > page * per_column }
    });
    let Freshness { is_stale, overdue, stuck, .. } = board.freshness(now, STALE_AFTER_DAYS);
    let overdue = overdue.iter().map(|(card, _)| &*card.id).collect();
    let stuck = stuck.iter().map(|(card, days)| (&*card.id, *days)).collect();
    Ok(render(&BoardPage { visitor: &visitor, now, board, is_stale, overdue, stuck, columns: columns.collect(), page }))
}

pub async fn card(
    State(pages): State<BoardPages>,
    visitor: Visitor,
    Path((name, id)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let (boards, reach) = pages.boards(&visitor)?;
    let found = boards.card(&reach, &name, &id).await?;
    let ((card, cut), board, schema) = (found.card.bounded(), &found.board, &found.schema);
    Ok(render(&CardPage { visitor: &visitor, now: clock::now(), board, schema, card: &card, cut }))
}

impl BoardPages {
    fn boards(&self, visitor: &Visitor) -> Result<(&Boards, Partitions), Problem> {
        let catalog = self.upstreams.catalog();
        let tool = catalog.view(&visitor.signed_in()?.id, None).tool("board_list_tasks");
        let (boards, tool) = self.upstreams.boards().zip(tool).ok_or_else(Problem::not_found)?;
        Ok((boards, self.policies.get().partitions(&visitor.member, &**tool, &Arguments::of("{}"), Decision::Allow)))
    }
}

impl From<builtin::Problem> for Problem {
    fn from(problem: builtin::Problem) -> Problem {
        match problem {
            builtin::Problem::Refused(why) => Problem::page(StatusCode::NOT_FOUND, "That cannot be shown", why),
            builtin::Problem::Db(error) => error.into(),
        }
    }
}
