//! A JSON object opened one level: keys in their order, values as the text they came as.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json;

#[derive(Clone, Debug, Default)]
pub struct Object(Vec<Member>);

#[derive(Clone, Debug)]
struct Member {
    key: String,
    /// The key in quotes as it came, if it has an escape. No `String` can hold half a surrogate pair.
    escaped: Option<String>,
    value: String,
}

impl Object {
    pub fn parse(json: &str) -> Option<Object> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        deserializer.deserialize_map(Object::default()).ok().filter(|_| deserializer.end().is_ok())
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
        self.0.iter().map(|member| (member.key.as_str(), member.value.as_str()))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        self.0.iter_mut().map(|member| (member.key.as_str(), &mut member.value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `value` is JSON text. A key that is already there keeps its place.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        match self.0.iter_mut().find(|member| member.key == key) {
            Some(member) => member.value = value.into(),
            None => self.0.push(Member { key: key.to_owned(), escaped: None, value: value.into() }),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        let index = self.0.iter().position(|member| member.key == key)?;
        Some(self.0.remove(index).value)
    }

    /// The object's text with some members set, or left out where the value is `None`.
    pub fn with(&self, changes: &[(&str, Option<&str>)]) -> String {
        let change = |key: &str| changes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let kept = self.0.iter().map(|member| (member.quoted(), change(&member.key).unwrap_or(Some(&member.value))));
        let added = changes.iter().filter(|(key, _)| self.get(key).is_none());
        let added = added.map(|(key, value)| (json::quote(key), *value));
        let mut text =
            String::with_capacity(self.iter().map(|(key, value)| key.len() + value.len() + 4).sum::<usize>() + 256);
        text.push('{');
        for (key, value) in kept.chain(added) {
            if let Some(value) = value {
                text.extend([if text.len() > 1 { "," } else { "" }, &key, ":", value]);
            }
        }
        text.push('}');
        text
    }

    pub fn to_json(&self) -> String {
        self.with(&[])
    }
}

impl Member {
    fn quoted(&self) -> String {
        self.escaped.clone().unwrap_or_else(|| json::quote(&self.key))
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Object, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.push(Member {
                key: json::unquote(key.get()).unwrap_or_default().into_owned(),
                escaped: key.get().contains('\\').then(|| key.get().to_owned()),
                value: value.get().to_owned(),
            });
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_after_the_object_is_refused() {
        assert!(Object::parse("{} \n").is_some() && Object::parse("{}{}").is_none());
    }

    #[test]
    fn a_key_is_found_by_its_meaning_and_keeps_its_spelling() {
        let object = Object::parse(r#"{"\ud800":1,"\u0061":2}"#).unwrap();
        assert_eq!(object.with(&[("a", Some("3"))]), r#"{"\ud800":1,"\u0061":3}"#);
    }
}
