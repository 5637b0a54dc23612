//! The page on which one role and its rules are written.

use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::form::{RoleForm, RuleFields, WAIVE, digest};
use super::who;
use crate::admin::{self, Error, Trial};
use crate::http::console::guard::Repeatable;
use crate::http::console::state::RolePages;
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users;
use crate::policy::{self, Class, Decision, PolicyFile, Role};

#[derive(Template)]
#[template(path = "roles/editor.html")]
struct EditorPage<'a> {
    visitor: &'a Visitor,
    form: &'a RoleForm,
    is_built_in: bool,
    roles: Vec<String>,
    upstreams: BTreeSet<String>,
    tools: BTreeSet<String>,
    trial: Option<Trial>,
    /// Those who have the role, themselves or through a group.
    holders: Vec<String>,
    has_new_rules: bool,
    error: Option<String>,
}

#[derive(Deserialize)]
pub struct Which {
    name: Option<String>,
}

fn in_words(decision: &Decision) -> &'static str {
    match decision {
        Decision::Allow => "Allow",
        Decision::Confirm => "The caller confirms",
        Decision::Review => "A second person reviews",
        Decision::Deny => "Deny",
    }
}

pub async fn show(
    State(pages): State<RolePages>,
    visitor: Visitor,
    Query(Which { name }): Query<Which>,
) -> Result<Response, Problem> {
    let roles = policy::stored(&pages.db).await?.all_roles();
    let form = match name {
        Some(name) => RoleForm::of(&name, Some(roles.get(&name).ok_or_else(Problem::not_found)?)),
        None => RoleForm::of("", None),
    };
    Ok(render(&pages.role_editor(&visitor, &form).await?))
}

/// Every button comes here, so that the form can be worked without JavaScript and loses nothing.
pub async fn submit(
    State(pages): State<RolePages>,
    visitor: Visitor,
    Fields(mut form): Fields<RoleForm>,
) -> Result<Response, Problem> {
    let (action, by) = (form.action.clone(), visitor.by()?);
    let recipe = match &*action {
        // Saved as it is, the role would lack the limit that was typed.
        "save" | "try" if !form.folder.trim().is_empty() => Some("folder"),
        "save" | "try" if !form.repository.trim().is_empty() => Some("repository"),
        other => other.strip_prefix("recipe "),
    };
    let outcome = match &*action {
        _ if let Some(recipe) = recipe => {
            form.with_recipe(recipe, &pages.upstreams.catalog()).map(|built| form = built).map(|()| None)
        }
        "save" | "delete" => match pages.admin.policy.change_policy(&by, |policy| edit(policy, &form)).await {
            Ok(changes) => return Ok(pages.policy_changed(&visitor, &changes)),
            Err(error) => Err(error),
        },
        "try" => pages.admin.policy.try_policy(|policy| edit(policy, &form)).await.map(Some),
        _ => {
            rearrange(&mut form, &action);
            Ok(None)
        }
    };
    let page = pages.role_editor(&visitor, &form).await?;
    Ok(match outcome {
        Ok(trial) => (Extension(Repeatable), render(&EditorPage { trial, has_new_rules: recipe.is_some(), ..page }))
            .into_response(),
        Err(error) => render_refused(&EditorPage { error: Some(why_refused(error)?), ..page }),
    })
}

fn edit(policy: &mut PolicyFile, form: &RoleForm) -> admin::Result<()> {
    let name = form.name.trim();
    if digest(policy.all_roles().get(name)) != form.base {
        return Err(Error::Refused(match form.base.is_empty() {
            true => format!("there is a role {name} already"),
            false => "someone has changed this role since you opened it; open it again from the list of roles".into(),
        }));
    }
    match &*form.action {
        "delete" => policy.roles.remove(name),
        _ => policy.roles.insert(name.into(), form.to_role()?),
    };
    Ok(())
}

fn rearrange(form: &mut RoleForm, action: &str) {
    let mut rules = form.rules();
    let (verb, number) = action.split_once(' ').unwrap_or((action, ""));
    match (verb, number.parse::<usize>().ok().filter(|index| *index < rules.len())) {
        ("add", _) => rules.push(RuleFields { decision: Decision::Allow.to_string(), ..RuleFields::default() }),
        ("up", Some(index @ 1..)) => rules.swap(index - 1, index),
        ("remove", Some(index)) => _ = rules.remove(index),
        _ => {}
    }
    form.set_rules(rules);
}

impl RolePages {
    async fn role_editor<'a>(&self, visitor: &'a Visitor, form: &'a RoleForm) -> Result<EditorPage<'a>, Problem> {
        let upstreams = BTreeSet::from_iter(self.upstreams.names().chain(form.upstreams.clone()));
        let names = Vec::from_iter(self.upstreams.catalog().all_tools().iter().map(|tool| tool.name.clone()));
        let (people, policy) = (users::all(&self.db).await?, self.policies.get());
        let holders = people.into_iter().filter(|person| policy.roles_of(&person.member()).contains(&form.name));
        Ok(EditorPage {
            visitor,
            form,
            is_built_in: Role::built_in().contains_key(&form.name),
            roles: policy::stored(&self.db).await?.all_roles().into_keys().collect(),
            tools: upstreams.iter().map(|upstream| format!("{upstream}_*")).chain(names).collect(),
            upstreams,
            trial: None,
            holders: holders.map(|person| person.email).collect(),
            has_new_rules: false,
            error: None,
        })
    }
}
