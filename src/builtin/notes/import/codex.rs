//! Codex's rollout: items in an envelope of `type` and `payload`, or bare in older files.
//!
//! Words are taken from the items alone. Events repeat them, in shapes that differ by version.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pattern;
use super::transcript::{Step, Transcript, element, spoken, texts};

/// Parts of a message that Codex wrote, and that have no element around them.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\A(?:# AGENTS\.md instructions|<INSTRUCTIONS>|<image(?: name=[^>]*)?>\z|</image>\z|",
        r"Another language model started to solve|You were originally given instructions from a user|",
        r"Warning: (?:apply_patch was requested|The maximum number of unified exec))",
    ))
});
/// The editor and the app put open files and selections before the request.
static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?ms)\A(?:# .*?^)?## My request(?: for Codex)?:\s*"));

#[derive(Default)]
pub struct Codex {
    pub transcript: Transcript,
    /// Another agent, not a person, is talking to this one.
    is_side_chain: bool,
}

impl Codex {
    /// False if the line is not of this format.
    pub fn read(&mut self, number: usize, line: &Value) -> bool {
        let payload = &line["payload"];
        let steps = match (line["type"].as_str().unwrap_or_default(), payload.is_object()) {
            ("session_meta" | "turn_context", true) => {
                self.is_side_chain |=
                    !payload["source"]["subagent"].is_null() || payload["thread_source"] == "subagent";
                self.transcript.ran_in(payload["cwd"].as_str().unwrap_or_default());
                Vec::new()
            }
            ("event_msg", true) => match payload["type"].as_str() {
                Some("task_complete" | "turn_complete" | "turn_aborted") => vec![Step::Stopped],
                _ => Vec::new(),
            },
            ("response_item", true) => self.item(payload),
            ("message", false) if line["role"].is_string() && line["content"].is_array() => self.item(line),
            ("reasoning" | "function_call" | "local_shell_call", false) => self.item(line),
            _ => return line["record_type"] == "state" || line["id"].is_string() && line.get("instructions").is_some(),
        };
        if !self.is_side_chain {
            self.transcript.steps.extend(steps.into_iter().map(|step| (number, step)));
        }
        true
    }

    fn item(&mut self, item: &Value) -> Vec<Step> {
        let parts = texts(&item["content"]);
        match (item["type"].as_str().unwrap_or_default(), item["role"].as_str()) {
            ("message", Some("assistant")) => {
                let then = if item["phase"] == "commentary" { Step::Working } else { Step::Stopped };
                parts.into_iter().filter_map(spoken).map(Step::Reply).chain([then]).collect()
            }
            ("message", Some("user")) => {
                // A bare rollout names its folder nowhere else.
                let folder = parts.iter().find_map(|part| element(element(part, "environment_context")?, "cwd"));
                self.transcript.ran_in(folder.unwrap_or_default());
                Vec::from_iter(typed(item, &parts).map(Step::Message))
            }
            (kind, _) if kind == "reasoning" || kind.ends_with("_call") => vec![Step::Working],
            _ => Vec::new(),
        }
    }
}

fn typed(item: &Value, parts: &[&str]) -> Option<String> {
    // Recent versions say where each part came from.
    let kinds = &item["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    let is_typed = |at: usize| kinds[at].as_str().is_none_or(|kind| kind == "unknown" || kind.starts_with("user."));
    let parts = parts.iter().enumerate().filter(|(at, _)| is_typed(*at)).filter_map(|(_, part)| spoken(part));
    let text = Vec::from_iter(parts.filter(|part| !NOTICE.is_match(part))).join("\n\n");
    Some(PREAMBLE.replace(&text, "").into_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::super::conversation;

    const NOTE: &str = "## User\n\nWhy is it slow?\n\n## Assistant\n\nI will look.\n\nAn index is missing.\n";
    const LOG: &str = r##"{"type":"session_meta","payload":{"cwd":"/code/shop/","source":"cli"}}
{"type":"response_item","payload":{"type":"message","role":"developer","content":[{"type":"input_text","text":"NOISE"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"# AGENTS.md instructions for /code\n\nNOISE"},{"type":"input_text","text":"<environment_context>NOISE</environment_context>"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"NOISE"}],"internal_chat_message_metadata_passthrough":{"content_item_kinds":["plugins.recommendations"]}}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"# Context from my IDE setup:\nNOISE\n## My request for Codex:\nWhy is it slow?"}]}}
{"type":"event_msg","payload":{"type":"user_message","message":"Why is it slow?"}}
{"type":"response_item","payload":{"type":"reasoning","content":[{"type":"text","text":"NOISE"}]}}
{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"AgentMessage","content":[{"type":"Text","text":"I will look."}]}}}
{"type":"response_item","payload":{"type":"message","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"I will look."}]}}
{"type":"response_item","payload":{"type":"function_call_output","output":"NOISE"}}
{"type":"compacted","payload":{"message":"NOISE"}}
{"type":"event_msg","payload":{"type":"agent_message","message":"An index is missing."}}
{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"An index is missing."}]}}"##;
    const BARE: &str = r#"{"id":"1","timestamp":"2025-08-01T00:00:00Z","instructions":"NOISE"}
{"record_type":"state"}
{"type":"message","role":"user","content":[{"type":"input_text","text":"<environment_context>\n<cwd>/code/shop</cwd>\n</environment_context>"}]}
{"type":"message","role":"user","content":[{"type":"input_text","text":"Why is it slow?"}]}
{"type":"message","role":"assistant","content":[{"type":"output_text","text":"I will look."}]}
{"type":"function_call","name":"shell","arguments":"NOISE"}
{"type":"message","role":"assistant","content":[{"type":"output_text","text":"An index is missing."}]}"#;

    #[test]
    fn both_formats_give_what_was_said_once() {
        let reading = conversation(LOG).unwrap();
        assert_eq!(Vec::from_iter(reading.found.iter().map(|found| &found.content)), [NOTE]);
        assert_eq!(reading.found[0].tags, ["codex", "shop"]);
        assert_eq!(conversation(BARE).unwrap(), reading);
    }

    #[test]
    fn a_turn_gives_nothing_until_it_ends() {
        for (end, _) in LOG.match_indices('\n') {
            assert_eq!(conversation(&LOG[..end]).unwrap().found, []);
        }
    }

    #[test]
    fn a_sub_agents_rollout_gives_nothing() {
        let reading = conversation(&LOG.replace(r#""cli""#, r#"{"subagent":"review"}"#)).unwrap();
        assert_eq!(reading.found, []);
        assert_eq!(reading.remarks, ["the log has no exchange between a person and the assistant"]);
    }
}
