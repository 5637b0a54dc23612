//! Before a call can be resolved, its upstream must have listed what it offers to this user.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{CallContext, CallError, Code, Refusal};
use crate::cluster::Cluster;
use crate::crypto::Signer;
use crate::identity::Caller;
use crate::mcp::Kind;
use crate::upstream::Upstreams;
use crate::upstream::credentials::connect_path;

#[derive(Clone)]
pub struct Connector {
    pub base: String,
    pub cluster: Cluster,
    pub upstreams: Arc<Upstreams>,
    pub signer: Signer,
    pub max_wait: Duration,
    pub stopping: CancellationToken,
}

impl Connector {
    /// The link is for one user: the page checks it against whoever is signed in.
    pub fn url(&self, upstream: &str, user_id: &str) -> String {
        self.base.clone()
            + &connect_path(&self.signer, upstream, user_id, self.upstreams.missing_scope(upstream, user_id).as_deref())
    }

    /// The upstream has answered a call with `insufficient_scope`.
    pub fn scope_required(&self, upstream: &str, caller: &Caller, scope: &str) -> Refusal {
        let url = self.base.clone() + &connect_path(&self.signer, upstream, &caller.user_id, Some(scope));
        let message = format!(
            "This call has not run: the person must give their `{upstream}` account the scope `{scope}`. Show them {url} and then try again."
        );
        Refusal::new(Code::ConnectRequired, message).with("connect_url", url)
    }

    pub fn required(&self, upstream: &str, caller: &Caller) -> Refusal {
        if caller.member.is_service {
            let way = match self.upstreams.takes_key(upstream) {
                true => format!("An admin can give it one with `postern service key {} {upstream}`.", caller.email),
                false => "Only a person can connect one there.".into(),
            };
            return Refusal::new(
                Code::ConnectRequired,
                format!("This service has no working account at `{upstream}`. {way}"),
            );
        }
        let url = self.url(upstream, &caller.user_id);
        let message = format!(
            "This call has not run: the person must connect their `{upstream}` account. Show them {url} and then try again."
        );
        Refusal::new(Code::ConnectRequired, message).with("connect_url", url)
    }

    pub async fn make_ready(&self, upstream: &str, context: &mut CallContext<'_>) -> Result<(), CallError> {
        let caller = context.caller;
        let needs_connecting = || self.upstreams.needs_connecting(upstream, &caller.user_id);
        // They may have connected a moment ago, through another replica.
        if needs_connecting() {
            self.cluster.catch_up(self.upstreams.sync()).await?;
        }
        let can_ask = !caller.member.is_service;
        if needs_connecting() && can_ask && !context.call.kind.is_completion() && context.call.request_state.is_none() {
            let connected = async {
                while needs_connecting() {
                    sleep(Duration::from_millis(200)).await;
                }
            };
            let (channel, max_wait) = (context.channel, self.max_wait);
            let message = format!("Connect your {upstream} account to go on.");
            let offer = context.offer_link(json!({ "message": message, "url": self.url(upstream, &caller.user_id) }));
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
            context.while_wanted(&self.stopping, waiting).await?;
        }
        if needs_connecting() {
            if context.call.kind == Kind::Tool && context.endpoint.upstream().is_some() {
                context.record.tool = format!("{upstream}_{}", context.record.tool);
            }
            return Err(self.required(upstream, caller).into());
        }
        context.while_wanted(&self.stopping, self.upstreams.settle(upstream, &caller.user_id)).await
    }
}
