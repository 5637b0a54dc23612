//! MCP's wire format. An input is the text of a message, and also that of a header.

#![cfg_attr(feature = "engine", no_main)]

#[path = "../../../../src/crypto/detect.rs"]
mod detect;
mod edits;
#[path = "../entry.rs"]
mod entry;
#[path = "../hashing.rs"]
mod hashing;
mod headers;
#[allow(dead_code)]
mod mcp;
mod messages;
#[allow(dead_code)]
#[path = "../../../../src/audit/redact.rs"]
mod redact;
mod redaction;
#[allow(dead_code)]
#[path = "../../../../src/util/text.rs"]
mod text;
mod tree;
mod walk;

mod util {
    pub(crate) use crate::text;
}

mod crypto {
    pub use crate::detect::{MASK, masked};
    pub use crate::hashing::*;
}

#[cfg(not(feature = "engine"))]
use entry::main;
use tree::Tree;

fn check(text: &str) {
    let tree = Tree::parse(text);
    if tree.is_none() && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        // The only JSON that serde_json does not split is that with its reserved key.
        return assert!(mcp::json::check(text, u16::MAX).is_err());
    }
    messages::check(text, tree.as_ref());
    edits::check(text, tree.as_ref());
    headers::check_text(text);
    let Some(tree) = tree else { return walk::durability(text) };
    walk::check(text, &tree);
    // As at the endpoint, nothing further sees a duplicate key.
    if text.trim_start().starts_with('{') && mcp::json::check(text, 128).is_ok() {
        headers::check_mirrored(&tree);
        redaction::check(text, &tree);
    }
}
