//! Postern's own tools, which have the same names on every endpoint. To add one, add a row to [`ALL`].

mod call_tool;
mod find_tools;
mod run_approved;
mod status;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

pub use call_tool::caller_of;
pub use find_tools::FIND_TOOLS;

use super::admit::{Admission, Admitted};
use super::approve::Approver;
use super::connect::Connector;
use super::{CallContext, CallError, Listing};
use crate::approval::Approvals;
use crate::mcp::Kind;
use crate::policy::{Class, Policies};
use crate::quota::Quotas;
use crate::upstream::{Answer, Upstreams};

/// In the order in which they are listed.
const ALL: [OwnTool; 6] =
    [find_tools::TOOL, call_tool::READ, call_tool::WRITE, call_tool::DESTRUCTIVE, run_approved::TOOL, status::TOOL];

pub struct OwnTool {
    name: &'static str,
    /// Only a searched set has it. The catalog reserves the names of the others.
    is_for_search: bool,
    /// Its entry in `tools/list`, if it is of any use there.
    definition: fn(&Offer<'_>) -> Option<Value>,
    run: for<'a, 'b> fn(&'a OwnTools, Admitted, &'b mut CallContext<'a>) -> BoxFuture<'b, Result<Next, CallError>>,
}

/// What one person has on one endpoint.
pub struct Offer<'a> {
    /// Some tool there may need approval.
    pub needs_approval: bool,
    /// In a searched set, the upstreams whose tools can be found.
    pub searched: Option<BTreeSet<&'a str>>,
    /// By their roles and their token.
    pub widest_class: Option<Class>,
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
    pub json_depth: u16,
    pub admission: Admission,
    pub approver: Approver,
    pub connector: Connector,
}

pub fn definitions<'a>(offer: &'a Offer<'_>) -> impl Iterator<Item = Value> + 'a {
    let here = ALL.iter().filter(|tool| !tool.is_for_search || offer.searched.is_some());
    here.filter_map(|tool| (tool.definition)(offer))
}

pub fn find(CallContext { call, endpoint, .. }: &CallContext<'_>, listing: &Listing) -> Option<&'static OwnTool> {
    let named = ALL.iter().find(|tool| call.kind == Kind::Tool && tool.name == call.name);
    named.filter(|tool| !tool.is_for_search || listing.is_searched(endpoint))
}

impl OwnTools {
    /// Any other call passes unchanged.
    pub async fn run<'a>(&'a self, call: Admitted, context: &mut CallContext<'a>) -> Result<Next, CallError> {
        let Some(tool) = find(context, &self.admission.listing) else { return Ok(Next::Call(call)) };
        context.check_limit()?;
        (tool.run)(self, call, context).await
    }
}
