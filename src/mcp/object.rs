//! A JSON object opened one level: keys in their order, values as the text they came as.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json;

#[derive(Clone, Debug, Default)]
pub struct Object(Vec<(String, String)>);

impl Object {
    pub fn parse(json: &str) -> Option<Object> {
        serde_json::Deserializer::from_str(json).deserialize_map(Object::default()).ok()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        json::unquote(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        Object::parse(self.get(key)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        self.0.iter_mut().map(|(key, value)| (key.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `value` is JSON text. A key that is already there keeps its place.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, slot)) => *slot = value.into(),
            None => self.0.push((key.to_owned(), value.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index).1)
    }

    /// The object's text with some members set, or left out where the value is `None`.
    pub fn with(&self, changes: &[(&str, Option<&str>)]) -> String {
        let change = |key: &str| changes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let kept = self.iter().map(|(key, value)| (key, change(key).unwrap_or(Some(value))));
        let added = changes.iter().copied().filter(|(key, _)| self.get(key).is_none());
        let mut text =
            String::with_capacity(self.iter().map(|(key, value)| key.len() + value.len() + 4).sum::<usize>() + 256);
        text.push('{');
        for (key, value) in kept.chain(added) {
            if let Some(value) = value {
                text.extend([if text.len() > 1 { "," } else { "" }, &json::quote(key), ":", value]);
            }
        }
        text.push('}');
        text
    }

    pub fn to_json(&self) -> String {
        self.with(&[])
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Object, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((key, value.get().to_owned()));
        }
        Ok(self)
    }
}
