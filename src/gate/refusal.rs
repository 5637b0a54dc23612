//! Refusals, worded so that a model knows what to do next.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::mcp::{CallResult, RpcError};
use crate::quota::Denied;
use crate::util::clock::whole_seconds;

#[derive(Clone, Copy, Debug)]
pub enum Code {
    RateLimited,
    Forbidden,
    ConfirmationRequired,
    Declined,
    ConnectRequired,
    UpstreamError,
    OutcomeUnknown,
    Unavailable,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        match self {
            Code::RateLimited => "rate_limited",
            Code::Forbidden => "forbidden",
            Code::ConfirmationRequired => "confirmation_required",
            Code::Declined => "declined",
            Code::ConnectRequired => "connect_required",
            Code::UpstreamError => "upstream_error",
            Code::OutcomeUnknown => "outcome_unknown",
            Code::Unavailable => "unavailable",
        }
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    fields: Map<String, Value>,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Refusal {
        Refusal { code, message: message.into(), fields: Map::new() }
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Refusal {
        self.fields.insert(field.into(), value.into());
        self
    }

    pub fn rate_limited(reason: &str, message: &str, wait: Option<Duration>) -> Refusal {
        let refusal = |message: String| Refusal::new(Code::RateLimited, message).with("rate_limit_reason", reason);
        match wait.map(whole_seconds) {
            Some(seconds) => refusal(format!("{message} The call did not run. Try again in {seconds} s."))
                .with("retry_after_seconds", seconds),
            None => refusal(format!("{message} The call did not run. Try again later.")),
        }
    }

    pub fn overloaded() -> Refusal {
        Refusal::new(Code::Unavailable, "Postern is overloaded. The call did not run. Try again in 1 s.")
            .with("retry_after_seconds", 1)
    }

    pub fn too_many_in_flight(limit: u32) -> Refusal {
        Refusal::rate_limited(
            "calls_in_flight",
            &format!("You have {limit} calls running already."),
            Some(Duration::from_secs(1)),
        )
    }

    pub fn access_ended() -> Refusal {
        Refusal::new(Code::Forbidden, "This connection's access has ended or changed.")
    }

    pub fn unavailable() -> Refusal {
        Refusal::new(Code::Unavailable, "Postern cannot reach its database. Nothing was changed. Try again later.")
    }

    pub fn stale(snapshot: &str) -> Refusal {
        let message =
            format!("Postern cannot reload {snapshot} from its database. Nothing was changed. Try again later.");
        Refusal::new(Code::Unavailable, message)
    }

    pub fn outcome_unknown(cause: &str) -> Refusal {
        let message = format!("The call was sent, but {cause}. It may have taken effect: check before you repeat it.");
        Refusal::new(Code::OutcomeUnknown, message)
    }

    /// Clients check an error's `structuredContent` against the tool's `outputSchema`, and Gemini CLI makes one of a
    /// first block that is JSON. Others show the model only an error's first block, so that says it all.
    pub fn to_result(&self, has_output_schema: bool) -> CallResult {
        if !has_output_schema {
            return CallResult::own(&self.to_value(), true);
        }
        let line = |(name, value): (&String, &Value)| {
            format!("\n{name}: {}", value.as_str().map_or(value.to_string(), String::from))
        };
        let prose =
            format!("{}: {}{}", self.code.as_str(), self.message, String::from_iter(self.fields.iter().map(line)));
        CallResult::own_in_prose(&prose, &self.to_value())
    }

    /// For a request that has no tool result to carry it.
    pub fn to_rpc_error(&self) -> RpcError {
        RpcError { data: Some(self.to_value()), ..RpcError::new(-31000, &self.message) }
    }

    pub fn to_value(&self) -> Value {
        let mut error = self.fields.clone();
        error.extend([("code".into(), self.code.as_str().into()), ("message".into(), self.message.as_str().into())]);
        json!({ "error": error })
    }
}

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Refusal {
        match denied {
            Denied::Spent(wait) => Refusal::rate_limited("user_quota", "Your quota is spent.", Some(wait)),
            Denied::Unavailable => Refusal::unavailable(),
        }
    }
}
