//! Before a call can be resolved, its upstream must have listed what it offers to this user.

use std::future::pending;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{CallContext, CallError, Code, Gate, Refusal};
use crate::identity::Caller;
use crate::mcp::Kind;
use crate::upstream::Health;
use crate::upstream::credentials::connect_path;

impl Gate {
    /// The link is for one user: the page checks it against whoever is signed in.
    pub(super) fn connect_url(&self, upstream: &str, user_id: &str) -> String {
        self.config.public_url() + &connect_path(&self.signer, upstream, user_id)
    }

    pub(super) fn connect_required(&self, upstream: &str, caller: &Caller) -> Refusal {
        let url = self.connect_url(upstream, &caller.user_id);
        let message = format!(
            "This call has not run: the person must connect their `{upstream}` account. Show them {url} and then try again."
        );
        Refusal::new(Code::ConnectRequired, message).with("connect_url", url)
    }

    /// The upstream that the call names, if it is not ready for this user.
    pub(super) fn unready(&self, caller: &Caller, context: &CallContext<'_>) -> Option<String> {
        let upstream = context.upstream()?;
        let is_ready = match self.upstreams.health(upstream, &caller.user_id) {
            Health::NeedsConnecting => false,
            Health::Connecting => {
                self.upstreams.catalog().view(&caller.user_id, context.endpoint).tool(&context.call.name).is_some()
            }
            Health::Up | Health::Down { .. } => true,
        };
        (!is_ready && self.policies.get().reaches(&caller.member, upstream)).then(|| upstream.to_owned())
    }

    pub(super) async fn make_ready(
        &self,
        upstream: &str,
        caller: &Caller,
        context: &mut CallContext<'_>,
    ) -> Result<(), CallError> {
        let needs_connecting = || self.upstreams.needs_connecting(upstream, &caller.user_id);
        // They may have connected a moment ago, through another replica.
        if needs_connecting() && self.db.is_shared() {
            self.upstreams.sync().await?;
        }
        if needs_connecting() && !context.call.kind.is_completion() && context.call.request_state.is_none() {
            let connected = async {
                while needs_connecting() {
                    sleep(Duration::from_millis(200)).await;
                }
            };
            let (channel, max_wait) = (context.channel, self.config.limits.approval_wait.0);
            let message = format!("Connect your {upstream} account to go on.");
            let offer =
                context.offer_link(json!({ "message": message, "url": self.connect_url(upstream, &caller.user_id) }));
            let waiting = async {
                // A modern client must come back before its call goes on, or nobody would get the result.
                if channel.modern {
                    if offer.await {
                        let _ = timeout(max_wait, connected).await;
                    }
                } else {
                    let declined = async {
                        if offer.await {
                            pending().await
                        }
                    };
                    tokio::select! { biased; () = declined => {}, _ = timeout(max_wait, connected) => {} }
                }
            };
            self.while_wanted(context, waiting).await?;
        }
        if needs_connecting() {
            if context.call.kind == Kind::Tool && context.endpoint.is_some() {
                context.record.tool = format!("{upstream}_{}", context.record.tool);
            }
            // Clients may hold an `outputSchema` from before the grant ended.
            self.note_output_schema(caller, context);
            return Err(self.connect_required(upstream, caller).into());
        }
        self.while_wanted(context, self.upstreams.settle(upstream, &caller.user_id)).await
    }
}
