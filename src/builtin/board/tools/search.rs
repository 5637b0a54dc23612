//! Finds the cards that hold some words.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::paging::Page;
use super::params::Search;
use super::scope::Scope;
use super::view;
use crate::builtin::board::size::{Budget, LARGEST_PAGE};
use crate::builtin::board::{Boards, Card, Snapshot, blocking};
use crate::builtin::{BuiltinContext, Result, refused};

const MAX_WORDS: usize = 20;

/// A board's name and a card's id. The boards themselves might not all fit in memory.
type Hit = (Arc<str>, String);

pub async fn search(boards: &Boards, context: &BuiltinContext, asked: Search) -> Result<Value> {
    let words = Arc::<[String]>::from_iter(asked.query.split_whitespace().take(MAX_WORDS + 1).map(str::to_lowercase));
    if words.is_empty() || words.len() > MAX_WORDS {
        return Err(refused(format!("`query` takes 1 to {MAX_WORDS} words.")));
    }
    let page = Page::new(asked.page, asked.page_size)?;
    let mut scope = Scope::new(boards, context, asked.board.as_deref()).await?;
    let (mut by_rank, mut count) = (<[Vec<Hit>; 4]>::default(), 0);
    while let Some(board) = scope.next().await? {
        let name = Arc::<str>::from(board.name.as_str());
        for (place, rank) in matches(&board, &words).await? {
            count += 1;
            if by_rank[rank].len() < page.end() {
                by_rank[rank].push((name.clone(), board.cards[place].id.clone()));
            }
        }
    }
    let hits = Vec::from_iter(by_rank.into_iter().flatten());
    Ok(scope.complete(page.reply("results", show(boards, context, page.of(&hits)).await?, count)))
}

/// Each with its rank.
async fn matches(board: &Arc<Snapshot>, words: &Arc<[String]>) -> Result<Vec<(usize, usize)>> {
    let (mut reader, mut found) = (board.read(board.places(|_| true)), Vec::new());
    while let Some(batch) = reader.next().await? {
        let words = words.clone();
        let ranked =
            move || Vec::from_iter(batch.cards().filter_map(|(place, card)| Some((place, rank(card, &words)?))));
        found.extend(blocking(ranked).await?);
    }
    Ok(found)
}

/// Open cards come before archived ones, and among each the title matches first. `None` if a word is missing.
fn rank(card: &Card, words: &[String]) -> Option<usize> {
    let mut missing = Vec::from_iter(words);
    let mut completes = |text: &str| {
        let text = text.to_lowercase();
        missing.retain(|word| !text.contains(word.as_str()));
        missing.is_empty()
    };
    let is_in_title = completes(&card.title);
    let is_found = is_in_title
        || [&card.id, &card.column, &card.body].into_iter().any(|text| completes(text))
        || card.values.values().any(|value| completes(&value.to_string()));
    is_found.then_some(2 * usize::from(card.archived) + usize::from(!is_in_title))
}

/// Without those that were deleted meanwhile.
async fn show(boards: &Boards, context: &BuiltinContext, hits: &[Hit]) -> Result<Vec<Value>> {
    let mut by_board: HashMap<&str, HashMap<&str, usize>> = HashMap::new();
    for (nth, (board, id)) in hits.iter().enumerate() {
        by_board.entry(board).or_default().insert(id, nth);
    }
    let mut by_board = Vec::from_iter(by_board);
    by_board.sort_by_key(|(name, _)| *name);
    let (mut shown, mut budget) = (vec![None; hits.len()], Budget::new(LARGEST_PAGE, hits.len()));
    for (name, order) in by_board {
        let board = boards.open(&context.boards, name).await?;
        let places = board.places(|card| order.contains_key(card.id.as_str()));
        for brief in board.briefs(&places, &mut budget).await?.into_values() {
            let mut hit = view::brief(&brief);
            hit["board"] = name.into();
            shown[order[brief.card.id.as_str()]] = Some(hit);
        }
    }
    Ok(shown.into_iter().flatten().collect())
}
