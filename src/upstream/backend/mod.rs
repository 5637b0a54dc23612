//! The kinds of server. A backend lists, previews and calls, and knows nothing of who may.
//!
//! `session` is the backend for MCP servers, over the transports `http` and `stdio`, and `openapi` is for
//! other services. An account in [`super::remote`] wraps either in health, limits and credentials. `builtin` needs none of those.

pub mod builtin;
pub mod http;
pub mod openapi;
mod rate;
pub mod session;
mod stdio;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytestring::ByteString;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::{Channel, Failure, Tool};
use crate::builtin::Loss;
use crate::crypto::Token;
use crate::db;
use crate::identity::Caller;
use crate::mcp::{Call, Object, Reply};
use crate::policy::Permitted;

/// Its text is a slice of what the server sent.
pub type SharedReply = Reply<ByteString>;

/// One account's way to a server.
pub trait Backend: Send + Sync {
    /// An object with an array for each list, such as `tools`. A list that fails may be taken from `previous`.
    fn list<'a>(&'a self, previous: &'a Object, token: Option<&'a Token>) -> BoxFuture<'a, Result<Object, Fault>>;

    /// What a user's call of a tool, under its own name, would destroy.
    fn preview<'a>(
        &'a self,
        _user_id: &'a str,
        _tool: &'a str,
        _arguments: &'a str,
    ) -> BoxFuture<'a, db::Result<Option<Loss>>> {
        Box::pin(async { Ok(None) })
    }

    /// Sends the call once. It must check `dispatch.may_send` just before, and then set `dispatch.has_left`.
    fn call<'a>(
        &'a self,
        dispatch: Dispatch<'a>,
        token: Option<&'a Token>,
        time_left: Duration,
    ) -> BoxFuture<'a, Result<SharedReply, Fault>>;

    /// Sessions or child processes, for a backend that keeps any.
    fn open_sessions(&self) -> usize {
        0
    }

    fn close_idle_sessions(&self, _idle: Duration) {}
}

/// A permitted call, as the gate hands it over.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub permit: &'a Permitted<Tool>,
    pub caller: &'a Caller,
    pub call: &'a Call,
    pub channel: &'a Channel,
    /// The digest of the preview that its approver was shown.
    pub approved_loss: Option<&'a str>,
    /// Asked right before each send, since a token, a child or a session may have taken a while.
    pub may_send: &'a dyn MaySend,
    /// Set once the call may have reached the server, whatever that made of it.
    pub has_left: &'a AtomicBool,
    /// Added to the `detail` of the call's audit record.
    pub detail: &'a Mutex<Map<String, Value>>,
    /// Set if the audit keeps the result: the credentials that the call was sent with, which the result may quote.
    pub recording: &'a Mutex<Option<Vec<Token>>>,
}

pub trait MaySend: Sync {
    fn check(&self) -> BoxFuture<'_, Result<(), Failure>>;
}

pub enum Fault {
    Rejected(http::Rejection),
    /// Nothing was sent: this is the team's account, and the server has turned out to keep state per session.
    NeedsOwnSession,
    /// Nothing ran, and the session is of no more use.
    SessionLost,
    Failed(Failure),
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Fault {
        Fault::Failed(failure)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        match fault {
            Fault::Rejected(rejection) => rejection.into(),
            Fault::NeedsOwnSession => Failure::NotRun("it needs a session for each person".into()),
            Fault::SessionLost => Failure::NotRun("it does not keep the session that it opened".into()),
            Fault::Failed(failure) => failure,
        }
    }
}
