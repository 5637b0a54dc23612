//! Writes arguments' schemas as plain JSON Schema, with no reference, since some models' APIs refuse a recursive one.
//!
//! Whatever is left out only widens a schema, so no call that the service takes is ruled out.

mod flat;

pub use flat::Flat;

use super::Input;
use crate::mcp::json;
use crate::upstream::backend::openapi::document::Node;
use crate::upstream::backend::openapi::operation::{Place, Style};
use crate::util::text::shortened;

/// Of one tool's schemas together, in bytes. To stay within it, they are written less and less deep.
const LARGEST: usize = 32 << 10;
const DEPTHS: [usize; 7] = [12, 8, 6, 4, 3, 2, 1];
const LONGEST_DESCRIPTION: usize = 800;
const LONGEST_VALUE: usize = 4 << 10;
const FILE: &str = "The file's text, or for other bytes a URL such as `data:image/png;name=a.png;base64,…`.";

const NUMBERS: [&str; 9] = [
    "minimum",
    "maximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

enum Fault {
    TooLarge,
    Broken(String),
}

struct Writer<'d> {
    document: &'d Node<'d>,
    enclosing: Vec<&'d Node<'d>>,
    bytes_left: usize,
}

type Members = Vec<(&'static str, String)>;

pub fn write_all<'d>(document: &'d Node<'d>, inputs: &[Input<'d>]) -> Result<Vec<String>, String> {
    for (depth, bytes_left) in DEPTHS.map(|depth| (depth, LARGEST)).into_iter().chain([(0, 16 * LARGEST)]) {
        let mut writer = Writer { document, enclosing: Vec::new(), bytes_left };
        match inputs.iter().map(|input| writer.argument(input, depth)).collect() {
            Ok(schemas) => return Ok(schemas),
            Err(Fault::Broken(cause)) => return Err(cause),
            Err(Fault::TooLarge) => {}
        }
    }
    Err("it has too many arguments".into())
}

impl From<String> for Fault {
    fn from(cause: String) -> Fault {
        Fault::Broken(cause)
    }
}

impl<'d> Writer<'d> {
    fn argument(
        &mut self,
        Input { argument, schemas, description }: &Input<'d>,
        depth: usize,
    ) -> Result<String, Fault> {
        let text =
            |description: &str| vec![("type", "\"string\"".to_owned()), ("description", json::quote(description))];
        let mut members = match argument.style {
            Style::File if argument.takes_list && argument.place == Place::Field && self.is_list(schemas)? => {
                let items = json::object(text(FILE));
                vec![("type", "\"array\"".into()), ("description", json::quote(description)), ("items", items)]
            }
            Style::File => text(format!("{description} {FILE}").trim_start()),
            _ if schemas.is_empty() => text(description),
            _ => return self.write(&Flat::of(self.document, schemas, &[])?, description, depth),
        };
        members.retain(|(_, value)| value != "\"\"");
        Ok(json::object(members))
    }

    fn is_list(&self, schemas: &[&'d Node<'d>]) -> Result<bool, String> {
        Ok(Flat::of(self.document, schemas, &[])?.types().contains(&"array"))
    }

    fn nested(&mut self, schemas: &[&'d Node<'d>], depth: usize) -> Result<String, Fault> {
        let flat = Flat::of(self.document, schemas, &self.enclosing)?;
        self.write(&flat, &flat.description(), depth - 1)
    }

    fn write(&mut self, flat: &Flat<'d>, description: &str, depth: usize) -> Result<String, Fault> {
        let mut description = shortened(description.trim(), LONGEST_DESCRIPTION);
        let again =
            flat.named.as_ref().filter(|(own, _)| self.enclosing.iter().any(|outer| std::ptr::eq(*outer, *own)));
        if let Some((_, reference)) = again {
            let name = reference.rsplit('/').next().unwrap_or_default();
            description =
                format!("{description} Another `{name:.80}`, like the one that holds it.").trim_start().into();
        }
        let mut members = own_keywords(flat, &description);
        let cost = 16 + members.iter().map(|(key, value)| key.len() + value.len() + 4).sum::<usize>();
        self.bytes_left = self.bytes_left.checked_sub(cost).ok_or(Fault::TooLarge)?;
        if depth > 0 && again.is_none() {
            let outside = self.enclosing.len();
            self.enclosing.extend(flat.named.as_ref().map(|(own, _)| *own));
            members.extend(self.subschemas(flat, depth)?);
            self.enclosing.truncate(outside);
        }
        Ok(json::object(members))
    }

    fn subschemas(&mut self, flat: &Flat<'d>, depth: usize) -> Result<Members, Fault> {
        let (mut members, mut properties, mut required) = (Members::new(), Vec::new(), Vec::new());
        for (name, schemas) in &flat.properties {
            self.bytes_left = self.bytes_left.checked_sub(name.len()).ok_or(Fault::TooLarge)?;
            let own = Flat::of(self.document, schemas, &self.enclosing)?;
            if !own.is_read_only() {
                properties.push((name, self.write(&own, &own.description(), depth - 1)?));
                required.extend(flat.requires(name).then(|| json::quote(name)));
            }
        }
        members.extend((!properties.is_empty()).then(|| ("properties", json::object(properties))));
        members.extend((!required.is_empty()).then(|| ("required", json::array(required))));
        // Beside these two, the next two would mean more than they did.
        let has = |key| flat.keyword(key).scalar() != "null";
        for (key, beside) in [("items", "prefixItems"), ("additionalProperties", "patternProperties")] {
            if flat.keyword(key).is_map() && !has(beside) {
                members.push((key, self.nested(&[flat.keyword(key)], depth)?));
            }
        }
        // Never `oneOf`: real documents' alternatives overlap, and so do those that are cut short.
        if flat.has_alternatives() {
            let written = flat.alternatives.iter().map(|own| self.nested(&[own], depth));
            let mut alternatives = Result::<Vec<_>, _>::from_iter(written)?;
            alternatives.extend(flat.is_nullable().then(|| r#"{"type":"null"}"#.to_owned()));
            members.push(("anyOf", json::array(alternatives)));
        }
        Ok(members)
    }
}

/// Those that hold no schema, and have the kind of value that JSON Schema asks for.
fn own_keywords(flat: &Flat<'_>, description: &str) -> Members {
    let (mut members, mut types) = (Members::new(), flat.types());
    if flat.is_nullable() && !types.is_empty() && !types.contains(&"null") {
        types.push("null");
    }
    match &types[..] {
        [] => {}
        [only] => members.push(("type", json::quote(only))),
        all => members.push(("type", json::array(all.iter().map(|name| json::quote(name))))),
    }
    members.extend((!description.is_empty()).then(|| ("description", json::quote(description))));

    let constant = Some(flat.keyword("const")).filter(|value| value.scalar() != "null");
    // YAML makes numbers of the choices of a text, such as `2.0`.
    let choice = |own: &Node<'_>| {
        if types.first() == Some(&"string") && own.is_number() { json::quote(own.scalar()) } else { own.to_json() }
    };
    let mut choices =
        Vec::from_iter(constant.map_or(flat.keyword("enum").items(), std::slice::from_ref).iter().map(choice));
    if flat.is_nullable() && !choices.is_empty() && !choices.iter().any(|choice| choice == "null") {
        choices.push("null".into());
    }
    members.extend((!choices.is_empty()).then(|| ("enum", json::array(choices))));
    members.extend(Some(flat.keyword("default").to_json()).filter(|own| own != "null").map(|own| ("default", own)));
    for key in ["format", "pattern"].into_iter().filter(|key| flat.keyword(key).scalar().starts_with('"')) {
        members.push((key, flat.keyword(key).scalar().into()));
    }
    for key in NUMBERS.into_iter().filter(|key| flat.keyword(key).is_number()) {
        members.push((key, flat.keyword(key).scalar().into()));
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        match flat.keyword(exclusive) {
            own if own.is_number() => members.push((exclusive, own.scalar().into())),
            // Before 3.1 it was a flag on the bound.
            own if own.is_true() => members.iter_mut().filter(|(key, _)| *key == bound).for_each(|it| it.0 = exclusive),
            _ => {}
        }
    }
    for key in ["uniqueItems", "deprecated"].into_iter().filter(|key| flat.keyword(key).is_true()) {
        members.push((key, "true".into()));
    }
    members.retain(|(_, value)| value.len() <= LONGEST_VALUE);
    members
}
