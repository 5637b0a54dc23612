//! The oracle: JSON as serde_json splits it, with every key and scalar still as it was written.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

pub struct Tree<'a> {
    pub text: &'a str,
    /// An object's, in quotes. There is one for each child.
    pub keys: Vec<&'a str>,
    pub children: Vec<Tree<'a>>,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Option<Tree<'a>> {
        serde_json::from_str(text).ok().map(Tree::of)
    }

    fn of(raw: &'a RawValue) -> Tree<'a> {
        let text = raw.get();
        let (keys, children) = match text.as_bytes()[0] {
            b'{' => serde_json::Deserializer::from_str(text).deserialize_map(Members).unwrap(),
            b'[' => (Vec::new(), serde_json::from_str(text).unwrap()),
            _ => Default::default(),
        };
        Tree { text, keys, children: children.into_iter().map(Tree::of).collect() }
    }

    pub fn is(&self, first: char) -> bool {
        self.text.starts_with(first)
    }

    pub fn is_scalar(&self) -> bool {
        !self.is('{') && !self.is('[')
    }

    pub fn members(&self) -> impl Iterator<Item = (String, &Tree<'a>)> {
        self.keys.iter().map(|key| string(key)).zip(&self.children)
    }

    pub fn get(&self, key: &str) -> Option<&Tree<'a>> {
        self.members().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn string(&self) -> Option<String> {
        self.is('"').then(|| string(self.text))
    }
}

/// With U+FFFD for half a surrogate pair, as Go reads it.
pub fn string(quoted: &str) -> String {
    serde_json::from_str(quoted).unwrap_or_else(|_| String::from_utf16_lossy(&units(quoted)))
}

/// A string as JavaScript reads it.
pub fn units(quoted: &str) -> Vec<u16> {
    let (mut rest, mut units) = (&quoted[1..quoted.len() - 1], Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match escape.strip_prefix('u') {
            Some(digits) => (u16::from_str_radix(&digits[..4], 16).unwrap(), 5),
            None => (b"\"\\/\x08\x0c\n\r\t"[r#""\/bfnrt"#.find(&escape[..1]).unwrap()].into(), 1),
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    units
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = (Vec<&'a str>, Vec<&'a RawValue>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry::<&RawValue, &RawValue>().transpose())
            .map(|member| member.map(|(key, value)| (key.get(), value)))
            .collect()
    }
}
