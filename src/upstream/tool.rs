//! One tool: its names, its class, and how it is listed.

use serde_json::Value;

use super::classify::{Verdict, classify};
use super::schema;
use crate::mcp::headers::Mirrored;
use crate::mcp::{Object, json};
use crate::policy::{Class, Policy, Subject};
use crate::secret::sha256_hex;

pub const STATUS: &str = "postern_status";
pub const RUN_APPROVED: &str = "postern_run_approved";

const LONGEST_NAME: usize = 48;
const DEEPEST_DEFINITION: u16 = 64;

#[derive(Debug)]
pub struct Tool {
    /// On `/mcp`, and in policy, quota and audit.
    pub name: String,
    pub upstream: String,
    pub own_name: String,
    /// As the upstream sent it.
    pub definition: String,
    pub digest: String,
    pub verdict: Verdict,
    /// An admin accepted this very definition.
    pub accepted: bool,
    pub mirrored: Mirrored,
    pub has_output_schema: bool,
    /// The legacy era allows only an object as output.
    outputs_object: bool,
    listed: Object,
    annotations: Object,
}

impl Tool {
    /// `Err` names the tool and says what is wrong with it.
    pub fn new(upstream: &str, definition: &str) -> Result<Tool, String> {
        let mut listed = Object::parse(definition).unwrap_or_default();
        let own_name = listed.text("name").filter(|name| !name.is_empty()).ok_or("a tool has no name")?.into_owned();
        let malformed = |cause: String| format!("{:.80}: {cause}", own_name.escape_debug().to_string());
        json::check(definition, DEEPEST_DEFINITION).map_err(malformed)?;
        let value: Value = serde_json::from_str(definition).map_err(|error| malformed(error.to_string()))?;

        // Strict clients drop the whole list over one tool with a mistyped member or an untyped input.
        drop_mistyped(&mut listed, &["title", "description"], is_string);
        drop_mistyped(&mut listed, &["annotations", "inputSchema", "outputSchema", "_meta"], is_object);
        drop_mistyped(&mut listed, &["icons"], is_array);
        let mut annotations = listed.object("annotations").unwrap_or_default();
        drop_mistyped(&mut annotations, &["title"], is_string);
        drop_mistyped(&mut annotations, &["idempotentHint", "openWorldHint"], |json| matches!(json, "true" | "false"));
        let mut input = listed_schema(listed.get("inputSchema").unwrap_or("{}")).map_err(malformed)?;
        if input.text("type").is_some_and(|kind| kind != "object")
            || !(value["inputSchema"].is_object() || value["inputSchema"].is_null())
        {
            return Err(malformed("its inputSchema is not of an object".into()));
        }
        input.set("type", "\"object\"");
        listed.set("inputSchema", input.to_json());
        if let Some(output) = listed.get("outputSchema").map(listed_schema) {
            listed.set("outputSchema", output.map_err(malformed)?.to_json());
        }
        // It offers to run as a task, which Postern does not relay.
        if value["execution"]["taskSupport"] == "optional" {
            listed.remove("execution");
        }

        Ok(Tool {
            name: gateway_name(upstream, &own_name),
            upstream: upstream.to_owned(),
            definition: definition.to_owned(),
            digest: json::fingerprint(definition),
            verdict: classify(&value),
            accepted: false,
            mirrored: Mirrored::of(&value["inputSchema"]).map_err(malformed)?,
            has_output_schema: listed.get("outputSchema").is_some(),
            outputs_object: value["outputSchema"]["type"] == "object",
            annotations,
            listed,
            own_name,
        })
    }

    /// A read by our guess alone, which counts as a write for now.
    pub fn awaits_acceptance(&self) -> bool {
        self.verdict.class == Class::Read && self.verdict.guessed && !self.accepted
    }

    /// Why it has the class in force.
    pub fn reason(&self, policy: &Policy) -> String {
        let remark = match (policy.override_of(self), self.awaits_acceptance()) {
            (Some(_), _) => return "An admin set its class in the policy.".into(),
            (None, true) => " It counts as a write until an admin accepts that guess.",
            (None, false) if self.accepted => " An admin accepted that.",
            (None, false) => "",
        };
        format!("{}{remark}", self.verdict.reason)
    }

    /// Its name on its upstream's endpoint, where Postern's own two tools keep theirs.
    pub fn local_name(&self) -> &str {
        if [STATUS, RUN_APPROVED].contains(&self.own_name.as_str()) { &self.name } else { &self.own_name }
    }

    /// The entry in `tools/list`, with annotations that show the class in force.
    pub fn listing(&self, name: &str, class: Class, modern: bool) -> String {
        let flag = |set: bool| Some(if set { "true" } else { "false" });
        let hints =
            [("readOnlyHint", flag(class == Class::Read)), ("destructiveHint", flag(class == Class::Destructive))];
        self.listed.with(&[
            ("name", Some(&json::quote(name))),
            ("annotations", Some(&self.annotations.with(&hints))),
            ("outputSchema", self.listed.get("outputSchema").filter(|_| modern || self.outputs_object)),
        ])
    }
}

impl Subject for Tool {
    fn name(&self) -> &str {
        &self.name
    }

    fn upstream(&self) -> &str {
        &self.upstream
    }

    fn class(&self) -> Class {
        if self.awaits_acceptance() { Class::Write } else { self.verdict.class }
    }
}

fn listed_schema(text: &str) -> Result<Object, String> {
    let mut schema = Object::parse(&schema::modernize(text)).unwrap_or_default();
    drop_mistyped(&mut schema, &["properties"], is_object);
    drop_mistyped(&mut schema, &["required"], |json| serde_json::from_str::<Vec<String>>(json).is_ok());
    match schema.object("properties").unwrap_or_default().iter().find(|(_, property)| !is_object(property)) {
        Some((name, _)) => Err(format!("its property {name:?} is not a schema")),
        None => Ok(schema),
    }
}

fn drop_mistyped(object: &mut Object, keys: &[&str], fits: fn(&str) -> bool) {
    for key in keys {
        if !object.get(key).is_none_or(fits) {
            object.remove(key);
        }
    }
}

fn is_string(json: &str) -> bool {
    json.starts_with('"')
}

fn is_object(json: &str) -> bool {
    json.starts_with('{')
}

fn is_array(json: &str) -> bool {
    json.starts_with('[')
}

/// Depends on nothing but its two arguments, so adding a tool never renames another.
fn gateway_name(upstream: &str, own_name: &str) -> String {
    let full = format!("{upstream}_{own_name}");
    let mut safe = full.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if safe == full && safe.len() <= LONGEST_NAME {
        return full;
    }
    safe.truncate(LONGEST_NAME - 9);
    format!("{safe}_{:.8}", sha256_hex(full))
}
