//! A JSON object opened one level: keys in their order, values as the text they came as.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use bytestring::ByteString;

use super::json;

#[derive(Clone, Debug, Default)]
pub struct Object {
    /// Shared with the message that it is a part of.
    source: ByteString,
    /// What changes have added. A member's range counts through `source` and then through this.
    added: String,
    members: Vec<Member>,
}

#[derive(Clone, Debug)]
struct Member {
    key: Range<usize>,
    /// The key as it came. It can hold half a surrogate pair, which no `str` can.
    quoted: Range<usize>,
    value: Range<usize>,
}

impl Object {
    pub fn parse(json: &str) -> Option<Object> {
        json::without_stalling(json, || Object::of(json::parse_object(json)?, &json.into()))
    }

    /// For text that is known to be JSON, such as a part of a parsed message.
    pub fn open(json: impl Into<ByteString>) -> Option<Object> {
        let json: ByteString = json.into();
        json::without_stalling(&json, || Object::of(json::members(&json)?, &json))
    }

    fn of(members: impl IntoIterator<Item = [Range<usize>; 2]>, json: &ByteString) -> Option<Object> {
        let mut object = Object { source: json.clone(), ..Object::default() };
        for [quoted, value] in members {
            let key = match json::unquote(&json[quoted.clone()])? {
                Cow::Borrowed(_) => quoted.start + 1..quoted.end - 1,
                Cow::Owned(key) => object.keep(&key),
            };
            object.members.push(Member { key, quoted, value });
        }
        Some(object)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        Some(self.at(&self.members[self.position(key)?].value))
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        json::unquote(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        Object::open(self.shared(key)?)
    }

    /// The value, without copying it if it is as it came.
    pub fn shared(&self, key: &str) -> Option<ByteString> {
        let place = &self.members[self.position(key)?].value;
        Some(if place.end <= self.source.len() { self.source.slice(place.clone()) } else { self.at(place).into() })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members.iter().map(|member| (self.at(&member.key), self.at(&member.value)))
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// `value` is JSON text. A key that is already there keeps its place.
    pub fn set(&mut self, key: &str, value: impl AsRef<str>) {
        let value = self.keep(value.as_ref());
        match self.position(key) {
            Some(index) => self.members[index].value = value,
            None => {
                let member = Member { key: self.keep(key), quoted: self.keep(&json::quote(key)), value };
                self.members.push(member);
            }
        }
    }

    /// Like setting each member of `other`, in time that does not grow with the square of their number.
    pub fn merge(&mut self, other: &Object) {
        let places: HashMap<String, usize> = self.iter().map(|(key, _)| key.to_owned()).zip(0..).collect();
        let start = self.keep(&other.source).start;
        self.keep(&other.added);
        let moved = |place: &Range<usize>| start + place.start..start + place.end;
        for Member { key, quoted, value } in &other.members {
            match places.get(other.at(key)) {
                Some(index) => self.members[*index].value = moved(value),
                None => self.members.push(Member { key: moved(key), quoted: moved(quoted), value: moved(value) }),
            }
        }
    }

    /// Keeps the members for which `is_wanted`, given the key and the value, is true.
    pub fn retain(&mut self, is_wanted: impl Fn(&str, &str) -> bool) {
        let mut members = std::mem::take(&mut self.members);
        members.retain(|member| is_wanted(self.at(&member.key), self.at(&member.value)));
        self.members = members;
    }

    /// Replaces each value for which `new`, given the key and the value, has another.
    pub fn replace_each(&mut self, mut new: impl FnMut(&str, &str) -> Option<String>) {
        for index in 0..self.members.len() {
            let Member { key, value, .. } = &self.members[index];
            if let Some(value) = new(self.at(key), self.at(value)) {
                self.members[index].value = self.keep(&value);
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        let member = self.members.remove(self.position(key)?);
        Some(self.at(&member.value).to_owned())
    }

    /// The object's text with some members set, or left out where the value is `None`.
    pub fn with(&self, changes: &[(&str, Option<&str>)]) -> String {
        let max_added: usize = changes.iter().filter_map(|(key, value)| Some(key.len() + (*value)?.len() + 4)).sum();
        let mut text = String::with_capacity(self.source.len() + self.added.len() + max_added + 2);
        text.push('{');
        let mut write = |quoted: &str, value: &str| {
            text.extend([if text.len() > 1 { "," } else { "" }, quoted, ":", value]);
        };
        for Member { key, quoted, value } in &self.members {
            let key = self.at(key);
            let change = changes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
            if let Some(value) = change.unwrap_or(Some(self.at(value))) {
                write(self.at(quoted), value);
            }
        }
        for (key, value) in changes {
            if let (Some(value), None) = (value, self.position(key)) {
                write(&json::quote(key), value);
            }
        }
        text.push('}');
        text
    }

    pub fn to_json(&self) -> String {
        self.with(&[])
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.members.iter().position(|member| member.key.len() == key.len() && self.at(&member.key) == key)
    }

    fn at(&self, place: &Range<usize>) -> &str {
        match place.start.checked_sub(self.source.len()) {
            Some(start) => &self.added[start..start + place.len()],
            None => &self.source[place.clone()],
        }
    }

    fn keep(&mut self, text: &str) -> Range<usize> {
        let start = self.source.len() + self.added.len();
        self.added.push_str(text);
        start..start + text.len()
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
    fn a_merge_replaces_in_place_and_adds_at_the_end() {
        let mut object = Object::parse(r#"{"a":1,"b":2}"#).unwrap();
        object.merge(&Object::parse(r#"{"\u0063":3, "a":[4]}"#).unwrap());
        assert_eq!((object.to_json().as_str(), object.get("c")), (r#"{"a":[4],"b":2,"\u0063":3}"#, Some("3")));
    }

    #[test]
    fn a_key_is_found_by_its_meaning_and_keeps_its_spelling() {
        let object = Object::parse(r#"{"\ud800":1,"\u0061":2}"#).unwrap();
        assert_eq!(object.with(&[("a", Some("3"))]), r#"{"\ud800":1,"\u0061":3}"#);
    }
}
