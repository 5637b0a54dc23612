//! Records how each call ends, whichever way that is. No result leaves before its record is committed.

use std::sync::Arc;

use serde_json::json;

use super::ending::conclude;
use super::telemetry::CallTelemetry;
use super::{Access, CallContext, CallError, Code, Outcome, Refusal, Request};
use crate::audit::{self, Audit, Record};
use crate::crypto::Token;
use crate::quota::Quotas;
use crate::upstream::{Answer, Channel};
use crate::util::clock::Time;

pub struct Recorder {
    pub audit: Audit,
    pub access: Arc<Access>,
    pub quotas: Arc<Quotas>,
    /// A minute, for each user.
    pub audited_refusals: u32,
}

/// Records the call when dropped, unless [`RecordGuard::finish`] has.
pub struct RecordGuard<'a> {
    recorder: &'a Recorder,
    pub context: CallContext<'a>,
    telemetry: CallTelemetry,
    is_recorded: bool,
}

impl Recorder {
    pub fn begin<'a>(&'a self, mut request: Request<'a>, channel: &'a Channel) -> RecordGuard<'a> {
        let (telemetry, usage) = (CallTelemetry::begin(&mut request.call), self.quotas.of(&request.caller.email));
        // Like a list, a completion is neither counted nor recorded: one comes with each keystroke.
        let is_recorded = request.call.kind.is_completion();
        RecordGuard { recorder: self, context: CallContext::new(request, usage, channel), telemetry, is_recorded }
    }
}

impl RecordGuard<'_> {
    pub async fn finish(&mut self, mut ending: Result<Answer, CallError>) -> Outcome {
        let (Recorder { audit, access, audited_refusals, .. }, context) = (self.recorder, &mut self.context);
        context.slot = None;
        if ending.is_ok()
            && let Err(refusal) = access.may_release(context).await
        {
            context.record.note("withheld", true);
            ending = Err(refusal.into());
        }
        let has_result = ending.is_ok();
        if !has_result {
            context.note_output_schema(&access.upstreams);
        }
        if let (Ok(answer), Some(secrets), false) = (&ending, &context.recording, self.is_recorded) {
            let result = audit::redact_result(answer.as_str(), secrets.iter().map(Token::expose));
            audit.attach_result(&mut context.record, &result);
        }
        let is_refusal = !has_result && !context.was_dispatched && context.record.intent.is_none();
        let (mut name, mut outcome) = conclude(ending, context);
        if std::mem::replace(&mut self.is_recorded, true) {
            return outcome;
        }
        let (tool, class) = (context.record.tool.clone(), context.record.class);
        // What costs no quota must not be able to fill the disk, nor add to an overload.
        if context.was_shed {
            context.usage.count_unrecorded();
        } else if !is_refusal || context.usage.may_record_refusal(*audited_refusals, context.record.time) {
            if is_refusal {
                context.abridge_record();
            }
            let withheld = match audit.commit(context.take_record(name, self.telemetry.elapsed())).await {
                Err(_) if context.has_changed_something() => {
                    Some(Refusal::outcome_unknown("its outcome could not be recorded"))
                }
                Err(_) => Some(Refusal::unavailable()),
                // Access may have ended during the commit.
                Ok(_) if has_result => access.may_release(context).await.err(),
                Ok(_) => None,
            };
            if let Some(refusal) = withheld {
                (name, outcome) = (refusal.code.as_str(), context.refuse(&refusal));
            }
            self.telemetry.log(context.caller, &tool, name);
        }
        self.telemetry.end(context, class, name);
        outcome
    }
}

impl Drop for RecordGuard<'_> {
    fn drop(&mut self) {
        if !self.is_recorded {
            // With an intent on disk, it may have been sent in the instant before.
            let outcome =
                if self.context.record.intent.is_some() { Code::OutcomeUnknown.as_str() } else { "cancelled" };
            self.recorder.audit.submit(self.context.take_record(outcome, self.telemetry.elapsed()));
        }
    }
}

/// Records how many calls went without a record of their own since the last time.
pub async fn record_counts(quotas: &Quotas, audit: &Audit, now: Time) {
    for (email, count) in quotas.take_unrecorded() {
        let _ = audit.commit(Record::event(now, audit::UNRECORDED, Some(&email), json!({ "count": count }))).await;
    }
}
