//! One call on its way through the gate.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Gate, Outcome, Refusal, Stop};
use crate::audit::{self, CallRecord};
use crate::clock::{self, Time};
use crate::identity::Caller;
use crate::mcp::{Call, Channel, Kind, Object, Reply, json};
use crate::upstream::Tool;

pub struct Passage<'a> {
    /// The upstream whose own endpoint was called, or `None` for `/mcp`.
    pub endpoint: Option<&'a str>,
    pub call: Call,
    pub channel: &'a Channel,
    pub record: CallRecord,
    /// Once it is resolved.
    pub tool: Option<Arc<Tool>>,
    /// Clients check a refusal's `structuredContent` against the tool's `outputSchema` too.
    pub has_output_schema: bool,
    /// Its arguments are not abridged in the audit even if it is refused.
    pub is_kept_whole: bool,
    pub has_retried: bool,
    pub was_dispatched: bool,
    /// It was turned away because the server is full.
    pub was_shed: bool,
}

impl<'a> Passage<'a> {
    pub fn new(caller: &Caller, endpoint: Option<&'a str>, call: Call, channel: &'a Channel, now: Time) -> Passage<'a> {
        let (tool, arguments) = match call.kind {
            Kind::Tool => (call.name.chars().take(200).collect(), audit::redact(call.arguments(), false)),
            kind => {
                let name = json::quote(&call.name);
                let arguments = (kind == Kind::Prompt).then(|| call.arguments());
                let params = Object::default().with(&[(kind.name_key(), Some(&name)), ("arguments", arguments)]);
                (kind.method().to_owned(), audit::redact(&params, false))
            }
        };
        let record = CallRecord {
            time: now,
            email: caller.email.clone(),
            client: caller.client.clone(),
            tool,
            arguments,
            ..CallRecord::default()
        };
        Passage {
            endpoint,
            call,
            channel,
            record,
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
    pub async fn retry_after(&mut self, wait: Duration, reason: &str) -> Result<(), Stop> {
        self.has_retried = true;
        self.record.note("retry", json!({ "reason": reason, "waited_ms": clock::millis(wait) }));
        self.channel.cancelled.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(Stop::Cancelled)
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
    pub(super) fn note_output_schema(&self, caller: &Caller, passage: &mut Passage<'_>) {
        let catalog = self.upstreams.catalog();
        let tool = catalog.view(&caller.user_id, passage.endpoint).tool(&passage.call.name);
        passage.has_output_schema = tool.is_some_and(|tool| tool.has_output_schema);
    }

    /// Runs a wait that comes before dispatch. It ends early when the server stops, and ends the
    /// call when nobody is left to take its result.
    pub(super) async fn while_wanted(
        &self,
        passage: &Passage<'_>,
        waiting: impl Future<Output = ()>,
    ) -> Result<(), Stop> {
        tokio::select! {
            biased;
            () = passage.channel.cancelled.cancelled() => Err(Stop::Cancelled),
            () = passage.channel.closed() => Err(Stop::Cancelled),
            () = waiting => Ok(()),
            () = self.stopping.cancelled() => Ok(()),
        }
    }
}

pub fn is_accepted(answer: &str) -> bool {
    Object::parse(answer).is_some_and(|answer| answer.text("action").as_deref() == Some("accept"))
}
