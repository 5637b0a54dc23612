//! The walk over JSON text: tokens, strings, duplicate keys, depth and fingerprints.

use std::collections::HashSet;

use postern::parsers::mcp::json::{self, Token};
use serde_json::Value;

use super::tree::{Tree, string, units};

const DEPTH: u16 = 6;

pub fn survives(text: &str) {
    let _ = (json::check(text, DEPTH), json::fingerprint(text), json::indent(text), json::unquote(text));
    assert_eq!(json::elements(text), None);
}

pub fn check(text: &str, tree: &Tree) {
    let expected = tokens(tree);
    for spelling in [text, &json::indent(text), &json::on_one_line(text)] {
        assert_eq!(Vec::from_iter(json::tokens(spelling)), expected);
        assert!(Tree::parse(spelling).is_some());
    }
    for token in &expected {
        if let Token::Key(quoted) | Token::String(quoted) = token {
            assert_eq!(json::unquote(quoted).unwrap(), string(quoted));
        }
    }
    assert_eq!(json::elements(text), tree.is('[').then(|| tree.children.iter().map(|child| child.text).collect()));

    let is_accepted = json::check(text, DEPTH).is_ok();
    assert_eq!(is_accepted, is_plain(tree, DEPTH));
    // The policy reads a `Value`, and the upstream reads the text.
    if is_accepted && let Ok(value) = serde_json::from_str(text) {
        is_read_as(tree, &value);
    }

    assert_eq!(json::fingerprint(text), json::fingerprint(&canonical(tree)));
    if let [a, b, ..] = &tree.children[..] {
        assert_eq!(json::fingerprint(a.text) == json::fingerprint(b.text), canonical(a) == canonical(b));
    }
}

fn tokens<'a>(tree: &Tree<'a>) -> Vec<Token<'a>> {
    if tree.is_scalar() {
        return vec![if tree.is('"') { Token::String(tree.text) } else { Token::Literal(tree.text) }];
    }
    let mut all = vec![Token::Open(&tree.text[..1])];
    for (place, child) in tree.children.iter().enumerate() {
        all.extend(tree.keys.get(place).map(|key| Token::Key(key)));
        all.extend(tokens(child));
    }
    all.push(Token::Close(&tree.text[tree.text.len() - 1..]));
    all
}

fn is_plain(tree: &Tree, depth: u16) -> bool {
    let mut seen = HashSet::new();
    tree.is_scalar()
        || depth > 0
            && tree.members().all(|(key, _)| key != "$serde_json::private::RawValue" && seen.insert(key))
            && tree.children.iter().all(|child| is_plain(child, depth - 1))
}

fn is_read_as(tree: &Tree, value: &Value) {
    match value {
        Value::Object(members) => {
            assert!(tree.is('{') && members.len() == tree.keys.len());
            tree.members().for_each(|(key, child)| is_read_as(child, &members[&key]));
        }
        Value::Array(elements) => {
            assert!(tree.is('[') && elements.len() == tree.children.len());
            tree.children.iter().zip(elements).for_each(|(child, element)| is_read_as(child, element));
        }
        _ => assert!(tree.is_scalar() && tree.string().as_deref() == value.as_str()),
    }
}

/// One spelling for each value: members sorted, and every character escaped.
fn canonical(tree: &Tree) -> String {
    let escaped = |text| format!("\"{}\"", String::from_iter(units(text).iter().map(|unit| format!("\\u{unit:04x}"))));
    let children = tree.children.iter().map(canonical);
    match tree.text.as_bytes()[0] {
        b'"' => escaped(tree.text),
        b'[' => json::array(children),
        b'{' => {
            let mut members = Vec::from_iter(tree.keys.iter().zip(children).map(|(k, v)| escaped(k) + ":" + &v));
            members.sort();
            format!("{{{}}}", members.join(","))
        }
        _ => tree.text.into(),
    }
}
