//! What a person's guards make of a call that their roles allow.

use super::{Decision, Member, Policy, Terms};
use crate::guard::{Findings, Guards, OnDestination};

impl Policy {
    /// Every role's guard counts, whichever role decides the call: a second role must not be a way around it.
    pub fn guards(&self, member: &Member) -> Guards<'_> {
        let all = self.held(member).map(|(name, role)| (name.as_str(), &role.role.guard));
        Guards(all.filter(|(_, guard)| guard.destinations.is_some() || guard.secrets.is_some()).collect())
    }

    /// Makes the terms as strict as the guards ask, and gives the role that asks. `None` if they only watch.
    pub fn tighten(&self, terms: &mut Terms, member: &Member, findings: &Findings) -> Option<&str> {
        let guards = self.guards(member);
        let (answer, role) = guards.on_destinations(findings).max(guards.on_secrets(findings))?;
        let decision = match answer {
            OnDestination::Watch => return None,
            OnDestination::Confirm if !member.is_service => Decision::Confirm,
            OnDestination::Confirm | OnDestination::Review => Decision::Review,
            OnDestination::Deny => Decision::Deny,
        };
        if decision < terms.decision {
            (terms.decision, terms.role, terms.rule) = (decision, role.into(), None);
        }
        // Only the approval page shows where an address came from.
        (terms.allow_for, terms.trusts_editor_prompt) = (None, false);
        terms.needs_passkey = self.needs_passkey(member);
        Some(role)
    }
}
