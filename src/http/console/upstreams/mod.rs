//! The upstreams: their health, and adding, testing, changing and removing one.

mod form;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, RawQuery, State};
use axum::response::{IntoResponse, Response};

use super::guard::Repeatable;
use super::state::UpstreamPages;
use crate::admin::{DefinedIn, ToolFilter, ToolPage, UpstreamAuth, UpstreamSettings, UpstreamView};
use crate::crypto::sha256_hex;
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
    /// For the admin's own account, while they have yet to connect it.
    connect_url: Option<String>,
    /// What saving the form would take away.
    effects: Vec<String>,
    tested: Option<Tested>,
    editing: Editing,
}

struct Editing {
    form: UpstreamForm,
    refusal: Option<String>,
    stored: Option<UpstreamSettings>,
    public_url: String,
}

pub async fn list(State(pages): State<UpstreamPages>, visitor: Visitor) -> Response {
    render(&pages.upstreams_page(&visitor, UpstreamForm::default(), None))
}

pub async fn add(
    State(pages): State<UpstreamPages>,
    visitor: Visitor,
    Fields(form): Fields<UpstreamForm>,
) -> Result<Response, Problem> {
    let by = visitor.by()?;
    match async { pages.admin.upstreams.add_upstream(&by, &form.draft(None)?).await }.await {
        Ok(name) => {
            Ok(pages.notices.done(&visitor, &format!("/admin/upstreams/{name}?test"), &format!("Added {name}.")))
        }
        Err(error) => Ok(render_refused(&pages.upstreams_page(&visitor, form, Some(why_refused(error)?)))),
    }
}

/// With `?test` it asks the server first, which is no more than Postern does by itself every minute.
pub async fn show(
    State(pages): State<UpstreamPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let tested = match query.is_some_and(|query| query.split('&').any(|part| part == "test")) {
        true => Some(pages.admin.upstreams.test_upstream(&visitor.by()?, &name).await?),
        false => None,
    };
    Ok(render(&OnePage { tested, ..pages.upstream_page(&visitor, &name).await? }))
}

pub async fn change(
    State(pages): State<UpstreamPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(form): Fields<UpstreamForm>,
) -> Result<Response, Problem> {
    let (by, stored) = (visitor.by()?, pages.admin.upstream_views.upstream(&name)?.settings.unwrap_or_default());
    let digest = |effects: &[String]| sha256_hex(format!("{} {effects:?}", form.url));
    let save_unless_unseen = async {
        let draft = form.draft(Some(&stored))?;
        match pages.admin.upstreams.try_change(&name, &draft).await? {
            effects if !effects.is_empty() && digest(&effects) != form.seen => Ok(Some(effects)),
            _ => pages.admin.upstreams.change_upstream(&by, &name, &draft).await.map(|()| None),
        }
    };
    match save_unless_unseen.await {
        Ok(Some(effects)) => {
            let (seen, mut page) = (digest(&effects), pages.upstream_page(&visitor, &name).await?);
            page.editing.form = form;
            (page.editing.form.seen, page.effects) = (seen, effects);
            Ok((Extension(Repeatable), render(&page)).into_response())
        }
        Ok(None) => {
            Ok(pages.notices.done(&visitor, &format!("/admin/upstreams/{name}?test"), &format!("Saved {name}.")))
        }
        Err(error) => {
            let mut page = pages.upstream_page(&visitor, &name).await?;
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
    State(pages): State<UpstreamPages>,
    visitor: Visitor,
    Path(name): Path<String>,
    Fields(form): Fields<UpstreamForm>,
) -> Result<Response, Problem> {
    pages.admin.upstreams.remove_upstream(&visitor.by()?, &name, Some(&form.base)).await?;
    Ok(pages.notices.done(&visitor, "/admin/upstreams", &format!("Removed {name}.")))
}

impl UpstreamPages {
    fn upstreams_page<'a>(&self, visitor: &'a Visitor, form: UpstreamForm, refusal: Option<String>) -> ListPage<'a> {
        let editing = Editing { form, refusal, stored: None, public_url: self.config.public_url() };
        ListPage { visitor, upstreams: self.admin.upstream_views.list_upstreams(), editing }
    }

    async fn upstream_page<'a>(&self, visitor: &'a Visitor, name: &str) -> Result<OnePage<'a>, Problem> {
        let upstream = self.admin.upstream_views.upstream(name)?;
        let filter = ToolFilter { upstream: Some(name.into()), limit: Some(TOOLS_SHOWN), ..ToolFilter::default() };
        let stored = upstream.settings.clone();
        let mut form = stored.as_ref().map(UpstreamForm::of).unwrap_or_default();
        form.base = upstream.digest.clone().unwrap_or_default();
        Ok(OnePage {
            visitor,
            upstream,
            tools: self.admin.tool_views.list_tools(&filter).await?,
            connect_url: self.accounts.link_if_needed(visitor.signed_in()?, name).await?,
            effects: Vec::new(),
            tested: None,
            editing: Editing { form, refusal: None, stored, public_url: self.config.public_url() },
        })
    }
}
