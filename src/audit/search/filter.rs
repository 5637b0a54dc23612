//! What a search asks for: as SQL, which decides, and as terms, which tell the index where to look.

use std::collections::BTreeMap;

use crate::audit::index::Field;
use crate::audit::outcome::{REFUSALS, REFUSED};
use crate::audit::record::{CALL, EVENT};
use crate::clock::Time;
use crate::db::Param;

#[derive(Clone)]
pub struct Filter {
    pub(super) fields: BTreeMap<Field, String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// The ways in which the text that is looked for may be spelt. Empty if none is.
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

const CONTAINS: &str = "LOWER(name || ' ' || COALESCE(arguments, '') || ' ' || detail) LIKE \
    '%' || LOWER(REPLACE(REPLACE(REPLACE(?, '!', '!!'), '%', '!%'), '_', '!_')) || '%' ESCAPE '!'";

/// A count, because PostgreSQL may answer `NOT EXISTS` by hashing every closed intent there is.
const IS_SHOWN: &str = "(kind <> 'intent' OR \
    (SELECT COUNT(*) FROM audit closing WHERE closing.intent = audit.seq AND closing.seq + 0 <= ?) = 0)";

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
        condition.and(CONTAINS, &self.spellings);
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
