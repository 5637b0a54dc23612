//! The tools' arguments.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::builtin::notes::Visibility;
use crate::builtin::notes::memory::Memory;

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
    /// `team` by default. Nobody else sees a `private` one.
    pub visibility: Option<Visibility>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateNote {
    #[serde(deserialize_with = "id")]
    pub id: i64,
    /// The whole new text, of all its parts.
    pub content: Option<String>,
    /// In place of `content`: a passage that is in the note once.
    pub old_text: Option<String>,
    /// What takes the place of `old_text`.
    pub new_text: Option<String>,
    /// For a memory: the corrected one, as `write_task_memory` takes it.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub memory: Option<Memory>,
    pub title: Option<String>,
    /// Replaces its tags.
    pub tags: Option<Vec<String>>,
    pub visibility: Option<Visibility>,
    /// The `version` that you read. The update is refused if the note has changed since.
    pub expected_version: Option<i64>,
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
    /// An earlier version, from its `history`.
    pub version: Option<i64>,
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
    /// From 1. A page has `limit` results.
    pub page: Option<usize>,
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
