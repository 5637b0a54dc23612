//! Rewrites a JSON Schema into an equivalent 2020-12 form, without touching its numbers or order.
//!
//! Some clients drop every tool when one declares an older dialect or has `true` as a property.

use super::replace_subschemas;
use crate::mcp::{Object, json};

/// Before 2019-09 all else beside a `$ref` was ignored. Of that, these assert nothing.
const HARMLESS_BESIDE_REF: [&str; 8] =
    ["$ref", "title", "description", "default", "examples", "$comment", "definitions", "$defs"];

/// The caller has bounded the depth.
pub fn modernize(schema: &str) -> String {
    let dialect = Object::parse(schema).and_then(|root| Some(root.text("$schema")?.into_owned()));
    let is_old = dialect.is_some_and(|dialect| dialect.contains("json-schema.org/draft-0"));
    convert(&spelled_out(schema), is_old)
}

fn spelled_out(schema: &str) -> String {
    match schema {
        "true" => "{}".into(),
        "false" => r#"{"not":{}}"#.into(),
        _ => schema.into(),
    }
}

fn convert(text: &str, is_old: bool) -> String {
    let Some(mut schema) = Object::parse(text) else {
        return text.into();
    };
    if is_old && schema.get("$ref").is_some() {
        schema.retain(|key, _| HARMLESS_BESIDE_REF.contains(&key));
    }
    rename_keywords(&mut schema, is_old);
    replace_subschemas(&mut schema, |item, is_named| {
        convert(&if is_named { spelled_out(item) } else { item.into() }, is_old)
    });
    schema.to_json()
}

/// Old spellings that cannot mean anything else are converted whatever dialect is declared.
fn rename_keywords(schema: &mut Object, is_old: bool) {
    if schema.text("$schema").is_some_and(|dialect| is_old || dialect.contains("/draft/2019-09/")) {
        schema.remove("$schema");
    }
    if let Some(tuple) = schema.get("items").filter(|items| items.starts_with('[')).map(str::to_owned) {
        schema.remove("items");
        schema.set("prefixItems", tuple);
        if let Some(rest) = schema.remove("additionalItems") {
            schema.set("items", rest);
        }
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if matches!(schema.get(exclusive), Some("true" | "false"))
            && schema.remove(exclusive).as_deref() == Some("true")
            && let Some(number) = schema.remove(bound)
        {
            schema.set(exclusive, number);
        }
    }
    if let Some(target) = schema.text("$ref").map(|target| repointed(&target)) {
        schema.set("$ref", json::quote(&target));
    }
    if !is_old {
        return;
    }
    if let Some(anchor) = schema.text("$id").and_then(|id| id.strip_prefix('#').map(json::quote)) {
        schema.remove("$id");
        // An id that is a JSON pointer named nothing that the pointer does not name already.
        if !anchor.contains('/') && anchor != "\"\"" {
            schema.set("$anchor", anchor);
        }
    }
    let dependencies = schema.remove("dependencies").and_then(Object::open).unwrap_or_default();
    for (key, are_lists) in [("dependentRequired", true), ("dependentSchemas", false)] {
        let mut group = dependencies.clone();
        group.retain(|_, dependency| dependency.starts_with('[') == are_lists);
        if !group.is_empty() {
            let mut merged = schema.object(key).unwrap_or_default();
            merged.merge(&group);
            schema.set(key, merged.to_json());
        }
    }
}

/// A pointer into a tuple follows it to `prefixItems`.
fn repointed(target: &str) -> String {
    let steps: Vec<&str> = target.split('/').collect();
    let renamed = steps.iter().enumerate().map(|(index, step)| {
        let into_tuple = steps.get(index + 1).is_some_and(|next| next.parse::<u32>().is_ok());
        if *step == "items" && into_tuple && target.starts_with('#') { "prefixItems" } else { step }
    });
    renamed.collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draft_07_keywords_become_their_equivalents() {
        let old = r##"{"$schema":"http://json-schema.org/draft-07/schema#","properties":{
            "pair":{"items":[{"type":"string"}],"additionalItems":false},
            "first":{"$ref":"#/properties/pair/items/0","minLength":3,"title":"First"},
            "items":true,"n":{"minimum":9007199254740995,"exclusiveMinimum":true}},
            "dependencies":{"n":["pair"],"pair":{"properties":{"x":false}}}}"##;
        let new = concat!(
            r#"{"properties":{"pair":{"prefixItems":[{"type":"string"}],"items":false},"#,
            r##""first":{"$ref":"#/properties/pair/prefixItems/0","title":"First"},"##,
            r#""items":{},"n":{"exclusiveMinimum":9007199254740995}},"#,
            r#""dependentRequired":{"n":["pair"]},"dependentSchemas":{"pair":{"properties":{"x":{"not":{}}}}}}"#,
        );
        assert_eq!(modernize(old), new);
    }

    #[test]
    fn a_great_many_dependencies_are_all_converted() {
        let all = Vec::from_iter((0..100_000).map(|n| format!(r#""k{n}":[]"#))).join(",");
        let old = format!(r#"{{"$schema":"http://json-schema.org/draft-07/schema#","dependencies":{{{all}}}}}"#);
        assert!(modernize(&old) == format!(r#"{{"dependentRequired":{{{all}}}}}"#));
    }

    #[test]
    fn a_current_schema_and_data_that_looks_like_one_are_left_alone() {
        let schema = r##"{"$schema":"https://json-schema.org/draft/2020-12/schema","z":1,"properties":{"a":{"$ref":"#/$defs/a","minLength":1,"default":{"items":[true]}}},"additionalProperties":false}"##;
        assert_eq!(modernize(schema), schema);
    }
}
