use serde::Deserialize;
use serde_json::{Value, json};

use super::{Verdict, judge};
use crate::builtin::notes::memory::Memory;

const LESSON: &str = "Cron runs with a bare PATH, so the backup script cannot find pg_dump. Use the absolute path.";

#[derive(Deserialize)]
struct Example {
    accept: bool,
    kind: String,
    memory: Memory,
}

/// The share of the examples, one to a line, on which the gate agrees with the label. Prints the others.
fn accuracy(jsonl: &str) -> f64 {
    let lines = jsonl.lines().filter(|line| !line.trim().is_empty());
    let examples = Vec::from_iter(lines.map(|line| serde_json::from_str::<Example>(line).unwrap()));
    let mut right = 0;
    for Example { accept, kind, memory } in &examples {
        let reasons = judge(memory).reasons;
        if reasons.is_empty() == *accept {
            right += 1;
        } else {
            println!("{kind}, labelled accept={accept}: {:?} {:?} {reasons:?}", memory.title, memory.summary);
        }
    }
    println!("right on {right} of {}", examples.len());
    f64::from(right) / examples.len() as f64
}

fn verdict(mut fields: Value) -> Verdict {
    fields["outcome_type"] = json!("fix");
    judge(&serde_json::from_value(fields).unwrap())
}

fn assert_reason(fields: Value, wanted: &str) {
    let Verdict { reasons, warnings } = verdict(fields.clone());
    assert!(matches!(&reasons[..], [reason] if reason.contains(wanted)), "{fields}: {reasons:?}");
    assert!(warnings.is_empty());
}

#[test]
fn agrees_with_the_model_labelled_tuning_set() {
    assert!(accuracy(include_str!("../../../../tests/data/memories/tuning.jsonl")) >= 0.95);
}

#[test]
fn names_what_is_wrong_in_each_script() {
    let cases = [
        ("placeholder", ["TODO", "待補充", "ｎ／ａ"]),
        ("progress log", ["Today I looked at the parser.", "今天檢查了解析器。", "今天检查了解析器。"]),
        ("status report", ["All tests pass, PR merged.", "測試全部通過，已合併。", "测试全部通过，已合并。"]),
        ("version check", ["node is v20.1", "Node 版本為 20.1", "Node 版本为 20.1"]),
        ("a plan", ["Next we will port the parser.", "預計移植解析器。", "预计移植解析器。"]),
        ("general advice", ["Follow best practices.", "要遵循最佳實踐。", "要遵循最佳实践。"]),
    ];
    for (wanted, summaries) in cases {
        for summary in summaries {
            assert_reason(json!({ "summary": summary }), wanted);
        }
    }
}

#[test]
fn turns_away_a_good_lesson_under_a_vague_title() {
    for title in ["Bug fix", "Notes", "修復問題", "修复问题", "TBD"] {
        assert_reason(json!({ "title": title, "summary": LESSON }), "The title");
    }
}

#[test]
fn warns_of_each_missing_part_of_a_fix() {
    let Verdict { reasons, warnings } = verdict(json!({ "title": " ", "summary": LESSON }));
    assert!(reasons.is_empty(), "{reasons:?}");
    for wanted in ["no title", "root_cause", "resolution", "error_signatures"] {
        assert!(warnings.iter().any(|warning| warning.contains(wanted)), "{wanted}: {warnings:?}");
    }
    let Verdict { reasons, warnings } = verdict(json!({
        "title": "Cron cannot find pg_dump",
        "summary": LESSON,
        "root_cause": "Cron does not source the login profile.",
        "resolution": "Call /usr/local/bin/pg_dump.",
        "error_signatures": ["pg_dump: command not found"],
    }));
    assert!(reasons.is_empty() && warnings.is_empty(), "{reasons:?} {warnings:?}");
}

#[test]
fn turns_away_long_repetition() {
    for unit in ["a", "1.", "test ", "tests x ", "的", "\u{301}", "a, ", "\n", "İ𠀀", "Use it because it fails. "] {
        let text = unit.repeat(100_000 / unit.len());
        assert!(!verdict(json!({ "summary": text })).reasons.is_empty(), "{unit:?}");
    }
}

/// These were written apart from the gate and its tuning set. Never tune on them.
#[test]
fn it_is_right_on_nine_in_ten_of_the_held_out_memories() {
    assert!(accuracy(include_str!("../../../../tests/data/memories/held-out.jsonl")) >= 0.9);
}
