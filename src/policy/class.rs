//! How much harm a tool can do. The same three steps are OAuth's scopes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// As a scope, each includes those before it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, clap::ValueEnum, utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Read,
    Write,
    Destructive,
}

impl Class {
    pub const ALL: [Class; 3] = [Class::Read, Class::Write, Class::Destructive];

    pub fn as_str(self) -> &'static str {
        match self {
            Class::Read => "read",
            Class::Write => "write",
            Class::Destructive => "destructive",
        }
    }

    pub fn named(name: &str) -> Option<Class> {
        Class::ALL.into_iter().find(|class| class.as_str() == name)
    }

    /// The widest scope in an OAuth `scope` list. Other words are ignored.
    pub fn widest_in(scopes: &str) -> Option<Class> {
        scopes.split([' ', ',']).filter_map(Class::named).max()
    }

    /// This scope and those that it includes, as an OAuth `scope` list.
    pub fn scopes(self) -> &'static str {
        match self {
            Class::Read => "read",
            Class::Write => "read write",
            Class::Destructive => "read write destructive",
        }
    }
}

impl TryFrom<String> for Class {
    type Error = String;

    fn try_from(name: String) -> Result<Class, String> {
        Class::named(&name).ok_or_else(|| format!("unknown class {name:?}"))
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
