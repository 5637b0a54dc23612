//! What one role answers to a call.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::condition::Condition;
use super::rule_index::RuleIndex;
use super::{Arguments, Class, Decision, Member, Role, Rule, Subject, Unevaluable};
use crate::config::Rate;
use crate::quota::Bucket;

pub struct CompiledRole {
    pub role: Role,
    rules: Vec<CompiledRule>,
    index: RuleIndex,
    /// For each pattern in the index, the rule that has it.
    rule_of: Vec<usize>,
    quota: Vec<Bucket>,
    write_quota: Vec<Bucket>,
}

struct CompiledRule {
    /// An `Err` was refused when it was applied. If one is stored all the same, it can never be evaluated.
    when: Option<Result<Condition, String>>,
    quota: Vec<Bucket>,
}

#[derive(Clone, Copy)]
pub struct Ruling<'a> {
    pub decision: Decision,
    /// Of the call, which may be stricter than its tool's.
    pub class: Class,
    pub role: &'a str,
    /// The rule that decided, if one did, with its number in the role, from 1.
    pub rule: Option<(usize, &'a Rule)>,
    /// A wildcard rule that matched, but may not loosen the role's decision for this destructive tool.
    pub overruled: Option<(usize, &'a Rule)>,
    /// A condition was consulted, so other arguments might get another ruling.
    pub is_conditional: bool,
    /// Why a condition could not be evaluated, if one could not.
    pub unevaluable: Option<Unevaluable>,
    pub trusts_editor_prompt: bool,
    /// The longest allowance that may cover the call. Only a `confirm` has one.
    pub allow_for: Option<Duration>,
    /// By any of the caller's roles.
    pub needs_passkey: bool,
    quotas: [&'a [Bucket]; 3],
}

/// What was learnt of a role's conditions on the way to its rulings.
#[derive(Default)]
struct Search<'a> {
    rulings: Vec<Ruling<'a>>,
    is_conditional: bool,
    unevaluable: Option<Unevaluable>,
}

impl CompiledRole {
    pub fn new(role: Role) -> CompiledRole {
        let buckets = |label: &str, rates: &[Rate]| rates.iter().map(|rate| Bucket::new(label, *rate)).collect();
        let compile = |rule: &Rule| CompiledRule {
            when: rule.when.as_deref().map(Condition::compile),
            quota: buckets(&format!("tools {rule}"), &rule.quota),
        };
        let numbered = role.rules.iter().enumerate();
        let patterns = numbered.flat_map(|(index, rule)| rule.tools.0.iter().map(move |pattern| (index, &**pattern)));
        let (rule_of, patterns): (_, Vec<_>) = patterns.unzip();
        CompiledRole {
            rule_of,
            rules: role.rules.iter().map(compile).collect(),
            index: RuleIndex::new(&patterns),
            quota: buckets("all calls", &role.quota),
            write_quota: buckets("writes", &role.write_quota),
            role,
        }
    }

    pub fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.quota.iter().chain(&self.write_quota).chain(self.rules.iter().flat_map(|rule| &rule.quota))
    }

    /// One ruling, or each that it could be where conditions cannot be evaluated.
    pub fn rulings<'a>(
        &'a self,
        name: &'a str,
        member: &Member,
        tool: &impl Subject,
        class: Class,
        args: &Arguments,
    ) -> Vec<Ruling<'a>> {
        let mut search = Search::default();
        self.search(name, (member, tool, class, args), None, &mut search);
        for ruling in &mut search.rulings {
            (ruling.is_conditional, ruling.unevaluable) = (search.is_conditional, search.unevaluable);
        }
        search.rulings
    }

    /// Past an `overruled` wildcard, only the rules that mean destructive tools count, and none gives more than it.
    fn search<'a>(
        &'a self,
        name: &'a str,
        call @ (member, tool, class, args): (&Member, &impl Subject, Class, &Arguments),
        overruled: Option<usize>,
        search: &mut Search<'a>,
    ) {
        let mut undecided = Vec::new();
        for (index, rule, compiled) in self.rules_for(tool).filter(|(index, ..)| Some(*index) > overruled) {
            let counts = rule.has_class(class) && (overruled.is_none() || rule.means_destructive(tool.name()));
            // A condition that was taken as false to get this far is false here too.
            if !counts || undecided.contains(&&rule.when) {
                continue;
            }
            search.is_conditional |= compiled.when.is_some();
            let holds = match &compiled.when {
                None => Ok(true),
                Some(Ok(when)) if let Some(partitioning) = tool.partitioning() => {
                    (when.holds(member, args, tool.declared())).and_then(|holds| {
                        when.agrees_on(member, partitioning, &tool.partitions(args.text()), args, holds)
                    })
                }
                Some(Ok(when)) => when.holds(member, args, tool.declared()),
                Some(Err(_)) => Err(Unevaluable::Mismatch),
            };
            if holds == Ok(false) {
                continue;
            }
            let loosens = rule.decision.min(Decision::Confirm) > self.role.destructive;
            if class == Class::Destructive && loosens && !rule.means_destructive(tool.name()) {
                self.search(name, call, Some(index), search);
            } else {
                search.rulings.push(self.ruling(name, class, Some(index), overruled));
            }
            let Err(unevaluable) = holds else { return };
            search.unevaluable.get_or_insert(unevaluable);
            undecided.push(&rule.when);
        }
        search.rulings.push(self.ruling(name, class, None, overruled));
    }

    /// What the ruling would have been, if it overruled a wildcard that asks for a review.
    pub fn review_behind<'a>(&'a self, ruling: &Ruling<'a>) -> Option<Ruling<'a>> {
        let (number, _) = ruling.overruled.filter(|(_, rule)| rule.decision == Decision::Review)?;
        let review = self.ruling(ruling.role, ruling.class, Some(number - 1), None);
        Some(Ruling { is_conditional: ruling.is_conditional, unevaluable: ruling.unevaluable, ..review })
    }

    /// For each rule that covers the tool, its number from 1 and each argument that it reads and the tool lacks.
    pub fn undeclared(&self, tool: &impl Subject, class: Class) -> BTreeSet<(usize, String)> {
        let mut found = BTreeSet::new();
        for (index, rule, compiled) in self.rules_for(tool) {
            if let Some(Ok(when)) = &compiled.when
                && rule.has_class(class)
            {
                found.extend(when.undeclared(tool.declared()).into_iter().map(|argument| (index + 1, argument)));
            }
        }
        found
    }

    pub fn idle_patterns<'a>(&self, tools: impl Iterator<Item = &'a str>) -> Vec<&str> {
        let used = BTreeSet::from_iter(tools.flat_map(|tool| self.index.matching(tool)));
        let patterns = self.role.rules.iter().flat_map(|rule| &rule.tools.0).enumerate();
        patterns.filter(|(index, _)| !used.contains(index)).map(|(_, pattern)| pattern.as_str()).collect()
    }

    pub fn reads_user(&self) -> bool {
        self.rules.iter().any(|rule| matches!(&rule.when, Some(Ok(when)) if when.reads_user))
    }

    pub fn conditions(&self, tool: &impl Subject) -> impl Iterator<Item = &Condition> {
        self.rules_for(tool).filter_map(|(.., compiled)| compiled.when.as_ref()?.as_ref().ok())
    }

    fn rules_for(&self, tool: &impl Subject) -> impl Iterator<Item = (usize, &Rule, &CompiledRule)> {
        let mut found = self.index.matching(tool.name());
        found.iter_mut().for_each(|index| *index = self.rule_of[*index]);
        found.dedup();
        found.into_iter().map(|index| (index, &self.role.rules[index], &self.rules[index]))
    }

    fn ruling<'a>(&'a self, name: &'a str, class: Class, index: Option<usize>, overruled: Option<usize>) -> Ruling<'a> {
        let numbered = |index: usize| (index + 1, &self.role.rules[index]);
        let (rule, wildcard) = (index.map(numbered), overruled.map(numbered));
        let (said, waived) =
            rule.map_or((self.role.of(class), false), |(_, rule)| (rule.decision, rule.waive_approval));
        let said = wildcard.map_or(said, |(_, wildcard)| said.min(wildcard.decision));
        let decision = if class == Class::Destructive && !waived { said.min(Decision::Confirm) } else { said };
        Ruling {
            decision,
            class,
            role: name,
            rule,
            overruled: wildcard.filter(|_| rule.is_none()),
            is_conditional: false,
            unevaluable: None,
            trusts_editor_prompt: decision == Decision::Confirm && self.role.trust_editor_prompt,
            allow_for: self.role.allow_for.filter(|_| decision == Decision::Confirm).map(|period| period.0),
            needs_passkey: false,
            quotas: [
                &self.quota,
                if class > Class::Read { &self.write_quota } else { &[] },
                index.or(overruled).map_or(&[], |index| &self.rules[index].quota),
            ],
        }
    }
}

/// What a ruling asks of an approval, apart from the policy that it was read from.
pub struct Terms {
    pub decision: Decision,
    pub role: String,
    /// As an admin would read it.
    pub rule: Option<String>,
    pub trusts_editor_prompt: bool,
    pub allow_for: Option<Duration>,
    pub needs_passkey: bool,
}

impl<'a> Ruling<'a> {
    pub fn terms(&self) -> Terms {
        let Ruling { decision, trusts_editor_prompt, allow_for, needs_passkey, .. } = *self;
        Terms {
            decision,
            role: self.role.into(),
            rule: self.rule.map(|(_, rule)| rule.to_string()),
            trusts_editor_prompt,
            allow_for,
            needs_passkey,
        }
    }

    pub fn quotas(&self) -> impl Iterator<Item = &'a Bucket> + Clone + use<'a> {
        self.quotas.into_iter().flatten()
    }

    /// For a read's ruling that decides a call which also writes.
    pub(super) fn charge_as_write(&mut self, roles: &'a BTreeMap<String, CompiledRole>) {
        self.class = Class::Write;
        self.quotas[1] = roles.get(self.role).map_or(&[], |role| &role.write_quota);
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
        (self.decision, self.allow_for, self.trusts_editor_prompt, Reverse(sustained_interval))
    }
}
