//! The tools that a rule is for.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::openapi::schema::{ArrayBuilder, OneOfBuilder};
use utoipa::openapi::{RefOr, Schema};

/// Names, with `*` and `?` as wildcards. A single one is written as a string.
#[derive(Clone, Debug, PartialEq)]
pub struct Patterns(pub Vec<String>);

impl From<&str> for Patterns {
    fn from(pattern: &str) -> Patterns {
        Patterns(vec![pattern.into()])
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [only] => only.serialize(serializer),
            all => all.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Patterns, D::Error> {
        deserializer.deserialize_any(OneOrMany)
    }
}

struct OneOrMany;

impl<'de> Visitor<'de> for OneOrMany {
    type Value = Patterns;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tool's name or a list of names")
    }

    fn visit_str<E: Error>(self, pattern: &str) -> Result<Patterns, E> {
        Ok(pattern.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Patterns, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Patterns)
    }
}

impl utoipa::ToSchema for Patterns {}

impl utoipa::PartialSchema for Patterns {
    fn schema() -> RefOr<Schema> {
        OneOfBuilder::new().item(String::schema()).item(ArrayBuilder::new().items(String::schema())).into()
    }
}
