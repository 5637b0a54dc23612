//! The tools' arguments.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddItem {
    /// The text itself, or for the type `url` one URL.
    pub content: String,
    /// `text` by default. Only `url` fetches the page.
    #[serde(rename = "type")]
    pub kind: Option<ItemType>,
    pub title: Option<String>,
    pub tags: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ItemType {
    Text,
    Url,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetItem {
    #[serde(deserialize_with = "id")]
    pub item_id: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OneNote {
    #[serde(deserialize_with = "id")]
    pub id: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GetRelations {
    #[serde(deserialize_with = "id")]
    pub note_id: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchKnowledge {
    pub query: String,
    /// 10 by default, and at most 100.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListNotes {
    pub tag: Option<String>,
    /// Keywords.
    pub search: Option<String>,
    /// From 1. A page has 20 notes.
    pub page: Option<u32>,
}

/// Models also send one in quotes.
fn id<'de, D: Deserializer<'de>>(given: D) -> Result<i64, D::Error> {
    let given = Value::deserialize(given)?;
    let id = given.as_i64().or_else(|| given.as_str()?.trim().parse().ok());
    id.ok_or_else(|| D::Error::custom("a note's id is a whole number"))
}
