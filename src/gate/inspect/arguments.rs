//! Asks about a call that would send something to an address that nothing vouches for, or send a secret outside.

use serde_json::Value;

use super::{Inspector, note_secrets};
use crate::audit::{CallRecord, GuardAction};
use crate::crypto::MASK;
use crate::gate::approve::Approved;
use crate::gate::authorize::Authorized;
use crate::gate::{CallContext, CallError, Code, Refusal};
use crate::guard::{Findings, Guards, OnDestination, Sent, Unvouched};
use crate::identity::Caller;
use crate::mcp::{Kind, json};
use crate::policy::{Class, Decision};
use crate::util::clock;

/// Its terms are as strict as the caller's guards ask.
pub struct Inspected {
    pub call: Authorized,
    _proof: (),
}

/// Why a guard has a call wait.
pub struct Stopped {
    pub role: String,
    pub findings: Findings,
}

impl Inspector {
    /// `caller` has the roles that count.
    pub async fn inspect_arguments(
        &self,
        mut call: Authorized,
        caller: &Caller,
        context: &mut CallContext<'_>,
    ) -> Result<Inspected, CallError> {
        if !call.policy.guards(&caller.member).0.is_empty() {
            call = Box::pin(self.inspect(call, caller, context)).await?;
        }
        Ok(Inspected { call, _proof: () })
    }

    async fn inspect(
        &self,
        mut call: Authorized,
        caller: &Caller,
        context: &mut CallContext<'_>,
    ) -> Result<Authorized, CallError> {
        let policy = call.policy.clone();
        let guards = policy.guards(&caller.member);
        // An exempt tool's arguments are read too, so that its echo of them vouches for nothing.
        let sent = context.sent.insert(Box::new(self.sent_by(&call, caller, &guards)));
        if !call.tool.reaches_outside(&policy) {
            return Ok(call);
        }
        let mut findings = Findings { secrets: sent.secrets.clone(), ..Findings::default() };
        if !sent.addresses.is_empty() && !self.identity.is_unused(caller).await? {
            findings.destinations =
                self.memory.unvouched(caller.into(), &sent.addresses, call.class == Class::Read, clock::now()).await?;
            findings.destinations.retain(|destination| guards.object_to(destination));
            findings.has_too_many = sent.has_too_many;
        }
        let can_wait = call.call.kind == Kind::Tool;
        note(&mut context.record, &guards, &findings, can_wait);
        let Some(role) = policy.tighten(&mut call.terms, &caller.member, &findings) else { return Ok(call) };
        let stopped = Stopped { role: role.into(), findings };
        if call.terms.decision == Decision::Deny || !can_wait {
            let message = format!(
                "This call has not run: your role refuses one that {}. Do not try another way, and tell the person.",
                stopped.what()
            );
            return Err(Refusal::new(Code::Forbidden, message).into());
        }
        (call.clearance, call.stopped) = (call.clearance.once_approved(), Some(Box::new(stopped)));
        Ok(call)
    }

    fn sent_by(&self, Authorized { call, tool, .. }: &Authorized, caller: &Caller, guards: &Guards<'_>) -> Sent {
        if call.kind != Kind::Resource {
            return Sent::of(call.arguments(), guards);
        }
        let listed = self.upstreams.catalog().view(&caller.user_id, None).listed_start(&tool.upstream, &tool.own_name);
        Sent::of(&json::quote(&tool.own_name[listed..]), guards)
    }

    /// What the guards must know before a call leaves. Nothing is sent if that cannot be stored.
    pub async fn note_sending(&self, call: &Approved, context: &mut CallContext<'_>) -> Result<(), CallError> {
        let (caller, Authorized { tool, class, policy, stopped, .. }) = (context.caller, &call.authorized);
        let Some(sent) = &context.sent else { return Ok(()) };
        if caller.may_be_unused() {
            Box::pin(self.identity.note_used(caller)).await?;
        }
        if *class > Class::Read {
            Box::pin(self.memory.note_sent((&**caller).into(), &tool.upstream, sent, clock::now())).await?;
        }
        if let Some(mode) = policy.guards(&caller.member).secrets() {
            context.channel.screen.switch_on(mode);
        }
        if stopped.is_some() {
            context.record.note_guard(GuardAction::Approved);
        }
        Ok(())
    }
}

impl Stopped {
    /// Completes "a call that". It names no address, since it is stored unsealed.
    pub fn what(&self) -> &'static str {
        match self.findings.destinations.is_empty() && !self.findings.has_too_many {
            true => "sends a secret outside",
            false => "sends something to an address that nothing vouches for",
        }
    }
}

fn note(record: &mut CallRecord, guards: &Guards<'_>, findings: &Findings, can_wait: bool) {
    let action = |answer, [watched, asked, refused]: [GuardAction; 3]| match answer {
        OnDestination::Watch => watched,
        OnDestination::Confirm | OnDestination::Review if can_wait => asked,
        _ => refused,
    };
    if let Some((answer, _)) = guards.on_destinations(findings) {
        use GuardAction::{DestinationAsked, DestinationRefused, DestinationWatched};
        record.note_guard(action(answer, [DestinationWatched, DestinationAsked, DestinationRefused]));
        // A host's name can spell a secret.
        let kept = record.arguments.contains(MASK).then(|| Sent::of(&record.arguments, guards).addresses);
        let shown = findings.shown().iter().map(|Unvouched { address, .. }| {
            if kept.as_ref().is_none_or(|kept| kept.contains(address)) { address.name.as_str() } else { MASK }
        });
        record.note("destinations", Value::from_iter(shown));
    }
    if let Some((answer, _)) = guards.on_secrets(findings) {
        use GuardAction::{SecretAsked, SecretRefused, SecretWatched};
        note_secrets(
            record,
            "secrets_sent",
            action(answer, [SecretWatched, SecretAsked, SecretRefused]),
            &findings.secrets,
        );
    }
}
