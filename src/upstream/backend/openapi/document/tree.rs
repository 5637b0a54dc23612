//! A document as a tree that keeps its keys' order and its numbers' digits.

use std::borrow::Cow;
use std::ops::Index;

use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;

use crate::mcp::json::{self, Token};

pub const MAX_DEPTH: usize = 128;
/// Past this many keys, an object is searched by halves.
const FEW_KEYS: usize = 16;
const MAX_REFERENCE_HOPS: usize = 32;

pub static MISSING: Node<'static> = Node::Scalar("null");

pub enum Node<'a> {
    /// Its JSON text.
    Scalar(&'a str),
    List(Box<[Node<'a>]>),
    Map {
        members: Box<[(Cow<'a, str>, Node<'a>)]>,
        /// Of a large one, the members' places in order of their keys.
        sorted: Box<[usize]>,
    },
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Result<Node<'a>, String> {
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
        let mut tokens = json::tokens(text);
        tokens.next().and_then(|first| Node::read(first, &mut tokens, MAX_DEPTH)).ok_or_else(too_deep)
    }

    fn read(first: Token<'a>, tokens: &mut impl Iterator<Item = Token<'a>>, depth: usize) -> Option<Node<'a>> {
        let bracket = match first {
            Token::Open(bracket) => bracket,
            Token::String(text) | Token::Literal(text) => return Some(Node::Scalar(text)),
            Token::Key(_) | Token::Close(_) => return None,
        };
        let (depth, mut members, mut items) = (depth.checked_sub(1)?, Vec::new(), Vec::new());
        loop {
            match tokens.next()? {
                Token::Close(_) if bracket == "[" => return Some(Node::List(items.into())),
                Token::Close(_) => break,
                Token::Key(key) => members.push((json::unquote(key)?, Node::read(tokens.next()?, tokens, depth)?)),
                token => items.push(Node::read(token, tokens, depth)?),
            }
        }
        let mut sorted = Vec::new();
        if members.len() > FEW_KEYS {
            sorted.extend(0..members.len());
            sorted.sort_by_key(|place| &members[*place].0);
        }
        Some(Node::Map { members: members.into(), sorted: sorted.into() })
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        let Node::Map { members, sorted } = self else { return None };
        let place = match sorted.is_empty() {
            true => members.iter().position(|(own, _)| own == key)?,
            false => sorted[sorted.binary_search_by(|place| (*members[*place].0).cmp(key)).ok()?],
        };
        Some(&members[place].1)
    }

    pub fn members(&self) -> impl DoubleEndedIterator<Item = (&str, &Node<'a>)> {
        let members = if let Node::Map { members, .. } = self { &members[..] } else { &[] };
        members.iter().map(|(key, value)| (&**key, value))
    }

    pub fn items(&self) -> &[Node<'a>] {
        if let Node::List(items) = self { items } else { &[] }
    }

    /// The JSON text of a string, number, flag or null. Empty for anything else.
    pub fn scalar(&self) -> &'a str {
        if let Node::Scalar(text) = self { text } else { "" }
    }

    /// Empty unless it is a string, or a number such as YAML makes of a name like `404`.
    pub fn text(&self) -> Cow<'a, str> {
        json::unquote(self.scalar()).unwrap_or(if self.is_number() { self.scalar() } else { "" }.into())
    }

    pub fn is_number(&self) -> bool {
        self.scalar().starts_with(|c: char| c == '-' || c.is_ascii_digit())
    }

    pub fn is_true(&self) -> bool {
        self.scalar() == "true"
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Node::Map { .. })
    }

    pub fn to_json(&self) -> String {
        match self {
            Node::Scalar(text) => (*text).into(),
            Node::List(items) => json::array(items.iter().map(Node::to_json)),
            Node::Map { .. } => json::object(self.members().map(|(key, value)| (key, value.to_json()))),
        }
    }

    /// What a `$ref` in this document leads to. Nothing is ever fetched.
    pub fn referred(&self, reference: &str) -> Result<&Node<'a>, String> {
        let pointer = reference.strip_prefix('#').ok_or_else(|| {
            format!("`{reference:.120}` is in another document, and Postern fetches none; bundle them into one")
        })?;
        let step = |node: &'_ Node<'a>, step: &str| -> Option<usize> { node.items().first().and(step.parse().ok()) };
        let pointer = percent_decode_str(pointer).decode_utf8_lossy();
        let found = pointer.strip_prefix('/').and_then(|steps| {
            steps.split('/').try_fold(self, |node, key| match step(node, key) {
                Some(index) => node.items().get(index),
                None => node.get(&key.replace("~1", "/").replace("~0", "~")),
            })
        });
        found.ok_or_else(|| format!("`{reference:.120}` leads to nothing"))
    }

    /// For a node of this document that may be only a reference, such as a parameter or a body.
    pub fn resolve<'n>(&'n self, mut node: &'n Node<'a>) -> Result<&'n Node<'a>, String> {
        for _ in 0..MAX_REFERENCE_HOPS {
            match node.get("$ref") {
                Some(reference) => node = self.referred(&reference.text())?,
                None => return Ok(node),
            }
        }
        Err("its references only lead to each other".into())
    }
}

/// A missing member reads as null.
impl<'a> Index<&str> for Node<'a> {
    type Output = Node<'a>;

    fn index(&self, key: &str) -> &Node<'a> {
        self.get(key).unwrap_or(&MISSING)
    }
}

fn too_deep() -> String {
    format!("it is nested more than {MAX_DEPTH} levels deep")
}
