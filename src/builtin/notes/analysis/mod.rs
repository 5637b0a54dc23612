//! A note's summary, conclusions and tags.

mod extractive;
mod llm;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

pub use llm::Llm;

use super::Note;
use super::memory::Snippet;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Analysis {
    pub summary: Option<String>,
    pub conclusions: Vec<String>,
    pub tags: Vec<String>,
    /// The language model that wrote these. Without one they are the note's own words.
    pub model: Option<String>,
    /// Why that model did not.
    pub problem: Option<String>,
}

impl Note {
    pub fn code_snippets(&self) -> Vec<Snippet> {
        if let Some(lesson) = &self.lesson {
            return lesson.all(|memory| &memory.code_snippets).into_iter().cloned().collect();
        }
        let (mut snippets, mut open) = (Vec::new(), None);
        for event in Parser::new(&self.content) {
            match (event, &mut open) {
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                    let language = info.split_whitespace().next().unwrap_or_default().into();
                    open = Some(Snippet { language, code: String::new(), description: String::new() });
                }
                (Event::Text(code), Some(snippet)) => snippet.code.push_str(&code),
                (Event::End(TagEnd::CodeBlock), _) => snippets.extend(open.take()),
                _ => {}
            }
        }
        snippets
    }
}
