//! A schema with its references followed and its `allOf` merged, one level deep.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::upstream::backend::openapi::document::{MISSING, Node};

/// Of `$ref` within `allOf` within `$ref`.
const MAX_NESTING: usize = 32;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// Where its parts disagree, the first is taken. That allows at least what all of them do.
pub struct Flat<'d> {
    parts: Vec<&'d Node<'d>>,
    /// In the document's order, each with the schemas that describe it.
    pub properties: Vec<(&'d str, Vec<&'d Node<'d>>)>,
    required: HashSet<Cow<'d, str>>,
    /// Its `oneOf` or `anyOf`.
    pub alternatives: &'d [Node<'d>],
    /// The first schema that it refers to, and that reference.
    pub named: Option<(&'d Node<'d>, Cow<'d, str>)>,
}

impl<'d> Flat<'d> {
    /// `enclosing` are the named schemas that this one stands in.
    pub fn of(document: &'d Node<'d>, schemas: &[&'d Node<'d>], enclosing: &[&Node<'_>]) -> Result<Flat<'d>, String> {
        let (parts, properties, required) = Default::default();
        let (mut flat, mut seen) =
            (Flat { parts, properties, required, alternatives: &[], named: None }, HashSet::new());
        schemas.iter().try_for_each(|schema| flat.gather(document, schema, &mut seen, MAX_NESTING))?;
        let mut places = HashMap::new();
        for part in flat.parts.iter().rev() {
            for (name, schema) in part["properties"].members() {
                let place = *places.entry(name).or_insert(flat.properties.len());
                if place == flat.properties.len() {
                    flat.properties.push((name, Vec::new()));
                }
                flat.properties[place].1.insert(0, schema);
            }
            flat.required.extend(part["required"].items().iter().map(Node::text));
            // A subtype inherits from the very schema that offers it as one alternative.
            let is_enclosing = enclosing.iter().any(|own| std::ptr::addr_eq(*own, *part));
            if let Some(alternatives) = part.get("oneOf").or(part.get("anyOf")).filter(|_| !is_enclosing) {
                flat.alternatives = alternatives.items();
            }
        }
        Ok(flat)
    }

    fn gather(
        &mut self,
        document: &'d Node<'d>,
        schema: &'d Node<'d>,
        seen: &mut HashSet<*const Node<'d>>,
        nesting: usize,
    ) -> Result<(), String> {
        if !schema.is_map() || nesting == 0 || !seen.insert(schema) {
            return Ok(());
        }
        self.parts.push(schema);
        if let Some(reference) = schema.get("$ref").map(Node::text) {
            let target = document.referred(&reference)?;
            self.named.get_or_insert((target, reference));
            self.gather(document, target, seen, nesting - 1)?;
        }
        // A later part refines an earlier one.
        schema["allOf"].items().iter().rev().try_for_each(|part| self.gather(document, part, seen, nesting - 1))
    }

    /// Null if no part has it.
    pub fn keyword(&self, key: &str) -> &'d Node<'d> {
        self.parts.iter().find_map(|part| part.get(key)).unwrap_or(&MISSING)
    }

    pub fn description(&self) -> Cow<'d, str> {
        self.keyword("description").text()
    }

    /// Empty if it takes any.
    pub fn types(&self) -> Vec<&'static str> {
        let given = self.keyword("type");
        let names = Vec::from_iter(given.items().iter().chain([given]).map(|name| name.text().to_lowercase()));
        let mut types = Vec::from_iter(TYPES.into_iter().filter(|own| names.iter().any(|name| name == own)));
        types.sort_by_key(|name| *name == "null");
        match () {
            () if !types.is_empty() => types,
            () if !self.properties.is_empty() => vec!["object"],
            () if self.keyword("items").is_map() => vec!["array"],
            () => types,
        }
    }

    /// Whether a value of this type may fit it or one of its alternatives.
    pub fn takes(&self, document: &'d Node<'d>, wanted: &str) -> bool {
        let fits = |flat: &Flat<'_>| match flat.types() {
            types if types.is_empty() => flat.keyword("enum").items().is_empty(),
            types => types.contains(&wanted),
        };
        let mut alternatives = self.alternatives.iter().filter_map(|own| Flat::of(document, &[own], &[]).ok());
        fits(self) && (self.alternatives.is_empty() || alternatives.any(|own| fits(&own)))
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.contains(name)
    }

    pub fn is_nullable(&self) -> bool {
        self.keyword("nullable").is_true() || self.keyword("x-nullable").is_true()
    }

    /// It is only ever in replies.
    pub fn is_read_only(&self) -> bool {
        self.keyword("readOnly").is_true()
    }

    pub fn is_binary(&self) -> bool {
        let is_raw =
            self.keyword("contentEncoding").text().is_empty() && !self.keyword("contentMediaType").text().is_empty();
        is_raw || self.keyword("format").text() == "binary" || self.keyword("type").text() == "file"
    }

    /// Those that only say which members are required do not count.
    pub fn has_alternatives(&self) -> bool {
        self.alternatives.iter().any(|own| own.members().any(|(key, _)| key != "required"))
    }

    /// Whether it says that it takes more members than it names.
    pub fn is_open(&self) -> bool {
        let more = self.keyword("additionalProperties");
        let has = |key| self.keyword(key).scalar() != "null";
        more.is_true() || more.is_map() || has("patternProperties") || has("discriminator") || self.has_alternatives()
    }
}
