//! What one record says.

use serde::Serialize;
use serde_json::Value;

use super::results::SealedResult;
use super::{GuardAction, outcome};
use crate::telemetry;
use crate::util::clock::Time;

#[derive(Clone, Debug, Default, Serialize, sqlx::FromRow)]
pub struct Record {
    pub(super) time: Time,
    /// `call`, `intent` or `event`.
    pub(super) kind: String,
    /// The tool's name on `/mcp`, or the event's.
    pub(super) name: String,
    pub(super) email: Option<String>,
    pub(super) client: Option<String>,
    pub(super) class: Option<String>,
    pub(super) arguments: Option<String>,
    pub(super) outcome: Option<String>,
    pub(super) duration_ms: Option<i64>,
    pub(super) approved_by: Option<String>,
    pub(super) detail: String,
    /// The number of the intent that this call's record closes.
    pub(super) intent: Option<i64>,
    /// Stored beside the record, whose `detail` has its hash.
    #[serde(skip)]
    #[sqlx(skip)]
    pub(super) result: Option<Box<SealedResult>>,
}

pub(super) const CALL: &str = "call";
pub(super) const INTENT: &str = "intent";
pub(super) const EVENT: &str = "event";

/// SQL: an intent is shown only where no record up to number `?` says how its call ended.
/// A count, because PostgreSQL may answer `NOT EXISTS` by hashing every closed intent there is.
pub(super) const IS_SHOWN: &str = "(kind <> 'intent' OR \
    (SELECT COUNT(*) FROM audit closing WHERE closing.intent = audit.seq AND closing.seq + 0 <= ?) = 0)";

impl Record {
    /// A sign-in, grant, approval or administrative change. `by` is absent for the command line.
    pub fn event(time: Time, name: &str, by: Option<&str>, mut detail: Value) -> Record {
        if let Some((detail, id)) = detail.as_object_mut().zip(telemetry::request_id()) {
            detail.insert("request_id".into(), (*id).into());
        }
        let (kind, name, email) = (EVENT.into(), name.into(), by.map(Into::into));
        Record { time, kind, name, email, detail: detail.to_string(), ..Record::default() }
    }

    pub fn through(self, client: &str) -> Record {
        Record { client: Some(client.into()), ..self }
    }
}

/// What the gate has learnt about a call so far.
#[derive(Clone, Default)]
pub struct CallRecord {
    pub time: Time,
    pub email: String,
    pub client: String,
    pub tool: String,
    pub class: Option<&'static str>,
    /// Already redacted.
    pub arguments: String,
    pub approved_by: Option<String>,
    pub detail: serde_json::Map<String, Value>,
    pub intent: Option<i64>,
    pub result: Option<Box<SealedResult>>,
}

impl CallRecord {
    pub fn note(&mut self, key: &str, value: impl Into<Value>) {
        self.detail.insert(key.into(), value.into());
    }

    pub fn note_guard(&mut self, action: GuardAction) {
        if let Value::Array(actions) = self.detail.entry("guard").or_insert(Value::Array(Vec::new()))
            && actions.iter().all(|own| own != action.as_str())
        {
            actions.push(action.as_str().into());
        }
    }

    /// Written before a change is dispatched. Until it is closed, it reads as `outcome_unknown`.
    pub fn to_intent(&self) -> Record {
        Record { kind: INTENT.into(), duration_ms: None, ..self.clone().finish(outcome::UNKNOWN, 0) }
    }

    pub fn finish(self, outcome: &str, duration_ms: i64) -> Record {
        Record {
            time: self.time,
            kind: CALL.into(),
            name: self.tool,
            email: Some(self.email),
            client: Some(self.client),
            class: self.class.map(Into::into),
            arguments: Some(self.arguments),
            outcome: Some(outcome.into()),
            duration_ms: Some(duration_ms),
            approved_by: self.approved_by,
            detail: serde_json::to_string(&self.detail).unwrap_or_default(),
            intent: self.intent,
            result: self.result,
        }
    }
}
