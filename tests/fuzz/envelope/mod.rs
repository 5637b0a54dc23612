//! MCP's wire format. An input is the text of a message, and also that of a header.

mod edits;
mod headers;
mod messages;
mod redaction;
mod tree;
mod walk;

use postern::parsers::mcp;

use tree::Tree;

pub fn check(text: &str) {
    let (tree, is_json) = (Tree::parse(text), serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
    assert_eq!(mcp::json::parse_object(text).is_some(), is_json && text.trim_start().starts_with('{'));
    if tree.is_none() && is_json {
        // The only JSON that serde_json does not split is that with its reserved key.
        return assert!(mcp::json::check(text, u16::MAX).is_err());
    }
    messages::check(text, tree.as_ref());
    edits::check(text, tree.as_ref());
    headers::check_text(text);
    let Some(tree) = tree else { return walk::survives(text) };
    walk::check(text, &tree);
    // As at the endpoint, nothing further sees a duplicate key.
    if text.trim_start().starts_with('{') && mcp::json::check(text, 128).is_ok() {
        headers::check_mirrored(&tree);
        redaction::check(text, &tree);
    }
}
