//! The tools that read.

use std::sync::Arc;

use serde_json::{Value, json};

use super::params::*;
use super::{locate, view};
use crate::board::address::{Address, board_name};
use crate::board::freshness::STALE_AFTER_DAYS;
use crate::board::{Board, Boards, Card, sql};
use crate::builtin::{Problem, Result, Visit, refused};

const MOST_WORDS: usize = 20;

/// The boards that a call is about, and why any of them could not be read.
#[derive(Default)]
struct Opened {
    boards: Vec<Arc<Board>>,
    unreadable: Vec<Value>,
}

impl Opened {
    /// Without a name it is every board in reach, and one broken file does not hide the others.
    async fn new(boards: &Boards, visit: &Visit, name: Option<&str>) -> Result<Opened> {
        let mut opened = Opened::default();
        if name.is_some_and(|name| !name.trim().is_empty()) {
            opened.boards.push(boards.open(&visit.boards, &board_name(name)).await?);
            return Ok(opened);
        }
        for name in boards.names(&visit.boards).await? {
            match boards.open(&visit.boards, &name).await {
                Ok(board) => opened.boards.push(board),
                Err(Problem::Refused(why)) => opened.unreadable.push(json!({ "board": name, "problem": why })),
                Err(error) => return Err(error),
            }
        }
        Ok(opened)
    }

    /// Goes through the cards off the threads that other calls share.
    async fn answer(self, work: impl FnOnce(&[Arc<Board>]) -> Result<Value> + Send + 'static) -> Result<Value> {
        let working = tokio::task::spawn_blocking(move || work(&self.boards));
        let mut answer = working.await.map_err(crate::db::corrupt)??;
        if !self.unreadable.is_empty() {
            answer["unreadable"] = self.unreadable.into();
        }
        Ok(answer)
    }
}

pub async fn list_boards(boards: &Arc<Boards>, visit: &Visit, asked: ListBoards) -> Result<Value> {
    let (opened, boards) = (Opened::new(boards, visit, asked.board.as_deref()).await?, boards.clone());
    opened
        .answer(move |all| {
            Ok(json!({ "boards": Value::from_iter(all.iter().map(|board| view::summary(&boards, board))) }))
        })
        .await
}

pub async fn list_tasks(boards: &Boards, visit: &Visit, asked: ListTasks) -> Result<Value> {
    let board = boards.open(&visit.boards, &board_name(asked.board.as_deref())).await?;
    let column =
        asked.column.filter(|name| !name.trim().is_empty()).map(|name| board.schema.column(&name)).transpose()?;
    let is_wanted = |card: &&Card| {
        card.archived == asked.archived.unwrap_or(false) && column.is_none_or(|only| card.column == *only)
    };
    let cards = Vec::from_iter(board.cards.iter().filter(is_wanted));
    let mut page = view::page("tasks", &cards, asked.page, asked.page_size, |card| view::brief(card))?;
    page["board"] = board.name.as_str().into();
    Ok(page)
}

pub async fn search(boards: &Boards, visit: &Visit, asked: Search) -> Result<Value> {
    let words = Vec::from_iter(asked.query.split_whitespace().take(MOST_WORDS + 1).map(str::to_lowercase));
    if words.is_empty() || words.len() > MOST_WORDS {
        return Err(refused(format!("`query` takes 1 to {MOST_WORDS} words.")));
    }
    let opened = Opened::new(boards, visit, asked.board.as_deref()).await?;
    let search = move |all: &[Arc<Board>]| {
        let has_all = |text: String| words.iter().all(|word| text.contains(word));
        let cards = all.iter().flat_map(|board| board.cards.iter().map(move |card| (board, card)));
        let mut hits = Vec::from_iter(cards.filter(|(_, card)| has_all(searchable(card).to_lowercase())));
        hits.sort_by_cached_key(|(_, card)| (card.archived, !has_all(card.title.to_lowercase())));
        view::page("results", &hits, asked.page, asked.page_size, |(board, card)| {
            let mut hit = view::brief(card);
            hit["board"] = board.name.as_str().into();
            hit
        })
    };
    opened.answer(search).await
}

fn searchable(card: &Card) -> String {
    let values = card.values.values().map(ToString::to_string);
    Vec::from_iter([&card.id, &card.title, &card.column, &card.body].into_iter().cloned().chain(values)).join("\n")
}

pub async fn fetch(boards: &Boards, visit: &Visit, asked: Fetch) -> Result<Value> {
    let id = asked.id.filter(|id| !id.trim().is_empty()).map(|id| Address::parse(&id));
    let (name, card) = locate(id.unwrap_or_default(), asked.board.as_deref())?;
    let board = boards.open(&visit.boards, &name).await?;
    if let Some(id) = card {
        return Ok(view::whole(boards, &board.name, board.card(&id)?));
    }
    let mut shown = view::summary(boards, &board);
    shown["properties"] = json!(board.schema);
    shown["sql_table"] = sql::create_table(&board).into();
    shown["example_query"] = sql::example(&board);
    Ok(shown)
}

pub async fn query(boards: &Boards, visit: &Visit, asked: QueryDataSources) -> Result<Value> {
    let Statement { data_source_urls, query, params, mode: None | Some(Mode::Sql) } = asked.data;
    let sources = data_source_urls.filter(|urls| !urls.is_empty());
    let sources = sources.unwrap_or_else(|| vec![asked.board.unwrap_or_default()]);
    sql::query(boards, visit, &sources, query, params.unwrap_or_default()).await
}

pub async fn check_freshness(boards: &Boards, visit: &Visit, asked: CheckFreshness) -> Result<Value> {
    let (now, days) = (visit.now, asked.stale_after_days.unwrap_or(STALE_AFTER_DAYS));
    let other = asked.compare_with.filter(|other| !other.trim().is_empty());
    let first = other.as_ref().map(|_| board_name(asked.board.as_deref())).or(asked.board);
    let mut opened = Opened::new(boards, visit, first.as_deref()).await?;
    if other.is_some() {
        opened.boards.push(boards.open(&visit.boards, &board_name(other.as_deref())).await?);
    }
    let check = move |all: &[Arc<Board>]| {
        let reports = Value::from_iter(all.iter().map(|board| view::freshness(board, now, days)));
        let mut answer = json!({ "stale_after_days": days, "boards": reports });
        if let (Some(_), [board, other]) = (other, all) {
            answer["comparison"] = view::comparison(board, other);
        }
        Ok(answer)
    };
    opened.answer(check).await
}
