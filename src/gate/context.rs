//! One call on its way through the gate.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{CallError, Gate, Outcome, Refusal, Watch};
use crate::audit::{self, CallRecord};
use crate::identity::Caller;
use crate::limits::MemoryPermit;
use crate::mcp::{Call, Kind, Object, Reply, json};
use crate::upstream::{Channel, Tool};
use crate::util::clock::{self, Time};

/// What the door took for a call before the gate saw it.
pub struct Arrival {
    /// From before the token was checked.
    pub watch: Watch,
    /// For a large body.
    pub memory: Option<Arc<MemoryPermit>>,
}

pub struct CallContext<'a> {
    /// The upstream whose own endpoint was called, or `None` for `/mcp`.
    pub endpoint: Option<&'a str>,
    pub call: Call,
    pub channel: &'a Channel,
    pub record: CallRecord,
    /// Since the caller's access was last checked in full.
    pub watch: Watch,
    /// Holds large arguments.
    pub memory: Option<Arc<MemoryPermit>>,
    /// Once it is resolved.
    pub tool: Option<Arc<Tool>>,
    /// Clients check a refusal's `structuredContent` against the tool's `outputSchema` too.
    pub has_output_schema: bool,
    /// Its arguments are not abridged in the audit even if it is refused.
    pub is_kept_whole: bool,
    pub has_retried: bool,
    /// It may have reached its server.
    pub was_dispatched: bool,
    /// It was turned away because the server is full.
    pub was_shed: bool,
}

impl<'a> CallContext<'a> {
    pub fn new(
        caller: &Caller,
        endpoint: Option<&'a str>,
        call: Call,
        channel: &'a Channel,
        Arrival { watch, memory }: Arrival,
        now: Time,
    ) -> CallContext<'a> {
        let tool = match call.kind {
            Kind::Tool => call.name.chars().take(200).collect(),
            kind => kind.method().to_owned(),
        };
        let record = CallRecord {
            time: now,
            email: caller.email.clone(),
            client: caller.client.clone(),
            tool,
            arguments: audit::redact(&recorded_arguments(&call), false),
            ..CallRecord::default()
        };
        CallContext {
            endpoint,
            call,
            channel,
            record,
            watch,
            memory,
            tool: None,
            has_output_schema: false,
            is_kept_whole: false,
            has_retried: false,
            was_dispatched: false,
            was_shed: false,
        }
    }

    /// The upstream that the endpoint or the name speaks of. A URI names none.
    pub fn upstream(&self) -> Option<&str> {
        let by_name = || self.call.name.split_once('_').filter(|_| self.call.kind.name_key() == "name");
        self.endpoint.or_else(|| Some(by_name()?.0))
    }

    /// Keeps less of a refused call's arguments.
    pub fn abridge_record(&mut self) {
        if !self.is_kept_whole {
            self.record.arguments = audit::redact_refused(&recorded_arguments(&self.call));
        }
    }

    pub fn has_changed_something(&self) -> bool {
        self.was_dispatched && self.record.intent.is_some()
    }

    /// What conditions see. Prompts and resources are allowed by the upstream, as if without arguments.
    pub fn checked_arguments(&self) -> &str {
        if self.call.kind == Kind::Tool { self.call.arguments() } else { "{}" }
    }

    /// Only a tool's result can carry a refusal. Anything else gets it as an error.
    pub fn refuse(&self, refusal: &Refusal) -> Outcome {
        match self.call.kind {
            Kind::Tool => Outcome::Result(refusal.to_result(self.has_output_schema)),
            _ => Outcome::Error(json!(refusal.to_rpc_error()).to_string()),
        }
    }

    /// Waits for the call's one automatic retry.
    pub async fn retry_after(&mut self, wait: Duration, reason: &str) -> Result<(), CallError> {
        // What follows asks the database, and so misses no revocation that is still on its way here.
        (self.has_retried, self.watch) = (true, Watch::default());
        self.record.note("retry", json!({ "reason": reason, "waited_ms": clock::millis(wait) }));
        self.channel.cancelled.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(CallError::Cancelled)
    }

    /// Asks the client to open a link, by URL elicitation. True only means that it did.
    pub async fn offer_link(&self, mut params: Value) -> bool {
        params["mode"] = "url".into();
        let answer =
            self.channel.ask("elicitation/create", Object::parse(&params.to_string()).unwrap_or_default()).await;
        matches!(answer, Some(Reply::Result(answer)) if is_accepted(&answer))
    }
}

impl Gate {
    /// For a call that is refused before it is resolved.
    pub(super) fn note_output_schema(&self, caller: &Caller, context: &mut CallContext<'_>) {
        let catalog = self.upstreams.catalog();
        let tool = catalog.view(&caller.user_id, context.endpoint).tool(&context.call.name);
        context.has_output_schema = tool.is_some_and(|tool| tool.has_output_schema);
    }

    /// Runs a wait that comes before dispatch. It ends early when the server stops, and ends the
    /// call when nobody is left to take its result.
    pub(super) async fn while_wanted(
        &self,
        context: &CallContext<'_>,
        waiting: impl Future<Output = ()>,
    ) -> Result<(), CallError> {
        tokio::select! {
            biased;
            () = context.channel.cancelled.cancelled() => Err(CallError::Cancelled),
            () = context.channel.closed() => Err(CallError::Cancelled),
            () = waiting => Ok(()),
            () = self.stopping.cancelled() => Ok(()),
        }
    }
}

/// For a prompt or a resource, its name counts among them.
fn recorded_arguments(call: &Call) -> Cow<'_, str> {
    if call.kind == Kind::Tool {
        return call.arguments().into();
    }
    let (name, arguments) = (json::quote(&call.name), (call.kind == Kind::Prompt).then(|| call.arguments()));
    Object::default().with(&[(call.kind.name_key(), Some(&name)), ("arguments", arguments)]).into()
}

pub fn is_accepted(answer: &str) -> bool {
    Object::parse(answer).is_some_and(|answer| answer.text("action").as_deref() == Some("accept"))
}
