//! The decision on one call, and the proof that it was made.

use std::collections::{BTreeMap, BTreeSet};

use super::file::Group;
use super::role::CompiledRole;
use super::toolset::{self, CompiledToolset};
use super::{Arguments, Class, Decision, Member, Override, Partitions, PolicyFile, Role, Ruling, Subject};
use crate::quota::Bucket;
use crate::util::text::folded;

#[derive(Default)]
pub struct Policy {
    roles: BTreeMap<String, CompiledRole>,
    groups: BTreeMap<String, Group>,
    overrides: BTreeMap<String, Override>,
    pub(super) toolsets: BTreeMap<String, CompiledToolset>,
    /// In a policy that is only tried, the overrides that applying it would set for the tools as they are now.
    fresh_overrides: BTreeSet<String>,
}

impl Policy {
    pub fn new(file: PolicyFile) -> Policy {
        Policy {
            roles: file.all_roles().into_iter().map(|(name, role)| (name, CompiledRole::new(role))).collect(),
            groups: file.groups,
            overrides: file.tools,
            toolsets: toolset::compile(file.toolsets),
            fresh_overrides: BTreeSet::new(),
        }
    }

    /// As it would be once it had replaced `before`.
    pub fn replacing(before: &PolicyFile, file: PolicyFile) -> Policy {
        let fresh_overrides = file.overridden_since(before).cloned().collect();
        Policy { fresh_overrides, ..Policy::new(file) }
    }

    pub fn override_of(&self, tool: &impl Subject) -> Option<Class> {
        self.overrides.get(tool.name())?.class
    }

    /// The one that an admin has written for the tool.
    pub fn description_of(&self, tool: &impl Subject) -> Option<&str> {
        self.overrides.get(tool.name())?.description.as_deref()
    }

    pub fn overrides(&self) -> &BTreeMap<String, Override> {
        &self.overrides
    }

    /// The class in force. An override cannot lower that of a tool which has changed since it was set.
    pub fn class_of(&self, tool: &impl Subject) -> Class {
        match self.override_of(tool) {
            Some(class) if tool.has_changed() && !self.fresh_overrides.contains(tool.name()) => class.max(tool.class()),
            Some(class) => class,
            None => tool.class(),
        }
    }

    /// The tool's class, except that a read which names a file to save to is a write.
    pub fn class_of_call(&self, tool: &impl Subject, arguments: &Arguments) -> Class {
        match self.class_of(tool) {
            Class::Read if tool.saves_by(arguments.text()).is_some() => Class::Write,
            class => class,
        }
    }

    /// Each role and rule, by its number from 1, that covers the tool and reads an argument which the tool lacks.
    pub fn undeclared(&self, tool: &impl Subject) -> Vec<(&str, usize, String)> {
        let roles = self.roles.iter().filter(|(_, role)| role.role.reaches(tool.upstream()));
        let found = roles.flat_map(|(name, role)| {
            let lacking = role.undeclared(tool, self.class_of(tool)).into_iter();
            lacking.map(move |(number, argument)| (name.as_str(), number, argument))
        });
        found.collect()
    }

    /// The patterns in the role's rules that match none of these tools.
    pub fn idle_patterns<'a>(&self, role: &str, tools: impl Iterator<Item = &'a str>) -> Vec<&str> {
        self.roles.get(role).map(|role| role.idle_patterns(tools)).unwrap_or_default()
    }

    /// The ruling that wins among a person's roles; `None` if no role reaches the upstream.
    /// Where a condition cannot be evaluated, it is the strictest that could have won.
    pub fn decide(&self, member: &Member, tool: &impl Subject, arguments: &Arguments) -> Option<Ruling<'_>> {
        let (on, limited) =
            (|partition| self.decide_on(partition, member, tool, arguments), self.partitions_named(member, tool));
        if limited.is_empty() {
            return on(None);
        }
        let named = tool.partitions(arguments.text());
        let ruling = match named.is_empty() {
            true => limited.into_iter().map(Some).chain([None]).filter_map(on).max_by_key(Ruling::generosity),
            false => named
                .iter()
                .map(|partition| on(Some(partition)))
                .min_by_key(|ruling| ruling.as_ref().map(Ruling::generosity))?,
        };
        ruling.map(|mut ruling| {
            ruling.is_conditional = true;
            ruling
        })
    }

    /// The partitions on which the call would be answered with `at_least`, or more generously.
    pub fn partitions(
        &self,
        member: &Member,
        tool: &impl Subject,
        arguments: &Arguments,
        at_least: Decision,
    ) -> Partitions {
        let has = |partition| {
            self.decide_on(partition, member, tool, arguments).is_some_and(|ruling| ruling.decision >= at_least)
        };
        let named =
            self.partitions_named(member, tool).into_iter().map(|partition| (folded(partition), has(Some(partition))));
        Partitions { named: named.collect(), others: tool.partitioning().is_some() && has(None) }
    }

    /// Whether some arguments could get `at_least` on this partition.
    pub fn offers_on(&self, member: &Member, tool: &impl Subject, partition: &str, at_least: Decision) -> bool {
        self.could_win(Some(partition), member, tool, &Arguments::any())
            .iter()
            .any(|ruling| ruling.decision >= at_least)
    }

    fn partitions_named(&self, member: &Member, tool: &impl Subject) -> Vec<&str> {
        let roles = self.held(member).filter(|_| tool.partitioning().is_some());
        roles.filter_map(|(_, role)| role.role.partitions(tool.upstream())).flatten().map(String::as_str).collect()
    }

    fn decide_on(
        &self,
        partition: Option<&str>,
        member: &Member,
        tool: &impl Subject,
        args: &Arguments,
    ) -> Option<Ruling<'_>> {
        self.could_win(partition, member, tool, args).into_iter().min_by_key(Ruling::generosity)
    }

    /// Each ruling that some arguments could get.
    pub fn prospects(&self, member: &Member, tool: &impl Subject) -> Vec<Ruling<'_>> {
        let limited = self.partitions_named(member, tool);
        let partitions = limited.iter().copied().map(Some).chain([None]);
        let mut rulings =
            Vec::from_iter(partitions.flat_map(|partition| self.could_win(partition, member, tool, &Arguments::any())));
        rulings.iter_mut().for_each(|ruling| ruling.is_conditional |= !limited.is_empty());
        rulings
    }

    /// The most generous of those. A tool is listed unless this is `deny`.
    pub fn at_best(&self, member: &Member, tool: &impl Subject) -> Option<Ruling<'_>> {
        self.prospects(member, tool).into_iter().max_by_key(Ruling::generosity)
    }

    fn could_win(
        &self,
        partition: Option<&str>,
        member: &Member,
        tool: &impl Subject,
        arguments: &Arguments,
    ) -> Vec<Ruling<'_>> {
        let class = self.class_of(tool);
        let mut rulings = self.could_win_as(class, partition, member, tool, arguments);
        if class > Class::Read || !tool.can_save() {
            return rulings;
        }
        if arguments.is_any() || self.class_of_call(tool, arguments) == Class::Write {
            let mut writes = self.could_win_as(Class::Write, partition, member, tool, arguments);
            // It still reads, so naming a file must not get it past a stricter ruling for reads.
            let (best_read, best_write) = (best(&rulings), best(&writes));
            writes.retain(|write| Some(write.decision) <= best_read);
            if !arguments.is_any() {
                rulings.retain(|read| Some(read.decision) < best_write || read.is_denied_by_rule());
                rulings.iter_mut().for_each(|read| read.charge_as_write(&self.roles));
            }
            rulings.splice(..0, writes);
        }
        rulings.iter_mut().for_each(|ruling| ruling.is_conditional = true);
        rulings
    }

    fn could_win_as(
        &self,
        class: Class,
        partition: Option<&str>,
        member: &Member,
        tool: &impl Subject,
        arguments: &Arguments,
    ) -> Vec<Ruling<'_>> {
        let (mut rulings, mut to_beat) = (Vec::new(), None);
        let reaches = |role: &Role| role.reaches_partition(tool.upstream(), partition);
        let roles = self.held(member).filter(|(_, role)| reaches(&role.role));
        let roles =
            Vec::from_iter(roles.map(|(name, role)| (role, role.rulings(name, member, tool, class, arguments))));
        // A wildcard's `review` opens no destructive tool, but still guards one that another role opens.
        let opens = |ruling: &Ruling<'_>| ruling.decision != Decision::Deny;
        let may_be_open = roles.iter().any(|(_, own)| own.iter().any(opens));
        let is_open = roles.iter().any(|(_, own)| own.iter().all(opens));
        for (role, mut own) in roles {
            for index in 0..own.len() {
                match role.review_behind(&own[index]) {
                    Some(review) if is_open => own[index] = review,
                    Some(review) if may_be_open => own.push(review),
                    _ => {}
                }
            }
            // Whatever its conditions come to, this role answers at least its lowest.
            to_beat = to_beat.max(own.iter().map(Ruling::precedence).min());
            rulings.extend(own);
        }
        let (is_conditional, unevaluable) =
            (rulings.iter().any(|ruling| ruling.is_conditional), rulings.iter().find_map(|ruling| ruling.unevaluable));
        rulings.retain(|ruling| Some(ruling.precedence()) >= to_beat);
        for ruling in &mut rulings {
            (ruling.is_conditional, ruling.unevaluable) = (is_conditional, unevaluable);
            // No person stands behind a service who could confirm.
            if member.is_service && ruling.decision == Decision::Confirm {
                (ruling.decision, ruling.trusts_editor_prompt, ruling.allow_for) = (Decision::Review, false, None);
            }
            if ruling.decision != Decision::Allow && self.needs_passkey(member) {
                (ruling.needs_passkey, ruling.trusts_editor_prompt) = (true, false);
            }
        }
        rulings
    }

    pub fn reaches(&self, member: &Member, upstream: &str) -> bool {
        self.held(member).any(|(_, role)| role.role.reaches(upstream))
    }

    /// One role is enough, whichever decides the call: a second role must not be a way around the passkey.
    pub fn needs_passkey(&self, member: &Member) -> bool {
        self.held(member).any(|(_, role)| !role.role.approve_with.is_session())
    }

    /// The roles whose holders decide the reviews that `role` asks for.
    pub fn reviewers(&self, role: &str) -> &[String] {
        self.roles.get(role).map_or(&[], |role| &role.role.reviewers)
    }

    pub fn may_review(&self, member: &Member, role: &str) -> bool {
        self.held(member).any(|(name, _)| self.reviewers(role).contains(name))
    }

    /// Whether a reviewer's own roles reach the call's upstream and partitions, with no `deny` rule that may cover it.
    /// A class's `deny` does not count, so that a read-only lead can review deletes.
    pub fn reviewer_reaches(&self, member: &Member, tool: &impl Subject, arguments: &Arguments) -> bool {
        let reaches = |partition| {
            let rulings = self.could_win(partition, member, tool, arguments);
            !rulings.is_empty() && !rulings.iter().any(Ruling::is_denied_by_rule)
        };
        let named = tool.partitions(arguments.text());
        match named.is_empty() {
            true => self.partitions_named(member, tool).into_iter().map(Some).chain([None]).all(reaches),
            false => named.iter().all(|partition| reaches(Some(partition))),
        }
    }

    /// Every quota that the person's roles could charge.
    pub fn quotas(&self, member: &Member) -> Vec<&Bucket> {
        let mut buckets: Vec<&Bucket> = Vec::new();
        for bucket in self.held(member).flat_map(|(_, role)| role.buckets()) {
            if !buckets.contains(&bucket) {
                buckets.push(bucket);
            }
        }
        buckets
    }

    pub fn is_admin(&self, member: &Member) -> bool {
        member.is_admin(&self.groups)
    }

    /// Whether they may read every audit record.
    pub fn may_audit(&self, member: &Member) -> bool {
        self.is_admin(member) && !member.is_service || self.held(member).any(|(_, role)| role.role.audit)
    }

    /// The widest scope that is of any use to them.
    pub fn widest_class(&self, member: &Member) -> Option<Class> {
        self.held(member).filter_map(|(_, role)| role.role.widest_class()).max()
    }

    /// Whether someone else with the same roles may be answered differently.
    pub fn is_personal(&self, member: &Member) -> bool {
        self.held(member).any(|(_, role)| role.reads_user())
    }

    pub fn roles_of(&self, member: &Member) -> Vec<String> {
        member.all_roles(&self.groups)
    }

    pub(super) fn held<'p: 'm, 'm>(
        &'p self,
        member: &'m Member,
    ) -> impl Iterator<Item = (&'p String, &'p CompiledRole)> + 'm {
        member.held(&self.groups).filter_map(|name| self.roles.get_key_value(name))
    }
}

fn best(rulings: &[Ruling<'_>]) -> Option<Decision> {
    rulings.iter().map(|ruling| ruling.decision).max()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Partitioning;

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
            { tools = "git_*", classes = ["read", "write", "destructive"], decision = "allow" },
        ]
        [tools.git_peek]
        class = "destructive"
    "#;

    fn decide(roles: &[&str], tool: &str, class: Class) -> Option<(Decision, String)> {
        let policy = Policy::new(PolicyFile::parse("policy.toml", FILE).unwrap());
        let member = Member { roles: roles.iter().map(|role| role.to_string()).collect(), ..Member::default() };
        policy
            .decide(&member, &(tool, class), &Arguments::of("{}"))
            .map(|ruling| (ruling.decision, ruling.role.to_owned()))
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
    fn a_reviewer_reaches_by_upstream_board_and_deny_rule_but_not_by_class() {
        struct OnBoards(&'static [&'static str]);
        impl Subject for OnBoards {
            fn name(&self) -> &str {
                "board_delete_task"
            }
            fn upstream(&self) -> &str {
                "board"
            }
            fn partitioning(&self) -> Option<&'static Partitioning> {
                Some(&Partitioning {
                    argument: "board",
                    implied: "default",
                    names: &[],
                    canonical: |_, name| folded(name),
                })
            }
            fn class(&self) -> Class {
                Class::Destructive
            }
            fn partitions(&self, _: &str) -> Vec<String> {
                self.0.iter().map(|board| board.to_string()).collect()
            }
        }
        let file = r#"
            [roles.lead]
            upstreams = ["git", "board"]
            boards = ["Ops"]
            rules = [{ tools = "git_*", when = "args.repo == 'vault'", decision = "deny" }]
        "#;
        let policy = Policy::new(PolicyFile::parse("policy.toml", file).unwrap());
        let [lead, viewer] = ["lead", "viewer"].map(Member::with_role);
        for (tool, arguments, reaches) in [
            ("git_prune", r#"{"repo":"site"}"#, true),
            ("git_prune", r#"{"repo":"vault"}"#, false),
            ("git_prune", "{}", false),
            ("db_drop", "{}", false),
        ] {
            let call = Arguments::of(arguments);
            assert_eq!(
                policy.reviewer_reaches(&lead, &(tool, Class::Destructive), &call),
                reaches,
                "{tool} {arguments}"
            );
        }
        for (boards, reaches) in [(&["ops"][..], true), (&["ops", "hr"], false), (&[], false)] {
            assert_eq!(policy.reviewer_reaches(&lead, &OnBoards(boards), &Arguments::of("{}")), reaches, "{boards:?}");
            assert!(policy.reviewer_reaches(&viewer, &OnBoards(boards), &Arguments::of("{}")));
        }
    }

    #[test]
    fn a_tie_goes_to_the_highest_sustained_rate() {
        assert_eq!(decide(&["support", "viewer"], "git_log", Class::Read).unwrap().1, "viewer");
        assert_eq!(decide(&["viewer", "support"], "git_log", Class::Read).unwrap().1, "viewer");
    }
}
