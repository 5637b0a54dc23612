//! The grid of roles, and the groups that hand them out.

pub mod access;
pub mod editor;
mod form;

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;

use super::state::RolePages;
use crate::admin;
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::text::{count, sentence};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users;
use crate::policy::{self, Class, Decision, Group, Member, PolicyFile, Role};

const MAX_NAMED: usize = 20;

#[derive(Template)]
#[template(path = "roles/grid.html")]
struct RolesPage<'a> {
    visitor: &'a Visitor,
    upstreams: Vec<String>,
    rows: Vec<Row>,
    /// Each with its name and its members.
    groups: Vec<(String, Group, Vec<String>)>,
    warnings: Vec<String>,
    error: Option<String>,
}

struct Row {
    name: String,
    role: Role,
    holders: usize,
    /// For each upstream that it reaches: how many tools it lists, and of how many.
    reach: Vec<Option<(usize, usize)>>,
    /// By class and decision, how many tools its rules give more than the class does.
    loosened: BTreeMap<(Class, Decision), usize>,
}

impl Row {
    fn loosened(&self, class: &Class) -> impl Iterator<Item = String> {
        let own = self.loosened.iter().filter(move |((own, _), _)| own == class);
        own.map(|((_, decision), tools)| format!("{decision} by rule: {}", count(*tools, "tool")))
    }
}

/// "2 people: ann@example.com, bob@example.com".
fn who(emails: &[String]) -> String {
    let more = if emails.len() > MAX_NAMED { ", and others" } else { "" };
    let people = if emails.len() == 1 { "1 person".into() } else { format!("{} people", emails.len()) };
    format!("{people}: {}{more}", emails[..emails.len().min(MAX_NAMED)].join(", "))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GroupForm {
    name: String,
    roles: Vec<String>,
    /// The roles that the group had when the form was opened, joined by commas. `None` for a new group.
    base: Option<String>,
    remove: Option<String>,
}

pub async fn show(State(pages): State<RolePages>, visitor: Visitor) -> Result<Response, Problem> {
    Ok(render(&pages.roles(&visitor).await?))
}

pub async fn save_group(
    State(pages): State<RolePages>,
    visitor: Visitor,
    Fields(GroupForm { name, roles, base, remove }): Fields<GroupForm>,
) -> Result<Response, Problem> {
    let name = name.trim();
    let edit = |policy: &mut PolicyFile| {
        if policy.groups.get(name).map(|group| group.roles.join(",")).filter(|roles| !roles.is_empty()) != base {
            let why = if base.is_some() { "has been changed since you opened this page" } else { "exists already" };
            return Err(admin::Error::Refused(format!("the group {name} {why}")));
        }
        match remove {
            Some(_) => policy.groups.remove(name),
            None if roles.is_empty() => return Err(admin::Error::Refused("give the group at least one role".into())),
            None => policy.groups.insert(name.into(), Group { roles }),
        };
        Ok(())
    };
    match pages.admin.policy.change_policy(&visitor.by()?, edit).await {
        Ok(changes) => Ok(pages.policy_changed(&visitor, &changes)),
        Err(error) => {
            Ok(render_refused(&RolesPage { error: Some(why_refused(error)?), ..pages.roles(&visitor).await? }))
        }
    }
}

impl RolePages {
    fn policy_changed(&self, visitor: &Visitor, changes: &[String]) -> Response {
        self.notices.done(
            visitor,
            "/admin/roles",
            &sentence(changes.first().map_or("nothing has changed", String::as_str)),
        )
    }

    async fn roles<'a>(&self, visitor: &'a Visitor) -> Result<RolesPage<'a>, Problem> {
        let (file, policy, catalog) = (policy::stored(&self.db).await?, self.policies.get(), self.upstreams.catalog());
        let people = users::all(&self.db).await?;
        let held = Vec::from_iter(people.iter().flat_map(|person| policy.roles_of(&person.member())));
        let upstreams = Vec::from_iter(self.upstreams.names());
        let mut tools = catalog.all_tools();
        tools.dedup_by_key(|tool| &tool.name);
        let rows = file.all_roles().into_iter().map(|(name, role)| {
            let (member, mut loosened) = (Member::with_role(&name), BTreeMap::new());
            let reach = upstreams.iter().map(|upstream| {
                let own = tools.iter().filter(|tool| tool.upstream == *upstream);
                let answers =
                    own.clone().filter(|tool| !tool.is_withheld).filter_map(|tool| policy.at_best(&member, &***tool));
                let listed = Vec::from_iter(answers.filter(|answer| answer.decision != Decision::Deny));
                for answer in listed.iter().filter(|answer| answer.decision > role.of(answer.class)) {
                    *loosened.entry((answer.class, answer.decision)).or_default() += 1;
                }
                role.reaches(upstream).then(|| (listed.len(), own.count()))
            });
            let reach = reach.collect();
            Row { holders: held.iter().filter(|held| **held == name).count(), reach, loosened, name, role }
        });
        let (rows, warnings) = (rows.collect(), self.admin.policy.warnings(&file).await?);
        let groups = file.groups.into_iter().map(|(name, group)| {
            let members = people.iter().filter(|person| person.member().groups.contains(&name));
            let members = members.map(|person| person.email.clone()).collect();
            (name, group, members)
        });
        Ok(RolesPage { visitor, upstreams, rows, groups: groups.collect(), warnings, error: None })
    }
}
