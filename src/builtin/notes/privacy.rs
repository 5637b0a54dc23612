//! A private note is its author's alone. To anyone else, admins too, it does not exist.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Note;
use crate::builtin::{Result, refused};
use crate::mcp::Object;

/// SQL, with the viewer as `$1`.
pub(super) const IS_SEEN: &str = "(owner IS NULL OR owner = $1)";

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Visibility {
    #[default]
    Team,
    Private,
}

/// Whose private notes are in view, by user id: an email can pass to someone else. The default sees only the team's.
#[derive(Clone, Default)]
pub struct Viewer(pub Option<String>);

impl Viewer {
    pub fn user(id: &str) -> Viewer {
        Viewer(Some(id.into()))
    }

    pub(super) fn sees(&self, owner: &Option<String>) -> bool {
        owner.is_none() || *owner == self.0
    }

    /// Of a note that they save.
    pub(super) fn owner(&self, visibility: Visibility) -> Result<Option<String>> {
        match (visibility, &self.0) {
            (Visibility::Team, _) => Ok(None),
            (Visibility::Private, None) => Err(refused("A private note needs an author. Give `--author`.")),
            (Visibility::Private, owner) => Ok(owner.clone()),
        }
    }
}

impl Note {
    pub fn is_private(&self) -> bool {
        self.owner.is_some()
    }

    pub fn visibility(&self) -> Visibility {
        if self.is_private() { Visibility::Private } else { Visibility::Team }
    }
}

/// A call's arguments for the audit, which admins read. `None` if they hold nothing private.
pub fn without_private(tool: &str, arguments: &str) -> Option<String> {
    const KEPT: [&str; 5] = ["id", "visibility", "type", "mode", "expected_version"];
    if !["add_item", "write_task_memory", "validate_task_memory", "update_note"].contains(&tool) {
        return None;
    }
    let mut members = Object::parse(arguments)?;
    let is_teams = members.get("visibility").is_none_or(|given| given == "null" || given == r#""team""#);
    // It may be asked for in a way that is refused, such as `"private": true`.
    let is_teams = is_teams && !arguments.contains(r#""private""#);
    // An update does not say whose note it changes. The note's own history has its text.
    if is_teams && tool != "update_note" {
        return None;
    }
    members.replace_each(|name, _| (!KEPT.contains(&name)).then(|| r#""[withheld]""#.into()));
    Some(members.to_json())
}
