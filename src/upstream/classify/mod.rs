//! Decides whether a tool reads, writes or destroys, and says why.
//!
//! `name`, `description` and `schema` each read one part of a definition, `reading` joins what
//! they find, and this file weighs the result against the publisher's hints.

mod declared;
mod description;
mod evidence;
mod lexicon;
mod name;
mod output;
mod reading;
mod schema;
#[cfg(test)]
mod tests;
mod words;

use serde_json::Value;

pub use declared::properties;
pub use output::OutputFiles;

use crate::policy::Class;
use evidence::{Evidence, Weight};

/// In the definition of a tool that stands for an HTTP operation: its `method`, its `path` and more. It is not listed.
pub const OPERATION: &str = "x-postern-operation";

/// A tool's class and the grounds for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub class: Class,
    /// The class rests on our own reading, and no hint from the publisher backs it.
    pub guessed: bool,
    /// One sentence. It quotes one short word at most, so a publisher cannot write it.
    pub reason: String,
}

/// Classifies one MCP tool definition. Any JSON is accepted.
pub fn classify(tool: &Value) -> Verdict {
    let hint = |key| tool.get("annotations")?.get(key)?.as_bool();
    let found = reading::of(tool);
    let ours = found.first();
    let method = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
        .into_iter()
        .find(|own| tool[OPERATION]["method"] == *own);
    // Such a tool's hints only say what its method does.
    let marked = |mark: &str| {
        method.map_or_else(|| format!("The publisher marks it {mark}"), |own| format!("It is an HTTP {own}"))
    };
    match (hint("readOnlyHint"), hint("destructiveHint")) {
        // Some SDKs set `destructiveHint` by default, so this pair is often an honest read.
        (Some(true), Some(true)) => match ours {
            Some(ours) if ours.class == Class::Read => {
                guess(Class::Read, format!("Its hints conflict, and {}.", ours.why))
            }
            _ => backed(Class::Destructive, "The publisher marks it both read-only and destructive."),
        },
        (_, Some(true)) => backed(Class::Destructive, marked("destructive") + "."),
        (Some(true), _) => unless_outweighed(Class::Read, &marked("read-only"), &found, Weight::Clear),
        (_, Some(false)) => unless_outweighed(Class::Write, &marked("a non-destructive change"), &found, Weight::Firm),
        (Some(false), None) => match ours {
            Some(ours) if ours.class != Class::Read => {
                backed(ours.class, format!("The publisher says it is not read-only, and {}.", ours.why))
            }
            _ => backed(
                Class::Destructive,
                "The publisher says it is not read-only, and nothing shows that the change is mild.",
            ),
        },
        (None, None) => match ours {
            Some(ours) => guess(ours.class, format!("It has no hints, and {}.", ours.why)),
            None => guess(Class::Destructive, "Nothing in its definition shows what it does."),
        },
    }
}

/// The hinted class, unless our reading is stricter and weighs at least `needed`.
fn unless_outweighed(hinted: Class, mark: &str, found: &[Evidence], needed: Weight) -> Verdict {
    let outweighs = |ours: &Evidence| ours.class > hinted && ours.weight >= needed;
    // Once the hint is shown to be wrong, our strictest finding stands.
    match found.first() {
        Some(ours) if found.iter().any(outweighs) => guess(ours.class, format!("{mark}, but {}.", ours.why)),
        _ => backed(hinted, format!("{mark}.")),
    }
}

fn backed(class: Class, reason: impl Into<String>) -> Verdict {
    Verdict { class, guessed: false, reason: reason.into() }
}

fn guess(class: Class, reason: impl Into<String>) -> Verdict {
    Verdict { guessed: true, ..backed(class, reason) }
}
