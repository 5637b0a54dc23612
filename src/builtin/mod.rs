//! The built-in servers, and what they share: who is calling, and the shapes of a reply.

pub mod board;
pub mod notes;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::handler::server::tool::IntoCallToolResult;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::db;
use crate::policy::Partitions;
use crate::util::clock::Time;

/// One call's caller, as the gate vouches for them. It travels in the request's extensions.
#[derive(Clone)]
pub struct BuiltinContext {
    pub user_id: String,
    pub email: String,
    pub is_admin: bool,
    pub boards: Partitions,
    /// The arguments that a rule has looked at.
    pub tested_arguments: Vec<String>,
    pub now: Time,
    /// As they were sent, with every digit.
    pub arguments: Arc<str>,
    pub detail: Arc<Mutex<Map<String, Value>>>,
    /// The [`Loss::digest`] that the call's approver was shown.
    pub approved_loss: Option<String>,
    pub has_loss_changed: Arc<AtomicBool>,
}

/// What a destructive call would remove.
pub struct Loss {
    /// For the approval page.
    pub text: String,
    /// Covers all that would be removed, also what `text` leaves out.
    pub digest: String,
}

impl BuiltinContext {
    /// Adds to the `detail` of the call's audit record.
    pub fn note(&self, key: &str, value: impl Into<Value>) {
        self.detail.lock().insert(key.into(), value.into());
    }

    /// So that a delete can be found by what it deleted.
    pub fn note_title(&self, title: &str) {
        self.note("title", format!("{:.300}", crate::crypto::masked(title).0));
    }

    /// Refuses a call whose approver was shown another loss. Call it in the transaction that deletes.
    pub fn check_loss(&self, loss: &Loss) -> Result<()> {
        if self.approved_loss.as_ref().is_none_or(|approved| *approved == loss.digest) {
            return Ok(());
        }
        self.has_loss_changed.store(true, Ordering::Relaxed);
        Err(refused("What would be lost has changed since it was approved."))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// Nothing was changed. A model gets it as a tool error, so that it can correct itself.
    #[error("{0}")]
    Refused(String),
    #[error("the database failed: {0}")]
    Db(#[from] db::Error),
}

pub type Result<T> = std::result::Result<T, Problem>;

pub fn refused(sentence: impl Into<String>) -> Problem {
    Problem::Refused(sentence.into())
}

/// A stored call's, for its preview.
pub fn arguments<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| refused(format!("The arguments will be refused: {error}.")))
}

/// What the approval page says would be lost.
pub fn preview(lost: Result<Loss>) -> db::Result<Option<Loss>> {
    match lost {
        Ok(loss) => Ok(Some(loss)),
        // No real loss has this digest, so an approval of nothing deletes nothing.
        Err(Problem::Refused(why)) => {
            Ok(Some(Loss { text: format!("Nothing, as things stand. {why}"), digest: "nothing".into() }))
        }
        Err(Problem::Db(error)) => Err(error),
    }
}

/// One content block, and the same as `structuredContent`.
pub struct Reply(pub Value);

impl IntoCallToolResult for Reply {
    fn into_call_tool_result(self) -> std::result::Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::structured(self.0).into())
    }
}

impl IntoCallToolResult for Problem {
    fn into_call_tool_result(self) -> std::result::Result<CallToolResponse, ErrorData> {
        match self {
            Problem::Refused(message) => Ok(CallToolResult::error(vec![ContentBlock::text(message)]).into()),
            Problem::Db(error) => {
                tracing::error!(%error, "the database failed during a built-in tool");
                Err(ErrorData::internal_error("the database did not answer", None))
            }
        }
    }
}

/// A server's `tools/list`, as JSON text.
pub fn listing(tools: Vec<Tool>) -> String {
    let mut listing = json!({ "tools": tools });
    simplify(&mut listing);
    listing.to_string()
}

/// Some editors drop a tool whose schema has a list of types, or a format such as `uint`.
fn simplify(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, value| !(key == "default" && value.is_null() || key == "format" && value.is_string()));
            for key in ["type", "enum"] {
                if let Some(Value::Array(choices)) = members.get_mut(key) {
                    choices.retain(|choice| !(choice.is_null() || choice == "null"));
                }
            }
            if let Some(Value::Array(types)) = members.get("type")
                && let [only] = &types[..]
            {
                members["type"] = only.clone();
            }
            members.values_mut().for_each(simplify);
        }
        Value::Array(items) => items.iter_mut().for_each(simplify),
        _ => {}
    }
}
