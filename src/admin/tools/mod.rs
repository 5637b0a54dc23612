//! Accepting tools, and overriding their classes.

mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

pub use view::{ToolFilter, ToolPage, ToolView, ToolViews};

use super::commit::Committer;
use super::policy::PolicyAdmin;
use super::upstreams::no_upstream;
use super::{By, Error, Result, conflict, refused};
use crate::cluster::Area;
use crate::db::Db;
use crate::policy::{self, Class, PolicyFile, Subject};
use crate::upstream::{self, Tool, Upstreams};

pub enum Selection {
    /// As a page or the API gave them. The others are held to what `postern tools diff` last showed.
    Seen(Vec<Seen>),
    Named(Vec<String>),
    Upstream(String),
    All,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Seen {
    pub name: String,
    /// As it was listed.
    pub digest: String,
}

/// Each name, with every definition that anyone sees under it.
pub(super) type ByName<'a> = BTreeMap<&'a str, Vec<&'a Arc<Tool>>>;

pub struct ToolAdmin {
    pub(super) committer: Arc<Committer>,
    pub(super) db: Db,
    pub(super) upstreams: Arc<Upstreams>,
    pub(super) policy: Arc<PolicyAdmin>,
}

impl ToolAdmin {
    /// Accepts the tools that wait among the selection, all or none, and returns them.
    pub async fn accept_tools(&self, by: &By, selection: &Selection) -> Result<Vec<Arc<Tool>>> {
        // With the catalog locked and then read, no listing can arrive between the check and the change.
        let mut tx = self.db.begin().await?;
        Area::Catalog.bump(&mut tx).await?;
        self.upstreams.sync().await?;
        let catalog = self.upstreams.catalog();
        let file = policy::stored(&mut tx).await?;
        let mut chosen = self.select(by_name(&catalog), selection, &file)?;
        chosen.retain(|_, variants| variants.iter().any(|tool| tool.is_pending()));
        let tools: Vec<Arc<Tool>> = chosen.values().flatten().copied().cloned().collect();
        if !matches!(selection, Selection::Seen(_))
            && let Some(Tool { name, .. }) = upstream::changed_since_shown(&mut tx, &tools).await?
        {
            return Err(refused(format!(
                "{name} has changed again since `postern tools diff` showed it; look once more"
            )));
        }
        if !tools.is_empty() {
            upstream::accept(&mut tx, &tools).await?;
            let classes = |class: fn(&Tool) -> Class| {
                BTreeMap::from_iter(chosen.iter().map(|(name, all)| (name, all.iter().map(|tool| class(tool)).max())))
            };
            let (before, after) = (classes(Tool::class), classes(|tool| tool.verdict.class));
            let detail = json!({ "tools": Vec::from_iter(chosen.keys()), "before": before, "after": after });
            self.committer.commit(tx, by.event("tools.accepted", detail)).await?;
        }
        Ok(tools)
    }

    /// `None` removes the overrides. Each of `seen` must still be as it was listed. Returns what changed.
    pub async fn override_tools(
        &self,
        by: &By,
        names: &[String],
        class: Option<Class>,
        seen: &[Seen],
    ) -> Result<Vec<String>> {
        let catalog = self.upstreams.catalog();
        let mut known = by_name(&catalog);
        known.retain(|_, variants| !variants.iter().any(|tool| tool.is_instructions()));
        let reaffirmed = if class.is_some() { names } else { &[] };
        self.policy
            .change_policy_for(by, &catalog, reaffirmed, |file| {
                for Seen { name, digest } in seen {
                    let variants = known.get(name.as_str()).ok_or_else(|| no_tool(name))?;
                    if *digest != view::digest(variants, file.class_override(name)) {
                        return Err(conflict(&format!("the tool {name} or its class")));
                    }
                }
                for name in names {
                    // An override can outlive its tool, and must still be removable.
                    if file.class_override(name).is_none() && !known.contains_key(name.as_str()) {
                        return Err(no_tool(name));
                    }
                    file.set_class_override(name, class, false);
                }
                Ok(())
            })
            .await
    }

    fn select<'a>(&self, mut all: ByName<'a>, selection: &Selection, file: &PolicyFile) -> Result<ByName<'a>> {
        let pick = |name: &str| {
            let (name, variants) = all.get_key_value(name).ok_or_else(|| no_tool(name))?;
            Ok((*name, variants.clone()))
        };
        let pick_unchanged = |seen: &Seen| match pick(&seen.name)? {
            (name, variants) if view::digest(&variants, file.class_override(name)) == seen.digest => {
                Ok((name, variants))
            }
            (name, _) => Err(refused(format!("the tool {name} has changed since it was shown; look once more"))),
        };
        match selection {
            Selection::Seen(seen) => seen.iter().map(pick_unchanged).collect(),
            Selection::Named(names) => names.iter().map(|name| pick(name)).collect(),
            Selection::Upstream(name) if self.upstreams.has(name) => {
                all.retain(|_, variants| variants.iter().any(|tool| tool.upstream == *name));
                Ok(all)
            }
            Selection::Upstream(name) => Err(no_upstream(name)),
            Selection::All => Ok(all),
        }
    }
}

pub(super) fn by_name(catalog: &upstream::Catalog) -> ByName<'_> {
    let mut all = ByName::new();
    for tool in catalog.all_definitions() {
        all.entry(&tool.name).or_default().push(tool);
    }
    all
}

fn no_tool(name: &str) -> Error {
    Error::Missing(format!("there is no tool {name:?}; `postern tools list` gives the names"))
}
