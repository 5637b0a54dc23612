//! Snapshots of what other programs rely on. After an intended change, run these with `UPDATE_SNAPSHOTS=1`.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::*;

fn assert_snapshot(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/contract").join(name);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(&path).unwrap();
    for (number, (expected, actual)) in (1..).zip(expected.lines().zip(actual.lines())) {
        assert_eq!(expected, actual, "{name}, line {number}");
    }
    assert_eq!(expected.len(), actual.len(), "{name} ends elsewhere");
}

/// One entry a line, so that a diff names what changed.
fn lines(entries: impl IntoIterator<Item = Value>) -> String {
    entries.into_iter().map(|entry| format!("{entry}\n")).collect()
}

#[tokio::test]
async fn the_built_in_tools() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(ANN, "editor").await;
    for era in ERAS {
        let list = editor.in_era(era).request("tools/list", json!({})).await;
        assert_snapshot("tools.jsonl", &lines(list.result()["tools"].as_array().unwrap().clone()));
    }
}

#[tokio::test]
async fn the_admin_api() {
    let gateway = Gateway::start("").await;
    let document = Answer::to(http().get(format!("{}/api/v1/openapi.json", gateway.url))).await;
    let entries = ["/paths", "/components/schemas", "/components/securitySchemes"].into_iter().flat_map(|part| {
        let members = document.json().pointer(part).unwrap().as_object().unwrap();
        members.iter().map(|(name, definition)| json!({ name: definition }))
    });
    assert_snapshot("openapi.jsonl", &lines(entries));
}

#[tokio::test]
async fn the_help_of_every_command() {
    let gateway = Gateway::stopped("").await;
    let (mut all, mut left) = (String::new(), vec![Vec::<String>::new()]);
    while let Some(command) = left.pop() {
        let help = gateway.run(&Vec::from_iter(command.iter().map(String::as_str).chain(["--help"]))).await;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        left.extend(Vec::from_iter(names).into_iter().rev().map(|name| [&command[..], &[name.into()]].concat()));
        all += &format!("{help}\n\n----\n\n");
    }
    assert_snapshot("help.txt", &all);
}
