//! A person as the policy sees them.

use std::collections::{BTreeMap, BTreeSet};

use super::file::{ADMIN, Group};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    /// A service's name, for a service. Empty for anyone who has these roles.
    pub email: String,
    pub is_service: bool,
    /// Given to the person directly.
    pub roles: Vec<String>,
    pub groups: Vec<String>,
}

impl Member {
    /// Anyone who has just this role.
    pub fn with_role(role: &str) -> Member {
        Member { roles: vec![role.into()], ..Member::default() }
    }

    /// Their own roles and their groups'. One may come twice.
    pub(super) fn held<'a>(&'a self, groups: &'a BTreeMap<String, Group>) -> impl Iterator<Item = &'a String> {
        self.roles.iter().chain(self.groups.iter().filter_map(|name| groups.get(name)).flat_map(|group| &group.roles))
    }

    pub fn is_admin(&self, groups: &BTreeMap<String, Group>) -> bool {
        self.held(groups).any(|role| role == ADMIN)
    }

    /// Their own roles and their groups', sorted, and each once.
    pub fn all_roles(&self, groups: &BTreeMap<String, Group>) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.held(groups).cloned()))
    }
}
