//! An edit is refused, or does what was asked to one card and leaves every other line alone.

use postern::parsers::board::{Card, Document, Edit};
use postern::parsers::{Time, folded};

use super::request::Request;

const NOW: Time = Time(0);

pub fn check(text: &str, request: &str) {
    let Ok(old) = Document::parse(text) else { return };
    let Request { card, deletes, draft } = Request::parse(request, &old.cards, &old.schema);
    let edit = match card {
        Some(card) if deletes => Edit::Delete(&card.id),
        Some(card) => Edit::Update(&card.id, &draft),
        None => Edit::Add(&draft),
    };
    let Ok(edited) = old.edit(edit, 0, NOW) else { return };
    // A live board reads the new text before it writes it, and refuses the edit if it cannot.
    let Ok(new) = Document::parse(&edited.text) else { return };
    let shown = &edited.text;
    assert_eq!(edited.from.map(|from| &old.cards[from].id), card.map(|card| &card.id));
    if new.schema.columns() != old.schema.columns() {
        return only_became_a_group(&old, edited.from, &new, edited.to, shown);
    }
    assert_eq!(others(&new, edited.to), others(&old, edited.from), "{shown}");

    let Some(to) = edited.to else { return loses_one_run_of_lines(text, shown) };
    if let Ok(asked) = draft.apply(&mut old.schema.clone(), card.unwrap_or(&new.cards[to]), NOW) {
        is_as_asked(&new.cards[to], &asked, shown);
        if card == Some(&asked) && draft.properties.is_empty() {
            assert_eq!(shown, text, "nothing was asked for");
        }
    }
    if let (Some(before), Some(after)) = (without(&old, edited.from, text), without(&new, edited.to, shown)) {
        let (before, mut after) = (lines(&before), lines(&after));
        let same = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
        if draft.archived == Some(true) && after.len() == before.len() + 2 {
            // A `***` that was there already can stand before the new one.
            let at = (same.saturating_sub(1)..=same).find(|at| after[*at..].starts_with(&["***", "## Archive"]));
            after.drain(at.map_or(0..0, |at| at..at + 2));
        }
        assert_eq!(before, after, "{shown}");
    }
}

/// A `##` that loses its last card can be left as one that only groups the `###` below it.
fn only_became_a_group(old: &Document, from: Option<usize>, new: &Document, to: Option<usize>, text: &str) {
    let emptied = &old.cards[from.unwrap()].column;
    let names = |document: &Document| {
        let names = document.schema.columns().iter().map(|name| folded(name));
        Vec::from_iter(names.filter(|name| *name != folded(emptied)))
    };
    assert!(text.contains("###") && names(old) == names(new), "{text}");
    let placed = |cards: Vec<Card>| {
        Vec::from_iter(
            cards.into_iter().map(|card| (card.title, card.body, (!card.archived).then(|| folded(&card.column)))),
        )
    };
    assert_eq!(placed(others(new, to)), placed(others(old, from)), "{text}");
}

fn others(document: &Document, own: Option<usize>) -> Vec<Card> {
    let cards = document.cards.iter().enumerate().filter(|(place, _)| Some(*place) != own);
    cards.map(|(_, card)| content(card)).collect()
}

/// An id can follow other cards' titles, and `Done` is a property only while some card needs it.
fn content(card: &Card) -> Card {
    let Card { title, column, mut values, body, archived, .. } = card.clone();
    values.remove("Done");
    Card { title, column, values, body, archived, ..Card::default() }
}

/// Markdown keeps one kind of line break, and not all the space around a body's lines.
fn is_as_asked(card: &Card, asked: &Card, shown: &str) {
    let is_space = |c: char| c.is_whitespace() || ('\x1c'..='\x1e').contains(&c);
    let words = |text: &str| Vec::from_iter(text.split(is_space).filter(|word| !word.is_empty()).map(String::from));
    let said = |card: &Card| {
        let card = content(card);
        let values = Vec::from_iter(card.values.iter().map(|(name, value)| (name.clone(), words(&value.to_string()))));
        (words(&card.title), card.column, card.archived, values, words(&card.body))
    };
    assert_eq!(said(card), said(asked), "{shown}");
}

fn without(document: &Document, card: Option<usize>, text: &str) -> Option<String> {
    let Some(card) = card else { return Some(text.into()) };
    Some(document.edit(Edit::Delete(&document.cards[card].id), 0, NOW).ok()?.text)
}

fn loses_one_run_of_lines(before: &str, after: &str) {
    let (before, after) = (lines(before), lines(after));
    let same = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    assert!(after.len() < before.len() && before.ends_with(&after[same..]), "{after:?}");
}

/// Blank lines may come and go, and so may the last newline.
fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.trim_ascii().is_empty()).map(|line| line.trim_end_matches('\r')).collect()
}
