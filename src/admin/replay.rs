//! Decides the latest calls once more, under two policies.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::Result;
use crate::audit::Audit;
use crate::db::Db;
use crate::identity::users;
use crate::policy::{Arguments, Decision, Policy, PolicyFile};
use crate::upstream::{Catalog, Tool};

const LATEST_CALLS: usize = 10_000;

#[derive(Serialize, ToSchema)]
pub struct Replay {
    /// How many calls were decided again. Those to a tool that is gone are not.
    pub calls: usize,
    pub differences: Vec<Difference>,
}

#[derive(Serialize, ToSchema)]
pub struct Difference {
    pub user: String,
    pub tool: String,
    pub before: Decision,
    pub after: Decision,
    pub calls: usize,
    /// The `seq` of the latest such call in the audit.
    pub latest: i64,
    /// A condition decided, and the audit had redacted or cut some of the arguments.
    pub uncertain: bool,
}

/// People are taken with the roles that they have today.
pub(super) async fn replay(
    db: &Db,
    audit: &Audit,
    catalog: &Catalog,
    before: PolicyFile,
    after: PolicyFile,
) -> Result<Replay> {
    let (mut people, roles) = (users::all(db).await?, before.all_roles());
    // A name that outlived its role or group gives nothing under either policy.
    for person in &mut people {
        person.roles.retain(|role| roles.contains_key(role));
        person.groups.retain(|group| before.groups.contains_key(group));
    }
    let after = Policy::replacing(&before, after);
    let policies = [Policy::new(before), after];
    let people: HashMap<&str, _> =
        people.iter().map(|person| (&*person.email, (&person.id, person.member()))).collect();
    let (mut seen, mut calls, mut oldest, mut found) = (0, 0, i64::MAX, BTreeMap::new());
    while seen < LATEST_CALLS
        && let page = audit.calls_before(oldest).await?
        && !page.is_empty()
    {
        for call in page {
            (seen, oldest) = (seen + 1, call.seq);
            let Some((user_id, member)) = people.get(&*call.email) else { continue };
            let (tool, arguments) = match catalog.view(user_id, None).tool(&call.tool) {
                Some(tool) => (tool.clone(), Arguments::of(&call.arguments)),
                None => match call.read_from() {
                    Some(upstream) => (Arc::new(Tool::readable(&upstream, "")), Arguments::of("{}")),
                    None => continue,
                },
            };
            calls += 1;
            let answers = policies.each_ref().map(|policy| policy.decide(member, &*tool, &arguments));
            let [before, after] = answers.map(|answer| answer.map_or(Decision::Deny, |answer| answer.decision));
            if before != after {
                let (user, tool) = (call.email.clone(), call.tool.clone());
                let first = Difference { user, tool, before, after, calls: 0, latest: call.seq, uncertain: false };
                let difference = found.entry((first.user.clone(), first.tool.clone(), before, after)).or_insert(first);
                difference.calls += 1;
                difference.uncertain |=
                    !call.is_whole() && answers.iter().flatten().any(|answer| answer.is_conditional);
            }
        }
    }
    Ok(Replay { calls, differences: found.into_values().collect() })
}
