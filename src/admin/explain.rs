//! What a person may do, as the gate would decide it.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Admin, Error, Result, refused};
use crate::identity::users::Person;
use crate::mcp::{Object, json};
use crate::policy::{Answer, Arguments, BOARD, Class, Decision, Policy, Subject};
use crate::upstream::Tool;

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

impl Admin {
    /// `arguments` is JSON text.
    pub async fn explain(&self, email: &str, tool: &str, arguments: &str) -> Result<Explanation> {
        let (person, policy, catalog) = (self.person(email).await?, self.policies.get(), self.upstreams.catalog());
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
        let (answer, class) = (policy.decide(&person.member(), &**tool, &call), policy.class_of_call(&**tool, &call));
        let mut explanation = Explanation { class, ..explained(&policy, &person, tool, answer) };
        if let Some(key) = tool.saves_by(arguments).filter(|_| class > policy.class_of(&**tool)) {
            explanation.reason += &format!("; `{key}` names a file to save to, which makes the call a write");
        }
        if let Some(doubt) = answer.and_then(|answer| answer.doubt).filter(|_| explanation.role.is_some()) {
            explanation.reason +=
                &format!("; a condition cannot be evaluated, so the strictest outcome counts: {doubt}");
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

fn explained(policy: &Policy, person: &Person, tool: &Tool, answer: Option<Answer<'_>>) -> Explanation {
    let is_barred = person.is_disabled() || tool.is_withheld;
    let (answer, class) = (answer.filter(|_| !is_barred), policy.class_of(tool));
    let decision = answer.map_or(Decision::Deny, |answer| answer.decision);
    let reason = match answer {
        None if person.is_disabled() => format!("{} is disabled", person.email),
        None if tool.is_withheld => "the tool is withheld until an admin accepts it".into(),
        None => {
            format!("no role of theirs reaches {}", if tool.upstream == BOARD { "that board" } else { &tool.upstream })
        }
        Some(Answer { role, rule: Some((number, rule)), .. })
            if rule.decision == Decision::Allow && !rule.waive_approval && decision == Decision::Confirm =>
        {
            format!("rule {number} of the role {role}, for {rule}; without waive_approval, allow means confirm")
        }
        Some(Answer { role, rule: Some((number, rule)), .. }) => {
            format!("rule {number} of the role {role}, for {rule}")
        }
        Some(Answer { role, overruled: Some((number, rule)), .. }) => format!(
            "the role {role}, for {class} tools; its rule {number}, for {rule}, is a wildcard whose classes do not name them"
        ),
        Some(Answer { role, class, .. }) => format!("the role {role}, for {class} tools"),
    };
    let passes = answer.filter(|_| decision != Decision::Deny);
    let at_best = policy.at_best(&person.member(), tool);
    Explanation {
        tool: tool.name.clone(),
        class,
        decision,
        role: answer.map(|answer| answer.role.into()),
        rule: answer.and_then(|answer| Some(answer.rule?.0)),
        reason,
        conditional: answer.is_some_and(|answer| answer.is_conditional),
        listed: !is_barred && at_best.is_some_and(|answer| answer.decision != Decision::Deny),
        reviewers: passes
            .filter(|_| decision == Decision::Review)
            .map_or(&[][..], |answer| policy.reviewers(answer.role))
            .into(),
        quotas: passes
            .iter()
            .flat_map(Answer::quotas)
            .map(|bucket| format!("{} for {}", bucket.rate, bucket.label))
            .collect(),
    }
}
