//! What a person may do, as the gate would decide it.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::people::find_person;
use super::{Error, Result, refused};
use crate::config::Config;
use crate::db::Db;
use crate::identity::users::Person;
use crate::mcp::{Object, json};
use crate::policy::{Arguments, Class, Decision, Policies, Policy, Ruling, Subject};
use crate::upstream::{Tool, Upstreams};

#[derive(Serialize, ToSchema)]
pub struct Explanation {
    pub tool: String,
    /// Of this call: a read that names a file to save to is a write.
    pub class: Class,
    pub decision: Decision,
    /// The role that decides.
    pub role: Option<String>,
    /// The place in that role of the rule that decides, from 1.
    pub rule: Option<usize>,
    pub reason: String,
    /// Other arguments could get another decision.
    pub conditional: bool,
    /// Whether `tools/list` has the tool, for a token whose scope covers its class.
    pub listed: bool,
    pub reviewers: Vec<String>,
    pub quotas: Vec<String>,
}

pub struct Explainer {
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
    pub(super) policies: Arc<Policies>,
    pub(super) upstreams: Arc<Upstreams>,
}

impl Explainer {
    /// `arguments` is JSON text.
    pub async fn explain(&self, email: &str, tool: &str, arguments: &str) -> Result<Explanation> {
        let (person, policy, catalog) =
            (find_person(&self.db, email).await?, self.policies.get(), self.upstreams.catalog());
        json::check(arguments, self.config.limits.json_depth)
            .map_err(|why| refused(format!("in the arguments: {why}")))?;
        Object::parse(arguments).ok_or_else(|| refused(r#"the arguments must be a JSON object, such as {"id": 7}"#))?;
        // Someone who has not connected their account yet would get the tool that others see.
        let own = catalog.view(&person.id, None).tool(tool);
        let tool =
            own.or_else(|| catalog.all_tools().into_iter().find(|known| known.name == tool)).ok_or_else(|| {
                Error::Missing(format!("there is no tool {tool:?}; `postern tools list` gives the names"))
            })?;
        let call = Arguments::of(arguments);
        let (ruling, class) = (policy.decide(&person.member(), &**tool, &call), policy.class_of_call(&**tool, &call));
        let mut explanation = Explanation { class, ..explained(&policy, &person, tool, ruling) };
        if let Some(key) = tool.saves_by(arguments).filter(|_| class > policy.class_of(&**tool)) {
            explanation.reason += &format!("; `{key}` names a file to save to, which makes the call a write");
        }
        if let Some(unevaluable) = ruling.and_then(|ruling| ruling.unevaluable).filter(|_| explanation.role.is_some()) {
            explanation.reason +=
                &format!("; a condition cannot be evaluated, so the strictest outcome counts: {unevaluable}");
        }
        Ok(Explanation { listed: explanation.listed && own.is_some(), ..explanation })
    }

    /// For each tool, the most that any arguments could get.
    pub fn abilities(&self, person: &Person) -> Vec<Explanation> {
        let (policy, catalog, member) = (self.policies.get(), self.upstreams.catalog(), person.member());
        let tools = catalog.view(&person.id, None).tools();
        tools.map(|tool| explained(&policy, person, tool, policy.at_best(&member, &**tool))).collect()
    }
}

fn explained(policy: &Policy, person: &Person, tool: &Tool, ruling: Option<Ruling<'_>>) -> Explanation {
    let is_barred = person.is_disabled() || tool.is_withheld;
    let (ruling, class) = (ruling.filter(|_| !is_barred), policy.class_of(tool));
    let decision = ruling.map_or(Decision::Deny, |ruling| ruling.decision);
    let reason = match ruling {
        None if person.is_disabled() => format!("{} is disabled", person.email),
        None if tool.is_withheld => "the tool is withheld until an admin accepts it".into(),
        None => match tool.partitioning() {
            Some(partitioning) => format!("no role of theirs reaches that {}", partitioning.argument),
            None => format!("no role of theirs reaches {}", tool.upstream),
        },
        Some(Ruling { role, .. }) if person.is_service && decision == Decision::Review => {
            format!("the role {role}; a service cannot confirm, so whatever needs approval goes to reviewers")
        }
        Some(Ruling { role, rule: Some((number, rule)), .. })
            if rule.decision == Decision::Allow && !rule.waive_approval && decision == Decision::Confirm =>
        {
            format!("rule {number} of the role {role}, for {rule}; without waive_approval, allow means confirm")
        }
        Some(Ruling { role, rule: Some((number, rule)), .. }) => {
            format!("rule {number} of the role {role}, for {rule}")
        }
        Some(Ruling { role, overruled: Some((number, rule)), .. }) => format!(
            "the role {role}, for {class} tools; its rule {number}, for {rule}, is a wildcard whose classes do not name them"
        ),
        Some(Ruling { role, class, .. }) => format!("the role {role}, for {class} tools"),
    };
    let passes = ruling.filter(|_| decision != Decision::Deny);
    let at_best = policy.at_best(&person.member(), tool);
    Explanation {
        tool: tool.name.clone(),
        class,
        decision,
        role: ruling.map(|ruling| ruling.role.into()),
        rule: ruling.and_then(|ruling| Some(ruling.rule?.0)),
        reason,
        conditional: ruling.is_some_and(|ruling| ruling.is_conditional),
        listed: !is_barred && at_best.is_some_and(|ruling| ruling.decision != Decision::Deny),
        reviewers: passes
            .filter(|_| decision == Decision::Review)
            .map_or(&[][..], |ruling| policy.reviewers(ruling.role))
            .into(),
        quotas: passes
            .iter()
            .flat_map(Ruling::quotas)
            .map(|bucket| format!("{} for {}", bucket.rate, bucket.label))
            .collect(),
    }
}
