//! Turns each operation of an OpenAPI 3 or Swagger 2.0 document into a tool.

mod body;
mod names;
mod parameters;
mod schema;

use std::collections::BTreeSet;

use http::HeaderValue;
use serde_json::json;
use wildmatch::WildMatch;

use super::document::Node;
use super::operation::{Argument, Format, Operation, Place, essence};
use super::reserved::Reserved;
use super::routes::{self, Routes};
use crate::mcp::{Object, json};
use crate::upstream::classify::OPERATION;
use crate::util::text::{one_line, shortened};

const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];
const MAX_TOOLS: usize = 10_000;
const LARGEST_LISTING: usize = 32 << 20;
const LONGEST_DESCRIPTION: usize = 1500;

pub struct Settings {
    /// Patterns of operations' ids, tools' names or tags. Empty for all.
    pub include: Vec<String>,
    pub reserved: Reserved,
}

pub struct Converted {
    /// With `tools`, and in `skipped` each operation that could not be converted.
    pub listing: Object,
    pub routes: Routes,
}

/// One operation, where it stands in its document.
struct Source<'d> {
    document: &'d Node<'d>,
    method: &'d str,
    path: &'d str,
    item: &'d Node<'d>,
    operation: &'d Node<'d>,
}

/// An argument under the service's own name, before its schema is written.
struct Input<'d> {
    argument: Argument,
    /// Those that describe it. The first wins.
    schemas: Vec<&'d Node<'d>>,
    description: String,
}

pub fn convert<'d>(document: &'d Node<'d>, settings: &Settings) -> Result<Converted, String> {
    match (document["openapi"].text(), document["swagger"].text()) {
        (openapi, swagger) if openapi.starts_with("3.") || swagger == "2.0" => {}
        (openapi, swagger) if openapi.is_empty() && swagger.is_empty() => {
            return Err("it is not an OpenAPI document, since it has no `openapi` or `swagger` version".into());
        }
        (openapi, swagger) => return Err(format!("it is of version {openapi:.20}{swagger:.20}, and not 2.0 or 3")),
    }
    let (sources, mut skipped) = operations(document);
    // Before any is left out, so that `include` renames none.
    let names = names::of_tools(&sources);
    let reserved = with_credentials(document, &sources, settings.reserved.clone());
    let include = Vec::from_iter(settings.include.iter().map(|pattern| WildMatch::new(&pattern.to_lowercase())));
    let (mut tools, mut bytes, mut idle) = (Vec::new(), 0, BTreeSet::from_iter(0..include.len()));
    for (source, name) in sources.iter().zip(&names) {
        let labels = source.operation["tags"].items().iter().chain([&source.operation["operationId"]]).map(Node::text);
        let labels = Vec::from_iter(labels.chain([name.into()]).map(|label| label.to_lowercase()));
        let matching = (0..include.len()).filter(|index| labels.iter().any(|label| include[*index].matches(label)));
        if matching.inspect(|index| _ = idle.remove(index)).count() == 0 && !include.is_empty() {
            continue;
        }
        match source.tool(name, &reserved) {
            Ok(tool) => {
                bytes += tool.len();
                tools.push(tool);
            }
            Err(cause) => skipped.push(format!("{name}: {cause}")),
        }
        if tools.len() > MAX_TOOLS || bytes > LARGEST_LISTING {
            return Err("it has too many operations for one upstream; choose some with `include`".into());
        }
    }
    skipped.extend(
        idle.iter().map(|index| format!("`include` has {:?}, which matches nothing", settings.include[*index])),
    );
    if tools.is_empty() {
        return Err(skipped
            .first()
            .map_or("it has no operations".into(), |first| format!("it gives no tool: {first}")));
    }
    let listing = json::object([("tools", json::array(tools)), ("skipped", json!(skipped).to_string())]);
    let routes = Routes::new(sources.iter().map(|source| (source.method, source.path)));
    Ok(Converted { listing: Object::open(listing).unwrap_or_default(), routes })
}

/// And each path that cannot be read, with the cause.
fn operations<'d>(document: &'d Node<'d>) -> (Vec<Source<'d>>, Vec<String>) {
    let (mut sources, mut skipped) = (Vec::new(), Vec::new());
    for (path, item) in document["paths"].members().filter(|(path, _)| !path.starts_with("x-")) {
        // Some documents tell two operations at one path apart by a fragment.
        let path = path.split('#').next().unwrap_or_default();
        match document.resolve(item) {
            Ok(item) => sources.extend(
                (item.members().filter(|(method, _)| METHODS.contains(method))).map(|(method, operation)| Source {
                    document,
                    method,
                    path,
                    item,
                    operation,
                }),
            ),
            Err(cause) => skipped.push(format!("{path:.200}: {cause}")),
        }
    }
    (sources, skipped)
}

fn with_credentials<'d>(document: &'d Node<'d>, sources: &[Source<'d>], mut reserved: Reserved) -> Reserved {
    let schemes = document["components"]["securitySchemes"].members().chain(document["securityDefinitions"].members());
    let holders = sources.iter().map(|source| source.operation).chain([document]);
    let used = BTreeSet::from_iter(
        holders.flat_map(|it| it["security"].items()).flat_map(|it| it.members().map(|(name, _)| name)),
    );
    // One that the document does not use must not take an ordinary parameter's name.
    let in_use =
        schemes.filter(|(name, scheme)| used.is_empty() || used.contains(name) || scheme["in"].text() == "header");
    for scheme in in_use.filter_map(|(_, scheme)| document.resolve(scheme).ok()) {
        if let Some(place) = parameters::place(&scheme["in"].text()) {
            reserved.add(place, &scheme["name"].text());
        }
    }
    reserved
}

impl<'d> Source<'d> {
    fn tool(&self, name: &str, reserved: &Reserved) -> Result<String, String> {
        if self.method == "trace" {
            return Err("a TRACE would send the credentials back to the caller".into());
        }
        routes::check_template(self.path)?;
        let declared = self.declared_parameters()?;
        let mut inputs = self.parameters(&declared, reserved)?;
        let body = self.body(&declared, &mut inputs)?;
        names::of_arguments(&mut inputs);

        let names = inputs.iter().map(|input| &input.argument.name);
        let required = inputs.iter().filter(|input| input.argument.required).map(|input| &input.argument.name);
        let mut input = vec![
            ("type", "\"object\"".to_owned()),
            ("properties", json::object(names.zip(schema::write_all(self.document, &inputs)?))),
            ("required", json::array(required.map(|name| json::quote(name)))),
            ("additionalProperties", body.as_ref().is_some_and(|body| body.is_open).to_string()),
        ];
        input.retain(|(_, value)| value != "[]");

        let arguments = Vec::from_iter(inputs.into_iter().map(|input| input.argument));
        let spells_names = arguments.iter().any(|own| own.takes_object && own.explode && own.place != Place::Field);
        let credentials = [Place::Query, Place::Cookie].into_iter().flat_map(|place| reserved.names(place));
        let operation = Operation {
            method: self.method.to_ascii_uppercase(),
            path: self.path.into(),
            reserved: credentials.filter(|_| spells_names).map(String::from).collect(),
            arguments,
            body,
            ..self.replies()
        };
        let hints = json!({ "readOnlyHint": matches!(self.method, "get" | "head"), "destructiveHint": self.method == "delete" });
        Ok(json::object([
            ("name", json::quote(name)),
            ("description", json::quote(&self.description(&operation))),
            ("inputSchema", json::object(input)),
            ("annotations", hints.to_string()),
            (OPERATION, serde_json::to_string(&operation).unwrap_or_default()),
        ]))
    }

    fn description(&self, Operation { method, path, .. }: &Operation) -> String {
        let (summary, text) = (one_line(&self.operation["summary"].text()), self.operation["description"].text());
        let summary = if text.trim().starts_with(&summary) { "" } else { &summary };
        let deprecated = if self.operation["deprecated"].is_true() { " (deprecated)" } else { "" };
        let words = shortened(format!("{summary}\n\n{}", text.trim()).trim(), LONGEST_DESCRIPTION);
        format!("{words}\n\nHTTP {method} {path}{deprecated}").trim_start().into()
    }

    /// With what the document says of its successful replies, and nothing else.
    fn replies(&self) -> Operation {
        let successes = self.operation["responses"].members().filter(|(status, _)| status.starts_with('2'));
        let replies = Vec::from_iter(successes.filter_map(|(_, reply)| self.document.resolve(reply).ok()));
        let keys = |of: &'static str| replies.iter().flat_map(move |reply| reply[of].members().map(|(key, _)| key));
        let mut offered = Vec::from_iter(keys("content").map(String::from).chain(self.swagger_types("produces")));
        offered.retain(|offer| HeaderValue::try_from(offer).is_ok());
        let is_plain = offered.is_empty() || offered.iter().any(|offer| essence(offer) == "application/json");
        let json = offered.iter().find(|offer| Format::of(offer) == Format::Json).cloned();
        let headers = keys("headers").map(str::to_ascii_lowercase).filter(|name| name != "set-cookie");
        Operation {
            accept: (!is_plain)
                .then(|| json.unwrap_or_else(|| Vec::from_iter(BTreeSet::from_iter(offered)).join(", "))),
            reply_headers: BTreeSet::from_iter(headers).into_iter().collect(),
            ..Operation::default()
        }
    }

    /// `consumes` or `produces`, of the operation or else of the document.
    fn swagger_types(&self, key: &str) -> impl Iterator<Item = String> {
        self.operation.get(key).unwrap_or(&self.document[key]).items().iter().map(|name| name.text().into_owned())
    }
}
