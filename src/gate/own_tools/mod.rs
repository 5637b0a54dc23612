//! Postern's own tools, which have the same names on every endpoint. To add one, add a row to [`ALL`].

mod run_approved;
mod status;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::admit::{Admission, Admitted};
use super::approve::Approver;
use super::connect::Connector;
use super::{CallContext, CallError};
use crate::approval::Approvals;
use crate::mcp::{Call, Kind};
use crate::policy::Policies;
use crate::quota::Quotas;
use crate::upstream::{Answer, OWN_NAMES, Upstreams};

/// In the order in which they are listed. The catalog reserves their names.
pub const ALL: [OwnTool; OWN_NAMES.len()] = [run_approved::TOOL, status::TOOL];

pub struct OwnTool {
    pub name: &'static str,
    /// Its entry in `tools/list`.
    pub definition: fn() -> Value,
    /// It is listed only to those who have a tool that needs approval.
    pub is_for_approvals: bool,
    run: for<'a, 'b> fn(&'a OwnTools, Admitted, &'b mut CallContext<'a>) -> BoxFuture<'b, Result<Next, CallError>>,
}

pub enum Next {
    Answer(Answer),
    /// The call that is now in the context goes through the rest of the gate.
    Call(Admitted),
}

/// What those tools work with.
pub struct OwnTools {
    pub base: String,
    pub policies: Arc<Policies>,
    pub approvals: Arc<Approvals>,
    pub upstreams: Arc<Upstreams>,
    pub quotas: Arc<Quotas>,
    pub admission: Admission,
    pub approver: Approver,
    pub connector: Connector,
}

pub fn find(call: &Call) -> Option<&'static OwnTool> {
    ALL.iter().find(|tool| call.kind == Kind::Tool && tool.name == call.name)
}

impl OwnTools {
    /// Any other call passes unchanged.
    pub async fn run<'a>(&'a self, call: Admitted, context: &mut CallContext<'a>) -> Result<Next, CallError> {
        let Some(tool) = find(&context.call) else { return Ok(Next::Call(call)) };
        context.check_limit()?;
        (tool.run)(self, call, context).await
    }
}
