//! What the stages know and note about one call.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{CallError, Outcome, Refusal, Watch};
use crate::approval::StoredCall;
use crate::audit::{self, CallRecord, Record};
use crate::builtin::notes;
use crate::crypto::Token;
use crate::guard::Sent;
use crate::identity::Caller;
use crate::limits::{CallSlot, MemoryPermit};
use crate::mcp::{Call, Endpoint, Kind, Object, Reply, json};
use crate::policy::Class;
use crate::quota::Usage;
use crate::telemetry;
use crate::upstream::{Channel, Tool, Upstreams};
use crate::util::clock;

/// A call as a door hands it to the gate.
pub struct Request<'a> {
    pub caller: &'a Arc<Caller>,
    pub endpoint: &'a Endpoint,
    pub call: Call,
    /// From before the token was checked.
    pub watch: Watch,
    /// For a large body.
    pub memory: Option<Arc<MemoryPermit>>,
}

pub struct CallContext<'a> {
    pub caller: &'a Arc<Caller>,
    pub usage: Arc<Usage>,
    pub endpoint: &'a Endpoint,
    pub call: Arc<Call>,
    /// Set for a call that came inside `postern_read` or its like: the strictest class that it may have.
    pub max_class: Option<Class>,
    pub slot: Option<CallSlot<'a>>,
    /// The limit on the caller's calls in flight, if this one is past it.
    pub over_limit: Option<u32>,
    pub channel: &'a Channel,
    pub record: CallRecord,
    /// Since the caller's access was last checked in full.
    pub watch: Watch,
    /// Holds large arguments.
    pub memory: Option<Arc<MemoryPermit>>,
    /// Once it is resolved.
    pub tool: Option<Arc<Tool>>,
    /// What its arguments hold, if its caller has a guard.
    pub sent: Option<Box<Sent>>,
    /// The tool that the client named has one, which changes the form of a refusal.
    pub has_output_schema: bool,
    /// Its arguments are not abridged in the audit even if it is refused.
    pub is_kept_whole: bool,
    pub has_retried: bool,
    /// It may have reached its server.
    pub was_dispatched: bool,
    /// It was turned away because the server is full.
    pub was_shed: bool,
    /// Set if the audit keeps its result: the credentials to mask there.
    pub recording: Option<Vec<Token>>,
}

impl<'a> CallContext<'a> {
    pub fn new(request: Request<'a>, usage: Arc<Usage>, channel: &'a Channel) -> CallContext<'a> {
        let Request { caller, endpoint, call, watch, memory } = request;
        let tool = match call.kind {
            Kind::Tool => call.name.chars().take(200).collect(),
            kind => kind.method().to_owned(),
        };
        let mut record = CallRecord {
            time: clock::now(),
            email: caller.email.clone(),
            client: caller.client.clone(),
            tool,
            arguments: audit::redact(&recorded_arguments(&call, endpoint, &call.name), false),
            ..CallRecord::default()
        };
        if let Some(id) = telemetry::request_id() {
            record.note("request_id", &*id);
        }
        if let Some(set) = endpoint.set() {
            record.note("toolset", set);
        }
        if let Some(trace) = &call.trace {
            record.note("trace_id", trace.id());
        }
        CallContext {
            caller,
            usage,
            endpoint,
            call: Arc::new(call),
            max_class: None,
            slot: None,
            over_limit: None,
            channel,
            record,
            watch,
            memory,
            tool: None,
            sent: None,
            has_output_schema: false,
            is_kept_whole: false,
            has_retried: false,
            was_dispatched: false,
            was_shed: false,
            recording: None,
        }
    }

    /// The upstream that the endpoint or the name speaks of. A URI names none.
    pub fn upstream(&self) -> Option<&str> {
        let by_name = || self.call.name.split_once('_').filter(|_| self.call.kind.name_key() == "name");
        self.endpoint.upstream().or_else(|| Some(by_name()?.0))
    }

    /// What the audit may keep of this call's arguments, before secrets are taken out.
    pub fn recorded_arguments<'c>(&self, call: &'c Call) -> Cow<'c, str> {
        recorded_arguments(call, self.endpoint, &self.record.tool)
    }

    /// For a call that has become another, or whose arguments were mended.
    pub fn record_arguments(&mut self) {
        self.record.arguments = audit::redact(&self.recorded_arguments(&self.call), false);
    }

    /// Keeps less of a refused call's arguments.
    pub fn abridge_record(&mut self) {
        if !self.is_kept_whole {
            self.record.arguments = audit::redact_refused(&self.recorded_arguments(&self.call));
        }
    }

    pub fn has_changed_something(&self) -> bool {
        self.was_dispatched && self.record.intent.is_some()
    }

    /// Finishes the record. The context keeps only the number of its intent.
    pub fn take_record(&mut self, outcome: &'static str, elapsed: Duration) -> Record {
        let rest = CallRecord { intent: self.record.intent, ..CallRecord::default() };
        std::mem::replace(&mut self.record, rest).finish(outcome, clock::millis(elapsed))
    }

    pub fn check_limit(&self) -> Result<(), Refusal> {
        self.over_limit.map_or(Ok(()), |limit| Err(Refusal::too_many_in_flight(limit)))
    }

    /// Becomes the call that was stored, so that nothing goes out which its approver did not see.
    pub fn restore(&mut self, stored: StoredCall) {
        self.call = Arc::new(self.call.restored(stored.arguments, &stored.extras));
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

    /// For a call that is refused before it is resolved.
    pub fn note_output_schema(&mut self, upstreams: &Upstreams) {
        let catalog = upstreams.catalog();
        let tool = catalog.view(&self.caller.user_id, self.endpoint.upstream()).tool(&self.call.name);
        self.has_output_schema |= self.max_class.is_none() && tool.is_some_and(|tool| tool.has_output_schema);
    }

    /// Runs a wait that comes before dispatch. It ends early when the server stops, and ends the
    /// call when nobody is left to take its result.
    pub async fn while_wanted(
        &self,
        stopping: &CancellationToken,
        waiting: impl Future<Output = ()>,
    ) -> Result<(), CallError> {
        tokio::select! {
            biased;
            () = self.channel.cancelled.cancelled() => Err(CallError::Cancelled),
            () = self.channel.closed() => Err(CallError::Cancelled),
            () = waiting => Ok(()),
            () = stopping.cancelled() => Ok(()),
        }
    }
}

/// For a prompt or a resource, its name counts among them.
fn recorded_arguments<'c>(call: &'c Call, endpoint: &Endpoint, tool: &str) -> Cow<'c, str> {
    if call.kind == Kind::Tool {
        return without_private_notes(endpoint, tool, call.arguments()).map_or(call.arguments().into(), Cow::from);
    }
    let (name, arguments) = (json::quote(&call.name), (call.kind == Kind::Prompt).then(|| call.arguments()));
    Object::default().with(&[(call.kind.name_key(), Some(&name)), ("arguments", arguments)]).into()
}

/// Also inside a `postern_write` that was refused before it was unwrapped.
fn without_private_notes(endpoint: &Endpoint, tool: &str, arguments: &str) -> Option<String> {
    let own_name = |tool: &str| Some(tool.strip_prefix(notes::NAME)?.strip_prefix('_')?.to_owned());
    if tool.starts_with("postern_") {
        let outer = Object::parse(arguments)?;
        let inner = outer.text("arguments").or(outer.get("arguments").map(Cow::from))?;
        let kept = notes::without_private(&own_name(&outer.text("tool")?)?, &inner)?;
        return Some(outer.with(&[("arguments", Some(&kept))]));
    }
    let is_own_endpoint = endpoint.upstream() == Some(notes::NAME);
    notes::without_private(&own_name(tool).or(is_own_endpoint.then(|| tool.into()))?, arguments)
}

pub fn is_accepted(answer: &str) -> bool {
    Object::parse(answer).is_some_and(|answer| answer.text("action").as_deref() == Some("accept"))
}
