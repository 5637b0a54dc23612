//! What a search asks for: as SQL and text, which decide, and as terms, which tell the index where to look.

use std::collections::BTreeMap;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::audit::Entry;
use crate::audit::guard::{self, ANY_GUARD, IS_GUARDED};
use crate::audit::index::Field;
use crate::audit::outcome::{REFUSALS, REFUSED};
use crate::audit::record::{CALL, EVENT, IS_SHOWN};
use crate::db::Param;
use crate::util::clock::Time;

#[derive(Clone)]
pub struct Filter {
    pub(super) fields: BTreeMap<Field, String>,
    /// Fields whose values have wildcards.
    pub(super) patterns: BTreeMap<Field, String>,
    pub(super) upstream: Option<String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// The ways in which the text that is looked for may be spelt, in lower case. Empty if none is.
    pub(super) spellings: Vec<String>,
    /// Only records with a lower number.
    pub(in crate::audit) before: Option<i64>,
    /// Only records with a higher number. They are then found oldest first.
    pub(in crate::audit) after: Option<i64>,
    pub(in crate::audit) limit: i64,
}

/// How the names of records begin that have their upstream in their detail.
const NAMED_IN_DETAIL: [&str; 4] = ["resources/", "prompts/", "upstream.", "tools."];

/// A condition on `audit`, and its parameters.
#[derive(Default)]
pub struct Condition<'a> {
    pub clauses: Vec<String>,
    pub params: Vec<Param<'a>>,
}

impl Filter {
    /// Whoever it named, it now finds this person's calls and nothing else. Someone else may have had the address before.
    pub fn own_calls(mut self, email: &str, since: Time) -> Filter {
        self.from = self.from.max(Some(since));
        self.fields.extend([(Field::User, email.into()), (Field::Kind, CALL.into())]);
        self
    }

    /// A record that matches has all of these.
    pub(super) fn terms(&self) -> Vec<String> {
        self.fields.iter().map(|(field, value)| field.term(value)).collect()
    }

    /// It also has, for each of these lists, a term that starts with one of them.
    pub(super) fn term_starts(&self) -> Vec<Vec<String>> {
        let patterns = self.patterns.iter().map(|(field, pattern)| vec![field.term(start(pattern))]);
        let upstream = self.upstream.iter().map(|name| {
            NAMED_IN_DETAIL.into_iter().chain([&*format!("{name}_")]).map(|start| Field::Name.term(start)).collect()
        });
        patterns.chain(upstream).collect()
    }

    /// Whether [`Filter::condition`] alone decides.
    pub(super) fn is_all_sql(&self) -> bool {
        self.spellings.is_empty()
            && self.patterns.is_empty()
            && self.upstream.is_none()
            && !self.fields.contains_key(&Field::Guard)
    }

    /// The rest of the filter. Linear in the record's length, which SQL's `LIKE` is not.
    pub(super) fn admits(&self, Entry { name, email, approved_by, arguments, detail, .. }: &Entry) -> bool {
        let is_in = |text: &String| {
            let text = text.to_lowercase();
            self.spellings.iter().any(|spelling| text.contains(spelling))
        };
        let matches = |(field, pattern): (&Field, &String)| {
            let value = match field {
                Field::User => email.as_ref(),
                Field::Approver => approved_by.as_ref(),
                _ => Some(name),
            };
            value.is_some_and(|value| WildMatch::new(pattern).matches(value))
        };
        let is_of = |upstream: &String| {
            let is_its_tool = |tool: &str| tool.split_once('_').is_some_and(|(prefix, _)| prefix == upstream);
            match NAMED_IN_DETAIL.iter().any(|start| name.starts_with(start)) {
                true => {
                    let detail: Value = serde_json::from_str(detail).unwrap_or_default();
                    let mut tools = detail["tools"].as_array().into_iter().flatten().filter_map(Value::as_str);
                    detail["upstream"] == **upstream || tools.any(is_its_tool)
                }
                false => is_its_tool(name),
            }
        };
        let is_done = |action: &String| action == ANY_GUARD || guard::actions(detail).contains(&action.as_str());
        self.patterns.iter().all(matches)
            && self.fields.get(&Field::Guard).is_none_or(is_done)
            && self.upstream.iter().all(is_of)
            && (self.spellings.is_empty() || [name, detail].into_iter().chain(arguments).any(is_in))
    }

    /// `head` is the last record that may close an intent.
    pub(super) fn condition(&self, head: i64) -> Condition<'_> {
        let mut condition = Condition::default();
        for (field, value) in &self.fields {
            match (field, value.as_str()) {
                // An open intent stands for its call.
                (Field::Kind, CALL) => condition.and("kind <> ?", [EVENT]),
                (Field::Guard, _) => condition.clauses.push(format!("kind <> '{EVENT}' AND {IS_GUARDED}")),
                (Field::Outcome, REFUSED) => condition.and("outcome = ?", REFUSALS),
                _ => condition.and(&format!("{} = ?", field.column()), [value]),
            }
        }
        for (field, pattern) in &self.patterns {
            condition.and(&format!("substr({}, 1, length(?)) = ?", field.column()), [start(pattern)]);
        }
        if let Some(upstream) = &self.upstream {
            let others = String::from_iter(NAMED_IN_DETAIL.map(|start| format!(" OR name LIKE '{start}%'")));
            condition.and(&format!("substr(name, 1, length(?)) = ?{others}"), [upstream]);
        }
        condition.and("time >= ?", self.from);
        condition.and("time < ?", self.to);
        condition.and(IS_SHOWN, [head]);
        condition
    }
}

/// What stands before its first wildcard.
fn start(pattern: &str) -> &str {
    pattern.split(['*', '?']).next().unwrap_or_default()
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
