//! A person's message with the replies to it.

use std::sync::LazyLock;

use regex::Regex;

use super::transcript::Step;
use super::{one_line, pattern};

const TITLE_LIMIT: usize = 80;
/// A line that is longer than this is a paragraph.
const BRIEF_BYTES: usize = 200;

/// A message that only tells the assistant to go on.
static NUDGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\A(?:[\W_]|ok(?:ay)?|y(?:es|ep|eah)?|no?|sure|go(?: on| ahead)?|continue|keep going|proceed|next|do it|",
        r"retry|try again|please|thanks?(?: you)?|thx|good|great|nice|lgtm|hi|hello|\d\b|",
        r"[繼继][續续]|好的?|是的?|可以|[對对嗯吧啊請请]|[謝谢]{2}|收到|[沒没][問问][題题]|下一步|你好)*\z",
    ))
});

#[derive(Default)]
pub struct Exchange {
    pub line: usize,
    messages: Vec<String>,
    replies: Vec<String>,
    is_working: bool,
    /// A slash command that the assistant has not taken up.
    is_local: bool,
}

pub fn exchanges(steps: Vec<(usize, Step)>) -> Vec<Exchange> {
    let mut all: Vec<Exchange> = Vec::new();
    for (line, step) in steps {
        let is_local = matches!(step, Step::Command(_));
        match (step, all.last_mut()) {
            (Step::Message(text) | Step::Command(text), _) => {
                all.pop_if(|last| last.is_local);
                // Messages in a row share the reply that follows them.
                let unanswered = all.pop_if(|last| !is_local && last.replies.is_empty());
                let mut exchange = unanswered.unwrap_or(Exchange { line, is_local, ..Exchange::default() });
                add(&mut exchange.messages, text);
                all.push(exchange);
            }
            (Step::Reply(text), Some(last)) => {
                add(&mut last.replies, text);
                last.is_local = false;
            }
            (Step::Working, Some(last)) => (last.is_working, last.is_local) = (true, false),
            (Step::Stopped, Some(last)) => last.is_working = false,
            (_, None) => {}
        }
    }
    all.pop_if(|last| last.is_local);
    all
}

/// A text that is sent again, or logged again as it grows, replaces its earlier self.
fn add(texts: &mut Vec<String>, text: String) {
    texts.pop_if(|last| text.starts_with(last.as_str()));
    texts.push(text);
}

impl Exchange {
    pub fn is_answered(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn is_finished(&self) -> bool {
        self.is_answered() && !self.is_working
    }

    pub fn is_slight(&self) -> bool {
        let is_brief = matches!(&self.replies[..], [reply] if reply.len() <= BRIEF_BYTES && !reply.contains('\n'));
        is_brief && self.messages.iter().all(|message| NUDGE.is_match(message))
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.messages.iter_mut().chain(&mut self.replies)
    }

    /// Holds no time, place or neighbour, so the same exchange in another log is the same note.
    pub fn markdown(&self) -> String {
        format!("## User\n\n{}\n\n## Assistant\n\n{}\n", self.messages.join("\n\n"), self.replies.join("\n\n"))
    }

    /// "Continue" would name nothing, so the last reply stands in for it.
    pub fn title(&self) -> Option<String> {
        let text = self.messages.iter().find(|message| !NUDGE.is_match(message)).or(self.replies.last())?;
        let text = one_line(text.trim_start_matches(['#', '>']));
        let Some((end, _)) = text.char_indices().nth(TITLE_LIMIT) else {
            return Some(text).filter(|text| !text.is_empty());
        };
        let end = text[..end].rfind(' ').filter(|space| end - space < 20).unwrap_or(end);
        Some(format!("{}…", &text[..end]))
    }
}
