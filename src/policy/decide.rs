//! The decision on one call, and the proof that it was made.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use wildmatch::WildMatch;

use super::file::{Group, Role};
use super::{Class, Decision, Member, PolicyFile};
use crate::approval::Spent;
use crate::config::Rate;
use crate::quota::Bucket;

/// A tool, as far as policy is concerned.
pub trait Subject {
    fn name(&self) -> &str;
    fn upstream(&self) -> &str;
    /// Before any override.
    fn class(&self) -> Class;
}

#[derive(Default)]
pub struct Policy {
    roles: BTreeMap<String, CompiledRole>,
    groups: BTreeMap<String, Group>,
    overrides: BTreeMap<String, Class>,
}

struct CompiledRole {
    role: Role,
    rules: Vec<(WildMatch, Vec<Bucket>)>,
    quota: Vec<Bucket>,
    write_quota: Vec<Bucket>,
}

/// One role's answer.
#[derive(Clone, Copy)]
pub struct Answer<'a> {
    pub decision: Decision,
    pub role: &'a str,
    /// The glob of the rule that decided, if one did.
    pub rule: Option<&'a str>,
    quotas: [&'a [Bucket]; 3],
}

pub enum Authorized<T> {
    Now(Permit<T>),
    OnceApproved(Held<T>),
}

/// Leave to run one tool. Dispatch takes nothing else, and only this file can make one.
pub struct Permit<T>(Arc<T>);

/// A permit that a spent approval unlocks.
pub struct Held<T>(Arc<T>);

impl<T> Permit<T> {
    pub fn tool(&self) -> &T {
        &self.0
    }
}

impl<T> Held<T> {
    pub fn release(self, _: Spent) -> Permit<T> {
        Permit(self.0)
    }
}

impl Policy {
    pub fn new(file: PolicyFile) -> Policy {
        Policy {
            roles: file.all_roles().into_iter().map(|(name, role)| (name, CompiledRole::new(role))).collect(),
            groups: file.groups,
            overrides: file.tools.into_iter().map(|(name, tool)| (name, tool.class)).collect(),
        }
    }

    pub fn override_of(&self, tool: &impl Subject) -> Option<Class> {
        self.overrides.get(tool.name()).copied()
    }

    /// The class in force.
    pub fn class_of(&self, tool: &impl Subject) -> Class {
        self.override_of(tool).unwrap_or_else(|| tool.class())
    }

    /// The answer that wins among a person's roles; `None` if no role reaches the upstream.
    pub fn decide<'p>(&'p self, member: &Member, tool: &impl Subject) -> Option<Answer<'p>> {
        let class = self.class_of(tool);
        self.held(member).filter_map(|(name, role)| role.answer(name, tool, class)).max_by_key(|answer| {
            let denied_by_rule = answer.decision == Decision::Deny && answer.rule.is_some();
            (denied_by_rule, answer.decision, std::cmp::Reverse(answer.sustained_interval()))
        })
    }

    pub fn reaches(&self, member: &Member, upstream: &str) -> bool {
        self.held(member).any(|(_, role)| role.reaches(upstream))
    }

    /// Every quota that the roles could charge.
    pub fn quotas(&self, member: &Member) -> Vec<&Bucket> {
        let mut buckets: Vec<&Bucket> = Vec::new();
        for (_, role) in self.held(member) {
            for bucket in
                role.quota.iter().chain(&role.write_quota).chain(role.rules.iter().flat_map(|(_, quota)| quota))
            {
                if !buckets.contains(&bucket) {
                    buckets.push(bucket);
                }
            }
        }
        buckets
    }

    pub fn roles_of(&self, member: &Member) -> Vec<String> {
        member.all_roles(&self.groups)
    }

    fn held<'p: 'm, 'm>(&'p self, member: &'m Member) -> impl Iterator<Item = (&'p String, &'p CompiledRole)> + 'm {
        member.held(&self.groups).filter_map(|name| self.roles.get_key_value(name))
    }

    /// `None` unless both the roles and the token's scope allow the call.
    pub fn authorize<T: Subject>(&self, answer: &Answer<'_>, scope: Class, tool: &Arc<T>) -> Option<Authorized<T>> {
        match answer.decision {
            _ if self.class_of(&**tool) > scope => None,
            Decision::Deny => None,
            Decision::Confirm => Some(Authorized::OnceApproved(Held(tool.clone()))),
            Decision::Allow => Some(Authorized::Now(Permit(tool.clone()))),
        }
    }
}

impl CompiledRole {
    fn new(role: Role) -> CompiledRole {
        let buckets = |label: &str, rates: &[Rate]| rates.iter().map(|rate| Bucket::new(label, *rate)).collect();
        CompiledRole {
            rules: role
                .rules
                .iter()
                .map(|rule| (WildMatch::new(&rule.tools), buckets(&format!("tools {}", rule.tools), &rule.quota)))
                .collect(),
            quota: buckets("all calls", &role.quota),
            write_quota: buckets("writes", &role.write_quota),
            role,
        }
    }

    fn reaches(&self, upstream: &str) -> bool {
        self.role.upstreams.as_ref().is_none_or(|reached| reached.iter().any(|name| name == upstream))
    }

    fn answer<'a>(&'a self, name: &'a str, tool: &impl Subject, class: Class) -> Option<Answer<'a>> {
        if !self.reaches(tool.upstream()) {
            return None;
        }
        let matched = self.role.rules.iter().zip(&self.rules).find(|(_, (glob, _))| glob.matches(tool.name()));
        let (decision, waived) = match (matched, class) {
            (Some((rule, _)), _) => (rule.decision, rule.waive_approval),
            (None, Class::Read) => (self.role.read, false),
            (None, Class::Write) => (self.role.write, false),
            (None, Class::Destructive) => (self.role.destructive, false),
        };
        Some(Answer {
            decision: if class == Class::Destructive && !waived { decision.min(Decision::Confirm) } else { decision },
            role: name,
            rule: matched.map(|(rule, _)| rule.tools.as_str()),
            quotas: [
                &self.quota,
                if class > Class::Read { &self.write_quota } else { &[] },
                matched.map_or(&[], |(_, (_, quota))| quota),
            ],
        })
    }
}

impl<'a> Answer<'a> {
    pub fn quotas(&self) -> impl Iterator<Item = &'a Bucket> + Clone + use<'a> {
        self.quotas.into_iter().flatten()
    }

    /// The time between calls that these quotas allow in the long run.
    fn sustained_interval(&self) -> Duration {
        self.quotas().map(|bucket| bucket.rate.interval()).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Subject for (&str, Class) {
        fn name(&self) -> &str {
            self.0
        }

        fn upstream(&self) -> &str {
            self.0.split('_').next().unwrap()
        }

        fn class(&self) -> Class {
            self.1
        }
    }

    const FILE: &str = r#"
        [roles.support]
        read = "allow"
        upstreams = ["git"]
        quota = ["10/s", "100/day"]
        rules = [
            { tools = "git_secret*", decision = "deny" },
            { tools = "git_prune", decision = "allow", waive_approval = true },
            { tools = "git_*", decision = "allow" },
        ]
        [tools.git_peek]
        class = "destructive"
    "#;

    fn decide(roles: &[&str], tool: &str, class: Class) -> Option<(Decision, String)> {
        let policy = Policy::new(PolicyFile::parse("policy.toml", FILE).unwrap());
        let member = Member { roles: roles.iter().map(|role| role.to_string()).collect(), groups: vec![] };
        policy.decide(&member, &(tool, class)).map(|answer| (answer.decision, answer.role.to_owned()))
    }

    #[test]
    fn a_deny_rule_beats_every_other_role_but_an_omitted_class_does_not() {
        assert_eq!(decide(&["admin", "support"], "git_secrets", Class::Read), Some((Decision::Deny, "support".into())));
        assert_eq!(decide(&["viewer", "support"], "git_push", Class::Write), Some((Decision::Allow, "support".into())));
    }

    #[test]
    fn allow_means_confirm_for_a_destructive_tool_unless_waived() {
        assert_eq!(decide(&["support"], "git_reset", Class::Destructive).unwrap().0, Decision::Confirm);
        assert_eq!(decide(&["support"], "git_peek", Class::Read).unwrap().0, Decision::Confirm);
        assert_eq!(decide(&["support"], "git_prune", Class::Destructive).unwrap().0, Decision::Allow);
    }

    #[test]
    fn a_role_answers_only_for_its_upstreams() {
        assert_eq!(decide(&["support", "gone"], "mail_list", Class::Read), None);
    }

    #[test]
    fn a_tie_goes_to_the_highest_sustained_rate() {
        assert_eq!(decide(&["support", "viewer"], "git_log", Class::Read).unwrap().1, "viewer");
        assert_eq!(decide(&["viewer", "support"], "git_log", Class::Read).unwrap().1, "viewer");
    }
}
