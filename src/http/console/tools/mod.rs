//! The tools: their classes, what waits for an admin, and accepting or overriding them.

mod filter;
mod form;

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;

use super::state::ToolPages;
use crate::admin::{ToolPage, ToolView};
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::{Problem, Visible, Visitor, render, text};
use crate::policy::{Class, PolicyFile};
use crate::upstream::Novelty;
use filter::{Filter, PAGE};
use form::ToolsForm;

#[derive(Template)]
#[template(path = "tools/list.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    filter: Filter,
    upstreams: Vec<String>,
    page: ToolPage,
    /// Whatever the filter.
    waiting: usize,
    /// Overrides whose tools no upstream lists.
    vanished: Vec<(String, Class)>,
    ticked: Vec<String>,
    refusal: Option<String>,
}

#[derive(Template)]
#[template(path = "tools/one.html")]
struct OnePage<'a> {
    visitor: &'a Visitor,
    tool: ToolView,
    refusal: Option<String>,
}

impl ListPage<'_> {
    fn waiting_here(&self) -> usize {
        self.page.tools.iter().filter(|tool| tool.waiting).count()
    }

    fn last_shown(&self) -> usize {
        self.filter.offset + self.page.tools.len()
    }

    fn previous(&self) -> Option<String> {
        (self.filter.offset > 0).then(|| self.filter.address(self.filter.offset.saturating_sub(PAGE)))
    }

    fn next(&self) -> Option<String> {
        (self.last_shown() < self.page.total).then(|| self.filter.address(self.last_shown()))
    }
}

pub async fn list(
    State(pages): State<ToolPages>,
    visitor: Visitor,
    Query(filter): Query<Filter>,
) -> Result<Response, Problem> {
    Ok(render(&pages.tools_page(&visitor, filter).await?))
}

pub async fn change_listed(
    State(pages): State<ToolPages>,
    visitor: Visitor,
    Query(filter): Query<Filter>,
    Fields(form): Fields<ToolsForm>,
) -> Result<Response, Problem> {
    match form.apply(&pages.admin.tools, &visitor.by()?).await {
        Ok(notice) => Ok(pages.notices.done(&visitor, &filter.address(filter.offset), &notice)),
        Err(error) => {
            let (refusal, page) = (Some(why_refused(error)?), pages.tools_page(&visitor, filter).await?);
            Ok(render_refused(&ListPage { ticked: form.tool, refusal, ..page }))
        }
    }
}

pub async fn show(
    State(pages): State<ToolPages>,
    visitor: Visitor,
    Path(name): Path<String>,
) -> Result<Response, Problem> {
    Ok(render(&OnePage { visitor: &visitor, tool: pages.admin.tool_views.tool(&name).await?, refusal: None }))
}

pub async fn change_one(
    State(pages): State<ToolPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(mut form): Fields<ToolsForm>,
) -> Result<Response, Problem> {
    let tool = pages.admin.tool_views.tool(&name).await?;
    form.tool = vec![name];
    match form.apply(&pages.admin.tools, &visitor.by()?).await {
        Ok(notice) => Ok(pages.notices.done(&visitor, &format!("/admin/tools/{}", tool.name), &notice)),
        Err(error) => Ok(render_refused(&OnePage { visitor: &visitor, tool, refusal: Some(why_refused(error)?) })),
    }
}

#[derive(Deserialize)]
pub struct DescriptionForm {
    description: String,
}

/// An empty description gives the tool its own again.
pub async fn describe(
    State(pages): State<ToolPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(form): Fields<DescriptionForm>,
) -> Result<Response, Problem> {
    let mut tool = pages.admin.tool_views.tool(&name).await?;
    // Browsers send each line break as CRLF.
    let description = Some(form.description.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty());
    let edit = |policy: &mut PolicyFile| {
        policy.set_description(&name, description.clone());
        Ok(())
    };
    match pages.admin.policy.change_policy(&visitor.by()?, edit).await {
        Ok(_) => Ok(pages.notices.done(&visitor, &format!("/admin/tools/{}", tool.name), "Saved the description.")),
        Err(error) => {
            tool.description_override = description;
            Ok(render_refused(&OnePage { visitor: &visitor, tool, refusal: Some(why_refused(error)?) }))
        }
    }
}

#[derive(Deserialize)]
pub struct ReachForm {
    /// Empty for what its server says.
    open_world: String,
}

pub async fn set_reach(
    State(pages): State<ToolPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(form): Fields<ReachForm>,
) -> Result<Response, Problem> {
    let tool = pages.admin.tool_views.tool(&name).await?;
    let edit = |policy: &mut PolicyFile| {
        policy.set_open_world(&name, form.open_world.parse().ok());
        Ok(())
    };
    match pages.admin.policy.change_policy(&visitor.by()?, edit).await {
        Ok(_) => Ok(pages.notices.done(&visitor, &format!("/admin/tools/{}", tool.name), "Saved the reach.")),
        Err(error) => Ok(render_refused(&OnePage { visitor: &visitor, tool, refusal: Some(why_refused(error)?) })),
    }
}

impl ToolPages {
    async fn tools_page<'a>(&self, visitor: &'a Visitor, mut filter: Filter) -> Result<ListPage<'a>, Problem> {
        let mut page = self.admin.tool_views.list_tools(&filter.for_admin()).await?;
        // Accepting the last page of waiting tools leaves nothing at its address.
        if page.tools.is_empty() && filter.offset > 0 {
            filter.offset = page.total.saturating_sub(1) / PAGE * PAGE;
            page = self.admin.tool_views.list_tools(&filter.for_admin()).await?;
        }
        let (waiting, upstreams) = (self.admin.tool_views.waiting(), self.upstreams.names().collect());
        let (catalog, policy) = (self.upstreams.catalog(), self.policies.get());
        let known = BTreeSet::from_iter(catalog.all_tools().into_iter().map(|tool| &tool.name));
        let vanished = policy.overrides().iter().filter(|(name, _)| !known.contains(name));
        let vanished = vanished.filter_map(|(name, set)| Some((name.clone(), set.class?))).collect();
        Ok(ListPage { visitor, filter, upstreams, page, waiting, vanished, ticked: Vec::new(), refusal: None })
    }
}
