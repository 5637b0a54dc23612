//! CSV as each tool writes it. The files are made up, in the shapes of real exports.

use super::import::{import, read};
use super::*;

async fn start() -> (Gateway, Editor) {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(ANN, "editor").await;
    (gateway, editor)
}

fn has(report: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| report.contains(part)), "{parts:?} in {report}");
}

#[tokio::test]
async fn the_separator_is_the_one_that_cuts_the_header() {
    let (gateway, editor) = start().await;
    let files = [
        ("Name,Status,Notes\nPaint,Todo,\"Sizes:\na|b\nc|d\ne|f\"\n", json!(["Paint"])),
        ("Job,Where\nPaint,\"a;b;c\nd;e;f\ng;h;i\nj;k;l\"\n", json!(["Paint"])),
        ("Name,Status\na|b\nc|d\ne|f\n", json!(["a|b", "c|d", "e|f"])),
        ("Name\nMilk, eggs\nSalt, oil\n", json!(["Milk, eggs", "Salt, oil"])),
        ("Saved on May 2, 2026\nName;Status;Cost\nPaint, red;Todo;1,5\n", json!(["Paint, red"])),
    ];
    for (nth, (file, titles)) in files.into_iter().enumerate() {
        assert_eq!(
            each(&read(&gateway, &editor, &format!("f{nth}.csv"), file, &[]).await.1, "title"),
            titles,
            "{file}"
        );
    }
}

#[tokio::test]
async fn titles_come_from_the_first_column_that_can_hold_them_or_the_one_that_is_named() {
    let (gateway, editor) = start().await;
    let files: [(&str, &[&str]); 13] = [
        ("Project,Status,Notes\nPaint,Todo,call Bob", &[]),
        ("Name,Status,Notes\nPaint,Todo,x\n,Todo,y y\n,Done,z z", &[]),
        ("Assigned,Task,Status\nAnn,Paint,Todo", &[]),
        ("Task,Notes,Status\nPaint,a,Todo\nPaint,b,Todo\nPaint,c,Todo\nPaint,d,Todo", &[]),
        ("Name,Section,Progress\nPaint,Kitchen,Todo", &[]),
        ("Project name,Status,Summary\nPaint,Todo,A long story", &[]),
        ("Bug,Status,Priority,Summary\nPaint,Todo,High,", &[]),
        ("專案名稱,狀態,負責人,任務\nPaint,Todo,小明,買漆", &[]),
        ("ID,Team,Title,Status\nA-1,Web,Paint,Todo", &[]),
        ("Issue Type,Issue key,Project name,Summary,Status\nBug,A-1,Shed,Paint,Todo", &[]),
        ("Task ID,Name,Section/Column,Status\n1212777918659209,Paint,Todo,At risk", &[]),
        ("Sache,Lage\nPaint,Todo", &[]),
        ("Name,Status,Job,Phase\nAnn,Away,Paint,Todo", &["--title", "job", "--status", "Phase"]),
    ];
    for (nth, (file, flags)) in files.into_iter().enumerate() {
        let (_, cards) = read(&gateway, &editor, &format!("f{nth}.csv"), file, flags).await;
        assert_eq!([&cards[0]["title"], &cards[0]["column"]], ["Paint", "Todo"], "{file}");
    }
    let open = import(&gateway, "open.csv", "Company,Status,Title\nAcme,Lead,Buyer", &["--dry-run"]).await;
    has(&open.stdout, &["Would import", "\"Company\" might hold them", "--title"]);
    has(&import(&gateway, "open.csv", "Name,Status\nA,B", &["--title", "Nmae"]).await.stderr, &["Name, Status"]);
}

#[tokio::test]
async fn only_unfinished_cards_are_overdue_as_each_tool_and_language_marks_them() {
    let (gateway, editor) = start().await;
    let linear = "Tue May 14 2024 00:00:00 GMT+0000 (GMT)";
    let files = [
        "Summary,Issue key,Status,Last Viewed,Due date,Status Category,Labels,Labels\n\
         Late,A-1,Open,01/Jan/24 9:00 AM,14/May/24 12:00 AM,To Do,a,b\nOver,A-2,Live,,14/May/24 12:00 AM,Done,,"
            .into(),
        format!(
            "ID,Title,Status,Completed,Archived,Due Date\nA-1,Late,Todo,,,{linear}\nA-2,Over,Merged,{linear},,{linear}\nA-3,Gone,Todo,,{linear},{linear}"
        ),
        "Task ID,Completed At,Name,Section/Column,Due Date\n1,,Late,Q2,2024-05-14\n2,2024-05-01,Over,Q2,2024-05-14"
            .into(),
        "Nom,Statut,Échéance\nLate,En cours,14 mai 2024\nOver,Terminé,14 mai 2024".into(),
        "Name,Status,Fällig\nLate,In Bearbeitung,14. Mai 2024\nOver,Erledigt,14. Mai 2024".into(),
        "Nombre,Estado,Fecha límite\nLate,En curso,14 de mayo de 2024\nOver,Listo,14 de mayo de 2024".into(),
        "이름,상태,마감일\nLate,진행 중,2024년 5월 14일\nOver,완료,2024년 5월 14일".into(),
        "Task,Done,Paid on,Date\nLate,,2020-01-01,2024-05-14\nOver,x,,2024-05-14".into(),
        "Task,Status,% Complete,Due\nLate,1. Todo,50%,2024-05-14\nOver,1. Todo,100%,2024-05-14\nPast,3. Done (Q1),,2024-05-14".into(),
        String::from("名前,期日,完了\nLate,2024年5月14日,いいえ\nOver,2024年5月14日,はい"),
    ];
    for (nth, file) in files.iter().enumerate() {
        read(&gateway, &editor, &format!("f{nth}.csv"), file, &[]).await;
        let overdue =
            &ask(&editor, "check_freshness", json!({ "board": format!("f{nth}") })).await["boards"][0]["overdue"];
        assert_eq!([each(overdue, "title"), each(overdue, "due")], [json!(["Late"]), json!(["2024-05-14"])], "{file}");
    }
    assert_eq!(
        ask(&editor, "fetch", json!({ "board": "f0", "id": "1" })).await["properties"]["Labels"],
        json!(["a", "b"])
    );
}

#[tokio::test]
async fn amounts_are_numbers_and_the_report_names_each_column_that_nearly_had_a_type() {
    let (gateway, editor) = start().await;
    let file = "Name,Price,Preis,Share,Part,Open,Mixed,Due,Points\n\
        A,\"$1,200.50\",\"1\u{202f}200,50\u{a0}€\",90\u{a0}%,0.6666666666666666,1.234,$5,May 2,1\nB,-$3,4 €,\"12,5 %\",1,2.345,€5,May 3,lots";
    let (report, cards) = read(&gateway, &editor, "a.csv", file, &[]).await;
    let values = ["Price", "Preis", "Share", "Part", "Open"].map(|name| &cards[0]["properties"][name]);
    assert_eq!(json!(values), json!([1200.5, 1200.5, 0.9, 0.6666666666666666, "1.234"]));
    has(
        &report,
        &[
            "\"Open\" stays text",
            "--decimal-mark",
            "\"Mixed\" stays text",
            "\"Due\" stays text",
            "\"Points\" stays text",
        ],
    );
    assert_eq!(
        read(&gateway, &editor, "b.csv", file, &["--decimal-mark", "comma"]).await.1[0]["properties"]["Open"],
        1234
    );
}

#[tokio::test]
async fn a_column_has_its_usual_spelling_and_hundreds_of_empty_ones_do_no_harm() {
    let (gateway, editor) = start().await;
    let unused = String::from_iter((0..300).map(|n| format!(",Custom field {n}")));
    let file = format!("Name,Status{unused}\nFirst,DONE\n{}", "Next,Done\n".repeat(14));
    has(&read(&gateway, &editor, "a.csv", &file, &[]).await.0, &["Columns: Done 15\n", "Empty columns left out"]);
}

#[tokio::test]
async fn a_price_or_a_short_date_is_never_guessed() {
    let (gateway, editor) = start().await;
    let file = "Name,Harga,Prijs,Created,Due\nA,Rp 150.000,€1.500,25/03/2020,03/04/2020";
    let values = read(&gateway, &editor, "a.csv", file, &[]).await.1[0]["properties"].clone();
    assert_eq!(
        json!([values["Harga"], values["Prijs"], values["Due"]["start"]]),
        json!([150_000, "€1.500", "2020-04-03"])
    );
    let file = "名前,期限\nA,26/03/15";
    has(&import(&gateway, "b.csv", file, &[]).await.stderr, &["ambiguous", "ymd"]);
    assert_eq!(
        read(&gateway, &editor, "b.csv", file, &["--date-order", "ymd"]).await.1[0]["properties"]["期限"]["start"],
        "2026-03-15"
    );
}
