//! The ways in which a call can end.

use serde_json::json;

use super::CallContext;
use super::refusal::{Code, Refusal};
use crate::mcp::{CallResult, RpcError};
use crate::policy::Class;
use crate::upstream::{Answer, STATUS};

/// What the caller is told.
pub enum Outcome {
    Result(CallResult),
    /// A JSON-RPC error object, as JSON text.
    Error(String),
    /// An `input_required` result, as JSON text.
    InputRequired(String),
    /// The role allows the call and the token does not. The result says so where HTTP cannot.
    NeedsScope(Class, CallResult),
}

/// Why a call ended without its tool's answer.
pub enum CallError {
    Refused(Refusal),
    Invalid(RpcError),
    /// For one of Postern's own tools. It is a tool error, so that the model can mend its call.
    BadArguments(String),
    NeedsScope(Class),
    InputRequired(String),
    Cancelled,
}

/// The outcome's name in the audit, and its form for the caller.
pub fn conclude(ending: Result<Answer, CallError>, context: &mut CallContext<'_>) -> (&'static str, Outcome) {
    match ending {
        Ok(Answer::Result(result)) => (if result.is_error { "tool_error" } else { "ok" }, Outcome::Result(result)),
        Ok(Answer::Error(error)) => ("tool_error", Outcome::Error(error)),
        Err(CallError::Refused(refusal)) => {
            context.record.note("message", refusal.message.as_str());
            (refusal.code.as_str(), context.refuse(&refusal))
        }
        Err(CallError::Invalid(error)) => {
            context.record.note("message", error.message.as_str());
            (Code::Forbidden.as_str(), Outcome::Error(json!(error).to_string()))
        }
        Err(CallError::BadArguments(mistake)) => {
            context.record.note("message", mistake.as_str());
            ("tool_error", Outcome::Result(CallResult::mistake(&mistake)))
        }
        Err(CallError::NeedsScope(scope)) => {
            let refusal = Refusal::new(
                Code::Forbidden,
                format!("This connection lacks the `{scope}` scope. `{STATUS}` says how to widen it."),
            );
            context.record.note("message", refusal.message.as_str());
            (refusal.code.as_str(), Outcome::NeedsScope(scope, refusal.to_result(context.has_output_schema)))
        }
        Err(CallError::InputRequired(result)) => (Code::ConfirmationRequired.as_str(), Outcome::InputRequired(result)),
        Err(CallError::Cancelled) => {
            ("cancelled", Outcome::Error(json!(RpcError::new(-31001, "the call was cancelled")).to_string()))
        }
    }
}

impl From<Refusal> for CallError {
    fn from(refusal: Refusal) -> CallError {
        CallError::Refused(refusal)
    }
}

impl From<crate::db::Error> for CallError {
    fn from(error: crate::db::Error) -> CallError {
        tracing::error!(%error, "the database failed during a call");
        Refusal::unavailable().into()
    }
}
