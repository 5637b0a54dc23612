//! Whatever can be imported, and then given a card as a stored board is, comes back whole from its export.

use std::collections::HashSet;

use postern::parsers::Time;
use postern::parsers::board::{Board, Card, Export, normalized, number, numbered, read};

use super::request::Request;

pub fn check(text: &str, request: &str) {
    let Ok(mut board) = import(text, Time(0)) else { return };
    let mut ids = HashSet::new();
    assert!(board.cards.iter().all(|card| ids.insert(&card.id) && board.schema.columns().contains(&card.column)));
    // What follows an `e` is an edit of the export, which can serve as a live board.
    let (request, edit) = request.split_once("\0e").unwrap_or((request, ""));
    add_card(&mut board, request);
    let export = write(&board);
    assert_eq!(import(&export, Time(1)), Ok(board), "{export}");
    if !edit.is_empty() {
        super::edits::check(&export, edit);
    }
}

fn import(text: &str, now: Time) -> Result<Board, String> {
    normalized(text)
        .and_then(|text| read("b", &text, Default::default(), now))
        .map(|(board, _)| board)
        .map_err(|why| why.to_string())
}

fn write(board: &Board) -> String {
    let ((mut export, sections), mut text) = (Export::new(board), String::new());
    for section in sections {
        text += &section.opening;
        text.extend(section.places.iter().map(|place| export.card(&section, &board.cards[*place])));
    }
    text + Export::CLOSING
}

fn add_card(board: &mut Board, request: &str) {
    let id = numbered(board.cards.iter().filter_map(|card| number(&card.id)).max().unwrap_or(0) + 1);
    let mut schema = board.schema.clone();
    if let Ok(card) = Request::parse(request, &[], &schema).draft.create(&mut schema, Time(2))
        && number(&id).is_some()
    {
        board.schema = schema;
        board.cards.push(Card { id, ..card }.into());
    }
}
