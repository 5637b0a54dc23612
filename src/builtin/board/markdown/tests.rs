use serde_json::json;

use super::*;
use crate::builtin::board::draft::{Draft, Edit};
use crate::builtin::board::{Card, Kind, Property, Schema, Value};

const KANBAN: &str = "---\n\nkanban-plugin: board\n\n---\n\n## Ideas (2)\n\n\
    - [ ] Paint the shed #garden @{2027-03-01} ^k3\n\t- [ ] Buy a brush\n- [ ] Fix the #front gate<br>It squeaks\n\n\n\
    ## Waiting\n\n\n\n## Live\n\n**Complete**\n- [x] Mow\n\n\n***\n\n## Archive\n\n- [x] Rake\n\n\
    %% kanban:settings\n```\n{\"kanban-plugin\":\"board\"}\n```\n%%";

pub fn board_of(text: &str, now: Time) -> Result<Board> {
    Ok(read("b", &normalized(text)?, Hints::default(), now)?.0)
}

fn cards(text: &str) -> Vec<String> {
    let cards = board_of(text, Time(0)).unwrap().cards;
    cards.iter().map(|card| format!("{} {}: {}", card.id, card.column, card.title)).collect()
}

fn update(text: &str, card: usize, draft: Draft) -> String {
    let document = Document::parse(text).unwrap();
    document.edit(Edit::Update(&document.cards[card].id, &draft), 0, Time(0)).unwrap().text
}

fn to(column: &str) -> Draft {
    Draft { column: Some(column.into()), ..Draft::default() }
}

fn set(values: serde_json::Value) -> Draft {
    Draft { properties: values.as_object().unwrap().clone(), ..Draft::default() }
}

fn archive(archived: bool) -> Draft {
    Draft { archived: Some(archived), ..Draft::default() }
}

fn first(text: &str) -> Card {
    Document::parse(text).unwrap().cards.remove(0)
}

#[test]
fn obsidians_marks_become_values_and_its_archive_is_no_column() {
    let board = board_of(KANBAN, Time(0)).unwrap();
    assert_eq!(board.schema.columns(), ["Ideas", "Waiting", "Live"]);
    let shown = board.cards.iter().map(|card| json!([card.title, card.values, card.body, card.archived]));
    assert_eq!(
        json!(Vec::from_iter(shown)),
        json!([
            ["Paint the shed", { "Tags": ["garden"], "Due": { "start": "2027-03-01" } }, "- [ ] Buy a brush", false],
            ["Fix the #front gate\nIt squeaks", { "Tags": ["front"] }, "", false],
            ["Mow", { "Done": true }, "", false],
            ["Rake", { "Done": true }, "", true],
        ])
    );
}

#[test]
fn code_comments_and_front_matter_hold_no_cards() {
    let text = "\u{feff}---\r\ntags:\r\n- no\r\n## no\r\n---\r\n- no\r\n## Plan\r\n### Now\r\n```\r\n## no\r\n- no\r\n```\r\n\
        <!--\r\n- no\r\n-->\r\n* T-7 One\r\n* T-7 Two\r\n* [ ]\r\n### Later ###\r\n1. Three";
    assert_eq!(cards(text), ["T-007 Now: One", "T-008 Now: Two", "T-009 Later: Three"]);
    assert!(board_of("- no column", Time(0)).unwrap_err().to_string().contains("## Inbox"));
}

#[test]
fn a_move_takes_the_subtasks_along_and_ticks_or_unticks() {
    let card = "- [ ] Paint the shed #garden @{2027-03-01} ^k3\n\t- [ ] Buy a brush\n";
    let (without, done) = (KANBAN.replace(card, ""), update(KANBAN, 0, to("live")));
    assert_eq!(done, without.replace("Mow\n", &format!("Mow\n{}", card.replacen("[ ]", "[x]", 1))));
    assert_eq!(update(&done, 2, to("Waiting")), without.replace("Waiting\n\n", &format!("Waiting\n\n{card}")));
}

#[test]
fn a_new_value_leaves_the_rest_of_the_line_as_it_was() {
    let properties = json!({ "due": "2027-04-01" }).as_object().unwrap().clone();
    assert_eq!(update(KANBAN, 0, Draft { properties, ..Draft::default() }), KANBAN.replace("03-01", "04-01"));
    let renamed = update(KANBAN, 0, Draft { title: Some("Oil #it".into()), ..Draft::default() });
    assert_eq!(renamed, KANBAN.replace("Paint the shed", r"T-001 Oil \#it"));
}

#[test]
fn an_archived_card_goes_back_to_its_column() {
    let archived = update("## Now\n- One\n\n## Done\n", 0, archive(true));
    assert_eq!(archived, "## Now\n\n## Done\n\n***\n\n## Archive\n\n- One [Status:: Now]\n");
    assert!(update(&archived, 0, archive(false)).starts_with("## Now\n- One\n\n## Done\n"));
}

#[test]
fn the_id_of_a_deleted_card_does_not_pass_to_its_twin() {
    let document = Document::parse("## Now\n- Call\n- Call\n- Call\n").unwrap();
    let id = &document.cards[0].id;
    let rest = Document::parse(&document.edit(Edit::Delete(id), 0, Time(0)).unwrap().text).unwrap();
    assert!(rest.cards.len() == 2 && rest.cards.iter().all(|card| card.id != *id));
}

#[test]
fn an_export_is_plain_markdown_and_edits_to_it_win_over_its_comment() {
    let lines = "# b\n\n## Now\n- [ ] T-002 One @{2027-01-02} #a [Assignee:: Ann]\n  - [ ] Part\n\n## Done\n- [x] T-001 Two\n\n";
    let mut board = board_of(lines, Time(0)).unwrap();
    assert!(write(&board).starts_with(&format!("{lines}<!--")) && !write(&board).contains("exact"));
    Arc::make_mut(&mut board.cards[1]).title = "Two\rlines".into();
    assert_eq!(board_of(&write(&board).replace('\n', "\r\n"), Time(9)).unwrap(), board);
    assert_eq!(cards(&write(&board).replace("Two<br>lines", "Three"))[1], "T-001 Done: Three");
}

#[test]
fn an_import_takes_old_line_endings_and_text_from_a_web_page() {
    assert_eq!(cards("##\u{a0}Now\r- One\r-\u{a0}[\u{a0}]\u{a0}Two\r"), ["T-001 Now: One", "T-002 Now: Two"]);
}

#[test]
fn a_number_that_two_lines_have_is_not_acted_on() {
    let document = Document::parse("## Now\n- T-2 Copy\n- T-2 Real\n").unwrap();
    assert!(document.edit(Edit::Delete("T-002"), 0, Time(0)).is_err());
    assert_eq!(document.edit(Edit::Delete(&document.cards[1].id), 0, Time(0)).unwrap().text, "## Now\n- T-2 Copy\n");
}

#[test]
fn a_column_with_others_below_it_stays_when_it_is_emptied() {
    let text = "## Todo\n- One\n### Later\n## Done\n";
    assert_eq!(update(&update(text, 0, to("Done")), 0, to("Todo")), text);
}

#[test]
fn a_new_tag_or_tick_leaves_the_title_as_it_was_written() {
    let line = r"- [ ] Ask #ops about <b>`C:\_x`</b>";
    let text = format!("## Now\n{line}\n");
    assert_eq!(cards(&text), [r"T-001 Now: Ask #ops about <b>`C:\_x`</b>"]);
    assert_eq!(update(&text, 0, set(json!({ "Tags": ["ops", "new"] }))), format!("## Now\n{line} #new\n"));
    assert_eq!(update(&text, 0, set(json!({ "done": true }))), text.replace("[ ]", "[x]"));
}

#[test]
fn only_what_is_surely_code_goes_unescaped_in_a_body() {
    let with = |body: &str| update("## Now\n- One\n", 0, Draft { body: Some(body.into()), ..Draft::default() });
    assert!(with("~~~\n# code\n~~~\n# text").ends_with("  # code\n  ~~~\n  \\# text\n"));
    assert!(with("```\ncode\n ```\n## text").ends_with("\\## text\n"));
}

#[test]
fn a_name_with_a_line_separator_stays_a_name() {
    let card = first(&update("## Now\n- One\n", 0, set(json!({ "Tags": ["a\u{2028}b"] }))));
    assert_eq!(json!([card.title, card.values]), json!(["One", { "Tags": ["a\u{2028}b"] }]));
    assert_eq!(first(&update("## A\u{2029}B\n- One\n## Done\n", 0, archive(true))).column, "A\u{2029}B");
}

#[test]
fn a_value_does_not_become_the_title_of_a_card_that_has_none() {
    let (text, tags) = ("## Now\n- T-1\n## Done\n", set(json!({ "Tags": ["a"] })));
    assert!(Document::parse(text).unwrap().edit(Edit::Update("T-1", &tags), 0, Time(0)).is_err());
    assert_eq!(update(text, 0, Draft { title: Some("One".into()), ..tags }), "## Now\n- T-1 One #a\n## Done\n");
    assert_eq!(update(text, 0, to("Done")), "## Now\n## Done\n- T-1\n");
}

#[test]
fn an_export_keeps_the_no_break_spaces_of_a_body() {
    let mut board = board_of("## Now\n- One\n", Time(0)).unwrap();
    Arc::make_mut(&mut board.cards[0]).body = "-\u{a0}Part".into();
    assert_eq!(board_of(&write(&board), Time(0)).unwrap(), board);
}

#[test]
fn a_title_that_looks_like_a_status_outlasts_archiving() {
    let card = first(&update("## Now\n- One [Status:: Later]\n## Later\n", 0, archive(true)));
    assert_eq!([card.title, card.column], ["One [Status:: Later]", "Now"]);
}

#[test]
fn a_tick_changes_no_other_cards_title() {
    let text = "## Now\n- One [Done:: true]\n- [ ] Two\n";
    assert_eq!(first(&update(text, 1, set(json!({ "Done": true })))).title, first(text).title);
}

#[test]
fn an_export_keeps_every_digit_of_a_fraction() {
    let mut board = board_of("## Now\n- One\n- Two\n", Time(0)).unwrap();
    board.schema = Schema::new([board.schema.properties(), &[Property::new("Cost", Kind::Number)]].concat()).unwrap();
    for card in board.cards.iter_mut().map(Arc::make_mut) {
        card.values.insert("Cost".into(), Value::Number(json!(5.751927649130028e-25).as_number().unwrap().clone()));
    }
    // This card is read from the comment, and the other from its line.
    Arc::make_mut(&mut board.cards[1]).body = "  Indented".into();
    assert_eq!(board_of(&write(&board), Time(0)).unwrap(), board);
}

#[test]
fn a_title_stays_a_title_without_the_marks_after_it() {
    for title in ["Use x ^2", "T-2", "[x]"] {
        let text = format!("## Now\n- {title}\u{a0}#a\n");
        assert_eq!(first(&update(&text, 0, set(json!({ "Tags": null })))).title, title);
    }
}

#[test]
fn an_exports_comment_does_not_undo_a_move() {
    let mut board = board_of("## Now\n- One\n## Done\n", Time(0)).unwrap();
    Arc::make_mut(&mut board.cards[0]).body = "  Indented".into();
    let card = first(&update(&write(&board), 0, Draft { archived: Some(true), ..to("Done") }));
    assert_eq!([card.column, card.body], ["Done", "  Indented"]);
}

#[test]
fn taking_a_card_out_changes_no_heading() {
    let delete = |text: &str| {
        let document = Document::parse(text).unwrap();
        document.edit(Edit::Delete(&document.cards[0].id), 0, Time(0)).map(|edited| edited.text)
    };
    assert_eq!(delete("## Now\nProse\n- # One\nLater\n---\n").unwrap(), "## Now\nProse\n\nLater\n---\n");
    // Straight after the stars, this column would become the archive.
    assert!(delete("## Now\n***\n- One\n## Archive\n- Two\n").is_err());
}

#[test]
fn a_card_keeps_its_subheading_when_it_moves() {
    let text = "## Todo\n### Web\n- One\n### Ops\n- Two\n## Done\n### Web\n";
    assert_eq!(update(text, 0, to("Done")), "## Todo\n### Web\n### Ops\n- Two\n## Done\n### Web\n- One\n");
    let moved = update(text, 1, to("Done"));
    assert_eq!(moved, "## Todo\n### Web\n- One\n### Ops\n## Done\n- Two [Section:: Ops]\n### Web\n");
    assert_eq!(update(&moved, 1, to("Todo")), text);
    assert_eq!(
        update(text, 1, set(json!({ "Section": "web" }))),
        "## Todo\n### Web\n- One\n- Two\n### Ops\n## Done\n### Web\n"
    );
}

#[test]
fn a_change_to_an_obsidian_board_follows_its_date_format_and_its_language() {
    let text = KANBAN
        .replace("{\"kanban", "{\"date-format\":\"D.M.YYYY\",\"kanban")
        .replace("2027-03-01", "1.3.2027")
        .replace("Complete", "完成");
    assert_eq!(update(&text, 0, set(json!({ "Due": "2027-04-02" }))), text.replace("1.3.", "2.4."));
    assert!(update(&text, 0, to("Live")).contains("- [x] Paint"));
}
