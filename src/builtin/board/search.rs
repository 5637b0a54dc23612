//! Finds a board's cards that hold some words.

use std::sync::Arc;

use super::{Card, Snapshot, blocking};
use crate::builtin::{Result, refused};

const MAX_WORDS: usize = 20;

pub fn words(query: &str) -> Result<Arc<[String]>> {
    let words = Arc::<[String]>::from_iter(query.split_whitespace().take(MAX_WORDS + 1).map(str::to_lowercase));
    match words.len() {
        1..=MAX_WORDS => Ok(words),
        _ => Err(refused(format!("`query` takes 1 to {MAX_WORDS} words."))),
    }
}

/// Their places, each with its rank.
pub async fn matches(board: &Arc<Snapshot>, words: &Arc<[String]>) -> Result<Vec<(usize, usize)>> {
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
