//! Markdown boards in their many layouts.

use super::import::{import, read};
use super::*;

/// The report, and each card as `column: title`, then its values and whether it has a body.
async fn cards(file: &str, flags: &[&str]) -> (String, Vec<String>) {
    let gateway = Gateway::start("").await;
    let (report, cards) = read(&gateway, &gateway.editor(ANN, "editor").await, "a.md", file, flags).await;
    let shown = cards.as_array().unwrap().iter().map(|card| {
        let values = card.get("properties").map(|values| format!(" {values}").replace('"', "")).unwrap_or_default();
        let body = if card["has_body"] == true { " …" } else { "" };
        format!("{}: {}{values}{body}", card["column"].as_str().unwrap(), card["title"].as_str().unwrap())
    });
    (report, shown.collect())
}

fn kanban(settings: Value, text: &str) -> String {
    format!("---\n\nkanban-plugin: board\n\n---\n\n{text}\n\n%% kanban:settings\n```\n{settings}\n```\n%%")
}

#[tokio::test]
async fn every_card_is_imported_or_named_as_skipped() {
    let (report, cards) = cards("- [ ] Stray\n\n# Launch\n- [ ] Invite\n\n## Doing\n- [ ] Paint\n", &[]).await;
    assert_eq!(cards, ["Launch: Invite", "Doing: Paint"]);
    assert!(report.contains("Skipped line 1") && report.contains("Stray"), "{report}");
}

#[tokio::test]
async fn a_subheading_groups_cards_and_is_a_column_only_where_it_names_a_stage() {
    let (_, grouped) = cards("## Todo\n### Backend\n- [ ] Cache\n## Done\n### Backend\n- [x] Index\n", &[]).await;
    assert_eq!(grouped, ["Todo: Cache {Section:Backend}", "Done: Index {Section:Backend}"]);
    assert_eq!(cards("## Shop\n### Todo\n- One\n### Done\n- Two\n", &[]).await.1, ["Todo: One", "Done: Two"]);
    assert_eq!(cards("# Todo\n## Web\n- One\n# Done\n- Two\n", &[]).await.1, ["Todo: One {Section:Web}", "Done: Two"]);
}

#[tokio::test]
async fn headings_are_cards_where_no_list_of_tasks_follows_them_or_the_flag_says_so() {
    let file = "# Shop\n## Todo\n### Paint #shed\nGreen.\n\n#### Steps\n- [ ] Sand\n\n---\n### Mow\n## Done\n### Rake\n- Owner: Ann\n";
    assert_eq!(cards(file, &[]).await.1, ["Todo: Paint {Tags:[shed]} …", "Todo: Mow", "Done: Rake …"]);
    let open = "## Todo\n### Paint\n- [ ] Sand\n## Done\n";
    assert!(cards(open, &[]).await.0.contains("--subheadings cards"));
    assert_eq!(cards(open, &["--subheadings", "cards"]).await.1, ["Todo: Paint …"]);
}

#[tokio::test]
async fn an_obsidian_board_is_read_as_obsidian_shows_it() {
    let text = "## Offen\n\n- [ ] Pay @date{01-08-26} rent\n- [ ] Call @date{02-08-26} @@{2:30 pm} %%private%%\n\
        - [ ] Plant 🛫 2026-03-01 📅 2026-04-01\n- [ ] Water [due:: 2026-05-01] (priority:: high)\n\n\
        %%\n## Old\n- [ ] Hidden\n%%\n\n## Live\n\n**Fertiggestellt**\n- [x] Mow ✅ 2026-01-05\n";
    let (report, cards) =
        cards(&kanban(json!({ "date-format": "DD-MM-YY", "date-trigger": "@date" }), text), &[]).await;
    let expected = [
        "Offen: Pay rent {Due:{start:2026-08-01}}",
        "Offen: Call {Due:{start:2026-08-02T14:30:00}}",
        "Offen: Plant {Due:{start:2026-04-01},Start:{start:2026-03-01}}",
        "Offen: Water {Due:{start:2026-05-01},Priority:high}",
        "Live: Mow {Completion:{start:2026-01-05},Done:true}",
    ];
    assert_eq!(cards, expected);
    assert!(report.contains("Columns: Offen 4, Live 1\n") && report.contains("Hidden"), "{report}");
}

#[tokio::test]
async fn a_date_whose_format_the_board_does_not_state_is_asked_about_or_named() {
    let file = kanban(json!({}), "## Todo\n- [ ] Pay @{03/04/2026}\n- [ ] Call @{03-04}");
    assert!(import(&Gateway::stopped("").await, "a.md", &file, &[]).await.stderr.contains("--date-order dmy"));
    let (report, cards) = cards(&file, &["--date-order", "dmy"]).await;
    assert_eq!(cards, ["Todo: Pay {Due:{start:2026-04-03}}", "Todo: Call @{03-04}"]);
    assert!(report.contains("Line 9 has a date that cannot be read"), "{report}");
}

#[tokio::test]
async fn layouts_that_look_like_others_are_told_apart() {
    let dated =
        "## Todo\n- [ ] A<br>@{2024-01-05}\n- [ ] B\n\t@{2024-01-06}\n- [ ] C %% old\n- [ ] Hidden\n%%\n- [ ] D";
    let files: [(&str, &[&str]); 6] = [
        (
            "## Todo\n### Web\n- API: paging\n### Ops\nServers.\n- [ ] B\n",
            &["Todo: API: paging {Section:Web}", "Todo: B {Section:Ops}"],
        ),
        ("## Sprint 1\n### Todo\n- A\n### Done\n- B\n## Backlog\n### Todo\n- C\n", &["Todo: A", "Done: B", "Todo: C"]),
        ("## Planned\n### Web\n- A\n## Live\n### Ops\n- B\n", &["Planned: A {Section:Web}", "Live: B {Section:Ops}"]),
        ("# Shop\n- [Todo](#todo)\n## Todo\n- [ ] A\n", &["Todo: A"]),
        ("## Todo\n#### A\nProse\n## Done\n#### B\n", &["Todo: A …", "Done: B"]),
        (
            &kanban(json!({}), dated),
            &["Todo: A {Due:{start:2024-01-05}}", "Todo: B {Due:{start:2024-01-06}} …", "Todo: C %% old", "Todo: D"],
        ),
    ];
    for (file, expected) in files {
        assert_eq!(cards(file, &[]).await.1, expected, "{file}");
    }
}
