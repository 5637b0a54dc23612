//! What holds for any board, any edit and any text.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::tests::board_of;
use super::*;
use crate::builtin::board::draft::{Draft, Edit};
use crate::builtin::board::{Card, Kind, Property, Schema};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "豆", " ", "  ", "\t", "\n", "\n\n", "\n    ", "\r", "\r\n", "\u{2028}", "## ", "# ", "#", "#tag", "- ", "- [ ] ",
    "1. ", "> ", "```", "~~~", "---", "===", "***", "<!--", "-->", "<br>", "<h2>", "\\", "[", "]", ":: ", ":", ",", "^id",
    "📅 2027-01-01", "(due:: 2027-01-01)", "%%", "T-001 ", "@{2027-01-01}", "[Tags:: x]", "%% kanban:settings", "**Complete**", " (3)", "Archive", "<!-- postern:board",
];
#[rustfmt::skip]
const CARDS: &[&str] = &[
    "- [ ] T-00N Numbered", "* Bare N", "- [x] Ticked N #tag ^block  ", "- Twin", "+ [ ] Due N @{2027-01-01}", "1. First N",
    "- [ ] Parent N\n\t- [ ] Child\n\t\t- Grandchild", "- Long N\n\n  More\n\n  ```\n  ## Code\n  ```", "- Wrapped N\nline",
];
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "", "", "\n", "\nProse.\n\n", "\n```\n## Code\n- code\n```\n", "<!--\n- hidden\n-->\n", "\n#### Note\n", "\n> - quoted\n\n",
    "\n---\n", "\n<div>\n\n",
];

fn hostile() -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..7).prop_map(|pieces| pieces.concat())
}

/// A board in pieces, each with whether it is a card.
fn pieces() -> impl Strategy<Value = Vec<(String, bool)>> {
    let heading =
        select(&["## Inbox\n", "## Doing (2)\n\n", "## Done\n", "## Live\n\n**Complete**\n", "## 待辦\nProse.\n"][..]);
    let column = (heading, vec((select(CARDS), select(FILLERS)), 0..4));
    let front = select(&["", "\u{feff}", "# Title\n\n", "---\n\nkanban-plugin: board\n\n---\n"][..]);
    let back = select(&["", "\n***\n\n## Archive\n", "\n%% kanban:settings\n```\n{}\n```\n%%\n"][..]);
    (front, vec(column, 1..4), back, any::<[bool; 2]>()).prop_map(|(front, columns, back, [is_crlf, is_deep])| {
        let mut pieces = vec![(front.to_owned(), false)];
        for (heading, cards) in columns {
            pieces.push((if is_deep { format!("#{heading}") } else { heading.into() }, false));
            for (card, filler) in cards {
                let card = card.replace(" N", &format!(" {}", pieces.len())).replace("0N", &pieces.len().to_string());
                // Only a list that starts at 1 may follow a paragraph, so any of these is an item.
                pieces.extend([(card + "\n", true), (filler.into(), false)]);
            }
        }
        pieces.push((back.into(), false));
        let newline = if is_crlf { "\r\n" } else { "\n" };
        pieces.into_iter().map(|(text, is_card)| (text.replace('\n', newline), is_card)).collect()
    })
}

fn draft() -> impl Strategy<Value = (Draft, Option<Index>)> {
    let texts = (option::of(hostile()), option::of(hostile()), option::of(hostile()));
    (texts, any::<Option<bool>>(), any::<Option<Index>>()).prop_map(|((title, body, tag), archived, column)| {
        let tags = tag.map(|tag| ("Tags".into(), json!([name(&tag, 0)])));
        let title = title.map(|title| title + "t");
        (Draft { title, body, archived, properties: tags.into_iter().collect(), ..Draft::default() }, column)
    })
}

fn name(text: &str, nth: usize) -> String {
    format!("{nth}{}", text.replace(|c: char| c.is_control() || c == '\u{2028}', "")).trim().into()
}

fn edit<'a>(kind: u8, id: Option<&'a str>, draft: &'a mut Draft) -> Edit<'a> {
    match (kind, id) {
        (0, Some(id)) => Edit::Delete(id),
        (1..3, Some(id)) => Edit::Update(id, draft),
        _ => {
            draft.title.get_or_insert("New".into());
            Edit::Add(draft)
        }
    }
}

fn others(document: &Document, own: Option<usize>) -> Vec<(&str, &str, bool)> {
    let cards = document.cards.iter().enumerate().filter(|(place, _)| Some(*place) != own);
    cards.map(|(_, card)| (&*card.title, &*card.body, card.archived)).collect()
}

fn stored() -> impl Strategy<Value = Board> {
    let card = (vec(hostile(), 4), any::<Index>(), any::<[bool; 4]>(), any::<[Option<u32>; 3]>(), any::<i32>());
    (vec(hostile(), 1..4), hostile(), any::<bool>(), vec(card, 0..6)).prop_map(|(columns, odd, is_usual, cards)| {
        use Kind::*;
        let kinds = [Title, Status, Text, Number, Select, MultiSelect, Date, Checkbox, People, Url];
        let usual = ["Title", "Status", "Notes", "Cost", "Size", "Tags", "Due", "Done", "Assignee", "Link"];
        let names = Vec::from_iter((0..10).map(|nth| if is_usual { usual[nth].into() } else { name(&odd, nth) }));
        let mut properties = Vec::from_iter(names.iter().zip(kinds).map(|(name, kind)| Property::new(name, kind)));
        properties[1].options = columns.iter().enumerate().map(|(nth, text)| name(text, nth)).collect();
        properties[1].options.extend(["Done".into(), "Archive".into()]);
        let mut schema = Schema::new(properties).unwrap();
        let cards = cards.into_iter().enumerate().map(|(nth, (texts, column, flags, times, number))| {
            let [archived, is_ticked, is_range, is_filled] = flags;
            let (item, range) = (name(&texts[3], 1), json!({ "start": "2027-01-01T10:00Z", "end": "2027-02-01" }));
            let date = if is_range { range } else { json!("2027-01-01") };
            let values = json!([
                texts[2],
                f64::from(number) / 4.0,
                item,
                [item, "b"],
                date,
                is_ticked,
                [item],
                "https://a.example/[1]"
            ]);
            let values = names[2..].iter().cloned().zip(values.as_array().unwrap().clone()).filter(|_| is_filled);
            let (title, column) =
                (Some(format!("{}t{}", texts[0], texts[3])), Some(column.get(schema.columns()).clone()));
            let draft = Draft {
                title,
                column,
                body: Some(texts[1].clone()),
                archived: Some(archived),
                properties: values.collect(),
                ..Draft::default()
            };
            let [created, edited, moved] = times.map(|time| time.map(|time| Time(time.into())));
            Card {
                id: numbered(nth as i64 * 3 + 1),
                created,
                edited,
                moved,
                ..draft.create(&mut schema, Time(0)).unwrap()
            }
        });
        let cards = cards.map(Arc::new).collect();
        Board { name: "b".into(), schema, cards, changed: Time(77), version: String::new() }
    })
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edit_leaves_every_other_line_alone_and_its_text_stays_text(
        pieces in pieces(), is_cut in any::<bool>(), kind in 0..4u8, which in any::<Index>(), (mut draft, column) in draft(),
    ) {
        let whole = String::from_iter(pieces.iter().map(|piece| &*piece.0));
        let text = if is_cut { whole.trim_end_matches(['\r', '\n']) } else { &whole };
        let old = Document::parse(text).unwrap();
        let cards = Vec::from_iter((0..pieces.len()).filter(|place| pieces[*place].1));
        prop_assert_eq!(old.cards.len(), cards.len());
        draft.column = column.map(|column| column.get(old.schema.columns()).clone());
        let id = (!cards.is_empty()).then(|| &*which.get(&old.cards).id);
        let edited = old.edit(edit(kind, id, &mut draft), 0, Time(0)).unwrap();
        let new = Document::parse(&edited.text).unwrap();
        prop_assert_eq!(new.schema.columns(), old.schema.columns());
        prop_assert_eq!(others(&new, edited.to), others(&old, edited.from));

        // The other lines are all there, in order. Only blank lines and an archive's heading may join them.
        let own = edited.from.map(|from| cards[from]);
        let kept = String::from_iter((0..pieces.len()).filter(|place| Some(*place) != own).map(|place| &*pieces[place].0));
        let kept = if is_cut { kept.trim_end_matches(['\r', '\n']) } else { &kept };
        let mut rest = new.text.clone();
        rest.replace_range(edited.to.map_or(0..0, |to| new.outline.items[to].lines.clone()), "");
        let mut kept = kept.split_inclusive('\n').peekable();
        for line in rest.split_inclusive('\n') {
            let is_kept = kept.next_if(|next| *next == line || is_cut && *next == line.trim_end_matches(['\r', '\n'])).is_some();
            prop_assert!(is_kept || ["", "***", "## Archive"].contains(&line.trim_end()), "{line:?} in {rest:?}");
        }
        prop_assert_eq!(kept.next(), None);

        if let Some(card) = edited.to.map(|to| &new.cards[to]) {
            let lines = |text: &str| text.replace("\r\n", "\n").replace(['\r', '\u{2028}'], "\n");
            let words = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
            let asked = draft.apply(&mut old.schema.clone(), card, Time(0)).unwrap();
            prop_assert_eq!((&card.title, &card.column, card.archived), (&lines(&asked.title), &asked.column, asked.archived));
            prop_assert_eq!((&card.values, words(&card.body)), (&asked.values, words(&asked.body)));
        }
    }

    #[test]
    fn an_edit_of_any_text_at_all_is_refused_or_keeps_the_other_cards(
        lines in vec(hostile(), 0..12), kind in 0..4u8, which in any::<Index>(), (mut draft, _) in draft(),
    ) {
        let Ok(old) = Document::parse(&format!("## Inbox\n- One\n{}", lines.join("\n"))) else { return Ok(()) };
        if let Ok(edited) = old.edit(edit(kind, Some(&which.get(&old.cards).id), &mut draft), 0, Time(0))
            && let Ok(new) = Document::parse(&edited.text)
        {
            prop_assert_eq!(others(&new, edited.to), others(&old, edited.from));
        }
    }

    #[test]
    fn an_export_is_read_back_whole(board in stored()) {
        let text = write(&board);
        prop_assert_eq!(board_of(&text, Time(0)).unwrap(), board, "{}", text);
    }
}
