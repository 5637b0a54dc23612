//! A lesson from one task, as an agent writes it.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Memory {
    /// What went wrong or was found, and what to do about it, for someone who was not there.
    pub summary: String,
    pub outcome_type: Outcome,
    /// Names the very thing, as one would search for it. Without it, the summary's start is used.
    pub title: Option<String>,
    pub root_cause: Option<String>,
    pub resolution: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub pitfalls: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub reusable_patterns: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub decisions: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub key_conclusions: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub code_snippets: Vec<Snippet>,
    #[serde(default, deserialize_with = "or_empty")]
    pub files_touched: Vec<String>,
    /// Error messages or codes, as they were printed.
    #[serde(default, deserialize_with = "or_empty")]
    pub error_signatures: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub tags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Outcome {
    Pitfall,
    Fix,
    Pattern,
    Decision,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Snippet {
    #[serde(default, deserialize_with = "or_empty")]
    pub language: String,
    pub code: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub description: String,
}

/// Models send `null` for what they leave out.
pub fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(given: D) -> Result<T, D::Error> {
    Option::deserialize(given).map(Option::unwrap_or_default)
}
