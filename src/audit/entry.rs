//! A record as it is read back: one call or one event.

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::chain::Stored;
use super::record::EVENT;
use crate::util::clock::Time;

#[derive(sqlx::FromRow)]
pub struct Entry {
    pub seq: i64,
    pub time: Time,
    pub(super) kind: String,
    /// The tool's, or the event's.
    pub name: String,
    pub email: Option<String>,
    pub client: Option<String>,
    pub class: Option<String>,
    pub arguments: Option<String>,
    pub outcome: Option<String>,
    pub duration_ms: Option<i64>,
    pub approved_by: Option<String>,
    pub detail: String,
    intent: Option<i64>,
}

/// A call, which has `tool`, or an event, which has `event`.
#[derive(Serialize, ToSchema)]
#[schema(as = AuditRecord)]
pub struct Line<'a> {
    seq: i64,
    time: Time,
    user: Option<&'a str>,
    client: Option<&'a str>,
    #[serde(flatten)]
    #[schema(inline)]
    subject: Subject<'a>,
    #[schema(value_type = Object)]
    detail: &'a RawValue,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Subject<'a> {
    Event {
        event: &'a str,
    },
    Call {
        tool: &'a str,
        class: Option<&'a str>,
        #[schema(value_type = Object)]
        arguments: &'a RawValue,
        outcome: Option<&'a str>,
        duration_ms: Option<i64>,
        approved_by: Option<&'a str>,
        /// The `seq` under which this call was shown while it ran.
        #[serde(skip_serializing_if = "Option::is_none")]
        intent: Option<i64>,
    },
}

impl Entry {
    pub fn is_event(&self) -> bool {
        self.kind == EVENT
    }
}

impl From<Stored> for Entry {
    fn from(Stored { seq, record, .. }: Stored) -> Entry {
        let super::Record {
            time,
            kind,
            name,
            email,
            client,
            class,
            arguments,
            outcome,
            duration_ms,
            approved_by,
            detail,
            intent,
            ..
        } = record;
        Entry {
            seq,
            time,
            kind,
            name,
            email,
            client,
            class,
            arguments,
            outcome,
            duration_ms,
            approved_by,
            detail,
            intent,
        }
    }
}

/// A line of the export. Arguments stay JSON text, so that every digit is kept.
impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw = |text| serde_json::from_str(text).map_err(S::Error::custom);
        let subject = if self.is_event() {
            Subject::Event { event: &self.name }
        } else {
            Subject::Call {
                tool: &self.name,
                class: self.class.as_deref(),
                arguments: raw(self.arguments.as_deref().unwrap_or("null"))?,
                outcome: self.outcome.as_deref(),
                duration_ms: self.duration_ms,
                approved_by: self.approved_by.as_deref(),
                intent: self.intent,
            }
        };
        let (seq, time, detail) = (self.seq, self.time, raw(&self.detail)?);
        Line { seq, time, user: self.email.as_deref(), client: self.client.as_deref(), subject, detail }
            .serialize(serializer)
    }
}
