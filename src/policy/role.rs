//! What one role answers to a call.

use std::cmp::Reverse;
use std::time::Duration;

use wildmatch::WildMatch;

use super::condition::Condition;
use super::{Arguments, Class, Decision, Role, Rule, Subject};
use crate::config::Rate;
use crate::quota::Bucket;

pub struct CompiledRole {
    pub role: Role,
    rules: Vec<CompiledRule>,
    quota: Vec<Bucket>,
    write_quota: Vec<Bucket>,
}

struct CompiledRule {
    tools: WildMatch,
    /// An `Err` was refused when it was applied. If one is stored all the same, it can never be evaluated.
    when: Option<Result<Condition, String>>,
    quota: Vec<Bucket>,
}

#[derive(Clone, Copy)]
pub struct Answer<'a> {
    pub decision: Decision,
    pub role: &'a str,
    /// The rule that decided, if one did, with its place in the role, from 1.
    pub rule: Option<(usize, &'a Rule)>,
    /// A condition was consulted, so other arguments might get another answer.
    pub is_conditional: bool,
    /// A condition could not be evaluated.
    pub is_in_doubt: bool,
    pub trusts_editor_prompt: bool,
    quotas: [&'a [Bucket]; 3],
}

impl CompiledRole {
    pub fn new(role: Role) -> CompiledRole {
        let buckets = |label: &str, rates: &[Rate]| rates.iter().map(|rate| Bucket::new(label, *rate)).collect();
        let compile = |rule: &Rule| CompiledRule {
            tools: WildMatch::new(&rule.tools),
            when: rule.when.as_deref().map(Condition::compile),
            quota: buckets(&format!("tools {rule}"), &rule.quota),
        };
        CompiledRole {
            rules: role.rules.iter().map(compile).collect(),
            quota: buckets("all calls", &role.quota),
            write_quota: buckets("writes", &role.write_quota),
            role,
        }
    }

    pub fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.quota.iter().chain(&self.write_quota).chain(self.rules.iter().flat_map(|rule| &rule.quota))
    }

    /// One answer, or each that it could be where conditions cannot be evaluated.
    pub fn answers<'a>(
        &'a self,
        name: &'a str,
        tool: &impl Subject,
        class: Class,
        args: &Arguments,
    ) -> Vec<Answer<'a>> {
        let mut answers = Vec::with_capacity(1);
        let (mut is_conditional, mut in_doubt) = (false, Vec::new());
        let mut last = None;
        for (index, (rule, compiled)) in self.role.rules.iter().zip(&self.rules).enumerate() {
            // A condition that was taken as false to get this far is false here too.
            if !compiled.tools.matches(tool.name()) || in_doubt.contains(&&rule.when) {
                continue;
            }
            is_conditional |= compiled.when.is_some();
            match compiled.when.as_ref().map_or(Some(true), |when| when.as_ref().ok()?.holds(args)) {
                Some(false) => {}
                Some(true) => {
                    last = Some(index);
                    break;
                }
                None => {
                    in_doubt.push(&rule.when);
                    answers.push(self.answer(name, class, Some(index)));
                }
            }
        }
        answers.push(self.answer(name, class, last));
        for answer in &mut answers {
            (answer.is_conditional, answer.is_in_doubt) = (is_conditional, !in_doubt.is_empty());
        }
        answers
    }

    fn answer<'a>(&'a self, name: &'a str, class: Class, index: Option<usize>) -> Answer<'a> {
        let rule = index.map(|index| (index + 1, &self.role.rules[index]));
        let (said, waived) =
            rule.map_or((self.role.of(class), false), |(_, rule)| (rule.decision, rule.waive_approval));
        let decision = if class == Class::Destructive && !waived { said.min(Decision::Confirm) } else { said };
        Answer {
            decision,
            role: name,
            rule,
            is_conditional: false,
            is_in_doubt: false,
            trusts_editor_prompt: decision == Decision::Confirm && self.role.trust_editor_prompt,
            quotas: [
                &self.quota,
                if class > Class::Read { &self.write_quota } else { &[] },
                index.map_or(&[], |index| &self.rules[index].quota),
            ],
        }
    }
}

impl<'a> Answer<'a> {
    pub fn quotas(&self) -> impl Iterator<Item = &'a Bucket> + Clone + use<'a> {
        self.quotas.into_iter().flatten()
    }

    pub(super) fn is_denied_by_rule(&self) -> bool {
        self.rule.is_some() && self.decision == Decision::Deny
    }

    /// Among a person's roles the highest wins: a rule's `deny`, then `review`, then the most generous.
    /// A rule's `review` is above a class's, so that no other role takes the call from its reviewers.
    pub(super) fn precedence(&self) -> impl Ord + use<> {
        let (is_by_rule, is_review) = (self.rule.is_some(), self.decision == Decision::Review);
        (self.is_denied_by_rule(), is_review, is_by_rule && is_review, self.generosity())
    }

    pub(super) fn generosity(&self) -> impl Ord + use<> {
        let sustained_interval: Duration = self.quotas().map(|bucket| bucket.rate.interval()).max().unwrap_or_default();
        (self.decision, self.trusts_editor_prompt, Reverse(sustained_interval))
    }
}
