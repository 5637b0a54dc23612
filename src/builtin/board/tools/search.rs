//! The tool that searches every board in reach.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::paging::Page;
use super::params::Search;
use super::scope::Scope;
use super::view;
use crate::builtin::board::Boards;
use crate::builtin::board::search::{matches, words};
use crate::builtin::board::size::{Budget, LARGEST_PAGE};
use crate::builtin::{BuiltinContext, Result};

/// A board's name and a card's id. The boards themselves might not all fit in memory.
type Hit = (Arc<str>, String);

pub async fn search(boards: &Boards, context: &BuiltinContext, asked: Search) -> Result<Value> {
    let words = words(&asked.query)?;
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
