//! The upstreams: their health, and adding, testing, changing and removing one.

mod form;

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, RawQuery, State};
use axum::response::Response;

use super::Console;
use super::accounts::Account;
use crate::admin::{DefinedIn, ToolFilter, ToolPage, UpstreamAuth, UpstreamSettings, UpstreamView};
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::text::{self, Quoting};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::upstream::{Health, Tested};
use form::{SignIn, UpstreamForm};

/// On an upstream's own page. The tools page has the rest.
const TOOLS_SHOWN: usize = 60;

#[derive(Template)]
#[template(path = "upstreams/list.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    upstreams: Vec<UpstreamView>,
    editing: Editing,
}

#[derive(Template)]
#[template(path = "upstreams/one.html")]
struct OnePage<'a> {
    visitor: &'a Visitor,
    upstream: UpstreamView,
    tools: ToolPage,
    /// The admin's own, while they have yet to connect it.
    account: Option<Account>,
    tested: Option<Tested>,
    editing: Editing,
}

struct Editing {
    form: UpstreamForm,
    refusal: Option<String>,
    stored: Option<UpstreamSettings>,
    public_url: String,
}

pub async fn list(State(console): State<Arc<Console>>, visitor: Visitor) -> Response {
    render(&console.upstreams_page(&visitor, UpstreamForm::default(), None))
}

pub async fn add(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Fields(form): Fields<UpstreamForm>,
) -> Result<Response, Problem> {
    let by = visitor.by()?;
    match async { console.admin.add_upstream(&by, &form.draft(None)?).await }.await {
        Ok(name) => Ok(console.done(&visitor, &format!("/admin/upstreams/{name}?test"), &format!("Added {name}."))),
        Err(error) => Ok(render_refused(&console.upstreams_page(&visitor, form, Some(why_refused(error)?)))),
    }
}

/// With `?test` it asks the server first, which is no more than Postern does by itself every minute.
pub async fn show(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let tested = match query.is_some_and(|query| query.split('&').any(|part| part == "test")) {
        true => Some(console.admin.test_upstream(&visitor.by()?, &name).await?),
        false => None,
    };
    Ok(render(&OnePage { tested, ..console.upstream_page(&visitor, &name).await? }))
}

pub async fn change(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(form): Fields<UpstreamForm>,
) -> Result<Response, Problem> {
    let (by, stored) = (visitor.by()?, console.admin.upstream(&name)?.settings.unwrap_or_default());
    match async { console.admin.change_upstream(&by, &name, &form.draft(Some(&stored))?).await }.await {
        Ok(()) => Ok(console.done(&visitor, &format!("/admin/upstreams/{name}?test"), &format!("Saved {name}."))),
        Err(error) => {
            let mut page = console.upstream_page(&visitor, &name).await?;
            page.editing.refusal = Some(why_refused(error)?);
            // After a conflict, the form shows what is stored now.
            if form.base == page.editing.form.base {
                page.editing.form = form;
            }
            Ok(render_refused(&page))
        }
    }
}

pub async fn remove(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(form): Fields<UpstreamForm>,
) -> Result<Response, Problem> {
    console.admin.remove_upstream(&visitor.by()?, &name, Some(&form.base)).await?;
    Ok(console.done(&visitor, "/admin/upstreams", &format!("Removed {name}.")))
}

impl Console {
    fn upstreams_page<'a>(&self, visitor: &'a Visitor, form: UpstreamForm, refusal: Option<String>) -> ListPage<'a> {
        let editing = Editing { form, refusal, stored: None, public_url: self.config.public_url() };
        ListPage { visitor, upstreams: self.admin.list_upstreams(), editing }
    }

    async fn upstream_page<'a>(&self, visitor: &'a Visitor, name: &str) -> Result<OnePage<'a>, Problem> {
        let upstream = self.admin.upstream(name)?;
        let filter = ToolFilter { upstream: Some(name.into()), limit: Some(TOOLS_SHOWN), ..ToolFilter::default() };
        let accounts = self.accounts(visitor.signed_in()?).await?;
        let stored = upstream.settings.clone();
        let mut form = stored.as_ref().map(UpstreamForm::of).unwrap_or_default();
        form.base = upstream.digest.clone().unwrap_or_default();
        Ok(OnePage {
            visitor,
            upstream,
            tools: self.admin.list_tools(&filter).await?,
            account: accounts.into_iter().find(|account| account.upstream == name && !account.is_connected),
            tested: None,
            editing: Editing { form, refusal: None, stored, public_url: self.config.public_url() },
        })
    }
}
