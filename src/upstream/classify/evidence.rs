//! One finding about a tool, and how far it can be trusted.

use crate::policy::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Counts only where the publisher is silent.
    Weak,
    /// Also beats `destructiveHint: false`.
    Firm,
    /// Also beats `readOnlyHint: true`.
    Clear,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub class: Class,
    pub weight: Weight,
    /// A clause that can end a sentence: "its name says `delete`".
    pub why: String,
}

impl Evidence {
    pub fn new(class: Class, weight: Weight, why: impl Into<String>) -> Self {
        Self { class, weight, why: why.into() }
    }

    pub fn at_most(self, weight: Weight) -> Self {
        Self { weight: self.weight.min(weight), ..self }
    }
}
