//! What happened in a conversation, in terms that both log formats share.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{pattern, with_lf};

/// Elements that the programs write into a message.
const INJECTED: [&str; 29] = [
    // Claude Code
    "system-reminder",
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
    "bash-input",
    "bash-stdout",
    "bash-stderr",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "task-notification",
    "teammate-message",
    "agent-message",
    "cross-session-message",
    "user-prompt-submit-hook",
    // Codex
    "environment_context",
    "user_instructions",
    "user_shell_command",
    "user_action",
    "skill",
    "turn_aborted",
    "subagent_notification",
    "recommended_plugins",
    "goal_context",
    "codex_internal_context",
    "hook_prompt",
    "in-app-browser-context",
    "external_codex_apps_open_page",
    "oai-mem-citation",
];

/// They start a line. One that is named within a sentence is being talked about.
static ELEMENTS: LazyLock<Regex> = LazyLock::new(|| {
    let elements = INJECTED.map(|name| format!(r"<{name}(?: [^>]*)?>.*?</{name}>")).join("|");
    pattern(&format!(r"(?ms)^[ \t]*(?:(?:{elements})\s*)+"))
});

pub enum Step {
    Message(String),
    /// A slash command, which the program may answer without the assistant.
    Command(String),
    Reply(String),
    /// The assistant has more to say: it thinks, or uses a tool.
    Working,
    Stopped,
}

#[derive(Default)]
pub struct Transcript {
    /// Each with its line.
    pub steps: Vec<(usize, Step)>,
    pub project: Option<String>,
}

impl Transcript {
    /// The first folder counts, because later ones are wherever the assistant went.
    pub fn ran_in(&mut self, path: &str) {
        if self.project.is_none() {
            self.project = path.trim().rsplit(['/', '\\']).find(|name| !name.is_empty()).map(str::to_owned);
        }
    }
}

/// What is left of a text without the context that was put into it.
pub fn spoken(text: &str) -> Option<String> {
    Some(ELEMENTS.replace_all(&with_lf(text), "").trim().to_owned()).filter(|text| !text.is_empty())
}

/// The parts of a message's content. Those that are not text are empty.
pub fn texts(content: &Value) -> Vec<&str> {
    fn text(block: &Value) -> Option<&str> {
        matches!(block["type"].as_str()?, "text" | "input_text" | "output_text").then(|| block["text"].as_str())?
    }
    match content {
        Value::Array(blocks) => blocks.iter().map(|block| text(block).unwrap_or_default()).collect(),
        _ => Vec::from_iter(content.as_str()),
    }
}

/// The text inside the first element of that name.
pub fn element<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn injected_elements_go_and_the_persons_own_stay() {
        let text = "<ide_selection>a\nb</ide_selection>Why?\r\n<system-reminder>c</system-reminder>";
        assert_eq!(spoken(text).unwrap(), "Why?");
        assert_eq!(spoken("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"), None);
        for text in ["<div>a</div>", "What is `<skill>a</skill>` for?"] {
            assert_eq!(spoken(text).unwrap(), text);
        }
    }
}
