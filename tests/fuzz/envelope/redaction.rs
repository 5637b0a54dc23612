//! Redaction takes secrets out, changes nothing else, and gives JSON of a bounded size.

use postern::parsers::{redact, redact_refused};

use super::tree::{Tree, string};

const SECRET: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";

pub fn check(text: &str, tree: &Tree) {
    let kept = redact(text, true);
    only_secrets_differ(tree, &Tree::parse(&kept).unwrap());
    assert_eq!(redact(text, false), kept, "a short value was cut");
    // The limits are far above an input's size, so an input can ask to be padded.
    if let Some(count) = tree.get("pad").and_then(|count| count.text.parse().ok()) {
        stays_bounded(tree, count);
    }
}

fn only_secrets_differ(before: &Tree, after: &Tree) {
    if let Some(text) = after.string() {
        assert!(
            before.text == after.text || before.is('"') && (text.contains("[redacted]") || text.contains("[cut: "))
        );
        assert!(!text.contains(&format!(" {SECRET}")));
    } else if before.is_scalar() {
        assert_eq!(before.text, after.text);
    } else {
        let shape = |tree: &Tree| (tree.is('{'), tree.keys.concat(), tree.children.len());
        assert_eq!(shape(before), shape(after));
        for (place, (old, new)) in before.children.iter().zip(&after.children).enumerate() {
            let key = before.keys.get(place).map(|key| string(key).to_ascii_lowercase());
            let is_hidden = key.is_some() && new.text == r#""[redacted]""#;
            assert!(is_hidden || !key.is_some_and(|key| key.ends_with("password") || key.ends_with("api_key")));
            if !is_hidden {
                only_secrets_differ(old, new);
            }
        }
    }
}

fn stays_bounded(tree: &Tree, count: u8) {
    let (count, own) = (usize::from(count), tree.text);
    let long = serde_json::json!(format!("{}{own} {SECRET} {own}", "世".repeat(2731 - count)));
    let copies = String::from_iter((0..count).map(|nth| format!(r#""{nth}":{own},"#)));
    let list = vec![own; count / 4].join(",");
    let sent = format!(r#"{{"long":{long},"list":[{list}],{copies}"last":7}}"#);
    for (kept, limit) in [(redact_refused(&sent), 4 << 10), (redact(&sent, false), 128 << 10)] {
        assert!(!kept.contains(&SECRET[..12]) || own.contains(&SECRET[..12]));
        assert!(kept.len() <= limit && kept.starts_with('{'));
        serde_json::from_str::<serde::de::IgnoredAny>(&kept).unwrap();
    }
}
