//! One tool: its names, its class, and how it is listed.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Novelty, schema};
use crate::builtin::board;
use crate::crypto::sha256_hex;
use crate::guard;
use crate::mcp::headers::Mirrored;
use crate::mcp::{Object, apps, json};
use crate::policy::{Class, Declared, Partitioning, Policy, Subject};
use crate::upstream::classify::{self, OutputFiles, Verdict, classify};

pub const STATUS: &str = "postern_status";
pub const RUN_APPROVED: &str = "postern_run_approved";
/// No upstream's tool is listed under one of these.
const OWN_NAMES: [&str; 2] = [RUN_APPROVED, STATUS];

/// An upstream's instructions are pinned and accepted under its name with this after it, which no tool's can have.
const INSTRUCTIONS: &str = ":instructions";
const NOT_AN_OBJECT: &str = "its inputSchema is not of an object";
const LONGEST_NAME: usize = 48;
const DEEPEST_DEFINITION: u16 = 64;

#[derive(Debug)]
pub struct Tool {
    /// On `/mcp`, and in policy, quota and audit.
    pub name: String,
    pub upstream: String,
    /// Of the entry whose server listed it.
    pub source: Option<Arc<str>>,
    pub own_name: String,
    /// As the upstream sent it.
    pub definition: String,
    pub digest: String,
    pub verdict: Verdict,
    /// An admin accepted this very definition.
    pub accepted: bool,
    /// The strictest class that it has had since it was last accepted.
    pub floor: Class,
    pub novelty: Option<Novelty>,
    /// It is not what an admin last accepted or set the class of, so an override cannot lower its class.
    pub is_unreviewed: bool,
    pub is_withheld: bool,
    pub mirrored: Mirrored,
    pub has_output_schema: bool,
    /// It is for an MCP App's page to call, and not for the model.
    pub is_app_only: bool,
    /// What a model's API may refuse in its input schema.
    pub schema_warnings: Vec<String>,
    /// The legacy era allows only an object as output.
    outputs_object: bool,
    listed: Object,
    annotations: Object,
    /// Its `_meta` on `/mcp`, if it has an app.
    meta_without_app: Option<String>,
    output_files: OutputFiles,
    /// Read when a rule first asks.
    declared: OnceLock<Declared>,
    /// Read at the first call of a built-in tool.
    input_schema: OnceLock<Value>,
}

impl Tool {
    /// Whether the audit keeps these arguments uncut, even for a refused call.
    pub fn is_audited_whole(&self, arguments: &str) -> bool {
        self.name == board::QUERY && arguments.len() <= board::LONGEST_QUERY
    }

    /// `Err` names the tool and says what is wrong with it.
    pub fn new(upstream: &str, definition: &str) -> Result<Tool, String> {
        let mut listed = Object::parse(definition).unwrap_or_default();
        let own_name = listed.text("name").filter(|name| !name.is_empty()).ok_or("a tool has no name")?.into_owned();
        let malformed = |cause: String| format!("{:.80}: {cause}", own_name.escape_debug().to_string());
        json::check(definition, DEEPEST_DEFINITION).map_err(malformed)?;
        let value: Value = serde_json::from_str(definition).map_err(|error| malformed(error.to_string()))?;

        listed.remove(classify::OPERATION);
        // Strict clients drop the whole list over one tool with a mistyped member or an untyped input.
        drop_mistyped(&mut listed, &["title", "description"], is_string);
        drop_mistyped(&mut listed, &["annotations", "inputSchema", "outputSchema", "_meta"], is_object);
        drop_mistyped(&mut listed, &["icons"], is_array);
        let mut annotations = listed.object("annotations").unwrap_or_default();
        drop_mistyped(&mut annotations, &["title"], is_string);
        drop_mistyped(&mut annotations, &["idempotentHint", "openWorldHint"], |json| matches!(json, "true" | "false"));
        // Bedrock refuses an empty one.
        drop_mistyped(&mut listed, &["description"], |json| {
            json::unquote(json).is_some_and(|text| !text.trim().is_empty())
        });
        if !(value["inputSchema"].is_object() || value["inputSchema"].is_null()) {
            return Err(malformed(NOT_AN_OBJECT.into()));
        }
        let (input, schema_warnings) = input_schema(listed.get("inputSchema").unwrap_or("{}")).map_err(malformed)?;
        listed.set("inputSchema", input);
        if let Some(output) = listed.get("outputSchema").map(|output| listed_schema(&schema::modernize(output))) {
            listed.set("outputSchema", output.map_err(malformed)?.to_json());
        }
        match value["execution"]["taskSupport"].as_str() {
            Some("required") => return Err(malformed("it runs only as a task, which Postern does not relay".into())),
            Some("optional") => drop(listed.remove("execution")),
            _ => {}
        }

        Ok(Tool {
            name: gateway_name(upstream, &own_name),
            definition: definition.to_owned(),
            digest: json::fingerprint(definition),
            verdict: classify(&value),
            mirrored: Mirrored::of(&value["inputSchema"]).map_err(malformed)?,
            has_output_schema: listed.get("outputSchema").is_some(),
            is_app_only: apps::is_app_only(&value["_meta"]),
            meta_without_app: listed.object("_meta").as_ref().and_then(apps::without_app),
            schema_warnings,
            outputs_object: value["outputSchema"]["type"] == "object",
            output_files: OutputFiles::of(&value),
            annotations,
            listed,
            ..Tool::readable(upstream, &own_name)
        })
    }

    /// Stands for a prompt or resource, which policy sees as a read. It is named `UPSTREAM_`, so
    /// that only a rule for the whole upstream covers it.
    pub fn readable(upstream: &str, own_name: &str) -> Tool {
        Tool {
            name: format!("{upstream}_"),
            upstream: upstream.to_owned(),
            source: None,
            own_name: own_name.to_owned(),
            definition: String::new(),
            digest: String::new(),
            verdict: Verdict { class: Class::Read, guessed: false, reason: String::new() },
            accepted: false,
            floor: Class::Read,
            novelty: None,
            is_unreviewed: false,
            is_withheld: false,
            mirrored: Mirrored::default(),
            has_output_schema: false,
            is_app_only: false,
            schema_warnings: Vec::new(),
            meta_without_app: None,
            input_schema: OnceLock::new(),
            outputs_object: false,
            listed: Object::default(),
            annotations: Object::default(),
            output_files: OutputFiles::default(),
            declared: OnceLock::new(),
        }
    }

    /// Stands for an upstream's instructions, which reach the model as a description does. It is never listed or called.
    pub(super) fn instructions(upstream: &str, text: &str) -> Tool {
        let definition = Object::default().with(&[("instructions", Some(&json::quote(text)))]);
        let reason = "These are the server's instructions for the model, and no tool.".into();
        Tool {
            name: format!("{upstream}{INSTRUCTIONS}"),
            digest: json::fingerprint(&definition),
            listed: Object::open(definition.as_str()).unwrap_or_default(),
            verdict: Verdict { class: Class::Read, guessed: false, reason },
            definition,
            ..Tool::readable(upstream, "")
        }
    }

    pub fn is_instructions(&self) -> bool {
        self.name.ends_with(INSTRUCTIONS)
    }

    pub fn instructions_text(&self) -> Option<Cow<'_, str>> {
        self.listed.text("instructions").filter(|_| self.is_instructions())
    }

    /// A built-in tool's arguments, if a model has sent some as strings of JSON. What is forwarded stays as it is.
    pub fn unquoted(&self, arguments: &str) -> Option<String> {
        let text = self.listed.get("inputSchema").filter(|_| self.source.is_none())?;
        schema::unquote(self.input_schema.get_or_init(|| serde_json::from_str(text).unwrap_or_default()), arguments)
    }

    /// Whether `postern tools accept` has anything to take.
    pub fn is_pending(&self) -> bool {
        self.novelty.is_some() || self.is_unaccepted_guess()
    }

    /// Whether an admin has yet to look at it. An override settles a guess, but not a change.
    pub fn waits(&self, policy: &Policy) -> bool {
        self.novelty.is_some() || (self.is_unaccepted_guess() && policy.override_of(self).is_none())
    }

    /// A read by our guess alone, which counts as a write for now.
    pub fn is_unaccepted_guess(&self) -> bool {
        self.verdict.class == Class::Read && self.verdict.guessed && !self.accepted
    }

    /// By this definition alone.
    pub(super) fn own_class(&self) -> Class {
        if self.is_unaccepted_guess() { Class::Write } else { self.verdict.class }
    }

    pub fn class_if_accepted(&self, policy: &Policy) -> Class {
        policy.override_of(self).unwrap_or(self.verdict.class)
    }

    /// Why it has the class in force.
    pub fn reason(&self, policy: &Policy) -> String {
        let remark = match (policy.override_of(self), self.is_unaccepted_guess()) {
            (Some(class), _) if policy.class_of(self) > class => {
                " It has changed since its class was overridden, so the stricter class holds until an admin accepts it."
            }
            (Some(_), _) if policy.overrides().get(&self.name).is_some_and(|set| set.carried_over) => {
                return "Its class was overridden for the server that this upstream had before, so it counts as \
                        destructive until an admin sets a class for this one."
                    .into();
            }
            (Some(_), _) => return "An admin set its class in the policy.".into(),
            _ if self.is_withheld => " It is withheld until an admin accepts it.",
            _ if self.floor > self.own_class() => {
                " It keeps the stricter class that it had until an admin accepts the change."
            }
            (None, true) => " It counts as a write until an admin accepts that guess.",
            (None, false) if self.accepted => " An admin accepted that.",
            (None, false) => "",
        };
        format!("{}{remark}", self.verdict.reason)
    }

    /// Whether a call could send something outside. Nothing exempts a changed tool until an admin accepts it.
    pub fn reaches_outside(&self, policy: &Policy) -> bool {
        let set = policy.overrides().get(&self.name).and_then(|set| set.open_world);
        self.is_unreviewed || set.unwrap_or_else(|| self.annotations.get("openWorldHint") != Some("false"))
    }

    /// What an admin should look at in its words. Each completes "It".
    pub fn flags(&self, names: &guard::Names<'_>) -> Vec<String> {
        if self.source.is_some() { guard::flags(&self.definition, &self.upstream, names) } else { Vec::new() }
    }

    /// Its name on its upstream's endpoint, where Postern's own two tools keep theirs.
    pub fn local_name(&self) -> &str {
        if OWN_NAMES.contains(&self.own_name.as_str()) { &self.name } else { &self.own_name }
    }

    pub fn title(&self) -> Cow<'_, str> {
        self.listed.text("title").or_else(|| self.annotations.text("title")).unwrap_or_default()
    }

    /// The one in force.
    pub fn description<'a>(&'a self, policy: &'a Policy) -> Cow<'a, str> {
        policy.description_of(self).map(Cow::from).or_else(|| self.listed.text("description")).unwrap_or_default()
    }

    /// As it is listed, in JSON text.
    pub fn listed_input(&self) -> &str {
        self.listed.get("inputSchema").unwrap_or("{}")
    }

    /// The entry in `tools/list`, with annotations that show the class in force.
    pub fn listing(&self, on_own_endpoint: bool, policy: &Policy, modern: bool) -> String {
        let (class, description) = (policy.class_of(self), policy.description_of(self).map(json::quote));
        let name = if on_own_endpoint { self.local_name() } else { &self.name };
        let meta = match self.meta_without_app.as_deref().filter(|_| !on_own_endpoint) {
            Some(rest) => Some(rest).filter(|rest| *rest != "{}"),
            None => self.listed.get("_meta"),
        };
        let flag = |set: bool| Some(if set { "true" } else { "false" });
        let hints =
            [("readOnlyHint", flag(class == Class::Read)), ("destructiveHint", flag(class == Class::Destructive))];
        self.listed.with(&[
            ("name", Some(&json::quote(name))),
            ("description", description.as_deref().or(self.listed.get("description"))),
            ("annotations", Some(&self.annotations.with(&hints))),
            ("_meta", meta),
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
        self.own_class().max(self.floor)
    }

    fn partitioning(&self) -> Option<&'static Partitioning> {
        (self.upstream == board::NAME).then_some(&board::PARTITIONING)
    }

    fn partitions(&self, arguments: &str) -> Vec<String> {
        self.partitioning().map(|_| board::address::named_in(&self.own_name, arguments)).unwrap_or_default()
    }

    fn declared(&self) -> &Declared {
        self.declared.get_or_init(|| {
            let definition: Value = serde_json::from_str(&self.definition).unwrap_or_default();
            Declared {
                nodes: classify::properties(&definition["inputSchema"]),
                has_aliases: self.upstream == board::NAME,
            }
        })
    }

    fn has_changed(&self) -> bool {
        self.is_unreviewed
    }

    fn can_save(&self) -> bool {
        !self.output_files.is_empty()
    }

    fn saves_by(&self, arguments: &str) -> Option<String> {
        self.output_files.given_in(arguments)
    }
}

/// As it is listed, and what a model's API may still refuse in it.
fn input_schema(text: &str) -> Result<(String, Vec<String>), String> {
    let mut input = Object::parse(&schema::mend(&schema::modernize(text))).unwrap_or_default();
    let moved = schema::flatten(&mut input);
    let mut input = listed_schema(&input.to_json())?;
    if input.text("type").is_some_and(|kind| kind != "object") {
        return Err(NOT_AN_OBJECT.into());
    }
    input.set("type", "\"object\"");
    // OpenAI's API wants them, even if there are none.
    if input.get("properties").is_none() {
        input.set("properties", "{}");
    }
    let input = input.to_json();
    let mut warnings = schema::concerns(&serde_json::from_str(&input).unwrap_or_default());
    warnings.extend(moved.map(|keyword| {
        format!("its top-level `{keyword}`, which Anthropic, Bedrock and OpenAI refuse, is listed under `then`, where a model may overlook it")
    }));
    Ok((input, warnings))
}

fn listed_schema(text: &str) -> Result<Object, String> {
    let mut schema = Object::parse(text).unwrap_or_default();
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
pub fn gateway_name(upstream: &str, own_name: &str) -> String {
    let full = format!("{upstream}_{own_name}");
    let mut safe = full.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if safe == full && safe.len() <= LONGEST_NAME {
        return full;
    }
    safe.truncate(LONGEST_NAME - 9);
    format!("{safe}_{:.8}", sha256_hex(full))
}
