//! What the built-in servers share: who is calling, and the shapes of a reply.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::handler::server::tool::IntoCallToolResult;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::clock::Time;
use crate::db;
use crate::policy::BoardReach;

/// One call's caller, as the gate vouches for them. It travels in the request's extensions.
#[derive(Clone)]
pub struct Visit {
    pub email: String,
    pub is_admin: bool,
    pub boards: BoardReach,
    pub now: Time,
    /// Of the arguments as they were sent.
    pub argument_bytes: usize,
    pub detail: Arc<Mutex<Map<String, Value>>>,
}

impl Visit {
    /// Adds to the `detail` of the call's audit record.
    pub fn note(&self, key: &str, value: impl Into<Value>) {
        self.detail.lock().insert(key.into(), value.into());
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
pub fn preview(lost: Result<String>) -> db::Result<Option<String>> {
    match lost {
        Ok(lost) => Ok(Some(lost)),
        Err(Problem::Refused(why)) => Ok(Some(format!("Nothing, as things stand. {why}"))),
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
