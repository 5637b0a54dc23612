//! Any board comes back from its CSV export, and no file makes the import panic.

use std::sync::Arc;

use futures_util::FutureExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{File, Options, names};
use crate::builtin::Result;
use crate::builtin::board::address::numbered;
use crate::builtin::board::{Board, Card, Kind, Property, Schema, export};
use crate::util::clock::Time;

const PIECES: &[&str] = &[
    "a",
    "A",
    "Ａ",
    "任務",
    "é",
    "e\u{301}",
    "007",
    "1.50",
    "03/04/2026",
    "Yes",
    "Total",
    "Status",
    "sep=",
    "```",
    " ",
    ",",
    ";",
    "|",
    "\t",
    "\n",
    "\"",
    "'",
    "=",
    "-",
    "@",
    "+",
    "[",
    "]",
    "→",
    "\u{feff}",
    "postern:id",
    "postern:board",
];
const KINDS: &[Kind] =
    &[Kind::Text, Kind::Number, Kind::Select, Kind::MultiSelect, Kind::Date, Kind::Checkbox, Kind::People, Kind::Url];

fn text() -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..5).prop_map(|pieces| pieces.concat())
}

fn name() -> impl Strategy<Value = String> {
    text().prop_map(|text| Some(names::one_line(&text)).filter(|name| !name.is_empty()).unwrap_or("x".into()))
}

/// What a tool might be given for each kind of property.
fn arguments() -> impl Strategy<Value = serde_json::Value> {
    let number = prop_oneof![any::<i64>().prop_map(|n| json!(n)), any::<f64>().prop_map(|n| json!(n))];
    let moment = || select(&["2026-03-04", "2026-03-04T05:06", "2026-03-04T05:06:07.089+01:00"][..]);
    (text(), number, vec(name(), 0..3), moment(), proptest::option::of(moment()), any::<bool>()).prop_map(
        |(text, number, list, start, end, tick)| {
            json!({
                "text": text, "number": number, "select": list.first(), "multi_select": list, "people": list,
                "date": { "start": start, "end": end }, "checkbox": tick, "url": "https://example.com/?a=1,2;3",
            })
        },
    )
}

fn board() -> impl Strategy<Value = Board> {
    let times = proptest::array::uniform3(proptest::option::of((0..4_000_000_000_000_i64).prop_map(Time)));
    let card = (text(), text(), any::<usize>(), any::<bool>(), times, arguments());
    let properties = vec((name(), select(KINDS), vec(name(), 0..3)), 2..8);
    (properties, vec(name(), 1..4), vec(card, 0..5), any::<usize>()).prop_map(|(wanted, columns, drafts, turn)| {
        let (mut taken, mut properties) = (Default::default(), Vec::new());
        for (place, (name, kind, options)) in wanted.into_iter().enumerate() {
            let kind = [Kind::Title, Kind::Status].get(place).copied().unwrap_or(kind);
            let mut property = Property::new(&names::unused(&name, &mut taken), kind);
            match kind {
                Kind::Status => columns.iter().for_each(|column| _ = property.option(column).unwrap()),
                Kind::Select | Kind::MultiSelect => options.iter().for_each(|name| _ = property.option(name).unwrap()),
                _ => {}
            }
            properties.push(property);
        }
        let (columns, mut cards) = (properties[1].options.clone(), Vec::new());
        for ((title, body, column, archived, [created, edited, moved], given), n) in drafts.into_iter().zip(1..) {
            let value =
                |each: &mut Property| Some((each.name.clone(), each.accept(&given[each.kind.as_str()]).unwrap()?));
            cards.push(Arc::new(Card {
                id: numbered(n * 7),
                title: Some(title.trim()).filter(|title| !title.is_empty()).unwrap_or("x").into(),
                column: columns[column % columns.len()].clone(),
                values: properties[2..].iter_mut().filter_map(value).collect(),
                body: body.trim_end().into(),
                archived,
                created,
                edited,
                moved,
                version: 0,
            }));
        }
        let turn = turn % properties.len();
        properties.rotate_left(turn);
        Board {
            name: "b".into(),
            schema: Schema::new(properties).unwrap(),
            cards,
            changed: Time(5),
            version: String::new(),
        }
    })
}

fn exported(board: &Board) -> Vec<u8> {
    let mut file = Vec::new();
    export::csv(&Arc::new(board.clone().into()), &mut file).now_or_never().unwrap().unwrap();
    file
}

fn import(csv: Vec<u8>) -> Result<Board> {
    Ok(File { name: "b.csv".into(), bytes: csv.into(), options: Options::default() }.read("b", Time(9))?.0)
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_export_is_a_plain_table_without_formulas_and_imports_as_the_same_board(board in board()) {
        let file = exported(&board);
        for row in csv::ReaderBuilder::new().has_headers(false).from_reader(&file[..]).records() {
            for cell in &row.unwrap() {
                prop_assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok(), "{cell:?}");
            }
        }
        prop_assert_eq!(import(file).unwrap(), board);
    }

    #[test]
    fn any_text_is_refused_or_gives_a_board_that_survives_an_export(pieces in vec(select(PIECES), 0..40)) {
        if let Ok(board) = import(pieces.concat().into()) {
            prop_assert_eq!(import(exported(&board)).unwrap(), board);
        }
    }
}
