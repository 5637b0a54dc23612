//! The catalog as admins see it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{by_name, no_tool};
use crate::admin::Result;
use crate::crypto::sha256_hex;
use crate::db::Db;
use crate::guard::Names;
use crate::mcp::Object;
use crate::policy::{Class, Policies, Policy};
use crate::upstream::{Difference, Novelty, Tool, Upstreams, differences};

const PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ToolFilter {
    pub upstream: Option<String>,
    /// The class in force.
    pub class: Option<Class>,
    pub waiting: Option<bool>,
    pub flagged: Option<bool>,
    /// Any part of the name, in either case.
    pub name: Option<String>,
    pub offset: Option<usize>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct ToolPage {
    /// How many match, on all pages.
    pub total: usize,
    pub tools: Vec<ToolView>,
}

#[derive(Serialize, ToSchema)]
pub struct ToolView {
    /// As on `/mcp`.
    pub name: String,
    pub upstream: String,
    /// The class in force.
    pub class: Class,
    pub reason: String,
    pub overridden: bool,
    /// The class that an admin set. It is not in force while a changed tool has a stricter one.
    pub override_class: Option<Class>,
    /// What an admin has written in place of its description.
    pub description_override: Option<String>,
    /// The guards look at where its calls go.
    pub open_world: bool,
    /// What an admin has set in place of its `openWorldHint`.
    pub open_world_override: Option<bool>,
    /// What in its words may be an attack on the model. Each completes "It".
    pub flags: Vec<String>,
    /// It is a guessed read, or is new or changed, and waits to be accepted.
    pub waiting: bool,
    pub withheld: bool,
    pub change: Option<Novelty>,
    pub class_if_accepted: Class,
    /// It stands for its upstream's instructions, which are listed only while they wait or are flagged.
    pub is_instructions: bool,
    /// What a model's API may refuse in its input schema.
    pub schema_warnings: Vec<String>,
    /// Stands for these very definitions, and the override. Accepting needs it.
    pub digest: String,
    /// More than one where people with their own accounts see different ones.
    pub definitions: Vec<ToolDefinition>,
}

#[derive(Serialize, ToSchema)]
pub struct ToolDefinition {
    /// As the upstream sent it.
    #[schema(value_type = Object)]
    pub definition: Box<RawValue>,
    /// From what was first seen or last accepted.
    pub differences: Vec<Difference>,
}

impl ToolDefinition {
    pub fn description(&self) -> String {
        let definition = Object::parse(self.definition.get()).unwrap_or_default();
        definition.text("description").or_else(|| definition.text("instructions")).unwrap_or_default().into_owned()
    }

    pub fn indented(&self) -> String {
        let text = self.definition.get();
        serde_json::from_str::<Value>(text).map_or_else(|_| text.to_owned(), |value| format!("{value:#}"))
    }
}

pub struct ToolViews {
    pub(in crate::admin) db: Db,
    pub(in crate::admin) policies: Arc<Policies>,
    pub(in crate::admin) upstreams: Arc<Upstreams>,
}

impl ToolViews {
    /// In order of name. Only the tools that are returned cost a trip to the database.
    pub async fn list_tools(&self, filter: &ToolFilter) -> Result<ToolPage> {
        let (catalog, policy) = (self.upstreams.catalog(), self.policies.get());
        let part = filter.name.as_deref().map(|part| part.trim().to_ascii_lowercase());
        let (mut matching, names) = (by_name(&catalog), catalog.tool_names());
        matching.retain(|_, variants| {
            let tool = strictest(variants, &policy);
            let is_flagged = || !flags(variants, &names).is_empty();
            (!tool.is_instructions() || variants.iter().any(|tool| tool.waits(&policy)) || is_flagged())
                && filter.upstream.as_ref().is_none_or(|upstream| *upstream == tool.upstream)
                && filter.class.is_none_or(|class| class == policy.class_of(tool))
                && filter.waiting.is_none_or(|waiting| waiting == variants.iter().any(|tool| tool.waits(&policy)))
                && part.as_ref().is_none_or(|part| tool.name.to_ascii_lowercase().contains(part))
                && filter.flagged.is_none_or(|flagged| flagged == is_flagged())
        });
        let (offset, limit) = (filter.offset.unwrap_or(0), filter.limit.unwrap_or(PAGE).min(LARGEST_PAGE));
        let mut tools = Vec::new();
        for variants in Vec::from_iter(matching.values().skip(offset).take(limit)) {
            tools.push(self.view(variants, &policy, &names).await?);
        }
        Ok(ToolPage { total: matching.len(), tools })
    }

    /// How many wait for an admin.
    pub fn waiting(&self) -> usize {
        let (catalog, policy) = (self.upstreams.catalog(), self.policies.get());
        by_name(&catalog).values().filter(|variants| variants.iter().any(|tool| tool.waits(&policy))).count()
    }

    pub async fn tool(&self, name: &str) -> Result<ToolView> {
        let catalog = self.upstreams.catalog();
        let variants = by_name(&catalog).remove(name).ok_or_else(|| no_tool(name))?;
        self.view(&variants, &self.policies.get(), &catalog.tool_names()).await
    }

    async fn view(&self, variants: &[&Arc<Tool>], policy: &Policy, names: &Names<'_>) -> Result<ToolView> {
        let mut definitions = Vec::new();
        for tool in variants {
            let definition = RawValue::from_string(tool.definition.clone()).map_err(crate::db::corrupt)?;
            definitions.push(ToolDefinition { definition, differences: differences(&self.db, tool).await? });
        }
        let tool = strictest(variants, policy);
        let own = variants.iter().map(|tool| tool.verdict.class).fold(Class::Read, Class::max);
        Ok(ToolView {
            name: tool.name.clone(),
            upstream: tool.upstream.clone(),
            class: policy.class_of(tool),
            reason: tool.reason(policy),
            overridden: policy.override_of(tool).is_some(),
            override_class: policy.override_of(tool),
            description_override: policy.description_of(tool).map(String::from),
            open_world: variants.iter().any(|tool| tool.reaches_outside(policy)),
            open_world_override: policy.overrides().get(&tool.name).and_then(|set| set.open_world),
            flags: flags(variants, names),
            waiting: variants.iter().any(|tool| tool.waits(policy)),
            withheld: variants.iter().any(|tool| tool.is_withheld),
            change: variants.iter().find_map(|tool| tool.novelty),
            class_if_accepted: policy.override_of(tool).unwrap_or(own),
            is_instructions: tool.is_instructions(),
            schema_warnings: tool.schema_warnings.clone(),
            digest: digest(variants, policy.override_of(tool)),
            definitions,
        })
    }
}

/// Of one name's definitions, the server that gave them, and its override.
pub(super) fn digest(variants: &[&Arc<Tool>], override_class: Option<Class>) -> String {
    let parts = variants.iter().flat_map(|tool| [tool.source.as_deref().unwrap_or_default(), &tool.digest]);
    sha256_hex(Vec::from_iter(parts.chain(override_class.map(Class::as_str))).join(" "))
}

fn flags(variants: &[&Arc<Tool>], names: &Names<'_>) -> Vec<String> {
    BTreeSet::from_iter(variants.iter().flat_map(|tool| tool.flags(names))).into_iter().collect()
}

/// There is at least one.
fn strictest<'a>(variants: &[&'a Arc<Tool>], policy: &Policy) -> &'a Tool {
    variants.iter().copied().max_by_key(|tool| policy.class_of(&***tool)).unwrap_or(variants[0])
}
