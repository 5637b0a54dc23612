//! Notes the addresses that a result gives the model, and takes its secrets out.

use super::{Inspector, note_secrets};
use crate::audit::GuardAction;
use crate::crypto::masked;
use crate::gate::{CallContext, CallError, Code, Refusal};
use crate::guard::{Given, Guards, OnSecret};
use crate::mcp::CallResult;
use crate::policy::Class;
use crate::upstream::Answer;
use crate::util::clock;

type Ending = Result<Answer, CallError>;

impl Inspector {
    pub async fn inspect_result(&self, ending: Ending, context: &mut CallContext<'_>) -> Ending {
        // A role without a guard may get one later. It waits for nothing, and its next call tries again.
        if context.caller.may_be_unused() {
            let (identity, caller) = (self.identity.clone(), context.caller.clone());
            tokio::spawn(async move { identity.note_used(&caller).await });
        }
        let policy = self.policies.get();
        let guards = policy.guards(&context.caller.member);
        if guards.0.is_empty() { ending } else { Box::pin(self.inspect_ending(ending, &guards, context)).await }
    }

    async fn inspect_ending(&self, ending: Ending, guards: &Guards<'_>, context: &mut CallContext<'_>) -> Ending {
        let mode = guards.secrets().unwrap_or(OnSecret::Watch);
        let mut given = match &ending {
            Ok(answer) => Given::of(answer.as_str(), !matches!(answer, Answer::Result(it) if !it.is_error), guards),
            Err(_) => Given::default(),
        };
        let without_secrets = given.masked.take().filter(|_| mode > OnSecret::Watch);
        given.secrets.append(&mut context.channel.screen.take_found());
        let action = match mode {
            OnSecret::Watch => GuardAction::SecretWatched,
            OnSecret::Deny if without_secrets.is_some() => GuardAction::SecretRefused,
            OnSecret::Mask | OnSecret::Deny => GuardAction::SecretMasked,
        };
        if !given.secrets.is_empty() {
            note_secrets(&mut context.record, "secrets_given", action, &given.secrets);
        }
        if action == GuardAction::SecretRefused {
            context.record.note("withheld", true);
            let kinds = Vec::from_iter(given.secrets).join(", ");
            let message = format!(
                "The call ran, but your role withholds a result with a secret in it: {kinds}. Do not repeat the call."
            );
            return Err(Refusal::new(Code::Forbidden, message).with("ran", true).into());
        }
        if let Some((tool, sent)) = context.tool.as_ref().zip(context.sent.as_deref()) {
            let source = (tool.upstream.as_str(), context.record.tool.as_str());
            let is_read = context.record.class == Some(Class::Read.as_str());
            // What is lost here can only cause a question.
            if let Err(error) =
                self.memory.note_given((&**context.caller).into(), source, (sent, is_read), &given, clock::now()).await
            {
                tracing::error!(%error, "the addresses in a result could not be stored");
            }
        }
        match (ending, without_secrets) {
            (Ok(Answer::Result(_)), Some(text)) => CallResult::open(text.into())
                .map(Answer::Result)
                .ok_or_else(|| Refusal::outcome_unknown("its result could not be masked").into()),
            (Ok(Answer::Error(_)), Some(text)) => Ok(Answer::Error(text)),
            // It may quote the upstream.
            (Err(CallError::Refused(mut refusal)), _) if mode > OnSecret::Watch && context.was_dispatched => {
                refusal.message = masked(&refusal.message).0.into();
                Err(refusal.into())
            }
            (ending, _) => ending,
        }
    }
}
