//! A repeat that reaches another replica than the one where its call is parked. The call stays
//! where it is: the repeat is sent there, and each step of the reply is sent back.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::parked::Repeat;
use super::{Attached, CallHandle, Calls, Last, ResumeError, Step};
use crate::cluster::bus::Inbox;
use crate::crypto::Token;
use crate::gate::Refusal;
use crate::identity::Caller;
use crate::mcp::{self, Kind, Reply, RpcError};
use crate::policy::Class;
use crate::util::clock;

/// A frame that cannot be delivered is how the call learns that its client has hung up.
const HEARTBEAT: Duration = Duration::from_millis(500);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

pub struct RemoteCall {
    id: String,
    kind: Kind,
    replies: Inbox,
}

#[derive(Serialize, Deserialize)]
enum Frame {
    Alive,
    Message(Option<String>),
    Last { message: String, status: u16, needs_scope: Option<(Class, String)> },
}

impl Calls {
    pub(super) async fn resume_remotely(
        &self,
        caller: &Caller,
        address: &str,
        repeat: Repeat,
        kind: Kind,
    ) -> Result<RemoteCall, ResumeError> {
        let usage = self.quotas.of(&caller.email);
        let too_often = |wait| Refusal::rate_limited("repeats", "You answer questions too often.", Some(wait));
        usage.throttle("repeats", clock::now()).map_err(|wait| ResumeError::TooOften(too_often(wait)))?;
        let _db_permit = usage.db_permit().await;
        let (bus, reply_to) = (&self.cluster.bus, Token::generate(""));
        let replies = bus.open_to_replicas(reply_to.expose(), self.input_wait).await.map_err(ResumeError::Db)?;
        let replies = replies.ok_or(ResumeError::NoSuchCall)?;
        let frame = serde_json::json!([reply_to.expose(), repeat]).to_string();
        // It is not sent if no replica has such a call, or another repeat came first.
        let is_sent = bus.send(address, 0, &frame).await.map_err(ResumeError::Db)?;
        is_sent.then_some(RemoteCall { id: repeat.id, kind, replies }).ok_or(ResumeError::NoSuchCall)
    }

    /// Resumes the parked call if a repeat comes over the bus. It never returns.
    pub(super) async fn take_repeats(self: &Arc<Self>, address: &str, inbox: Option<Inbox>) {
        if let Some(mut inbox) = inbox
            && let Some(frame) = inbox.next().await
            && let Ok((reply_to, repeat)) = serde_json::from_str::<(String, Repeat)>(&frame)
        {
            self.reply_over_bus(reply_to, self.parked.resume(address, repeat));
        }
        pending().await
    }

    fn reply_over_bus(self: &Arc<Self>, to: String, call: Result<Attached, Repeat>) {
        let calls = self.clone();
        self.shutdown.tasks.spawn(async move {
            let mut sender = Sender { calls: &calls, to, number: 0 };
            match call {
                Ok(call) => sender.relay(CallHandle::Local(call)).await,
                Err(repeat) => {
                    let message = mcp::response(&repeat.id, &RpcError::invalid_state().into());
                    sender.send(&Frame::Last { message, status: 400, needs_scope: None }).await
                }
            }
        });
    }
}

struct Sender<'a> {
    calls: &'a Arc<Calls>,
    to: String,
    number: i64,
}

impl Sender<'_> {
    /// Dropping the call cancels it, as a client that hangs up does.
    async fn relay(&mut self, mut call: CallHandle) -> Option<()> {
        loop {
            let mut next = pin!(self.calls.step(call));
            let step = loop {
                match timeout(HEARTBEAT, &mut next).await {
                    Ok(step) => break step,
                    Err(_) => self.send(&Frame::Alive).await?,
                }
            };
            match step {
                Step::More(text, rest) => {
                    self.send(&Frame::Message(text)).await?;
                    call = rest;
                }
                Step::Last(Last { message, status, needs_scope, memory: _memory }) => {
                    return self.send(&Frame::Last { message, status: status.as_u16(), needs_scope }).await;
                }
            }
        }
    }

    /// `None` once nobody is there to read it.
    async fn send(&mut self, frame: &Frame) -> Option<()> {
        let (text, began) = (serde_json::to_string(frame).ok()?, Instant::now());
        let mut has_failed = false;
        loop {
            match self.calls.cluster.bus.send(&self.to, self.number, &text).await {
                // A try that seemed to fail may have taken the number.
                Ok(is_sent) => {
                    self.number += 1;
                    return (is_sent || has_failed).then_some(());
                }
                Err(_) if began.elapsed() < LONGEST_SILENCE => has_failed = true,
                Err(_) => return None,
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

impl RemoteCall {
    pub async fn step(mut self) -> Step {
        while let Ok(Some(frame)) = timeout(LONGEST_SILENCE, self.replies.next()).await {
            match serde_json::from_str(&frame) {
                Ok(Frame::Message(text)) => return Step::More(text, CallHandle::Remote(self)),
                Ok(Frame::Last { message, status, needs_scope }) => {
                    let status = StatusCode::from_u16(status).unwrap_or_default();
                    return Step::Last(Last { message, status, needs_scope, memory: None });
                }
                Ok(Frame::Alive) | Err(_) => {}
            }
        }
        let refusal = Refusal::outcome_unknown("the replica that ran it has stopped answering");
        let reply = match self.kind {
            Kind::Tool => Reply::Result(refusal.to_result(true).for_era(self.kind, true)),
            _ => Reply::from(refusal.to_rpc_error()).map(Into::into),
        };
        Step::Last(Last::of(mcp::response(&self.id, &reply)))
    }
}
