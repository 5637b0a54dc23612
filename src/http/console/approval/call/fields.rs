//! A call's arguments as a flat list, so that text deep inside them is still read as text.

use crate::mcp::{Object, json};

const MAX_FIELDS: usize = 500;
const MAX_DEPTH: usize = 6;

#[derive(PartialEq)]
pub struct Field {
    /// As in `edits[0].oldText`.
    pub path: String,
    /// The last name in the path.
    pub key: String,
    /// So that the text `5` is not taken for the number. Anything else is JSON.
    pub is_text: bool,
    pub value: String,
}

/// `None` if there are too many, even with nested values left as JSON.
pub fn fields(arguments: &str) -> Option<Vec<Field>> {
    [MAX_DEPTH, 1].into_iter().find_map(|depth| {
        let mut all = Vec::new();
        members("", arguments, depth, &mut all).map(|()| all)
    })
}

fn members(path: &str, object: &str, depth: usize, all: &mut Vec<Field>) -> Option<()> {
    if json::members(object)?.nth(MAX_FIELDS).is_some() {
        return None;
    }
    Object::open(object)?.iter().try_for_each(|(key, value)| {
        // Quoted, or a key with a dot could pass for the field that it spells.
        let is_plain = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c));
        let name = if is_plain { key.into() } else { json::quote(key) };
        add(if path.is_empty() { name } else { format!("{path}.{name}") }, key, value, depth - 1, all)
    })
}

fn add(path: String, key: &str, value: &str, depth: usize, all: &mut Vec<Field>) -> Option<()> {
    // Each field repeats its path, so a long one is not gone into.
    let may_open = depth > 0 && path.len() < 200 && value.contains('"');
    if may_open && value.starts_with('{') {
        return members(&path, value, depth, all);
    } else if may_open && value.starts_with('[') {
        json::tokens(value).nth(8 * MAX_FIELDS).is_none().then_some(())?;
        let mut items = json::elements(value)?.into_iter().enumerate();
        return items.try_for_each(|(index, item)| add(format!("{path}[{index}]"), key, item, depth - 1, all));
    }
    // Half a surrogate pair is no text, and stays JSON.
    let text = serde_json::from_str::<String>(value).ok();
    let as_json = || if value.contains('"') { json::indent(value) } else { json::on_one_line(value).into() };
    all.push(Field { path, key: key.into(), is_text: text.is_some(), value: text.unwrap_or_else(as_json) });
    (all.len() <= MAX_FIELDS).then_some(())
}

impl Field {
    /// The path without the key, if it ends with the key.
    pub fn parent(&self) -> Option<&str> {
        self.path.strip_suffix(&self.key)
    }

    /// The words of its key, in lower case.
    pub fn words(&self) -> Vec<String> {
        let key = &self.key[..self.key.floor_char_boundary(100)];
        heck::AsSnakeCase(key).to_string().split('_').map(String::from).collect()
    }
}
