//! A server takes `a//b`, `a/./b` and `a/x/../b` for `a/b`. A condition must not depend on which was sent.

use std::collections::HashMap;

use cel::Value;

use super::{Condition, Unevaluable};
use crate::policy::Member;

impl Condition {
    /// Passes on `holds` if it is the same with every path in its plain form.
    pub(super) fn agrees_on_plain_paths(
        &self,
        member: &Member,
        arguments: &Value,
        holds: bool,
    ) -> Result<bool, Unevaluable> {
        let has_detour = self.reads.iter().any(|read| read.takes_value && read.finds(arguments, has_detour));
        // One that spells a path that way itself means to.
        let is_about_spelling = || self.texts.iter().any(|text| plain(text).is_some());
        match has_detour && !is_about_spelling() && self.program.test(member, with_plain_paths(arguments)) != Ok(holds)
        {
            true => Err(Unevaluable::PathSpelling),
            false => Ok(holds),
        }
    }
}

fn has_detour(value: &Value) -> bool {
    match value {
        Value::String(text) => plain(text).is_some(),
        Value::List(items) => items.iter().any(has_detour),
        Value::Map(members) => members.map.values().any(has_detour),
        _ => false,
    }
}

fn with_plain_paths(value: &Value) -> Value {
    match value {
        Value::String(text) if let Some(plain) = plain(text) => plain.into(),
        Value::List(items) => Vec::from_iter(items.iter().map(with_plain_paths)).into(),
        Value::Map(members) => {
            let members = members.map.iter().map(|(key, member)| (key.clone(), with_plain_paths(member)));
            HashMap::<_, _>::from_iter(members).into()
        }
        _ => value.clone(),
    }
}

/// `None` if it is plain already. A URL keeps its `://`.
fn plain(text: &str) -> Option<String> {
    if !(text.contains("//") || text.contains("./") || text.contains("/.")) {
        return None;
    }
    let scheme = text.find("://").filter(|at| !text[..*at].contains('/')).map_or(0, |at| at + "://".len());
    let (start, path) = text.split_at(scheme + usize::from(text[scheme..].starts_with('/')));
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
            ".." if !start.is_empty() => {}
            _ => kept.push(segment),
        }
    }
    let end = if path.ends_with('/') && !kept.is_empty() { "/" } else { "" };
    Some([start, &kept.join("/"), end].concat()).filter(|plain| plain != text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detours_are_taken_out_and_nothing_else() {
        for (text, expected) in [("./a//b/./", "a/b/"), ("/../a/x/../b", "/a/b"), ("file:///a//b", "file:///a/b")] {
            assert_eq!(plain(text).as_deref(), Some(expected));
        }
        for text in ["https://example.com/.well-known/", "https://", "../a", "a..b./c", ".", "/"] {
            assert_eq!(plain(text), None, "{text}");
        }
    }
}
