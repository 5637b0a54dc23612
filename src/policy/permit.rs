//! Turns a ruling into the permit that dispatch needs.

use std::sync::Arc;

use super::{Class, Decision, Member, Partitions, Policy, Ruling, Subject};

pub enum Clearance<T> {
    Now(Permitted<T>),
    OnceApproved(PendingPermit<T>),
}

/// Permission to run one tool. Dispatch takes nothing else, and only this file can make one.
pub struct Permitted<T>(Arc<T>, BuiltinAccess);

/// What a built-in server may let the caller do. By default, nothing.
#[derive(Default)]
pub struct BuiltinAccess {
    pub partitions: Partitions,
    pub is_admin: bool,
    /// Those that the caller's conditions read, as in `properties.status`. The server must not take their values
    /// from anywhere else.
    pub tested_arguments: Vec<String>,
}

/// A permit that a spent approval unlocks.
pub struct PendingPermit<T>(Permitted<T>);

/// Proof that an approval was used up. Only `approval` makes one.
pub trait SpentApproval {}

impl<T> Permitted<T> {
    pub fn tool(&self) -> &T {
        &self.0
    }

    pub fn access(&self) -> &BuiltinAccess {
        &self.1
    }
}

impl<T> Clearance<T> {
    pub fn release(self, _: impl SpentApproval) -> Permitted<T> {
        let (Clearance::Now(permit) | Clearance::OnceApproved(PendingPermit(permit))) = self;
        permit
    }

    pub fn once_approved(self) -> Clearance<T> {
        let (Clearance::Now(permit) | Clearance::OnceApproved(PendingPermit(permit))) = self;
        Clearance::OnceApproved(PendingPermit(permit))
    }

    pub fn with(mut self, access: BuiltinAccess) -> Clearance<T> {
        let (Clearance::Now(permit) | Clearance::OnceApproved(PendingPermit(permit))) = &mut self;
        permit.1 = access;
        self
    }
}

impl Policy {
    /// `None` unless both the roles and the token's scope allow the call.
    pub fn authorize<T: Subject>(&self, ruling: &Ruling<'_>, scope: Class, tool: &Arc<T>) -> Option<Clearance<T>> {
        match ruling.decision {
            _ if self.class_of(&**tool).max(ruling.class) > scope => None,
            Decision::Deny => None,
            Decision::Review | Decision::Confirm => {
                Some(Clearance::OnceApproved(PendingPermit(Permitted(tool.clone(), BuiltinAccess::default()))))
            }
            Decision::Allow => Some(Clearance::Now(Permitted(tool.clone(), BuiltinAccess::default()))),
        }
    }

    pub fn builtin_access(&self, member: &Member, tool: &impl Subject, partitions: Partitions) -> BuiltinAccess {
        let roles = self.held(member).filter(|_| tool.partitioning().is_some());
        let tested = roles.flat_map(|(_, role)| role.conditions(tool)).flat_map(|when| when.arguments());
        BuiltinAccess { partitions, is_admin: self.is_admin(member), tested_arguments: tested.collect() }
    }
}
