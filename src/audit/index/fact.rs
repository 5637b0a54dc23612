//! What the index takes from one record: the terms that find it, and what it adds to the counts.

use std::borrow::Cow;

use serde::Deserialize;
use sqlx::AssertSqlSafe;

use crate::audit::guard::{self, ANY_GUARD, IS_GUARDED};
use crate::audit::outcome::{self, REFUSED, UNKNOWN};
use crate::audit::record::{CALL, EVENT};
use crate::db::{self, Db, sql};
use crate::util::clock::Time;

/// Stands for the outcome of refusals that were only counted. It is the name of their event.
pub const UNRECORDED: &str = "refusals.counted";
/// Longer than any email or tool name, and short enough for a key on PostgreSQL.
const LONGEST: usize = 600;

#[derive(Deserialize)]
pub struct Fact {
    pub seq: i64,
    #[serde(deserialize_with = "millis")]
    pub time: Time,
    pub intent: Option<i64>,
    kind: String,
    name: String,
    email: Option<String>,
    class: Option<String>,
    outcome: Option<String>,
    duration_ms: Option<i64>,
    approved_by: Option<String>,
    /// The detail of an [`UNRECORDED`] event.
    counted: Option<String>,
    /// The detail of a call that a guard acted on.
    guarded: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Approver,
    Class,
    Guard,
    Kind,
    Name,
    Outcome,
    User,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    Guard,
    Latency,
    Outcome,
    Tool,
    User,
}

pub struct Count<'a> {
    pub facet: Facet,
    pub name: Cow<'a, str>,
    pub calls: i64,
    pub refused: i64,
}

impl Field {
    /// Its column in `audit`, or its key in the detail.
    pub fn column(self) -> &'static str {
        match self {
            Field::Approver => "approved_by",
            Field::Class => "class",
            Field::Guard => "guard",
            Field::Kind => "kind",
            Field::Name => "name",
            Field::Outcome => "outcome",
            Field::User => "email",
        }
    }

    pub fn term(self, value: &str) -> String {
        format!("{}:{}", self.column(), short(value))
    }
}

impl Facet {
    pub const ALL: [Facet; 5] = [Facet::Guard, Facet::Latency, Facet::Outcome, Facet::Tool, Facet::User];

    pub fn as_str(self) -> &'static str {
        match self {
            Facet::Guard => "guard",
            Facet::Latency => "latency",
            Facet::Outcome => "outcome",
            Facet::Tool => "tool",
            Facet::User => "user",
        }
    }
}

impl Fact {
    pub async fn between(db: &Db, after: i64, end: i64) -> db::Result<Vec<Fact>> {
        let facts = db.as_json(&format!(
            "seq, time, intent, kind, name, email, class, outcome, duration_ms, approved_by,
             CASE WHEN kind = 'event' AND name = $3 THEN detail END,
             CASE WHEN kind <> 'event' AND {IS_GUARDED} THEN detail END",
        ));
        let query = sql(AssertSqlSafe(format!("SELECT {facts} FROM audit WHERE seq > $1 AND seq <= $2")));
        let (facts,): (String,) = query.bind(after).bind(end).bind(UNRECORDED).one(db).await?;
        serde_json::from_str(&facts).map_err(db::corrupt)
    }

    pub fn terms(&self) -> impl Iterator<Item = (Field, &str)> {
        let terms = [
            (Field::Kind, Some(if self.kind == EVENT { EVENT } else { CALL })),
            (Field::Name, Some(self.name.as_str())),
            (Field::User, self.email.as_deref()),
            (Field::Approver, self.approved_by.as_deref()),
            (Field::Class, self.class.as_deref()),
            (Field::Outcome, self.outcome.as_deref()),
            (Field::Outcome, self.outcome.as_deref().is_some_and(outcome::is_refusal).then_some(REFUSED)),
        ];
        let actions = self.guard_actions().into_iter().chain(self.guarded.as_ref().map(|_| ANY_GUARD));
        let terms = terms.into_iter().filter_map(|(field, value)| Some((field, short(value?))));
        terms.chain(actions.map(|action| (Field::Guard, action)))
    }

    fn guard_actions(&self) -> Vec<&'static str> {
        self.guarded.as_deref().map(guard::actions).unwrap_or_default()
    }

    /// An intent counts as a call whose outcome is unknown, and the record that closes it corrects that.
    pub fn counts(&self) -> Vec<Count<'_>> {
        let count = |facet, name, calls, refused| Count { facet, name: short(name).into(), calls, refused };
        let user = self.email.as_deref().unwrap_or_default();
        if let Some(detail) = &self.counted {
            let detail: serde_json::Value = serde_json::from_str(detail).unwrap_or_default();
            let calls = detail["count"].as_i64().unwrap_or(0);
            return vec![count(Facet::User, user, calls, calls), count(Facet::Outcome, UNRECORDED, calls, calls)];
        }
        let Some(outcome) = self.outcome.as_deref() else { return Vec::new() };
        let is_closing = self.kind == CALL && self.intent.is_some();
        let (new, refused) = (i64::from(!is_closing), i64::from(outcome::is_refusal(outcome)));
        let mut counts = vec![count(Facet::User, user, new, refused), count(Facet::Outcome, outcome, 1, refused)];
        if is_closing {
            counts.push(count(Facet::Outcome, UNKNOWN, -1, 0));
        }
        if self.kind == CALL {
            counts.extend(self.guard_actions().into_iter().map(|action| count(Facet::Guard, action, 1, refused)));
        }
        // Without a class it is no tool, and a caller can make up any number of such names.
        if self.class.is_some() {
            counts.push(count(Facet::Tool, &self.name, new, refused));
        }
        // An approved call's duration may include the wait for a person.
        if let (Some(duration), "ok" | "tool_error", None) = (self.duration_ms, outcome, &self.approved_by) {
            counts.push(Count { facet: Facet::Latency, name: rounded(duration).to_string().into(), calls: 1, refused });
        }
        counts
    }
}

fn millis<'de, D: serde::Deserializer<'de>>(number: D) -> Result<Time, D::Error> {
    i64::deserialize(number).map(Time)
}

fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST)]
}

/// The middle of the histogram's bin. There are four bins to each doubling, so it is off by at most an eighth.
fn rounded(millis: i64) -> i64 {
    let millis = millis.max(0);
    let dropped = millis.checked_ilog2().unwrap_or(0).saturating_sub(2);
    (millis >> dropped << dropped) + (1 << dropped >> 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rounded_duration_is_within_an_eighth() {
        for millis in (0..100_000).chain([i64::MAX]) {
            assert!((super::rounded(millis) - millis).abs() <= millis / 8, "{millis}");
        }
    }
}
