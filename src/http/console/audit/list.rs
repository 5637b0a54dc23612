//! The list of records, with its filters.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::State;
use axum::response::Response;

use super::changes::{event_gist, gist};
use super::{Search, View, link, tone, written};
use crate::audit::{ANY_GUARD, Criteria, Entry, Found, GuardAction, Length, outcome};
use crate::config::Period;
use crate::http::console::chart;
use crate::http::console::state::AuditPages;
use crate::http::html::page::render_refused;
use crate::http::html::text::sentence;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users;
use crate::mcp::Object;
use crate::util::clock;

#[derive(Template)]
#[template(path = "audit.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    view: View,
    criteria: Criteria,
    error: Option<String>,
    found: Found,
    /// Suggestions for the fields.
    people: BTreeSet<String>,
    tools: BTreeSet<String>,
    upstreams: BTreeSet<String>,
}

impl ListPage<'_> {
    /// The same search, from the newest record, at another address.
    fn at(&self, suffix: &str) -> String {
        link(&format!("{}{suffix}", self.view.path()), self.criteria.pairs())
    }

    fn older(&self) -> Option<String> {
        let cursor = self.found.next?.to_string();
        Some(link(self.view.path(), self.criteria.pairs().chain([("cursor", cursor.as_str())])))
    }

    /// Each with its address, and whether it is the one shown.
    fn common_searches(&self) -> Vec<(&'static str, String, bool)> {
        let all = [
            ("All", None),
            ("Deletes", Some(("class", "destructive"))),
            ("Refusals", Some(("outcome", outcome::REFUSED))),
        ];
        let events = (self.view == View::Everyone).then_some(("Events", Some(("kind", "event"))));
        let search =
            |(name, pair): (_, Option<_>)| (name, link(self.view.path(), pair), self.criteria.pairs().eq(pair));
        all.into_iter().chain(events).map(search).collect()
    }

    /// The same search over the last days.
    fn last_days(&self, days: u64) -> String {
        let from = written(&(clock::now() - Period::days(days).0), "%Y-%m-%dT%H:%M");
        link(
            self.view.path(),
            self.criteria.pairs().filter(|(name, _)| !["from", "to"].contains(name)).chain([("from", &*from)]),
        )
    }

    fn is_filtered(&self) -> bool {
        self.criteria.pairs().next().is_some()
    }

    fn gist(&self, entry: &Entry) -> String {
        let Some(arguments) = &entry.arguments else { return event_gist(&entry.detail) };
        let title = Object::parse(&entry.detail).and_then(|detail| Some(format!("“{:.80}” · ", detail.text("title")?)));
        title.unwrap_or_default() + &gist(arguments)
    }
}

/// The attribute for an option of a list.
fn selected(chosen: &str, value: &str) -> &'static str {
    if chosen == value { " selected" } else { "" }
}

pub async fn everyone(
    State(pages): State<AuditPages>,
    visitor: Visitor,
    Search(criteria): Search,
) -> Result<Response, Problem> {
    show(&pages, &visitor, View::Everyone, criteria).await
}

pub async fn own(
    State(pages): State<AuditPages>,
    visitor: Visitor,
    Search(criteria): Search,
) -> Result<Response, Problem> {
    show(&pages, &visitor, View::Own, Criteria { user: String::new(), kind: String::new(), ..criteria }).await
}

async fn show(pages: &AuditPages, visitor: &Visitor, view: View, criteria: Criteria) -> Result<Response, Problem> {
    let (found, people, tools) = Default::default();
    let upstreams = pages.upstreams.names().filter(|_| view == View::Everyone).chain([criteria.upstream.clone()]);
    let upstreams = upstreams.filter(|name| !name.is_empty()).collect();
    let mut page = ListPage { visitor, view, criteria, error: None, found, people, tools, upstreams };
    let mut filter = match page.criteria.parse() {
        Ok(filter) => filter,
        Err(why) => return Ok(render_refused(&ListPage { error: Some(sentence(&why.replace('`', "\""))), ..page })),
    };
    // The only form that a browser's field for a time will show.
    for (typed, time) in [(&mut page.criteria.from, filter.from), (&mut page.criteria.to, filter.to)] {
        *typed = time.map(|time| written(&time, "%Y-%m-%dT%H:%M:%S%.f")).unwrap_or_default();
    }
    if view == View::Own {
        let user = visitor.signed_in()?;
        filter = filter.own_calls(&user.email, users::created(&pages.db, user).await?);
    } else {
        page.people.extend(users::all(&pages.db).await?.into_iter().map(|person| person.email));
        page.tools.extend(pages.upstreams.catalog().all_tools().iter().map(|tool| tool.name.to_string()));
    }
    page.found = pages.audit.search(&filter, Length::Brief).await?;
    page.tools.extend(page.found.entries.iter().map(|entry| entry.name.clone()));
    // A suggestion cannot mark an invisible character.
    for names in [&mut page.people, &mut page.tools] {
        names.retain(|name| name.bytes().all(|byte| byte.is_ascii_graphic()));
    }
    Ok(render(&page))
}
