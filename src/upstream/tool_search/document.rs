//! What a tool is found by.

use heck::ToSnakeCase;

use crate::mcp::Object;
use crate::search::PASSAGE;
use crate::search::terms::{Term, Tokenizer, counted};
use crate::upstream::Tool;
use crate::util::text::{one_line, shortened};

/// In bytes. What follows is mostly usage notes, which would make a tool match everything.
const LONGEST_PART: usize = 2000;

/// A word from the arguments counts once, however often it is there.
pub fn terms(tokenizer: &mut Tokenizer, tool: &Tool, description: &str) -> Vec<(Term, usize)> {
    let mut terms = tokenizer.without_fillers(&format!("{} {}", tool.own_name, shortened(description, LONGEST_PART)));
    let rest = format!("{} {:.200} {}", tool.upstream, tool.title(), shortened(&arguments(tool), LONGEST_PART));
    terms.extend(counted(tokenizer.without_fillers(&rest)).into_iter().map(|(term, _)| term));
    counted(terms)
}

/// Its name and first sentence. Scored apart, they let a plain tool with many arguments beat its obscure relatives.
pub fn head(tokenizer: &mut Tokenizer, tool: &Tool, description: &str) -> Vec<(Term, usize)> {
    let line = description.trim_start().split(['\n', '。']).next().unwrap_or_default();
    let sentence = line.split(". ").next().unwrap_or_default();
    counted(tokenizer.without_fillers(&format!("{} {sentence:.200}", tool.own_name)))
}

/// What the embedding model reads.
pub fn passage(tool: &Tool, description: &str) -> String {
    let name = format!("{} {}", tool.upstream, tool.own_name).to_snake_case().replace('_', " ");
    shortened(&one_line(&format!("{name}: {}", shortened(description, LONGEST_PART))), PASSAGE)
}

fn arguments(tool: &Tool) -> String {
    let properties = Object::open(tool.listed_input()).and_then(|schema| schema.object("properties"));
    let described = |(name, schema): (&str, &str)| {
        format!("{name} {} ", Object::open(schema).unwrap_or_default().text("description").unwrap_or_default())
    };
    properties.unwrap_or_default().iter().map(described).collect()
}
