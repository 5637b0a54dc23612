//! Claude Code's session log: a line for each message, or for each block of one.

use std::collections::HashSet;

use serde_json::Value;

use super::transcript::{Step, Transcript, element, spoken, texts};

/// Lines that are logged as the person's or the assistant's, though neither wrote them.
const UNSPOKEN: [&str; 4] = ["isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage"];
/// The same, in versions that do not flag them.
const NOTICES: [&str; 3] = [
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "Stop hook feedback:",
];

#[derive(Default)]
pub struct ClaudeCode {
    pub transcript: Transcript,
    /// A resumed session can repeat its earlier lines.
    seen: HashSet<String>,
}

impl ClaudeCode {
    /// False if the line is not of this format.
    pub fn read(&mut self, number: usize, line: &Value) -> bool {
        let is_ours = match line["type"].as_str() {
            Some("user" | "assistant") => !line["message"]["content"].is_null(),
            Some("summary") => line["leafUuid"].is_string(),
            Some(kind) => kind == "file-history-snapshot" || line["sessionId"].is_string(),
            None => false,
        };
        if is_ours && line["isSidechain"] != true && line["uuid"].as_str().is_none_or(|id| self.seen.insert(id.into()))
        {
            self.transcript.ran_in(line["cwd"].as_str().unwrap_or_default());
            self.transcript.steps.extend(steps(line).into_iter().map(|step| (number, step)));
        }
        is_ours
    }
}

fn steps(line: &Value) -> Vec<Step> {
    let (message, attachment) = (&line["message"], &line["attachment"]);
    if UNSPOKEN.iter().any(|flag| line[flag] == true) || message["model"] == "<synthetic>" {
        return Vec::new();
    }
    match line["type"].as_str() {
        Some("assistant") => {
            let mut steps = Vec::from_iter(texts(&message["content"]).into_iter().filter_map(spoken).map(Step::Reply));
            // Many versions leave `stop_reason` empty, even at the end of a turn.
            let is_working = message["stop_reason"] == "tool_use" || has_block(message, "tool_use") || steps.is_empty();
            steps.push(if is_working && message["stop_reason"] != "end_turn" { Step::Working } else { Step::Stopped });
            steps
        }
        Some("user") => Vec::from_iter(typed(line, &message["content"])),
        // What the person types during a turn is logged only like this.
        Some("attachment") if attachment["type"] == "queued_command" => {
            let is_prompt = attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt");
            Vec::from_iter(typed(attachment, &attachment["prompt"]).filter(|_| is_prompt))
        }
        _ => Vec::new(),
    }
}

fn has_block(message: &Value, kind: &str) -> bool {
    message["content"].as_array().is_some_and(|blocks| blocks.iter().any(|block| block["type"] == kind))
}

fn typed(record: &Value, content: &Value) -> Option<Step> {
    if record["origin"]["kind"].as_str().is_some_and(|kind| kind != "human") {
        return None;
    }
    let mut parts = Vec::from_iter(texts(content).into_iter().filter_map(spoken));
    let is_interruption = parts.extract_if(.., |part| part.starts_with("[Request interrupted by user")).count() > 0;
    parts.retain(|part| !NOTICES.iter().any(|notice| part.starts_with(notice)));
    let text = parts.join("\n\n");
    if text.starts_with("<command-") {
        let (name, arguments) = (element(&text, "command-name")?, element(&text, "command-args").unwrap_or_default());
        return Some(Step::Command(format!("{name} {arguments}").trim_end().into()));
    }
    if text.is_empty() { is_interruption.then_some(Step::Stopped) } else { Some(Step::Message(text)) }
}

#[cfg(test)]
mod tests {
    use super::super::conversation;

    const LOG: &str = r#"{"type":"summary","summary":"NOISE","leafUuid":"0"}
{"type":"user","isMeta":true,"cwd":"C:\\code\\shop","message":{"content":"NOISE"}}
{"type":"user","message":{"content":"<command-name>/model</command-name>\n<command-args></command-args>"}}
{"type":"user","message":{"content":"<local-command-stdout>NOISE</local-command-stdout>"}}
{"type":"user","uuid":"1","message":{"content":[{"type":"text","text":"<system-reminder>NOISE</system-reminder>"},{"type":"text","text":"Why is it slow?"}]}}
{"type":"assistant","message":{"content":[{"type":"thinking","thinking":"NOISE"}]}}
{"type":"assistant","message":{"stop_reason":"tool_use","content":[{"type":"text","text":"I will look."}]}}
{"type":"assistant","message":{"content":[{"type":"tool_use","input":{"text":"NOISE"}}]}}
{"type":"user","cwd":"/elsewhere","message":{"content":[{"type":"tool_result","content":"NOISE"}]}}
{"type":"user","isSidechain":true,"message":{"content":"NOISE"}}
{"type":"user","origin":{"kind":"task-notification"},"message":{"content":"NOISE"}}
{"type":"user","isCompactSummary":true,"message":{"content":"NOISE"}}
{"type":"assistant","message":{"stop_reason":null,"content":[{"type":"text","text":"An index is missing."}]}}
{"type":"assistant","message":{"model":"<synthetic>","content":[{"type":"text","text":"NOISE"}]}}
{"type":"user","uuid":"1","message":{"content":"Why is it slow?"}}
{"type":"user","message":{"content":"<command-message>review</command-message>\n<command-name>/review</command-name>\n<command-args>cart.rs</command-args>"}}
{"type":"assistant","message":{"content":[{"type":"tool_use"}]}}
{"type":"queue-operation","sessionId":"s","content":"Only the totals."}
{"type":"attachment","sessionId":"s","attachment":{"type":"queued_command","commandMode":"prompt","prompt":"Only the totals."}}
{"type":"attachment","sessionId":"s","attachment":{"type":"queued_command","commandMode":"task-notification","prompt":"NOISE"}}
{"type":"assistant","message":{"content":[{"type":"text","text":"They round twice."},{"type":"tool_use"}]}}
{"type":"user","message":{"content":[{"type":"text","text":"[Request interrupted by user for tool use]"}]}}"#;

    #[test]
    fn only_what_was_said_is_kept() {
        let reading = conversation(LOG).unwrap();
        let expected = [
            "## User\n\nWhy is it slow?\n\n## Assistant\n\nI will look.\n\nAn index is missing.\n",
            "## User\n\n/review cart.rs\n\nOnly the totals.\n\n## Assistant\n\nThey round twice.\n",
        ];
        assert_eq!(Vec::from_iter(reading.found.iter().map(|found| &found.content)), expected);
        assert_eq!(reading.found[1].tags, ["claude-code", "shop"]);
        assert!(reading.remarks.is_empty(), "{:?}", reading.remarks);
        assert_eq!(conversation(&LOG.replace('\n', "\r\n")).unwrap(), reading);
    }

    #[test]
    fn a_log_that_grows_changes_no_note() {
        let whole = conversation(LOG).unwrap().found;
        for (end, _) in LOG.match_indices('\n') {
            assert!(whole.starts_with(&conversation(&LOG[..end]).unwrap().found), "{}", &LOG[..end]);
        }
    }
}
