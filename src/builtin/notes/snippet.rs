//! The part of a text that shows why it was found.

use std::collections::HashSet;

use crate::search::Language;
use crate::search::terms::{Shape, Term, Token, Tokenizer};
use crate::util::text::one_line;

const BYTES: usize = 280;
/// Before the first match.
const LEAD: usize = 50;

pub fn snippet(tokenizer: &mut Tokenizer, text: &str, wanted: &HashSet<Term>) -> String {
    let mut found = tokenizer.tokens(text);
    found.retain(|token| wanted.contains(&token.term));
    if let Some(language) = found.is_empty().then(|| Language::of(text)).flatten() {
        found = tokenizer.tokens_in(language, text);
        found.retain(|token| wanted.contains(&token.term));
    }
    let weight = |place: &usize| {
        let is_near = |token: &&Token| token.range.end <= found[*place].range.start + BYTES - LEAD;
        let (near, mut seen) = (found[*place..].iter().take_while(is_near), HashSet::new());
        let weights = near.filter(|token| seen.insert(token.term)).map(|token| match token.shape {
            Shape::Character => 1,
            _ => token.range.len().min(8),
        });
        weights.sum::<usize>()
    };
    // Of equals, this takes the last, and so the earliest.
    let best = (0..found.len()).rev().max_by_key(weight).map_or(0, |place| found[place].range.start);
    let mut start = text.floor_char_boundary(best.saturating_sub(LEAD).min(text.len().saturating_sub(BYTES)));
    if start > 0 {
        start += text[start..best].find(' ').unwrap_or(0);
    }
    let end = text.floor_char_boundary(start + BYTES);
    let [before, after] = [start > 0, end < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
    format!("{before}{}{after}", one_line(&text[start..end]))
}
