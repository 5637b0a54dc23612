//! Inside the child process: a page's HTML in, and its main text out.

use std::io;

use nix::sys::resource::{Resource, setrlimit};
use regex::Captures;
use trafilatura::Options;

use super::{Page, spacing};
use crate::util::text::pattern;

const MAX_MEMORY: u64 = 1 << 30;
/// The gateway kills it sooner. This is for one that outlives the gateway.
const MAX_SECONDS: u64 = 30;

pub fn serve() -> io::Result<()> {
    for (resource, limit) in
        [(Resource::RLIMIT_DATA, MAX_MEMORY), (Resource::RLIMIT_CPU, MAX_SECONDS), (Resource::RLIMIT_CORE, 0)]
    {
        // It fails where a limit is lower already.
        let _ = setrlimit(resource, limit, limit);
    }
    let options = Options::default().with_fallback(true).with_exclude_comments(true);
    let html = io::read_to_string(io::stdin())?;
    let mut found = trafilatura::extract(&spacing::with_gaps(&html), &options).unwrap_or_default();
    found.content_html = with_code_blocks(&found.content_html);
    let text = if is_stand_in(&html, spacing::with_spaces(&found.content_text).trim()) {
        String::new()
    } else {
        plainer(&spacing::with_spaces(&found.content_markdown()))
    };
    let page = Page { text, title: spacing::with_spaces(&found.metadata.title) };
    Ok(serde_json::to_writer(io::stdout().lock(), &page)?)
}

/// The extraction leaves a block of code as a bare `<code>`, whose lines Markdown would join.
fn with_code_blocks(html: &str) -> String {
    let block = |found: &Captures| match found.get(1) {
        Some(code) if code.as_str().trim().contains('\n') => format!("<pre>{}</pre>", &found[0]),
        _ => found[0].to_owned(),
    };
    pattern(r"(?s)<pre\b.*?</pre>|<code\b[^>]*>(.*?)</code>").replace_all(html, block).into_owned()
}

/// An underscore within a word needs no escape, and a name with one is searched for and copied.
fn plainer(markdown: &str) -> String {
    let unescaped =
        |found: &Captures| if found.get(1).is_some() { found[0].replace('\\', "") } else { found[0].to_owned() };
    pattern(r"(?s)```.*?```|`[^`\n]*`|([[:alnum:]]+(?:\\_[[:alnum:]]+)+)").replace_all(markdown, unescaped).into_owned()
}

/// A few words that stand in for the page: of a script that draws it, a redirect, or a sign-in form.
fn is_stand_in(html: &str, text: &str) -> bool {
    let has = |literal| pattern(literal).is_match(html);
    let needs_script = has(r"(?i)<script\b") && (text.len() < 20 || text.to_lowercase().contains("javascript"));
    text.len() < 300 && (needs_script || has(r#"(?i)type\s*=\s*["']?password|http-equiv\s*=\s*["']?refresh"#))
}
