//! What a search asks for: as SQL and text, which decide, and as terms, which tell the index where to look.

use std::collections::BTreeMap;

use crate::audit::Entry;
use crate::audit::index::Field;
use crate::audit::outcome::{REFUSALS, REFUSED};
use crate::audit::record::{CALL, EVENT, IS_SHOWN};
use crate::db::Param;
use crate::util::clock::Time;

#[derive(Clone)]
pub struct Filter {
    pub(super) fields: BTreeMap<Field, String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// The ways in which the text that is looked for may be spelt, in lower case. Empty if none is.
    pub(super) spellings: Vec<String>,
    /// Only records with a lower number.
    pub(in crate::audit) before: Option<i64>,
    pub(in crate::audit) limit: i64,
}

/// A condition on `audit`, and its parameters.
#[derive(Default)]
pub struct Condition<'a> {
    pub clauses: Vec<String>,
    pub params: Vec<Param<'a>>,
}

impl Filter {
    /// Whoever it named, it now finds this person's calls and nothing else.
    pub fn own_calls(mut self, email: &str) -> Filter {
        self.fields.extend([(Field::User, email.into()), (Field::Kind, CALL.into())]);
        self
    }

    /// A record that matches has all of these.
    pub(super) fn terms(&self) -> Vec<String> {
        self.fields.iter().map(|(field, value)| field.term(value)).collect()
    }

    /// Linear in the record's length, which SQL's `LIKE` is not.
    pub(super) fn has_text(&self, Entry { name, arguments, detail, .. }: &Entry) -> bool {
        let is_in = |text: &String| {
            let text = text.to_lowercase();
            self.spellings.iter().any(|spelling| text.contains(spelling))
        };
        self.spellings.is_empty() || [name, detail].into_iter().chain(arguments).any(is_in)
    }

    /// `head` is the last record that may close an intent.
    pub(super) fn condition(&self, head: i64) -> Condition<'_> {
        let mut condition = Condition::default();
        for (field, value) in &self.fields {
            match (field, value.as_str()) {
                // An open intent stands for its call.
                (Field::Kind, CALL) => condition.and("kind <> ?", [EVENT]),
                (Field::Outcome, REFUSED) => condition.and("outcome = ?", REFUSALS),
                _ => condition.and(&format!("{} = ?", field.column()), [value]),
            }
        }
        condition.and("time >= ?", self.from);
        condition.and("time < ?", self.to);
        condition.and(IS_SHOWN, [head]);
        condition
    }
}

impl<'a> Condition<'a> {
    /// Requires `clause` to hold with one of `values` for its `?`. Without values, it is left out.
    fn and(&mut self, clause: &str, values: impl IntoIterator<Item: Into<Param<'a>>>) {
        let bind = |value: Param<'a>| {
            self.params.push(value);
            clause.replace('?', &format!("${}", self.params.len()))
        };
        let choices: Vec<String> = values.into_iter().map(Into::into).map(bind).collect();
        if !choices.is_empty() {
            self.clauses.push(format!("({})", choices.join(" OR ")));
        }
    }
}
