//! A conversation log, as a note for each exchange.

use std::collections::HashSet;

use serde_json::Value;

use super::claude_code::ClaudeCode;
use super::codex::Codex;
use super::exchange::exchanges;
use super::transcript::Transcript;
use super::{Found, Reading};
use crate::crypto::masked;

pub fn conversation(text: &str) -> Result<Reading, String> {
    let (mut claude_code, mut codex) = (ClaudeCode::default(), Codex::default());
    let (mut is_log, mut damaged) = (false, Vec::new());
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        match serde_json::from_str(line) {
            Ok(line @ Value::Object(_)) => is_log |= codex.read(number, &line) || claude_code.read(number, &line),
            _ => damaged.push(number),
        }
    }
    if !is_log {
        let cause = if text.trim().is_empty() { "the file is empty" } else { "no line is in either format" };
        return Err(format!("not a Claude Code or Codex conversation log: {cause}"));
    }
    let mut reading = Reading::default();
    reading.remark(&damaged, "skipped as damaged or cut off");
    if claude_code.transcript.steps.is_empty() && codex.transcript.steps.is_empty() {
        reading.remarks.push("the log has no exchange between a person and the assistant".into());
    }
    add_notes(&mut reading, "claude-code", claude_code.transcript);
    add_notes(&mut reading, "codex", codex.transcript);
    Ok(reading)
}

fn add_notes(reading: &mut Reading, program: &str, transcript: Transcript) {
    let tags =
        Vec::from_iter([program.to_owned()].into_iter().chain(transcript.project.filter(|name| name != program)));
    let mut exchanges = exchanges(transcript.steps);
    // Saved now, it would be saved again once it has grown.
    let unfinished = exchanges.pop_if(|last| !last.is_finished()).map(|last| last.line);
    let (mut seen, mut slight, mut with_secrets, mut secrets) = (HashSet::new(), Vec::new(), Vec::new(), 0);
    for mut exchange in exchanges {
        if !exchange.is_answered() || exchange.is_slight() {
            slight.push(exchange.line);
            continue;
        }
        let mut count = 0;
        for text in exchange.texts_mut() {
            let (clean, found) = masked(text);
            (*text, count) = (clean.into_owned(), count + found);
        }
        let content = exchange.markdown();
        if seen.insert(content.clone()) {
            secrets += count;
            with_secrets.extend((count > 0).then_some(exchange.line));
            reading.found.push(Found { content, is_url: false, title: exchange.title(), tags: tags.clone() });
        }
    }
    reading.remark(&slight, "skipped an exchange with no substance");
    reading.remark(unfinished.as_slice(), "held back the last exchange, which has no finished reply yet");
    reading.remark(&with_secrets, &format!("masked {secrets} secret{}", if secrets == 1 { "" } else { "s" }));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The person and the assistant take turns.
    fn log(texts: &[&str]) -> String {
        let line = |(kind, text)| format!("{}\n", json!({ "type": kind, "message": { "content": text } }));
        ["user", "assistant"].iter().cycle().zip(texts).map(line).collect()
    }

    fn titles(reading: &Reading) -> Vec<&str> {
        reading.found.iter().filter_map(|found| found.title.as_deref()).collect()
    }

    #[test]
    fn a_nudge_is_kept_only_for_a_full_reply() {
        let texts = [
            "OK, continue.",
            "Done.",
            "好，繼續",
            "完成。",
            "continue",
            "Causes:\n- locks",
            "Which port?",
            "8080",
            "And?",
        ];
        let reading = conversation(&log(&texts)).unwrap();
        assert_eq!(titles(&reading), ["Causes: - locks", "Which port?"]);
        let held = "line 9: held back the last exchange, which has no finished reply yet";
        assert_eq!(reading.remarks, ["lines 1, 3: skipped an exchange with no substance", held]);
    }

    #[test]
    fn a_note_does_not_depend_on_the_exchanges_around_it() {
        let whole = conversation(&log(&["First?", "A.", "Second?", "B.", "ok", "Done.", "First?", "A."])).unwrap();
        assert_eq!(whole.found[1..], conversation(&log(&["Second?", "B."])).unwrap().found);
    }

    #[test]
    fn a_long_title_is_cut_between_words_or_characters() {
        let reading = conversation(&log(&[&"sixsix ".repeat(30), "A.", &"長".repeat(99), "B."])).unwrap();
        assert_eq!(titles(&reading), [format!("{}…", ["sixsix"; 11].join(" ")), format!("{}…", "長".repeat(80))]);
    }

    #[test]
    fn secrets_are_masked_in_the_title_too_and_counted() {
        let reading = conversation(&log(&["Is API_KEY=abc right?", "Use redis://:pw@cache."])).unwrap();
        assert_eq!(titles(&reading), ["Is API_KEY=[redacted] right?"]);
        assert!(reading.found[0].content.ends_with("redis://:[redacted]@cache.\n"));
        assert_eq!(reading.remarks, ["line 1: masked 2 secrets"]);
    }

    #[test]
    fn damaged_lines_are_remarked_and_the_rest_is_read() {
        let reading = conversation(&format!("\0\0\n\n{}{{\"type\":\"us", log(&["Why?", "Because."]))).unwrap();
        assert_eq!(titles(&reading), ["Why?"]);
        assert_eq!(reading.remarks, ["lines 1, 5: skipped as damaged or cut off"]);
    }

    #[test]
    fn another_kind_of_file_is_an_error() {
        for text in ["", "# Notes", "[1]", r#"{"type":"user","name":"a"}"#, r#"{"role":"user","content":"hi"}"#] {
            assert!(conversation(text).unwrap_err().starts_with("not a Claude Code or Codex conversation log"));
        }
    }
}
