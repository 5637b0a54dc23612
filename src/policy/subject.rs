//! What the policy needs to know of a tool.

use super::{Class, Declared, Partitioning};

pub trait Subject {
    fn name(&self) -> &str;
    fn upstream(&self) -> &str;
    /// Before any override.
    fn class(&self) -> Class;

    /// Present if its server has partitions.
    fn partitioning(&self) -> Option<&'static Partitioning> {
        None
    }

    /// The partitions that a call names. Empty for one that is about all that its caller reaches.
    fn partitions(&self, _arguments: &str) -> Vec<String> {
        Vec::new()
    }

    fn declared(&self) -> &Declared {
        static OPEN: Declared = Declared { nodes: Vec::new(), has_aliases: false };
        &OPEN
    }

    /// It is not what it was when an admin last accepted it or set its class.
    fn has_changed(&self) -> bool {
        false
    }

    /// Whether any of its parameters names a file to save to.
    fn can_save(&self) -> bool {
        false
    }

    /// The parameter by which this call names a file to save to.
    fn saves_by(&self, _arguments: &str) -> Option<String> {
        None
    }
}
