//! Toolsets: the admins' page that edits them, and each one's URL and size.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;

use super::state::ToolsetPages;
use crate::admin::Error;
use crate::gate::{ListSize, Viewer};
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::text::{count, sentence};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::mcp::Endpoint;
use crate::policy::{Class, Patterns, PolicyFile, Toolset};

const PATH: &str = "/admin/toolsets";

#[derive(Template)]
#[template(path = "toolsets/list.html")]
struct ToolsetsPage<'a> {
    visitor: &'a Visitor,
    base: String,
    rows: Vec<Row>,
    new: ToolsetForm,
    refusal: Option<String>,
}

struct Row {
    form: ToolsetForm,
    url: String,
    /// Whatever anyone's role.
    tools: Vec<String>,
    idle: Vec<String>,
    is_open: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ToolsetForm {
    name: String,
    tools: String,
    search: bool,
    /// The set as it was when the page was opened. `None` for a new one.
    base: Option<String>,
    remove: bool,
}

/// An endpoint as one person finds it.
pub struct Offered {
    pub name: String,
    pub url: String,
    pub is_searched: bool,
    size: ListSize,
}

impl Offered {
    pub fn size(&self) -> String {
        let tokens = self.size.tokens.max(1).next_multiple_of(100);
        let tokens = if tokens < 1000 { tokens.to_string() } else { format!("{},{:03}", tokens / 1000, tokens % 1000) };
        format!("{}, about {tokens} tokens", count(self.size.tools, "tool"))
    }
}

fn fingerprint(set: &Toolset) -> String {
    format!("{} {}", set.search, set.tools)
}

pub async fn show(State(pages): State<ToolsetPages>, visitor: Visitor) -> Response {
    render(&pages.page(&visitor))
}

pub async fn save(
    State(pages): State<ToolsetPages>,
    visitor: Visitor,
    Fields(form): Fields<ToolsetForm>,
) -> Result<Response, Problem> {
    let name = form.name.trim();
    let edit = |policy: &mut PolicyFile| {
        if policy.toolsets.get(name).map(fingerprint) != form.base {
            let why =
                if form.base.is_some() { "has been changed since you opened this page" } else { "exists already" };
            return Err(Error::Refused(format!("the toolset {name} {why}")));
        }
        let patterns = form.tools.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
        let set = Toolset { tools: Patterns(patterns.map(String::from).collect()), search: form.search };
        match form.remove {
            true => policy.toolsets.remove(name),
            false => policy.toolsets.insert(name.into(), set),
        };
        Ok(())
    };
    match pages.admin.policy.change_policy(&visitor.by()?, edit).await {
        Ok(changes) => {
            let change = changes.first().map_or("nothing has changed", String::as_str);
            Ok(pages.notices.done(&visitor, PATH, &sentence(change)))
        }
        Err(error) => {
            let mut page = ToolsetsPage { refusal: Some(why_refused(error)?), ..pages.page(&visitor) };
            match page.rows.iter_mut().find(|row| row.form.name == name && form.base.is_some()) {
                Some(row) if row.form.base == form.base => (row.form, row.is_open) = (form, true),
                // After a conflict, the form shows what is stored now.
                Some(row) => row.is_open = true,
                None => page.new = ToolsetForm { base: None, ..form },
            }
            Ok(render_refused(&page))
        }
    }
}

impl ToolsetPages {
    /// `/mcp` first, and then each set in which the visitor has a tool. Empty if there is no such set.
    pub fn offered(&self, visitor: &Visitor) -> Result<Vec<Offered>, Problem> {
        let (policy, user) = (self.policies.get(), visitor.signed_in()?);
        let viewer = Viewer { user_id: &user.id, member: &visitor.member, scope: Class::Destructive };
        let offer = |name: &str, endpoint: Endpoint| Offered {
            name: name.into(),
            url: endpoint.url(&self.config.public_url()),
            is_searched: policy.is_searched(&endpoint),
            size: self.listing.size(viewer, &endpoint),
        };
        let sets = policy.toolsets().map(|(name, _)| offer(name, Endpoint::Set(name.into())));
        let mut offered = Vec::from_iter(sets.filter(|set| set.size.tools > 0));
        if !offered.is_empty() {
            offered.insert(0, offer("All your tools", Endpoint::All));
        }
        Ok(offered)
    }

    fn page<'a>(&self, visitor: &'a Visitor) -> ToolsetsPage<'a> {
        let (policy, catalog, base) = (self.policies.get(), self.upstreams.catalog(), self.config.public_url());
        let mut known = Vec::from_iter(catalog.all_tools().into_iter().map(|tool| tool.name.as_str()));
        known.dedup();
        let rows = policy.toolsets().map(|(name, set)| {
            let (endpoint, tools) = (Endpoint::Set(name.into()), set.tools.0.join("\n"));
            let base_form = ToolsetForm { base: Some(fingerprint(set)), ..ToolsetForm::default() };
            Row {
                form: ToolsetForm { name: name.into(), tools, search: set.search, ..base_form },
                url: endpoint.url(&base),
                tools: known.iter().filter(|tool| policy.serves(&endpoint, tool)).map(ToString::to_string).collect(),
                idle: policy.idle_set_patterns(name, known.iter().copied()).into_iter().map(String::from).collect(),
                is_open: false,
            }
        });
        ToolsetsPage { visitor, rows: rows.collect(), base, new: ToolsetForm::default(), refusal: None }
    }
}
