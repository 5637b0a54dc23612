//! Boards in and out.

use serde_json::{Value, json};

use crate::harness::*;

const NOTION: &str = "\u{feff}任務,Status,截止時間,Tags,Urgent,Points,Created\r\n\
    買土,Done,\"May 19, 2020 → May 24, 2020\",\"Ops, Web\",No,1.5,\"May 1, 2020 10:00 AM\"\r\n\
    \"=修門; 快\",Doing,2020年6月2日 13:52,Web,Yes,2,\"May 2, 2020 10:00 AM\"\r\n\
    換水,Done,,,No,,\"May 3, 2020 10:00 AM\"\r\n";

const KANBAN: &str = "---\n\nkanban-plugin: board\n\n---\n\n## Ideas (3)\n\n- [ ] Paint #shed @{2027-03-01}\n\t- [ ] Brush\n\n\
    ## Waiting\n\n\n***\n\n## Archive\n\n- [x] Rake\n\n%% kanban:settings\n```\n{}\n```\n%%";

fn trello() -> String {
    let card = json!({
        "id": "5e837c13fa1d028e54694c7c", "idList": "b", "name": "Paint", "desc": "Green", "email": "private@example.com",
        "due": "2020-04-01T10:00:00.000Z", "labels": [{ "name": "", "color": "red" }], "idMembers": ["m"],
    });
    let lists = json!([{ "id": "b", "name": "Later", "pos": 2 }, { "id": "a", "name": "Now", "pos": 1 }]);
    json!({ "lists": lists, "cards": [card], "members": [{ "id": "m", "fullName": "Ann" }] }).to_string()
}

pub async fn import(gateway: &Gateway, file: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    std::fs::write(gateway.path(file), content).unwrap();
    let name = file.split('.').next().unwrap();
    gateway.try_run(&[&["board", "import", file, "--name", name], flags].concat(), "").await
}

/// A file's report, and its cards as `list_tasks` gives them.
pub async fn read(gateway: &Gateway, editor: &Editor, file: &str, content: &str, flags: &[&str]) -> (String, Value) {
    let ran = import(gateway, file, content, flags).await;
    assert!(ran.success, "{file}: {}", ran.stderr);
    (ran.stdout, super::ask(editor, "list_tasks", json!({ "board": file.split('.').next() })).await["tasks"].clone())
}

/// The CSV export of a file that must import.
async fn imported(gateway: &Gateway, file: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> String {
    let ran = import(gateway, file, content, flags).await;
    assert!(ran.success, "{file}: {}", ran.stderr);
    gateway.run(&["board", "export", file.split('.').next().unwrap(), "--format", "csv"]).await
}

#[tokio::test]
async fn notions_csv_gets_types_keeps_its_names_and_answers_a_viewers_sql() {
    let gateway = Gateway::start("").await;
    let report = import(&gateway, "shop.csv", NOTION, &[]).await.stdout;
    let types =
        "任務 (title), Status (status), 截止時間 (date), Tags (multi_select), Urgent (checkbox), Points (number)";
    assert!(report.contains("Columns: Done 2, Doing 1") && report.contains(types), "{report}");

    let viewer = gateway.editor(BOB, "viewer").await;
    let sql = r#"SELECT MAX(createdTime) AS newest, MAX("date:截止時間:end") AS end, SUM(Points) AS points FROM "collection://shop""#;
    let answer = viewer.call("board_query-data-sources", json!({ "board": "shop", "data": { "query": sql } })).await;
    assert_eq!(
        answer.ok()["results"],
        json!([{ "newest": "2020-05-03T10:00:00.000Z", "end": "2020-05-24", "points": 3.5 }])
    );
    let freshness = viewer.call("board_check_freshness", json!({ "board": "shop" })).await;
    assert_eq!(freshness.ok()["boards"][0]["stale"], true);
    assert!(gateway.audit().await.iter().any(|line| line["event"] == "board.imported"));
}

#[tokio::test]
async fn a_file_as_windows_or_a_spreadsheet_saves_it_gives_the_same_board() {
    let gateway = Gateway::stopped("").await;
    let clean = imported(&gateway, "clean.csv", NOTION, &[]).await;
    let separated = |separator: u8| {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(NOTION.as_bytes()).into_records();
        rows.for_each(|row| writer.write_record(&row.unwrap()).unwrap());
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    };
    let utf16 = format!("\u{feff}{}", separated(b'\t')).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(Vec<u8>, &[&str]); 4] = [
        (separated(b';').replace("1.5", "1,5").into(), &[]),
        (utf16, &[]),
        (format!("Our tasks,,,,,,\n\n{}", separated(b',').replace('\n', "\n,,,,,,\n")).into(), &[]),
        (encoding_rs::BIG5.encode(&separated(b',')).0.into(), &["--encoding", "big5"]),
    ];
    for (nth, (bytes, flags)) in forms.into_iter().enumerate() {
        assert_eq!(imported(&gateway, &format!("form{nth}.csv"), bytes, flags).await, clean, "form {nth}");
    }
}

#[tokio::test]
async fn every_kind_of_file_comes_back_whole_from_either_export() {
    let gateway = Gateway::stopped("").await;
    for (file, content) in [("notion.csv", NOTION), ("kanban.md", KANBAN), ("trello.json", &trello())] {
        let (first, name) = (imported(&gateway, file, content, &[]).await, file.split('.').next().unwrap());
        assert!(!first.contains("private@") && !first.contains("\"="), "{first}");
        for format in ["csv", "md"] {
            let exported = gateway.run(&["board", "export", name, "--format", format]).await;
            assert_eq!(imported(&gateway, &format!("{name}-{format}.{format}"), exported, &[]).await, first);
        }
    }
    let boards: Value = serde_json::from_str(&gateway.run(&["board", "list", "--json"]).await).unwrap();
    let found = |name| boards.as_array().unwrap().iter().find(|board| board["name"] == name).unwrap();
    let shapes = ["kanban", "trello"].map(|name| json!([found(name)["cards"], found(name)["columns"]]));
    assert_eq!(json!(shapes), json!([[1, ["Ideas", "Waiting"]], [1, ["Now", "Later"]]]));
}

#[tokio::test]
async fn an_ambiguous_date_names_the_flag_that_settles_it() {
    let gateway = Gateway::stopped("").await;
    let file = "Name,Due\nSoil,03/04/2026\n";
    let asked = import(&gateway, "a.csv", file, &[]).await.stderr;
    assert!(["Line 2", "03/04/2026", "--date-order dmy"].iter().all(|part| asked.contains(part)), "{asked}");
    assert!(imported(&gateway, "a.csv", file, &["--date-order", "mdy"]).await.contains("2026-03-04"));
    assert!(imported(&gateway, "b.csv", format!("{file}Pots,25/04/2026"), &[]).await.contains("2026-04-03"));
}

#[tokio::test]
async fn a_failed_import_names_its_cause_and_changes_nothing() {
    let gateway = Gateway::stopped("").await;
    imported(&gateway, "taken.csv", NOTION, &[]).await;
    let before = gateway.run(&["board", "list", "--json"]).await;
    for (file, content, why) in [
        ("TAKEN.md", KANBAN.as_bytes(), "already"),
        ("cut.csv", b"Name,Status\nSoil,Done\n\"Pots,Doing\n", "line 3"),
        ("wide.csv", b"Name,Status\nSoil,Done\nPots,Done\nA,B,C\n", "Line 4"),
        ("old.csv", b"Name\n\xaa\xe1\n", "--encoding"),
        ("empty.csv", b"\n", "empty"),
        ("other.json", b"{\"name\": 1}", "Trello"),
        ("prose.md", b"Only prose", "no columns"),
        ("book.xlsx", b"PK", "Save it as CSV"),
    ] {
        let ran = import(&gateway, file, content, &[]).await;
        assert!(!ran.success && ran.stderr.contains(why) && ran.stderr.lines().count() == 1, "{file}: {}", ran.stderr);
    }
    assert_eq!(gateway.run(&["board", "list", "--json"]).await, before);
}

#[tokio::test]
async fn an_admin_previews_a_file_and_then_imports_it_and_a_forged_form_does_neither() {
    let gateway = Gateway::start("").await;
    gateway.add_user(ROOT, "admin").await;
    let mut browser = gateway.browser(ROOT).await;
    let csrf = browser.get("/admin/boards/import").await.hidden_fields().remove(0).1;
    let mut upload = async |csrf: &str, more: &[(&str, &str)]| {
        let field =
            |head: &str, value: &str| format!("--cut\r\nContent-Disposition: form-data; {head}\r\n\r\n{value}\r\n");
        let fields = [("name=csrf", csrf), ("name=name", "<shop>")];
        let request = http().post(format!("{}/admin/boards/import", gateway.url));
        let body = String::from_iter(fields.iter().chain(more).map(|(head, value)| field(head, value))) + "--cut--\r\n";
        browser.send(request.header("content-type", "multipart/form-data; boundary=cut").body(body)).await
    };
    let file = [("name=file; filename=\"shop.csv\"", NOTION)];
    assert_eq!(upload("forged", &file).await.status, 403);
    let preview = upload(&csrf, &file).await;
    assert!(
        preview.html.contains("Titles from</dt><dd><bdi>任務") && preview.html.contains("換水"),
        "{}",
        preview.html
    );
    assert!(!gateway.run(&["board", "list"]).await.contains("shop"));

    let packed = preview.hidden_fields().into_iter().find(|(name, _)| name == "packed").unwrap().1;
    let again = [
        ("name=packed", &*packed),
        ("name=file-name", "shop.csv"),
        ("name=status", "Urgent"),
        ("name=action", "import"),
    ];
    let report = upload(&csrf, &again).await.html;
    assert!(
        report.contains("Imported <bdi>&#60;shop&#62;") && report.contains("Columns from</dt><dd><bdi>Urgent"),
        "{report}"
    );
    assert!(upload(&csrf, &again).await.html.contains("Nothing was imported"));
}

#[tokio::test]
async fn a_card_named_like_a_column_is_no_header_and_a_new_card_is_not_done() {
    let gateway = Gateway::start("").await;
    let report =
        import(&gateway, "shop.csv", "Job,State,Who\nPaint,Done,Ann\nStatus,Open,Bob\nMow,Backlog,Ann\n", &[]).await;
    assert!(report.stdout.contains("Columns: Done 1, Open 1, Backlog 1"), "{}", report.stdout);
    let editor = gateway.editor(ANN, "editor").await;
    assert_eq!(
        editor.call("board_add_inbox", json!({ "board": "shop", "task": "Rake" })).await.ok()["column"],
        "Backlog"
    );
}

#[tokio::test]
async fn trellos_closed_lists_are_no_columns_and_take_no_open_lists_name() {
    let gateway = Gateway::start("").await;
    let lists = json!([
        { "id": "a", "name": "Done", "pos": 1, "closed": true }, { "id": "b", "name": "Sprint 1", "pos": 2, "closed": true },
        { "id": "c", "name": "Doing", "pos": 3 }, { "id": "d", "name": "Done", "pos": 4 },
    ]);
    let cards =
        ["a", "b", "d"].map(|list| json!({ "id": list, "idList": list, "name": list, "due": "2020-04-01T10:00:00Z" }));
    let editor = gateway.editor(ANN, "editor").await;
    let (report, _) =
        read(&gateway, &editor, "old.json", &json!({ "lists": lists, "cards": cards }).to_string(), &[]).await;
    for line in ["Cards: 1, and 2 archived", "Columns: Doing 0, Done 1\n", "Overdue by Due: 0"] {
        assert!(report.contains(line), "{report}");
    }
    let archived = super::ask(&editor, "list_tasks", json!({ "board": "old", "archived": true })).await;
    assert_eq!(archived["tasks"][1]["properties"]["Closed list"], "Sprint 1");
}
