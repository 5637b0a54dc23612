//! What in a policy has no effect, or a surprising one. None is an error: a server may be down, or added next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::config::Config;
use crate::db;
use crate::identity::passkeys;
use crate::policy::{Decision, Member, Partitions, Policy, PolicyFile};
use crate::upstream::{Tool, Upstreams};
use crate::util::text::folded;

pub async fn warnings(config: &Config, upstreams: &Upstreams, file: &PolicyFile) -> db::Result<Vec<String>> {
    let boards = match upstreams.boards() {
        Some(boards) => boards.names(&Partitions::all()).await?,
        None => Vec::new(),
    };
    let (roles, catalog) = (file.all_roles(), upstreams.catalog());
    let (known, policy) = (catalog.all_tools(), Policy::new(file.clone()));
    let mut warnings = undeclared_arguments(&policy, &known);
    for (name, role) in &roles {
        let unknown = role.upstreams.iter().flatten().filter(|upstream| !upstreams.has(upstream));
        warnings.extend(
            unknown.map(|upstream| format!("role {name} names the upstream {upstream}, which is not configured")),
        );
        let unknown =
            role.boards.iter().flatten().filter(|named| boards.iter().all(|board| folded(board) != folded(named)));
        warnings.extend(unknown.map(|board| format!("role {name} names the board {board}, which does not exist")));
        let no_passkeys = passkeys::unavailable(config).filter(|_| !role.approve_with.is_session());
        warnings.extend(no_passkeys.map(|why| format!("the calls of role {name} cannot be approved: {why}")));
        let member = Member::with_role(name);
        let mut reviewed = known.iter().filter(|tool| role.of(policy.class_of(&****tool)) == Decision::Review);
        let skips_review = |tool: &&Arc<Tool>| {
            let answer = policy.at_best(&member, &***tool).filter(|answer| answer.decision == Decision::Confirm)?;
            let (number, _) = answer.rule.filter(|(_, rule)| rule.decision == Decision::Allow)?;
            Some(format!(
                "role {name} asks for reviews, but by its rule {number} the caller alone confirms {}",
                tool.name
            ))
        };
        warnings.extend(reviewed.find_map(skips_review));
        let idle = policy.idle_patterns(name, known.iter().map(|tool| &*tool.name)).into_iter();
        warnings.extend(idle.map(|tools| format!("role {name} has a rule for {tools}, which matches no known tool")));
    }
    for name in file.toolsets.keys() {
        let idle = policy.idle_set_patterns(name, known.iter().map(|tool| &*tool.name)).into_iter();
        warnings.extend(idle.map(|tools| format!("toolset {name} names {tools}, which matches no known tool")));
    }
    let unknown = file.tools.iter().filter(|(name, _)| known.binary_search_by_key(name, |tool| &tool.name).is_err());
    warnings.extend(unknown.map(|(tool, set)| {
        let what = if set.class.is_some() { "class" } else { "description" };
        format!("the {what} of {tool} is overridden, but no such tool is known")
    }));
    Ok(warnings)
}

fn undeclared_arguments(policy: &Policy, tools: &[&Arc<Tool>]) -> Vec<String> {
    let mut lacking: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for tool in tools {
        for read in policy.undeclared(&***tool) {
            lacking.entry(read).or_default().insert(&tool.name);
        }
    }
    let warnings = lacking.into_iter().map(|((role, number, argument), tools)| {
        let tools = Vec::from_iter(tools).join(", ");
        format!("rule {number} of the role {role} reads {argument}, which these tools do not declare: {tools}")
    });
    warnings.collect()
}
