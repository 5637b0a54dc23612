//! Every board in reach, with how it is kept up.

use askama::Template;
use axum::extract::State;
use axum::response::Response;

use crate::builtin;
use crate::builtin::board::Board;
use crate::builtin::board::address::path;
use crate::builtin::board::freshness::{Freshness, STALE_AFTER_DAYS};
use crate::http::console::state::BoardPages;
use crate::http::html::text::ago;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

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

pub async fn show(State(pages): State<BoardPages>, visitor: Visitor) -> Result<Response, Problem> {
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
