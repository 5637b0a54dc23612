//! A built-in server may divide its data into named partitions, such as boards, and a role may be limited
//! to some of them. On each partition, only the roles that reach it count.

use std::collections::BTreeMap;

use crate::util::text::folded;

/// How a server names its partitions.
pub struct Partitioning {
    /// The argument in which a call names one. Messages use this word too.
    pub argument: &'static str,
    /// The partition of a call that names none.
    pub implied: &'static str,
    /// The other arguments that hold names, which the server takes in several spellings.
    pub names: &'static [&'static str],
    /// In lower case, and the same for all spellings of one name.
    pub canonical: fn(argument: &str, name: &str) -> String,
}

/// The partitions on which one call may go ahead. By default there is none.
#[derive(Clone, Default)]
pub struct Partitions {
    /// By name in lower case, each that one of the caller's roles names.
    pub(super) named: BTreeMap<String, bool>,
    pub(super) others: bool,
}

impl Partitions {
    /// For the command line, and for admins' own pages.
    pub fn all() -> Partitions {
        Partitions { named: BTreeMap::new(), others: true }
    }

    pub fn only(name: &str) -> Partitions {
        Partitions { named: [(folded(name), true)].into(), others: false }
    }

    pub fn has(&self, name: &str) -> bool {
        self.named.get(&folded(name)).copied().unwrap_or(self.others)
    }

    /// `None` if it has partitions that no role names.
    pub fn names(&self) -> Option<Vec<&str>> {
        (!self.others).then(|| self.named.iter().filter(|(_, has)| **has).map(|(name, _)| &**name).collect())
    }
}
