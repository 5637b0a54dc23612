//! YAML as JSON text, with its keys in their order.

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::options::DuplicateKeyPolicy;

use super::tree::MAX_DEPTH;
use crate::mcp::json;

/// Several times what the largest public documents have.
const MAX_NODES: usize = 5_000_000;

pub fn to_json(yaml: &str) -> Result<String, String> {
    let options = serde_saphyr::options! {
        // OpenAPI asks for YAML 1.2, in which `no` and `on` are text.
        strict_booleans: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: 2 * MAX_NODES,
            max_nodes: MAX_NODES,
            max_depth: MAX_DEPTH,
            // One anchor for a common reply may be used by every operation.
            enforce_alias_anchor_ratio: false,
        },
    };
    let parsed = serde_saphyr::from_str_with_options(yaml, options);
    parsed.map(|Json(text)| text).map_err(|error| format!("it is not valid YAML: {:.300}", error.to_string()))
}

#[derive(Default)]
struct Json(String);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
        deserializer.deserialize_any(Json::default())
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Json, E> {
            Ok(Json(serde_json::to_string(&value).unwrap_or_default()))
        }
    )*};
}

impl<'de> Visitor<'de> for Json {
    type Value = Json;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a value that JSON has")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json("null".into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let items = Result::<Vec<Json>, _>::from_iter(std::iter::from_fn(|| list.next_element().transpose()))?;
        Ok(Json(json::array(items.into_iter().map(|Json(text)| text))))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let members = Result::<Vec<(Json, Json)>, _>::from_iter(std::iter::from_fn(|| map.next_entry().transpose()))?;
        // A status code is often a key without quotes.
        let members = members.iter().map(|(Json(key), Json(value))| (json::unquote(key).unwrap_or(key.into()), value));
        Ok(Json(json::object(members)))
    }
}
