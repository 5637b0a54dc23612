//! Finds the tool, prompt or resource that a call names.

use std::sync::Arc;

use super::admit::Admitted;
use super::connect::Connector;
use super::own_tools::FIND_TOOLS;
use super::{CallContext, CallError, Code, Listing, Refusal};
use crate::approval::Approval;
use crate::mcp::{Endpoint, Kind, RpcError};
use crate::policy::Policies;
use crate::upstream::{Health, Tool, Upstreams};

#[derive(Clone)]
pub struct Resolver {
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
    pub connector: Connector,
    pub listing: Listing,
}

pub struct Resolved {
    pub tool: Arc<Tool>,
    /// The approval whose stored call this is.
    pub approval: Option<Approval>,
    _proof: (),
}

impl Resolver {
    /// An upstream may first need this user's account, or time to start.
    pub async fn resolve(&self, call: Admitted, context: &mut CallContext<'_>) -> Result<Resolved, CallError> {
        if let Some(upstream) = self.unready(context).filter(|_| call.named.is_none()) {
            context.check_limit()?;
            Box::pin(self.connector.make_ready(&upstream, context)).await?;
        }
        let resolved = self.find(call.named.map(|named| *named), context)?;
        // Before any rule or person looks, so that all judge what will run.
        if let Some(arguments) =
            resolved.tool.unquoted(context.call.checked_arguments()).filter(|_| resolved.approval.is_none())
        {
            Arc::make_mut(&mut context.call).set_arguments(&arguments);
            context.record_arguments();
        }
        Ok(resolved)
    }

    /// In the catalog as it is now.
    pub fn find(&self, approval: Option<Approval>, context: &CallContext<'_>) -> Result<Resolved, CallError> {
        let (endpoint, name) = approval
            .as_ref()
            .map_or((context.endpoint.upstream(), &context.call.name), |approval| (None, &approval.tool));
        let tool = match context.call.kind {
            Kind::Tool => self.upstreams.catalog().view(&context.caller.user_id, endpoint).tool(name).cloned(),
            kind => self.listing.readable(kind, name, context.caller, context.endpoint).map(Arc::new),
        };
        let tool = tool.filter(|tool| !tool.is_app_only || endpoint.is_some() || approval.is_some());
        let tool = tool.filter(|tool| {
            *context.endpoint == Endpoint::All || self.policies.get().serves(context.endpoint, &tool.name)
        });
        let tool = tool.ok_or_else(|| self.unknown(name, context))?;
        Ok(Resolved { tool, approval, _proof: () })
    }

    /// The upstream that the call names, if it is not ready for this user.
    fn unready(&self, context: &CallContext<'_>) -> Option<String> {
        let (upstream, caller) = (context.upstream()?, context.caller);
        let is_ready = match self.upstreams.health(upstream, &caller.user_id) {
            Health::NeedsConnecting => false,
            Health::Connecting => self
                .upstreams
                .catalog()
                .view(&caller.user_id, context.endpoint.upstream())
                .tool(&context.call.name)
                .is_some(),
            Health::Up | Health::Down { .. } => true,
        };
        (!is_ready && self.is_in_reach(upstream, context)).then(|| upstream.to_owned())
    }

    /// Whether the caller may be told how the upstream that their call names is doing.
    fn is_in_reach(&self, upstream: &str, CallContext { caller, endpoint, call, .. }: &CallContext<'_>) -> bool {
        let policy = self.policies.get();
        let name = if call.kind == Kind::Tool { &call.name } else { &format!("{upstream}_") };
        policy.reaches(&caller.member, upstream) && (endpoint.set().is_none() || policy.serves(endpoint, name))
    }

    fn unknown(&self, name: &str, context: &CallContext<'_>) -> CallError {
        let caller = context.caller;
        if let Some(upstream) = context.upstream().filter(|name| self.is_in_reach(name, context)) {
            self.upstreams.mark_stale(upstream, &caller.user_id);
            let not_known = |cause: &str| {
                Refusal::new(Code::UpstreamError, format!("The tools of `{upstream}` are not known: {cause}.")).into()
            };
            match self.upstreams.health(upstream, &caller.user_id) {
                Health::Up => {}
                Health::Connecting => return not_known("it has not answered yet"),
                Health::Down { cause, .. } => return not_known(&cause),
                Health::NeedsConnecting => return self.connector.required(upstream, caller).into(),
            }
        }
        // The model has made the name up, and editors do not always show it a protocol error.
        if context.max_class.is_some() {
            let message = format!("There is no tool {name:.200} here. {FIND_TOOLS} gives the names.");
            return Refusal::new(Code::Forbidden, message).into();
        }
        CallError::Invalid(match context.call.kind {
            Kind::Tool => RpcError::invalid_params(format!("unknown tool: {name:.200}")),
            Kind::Resource => RpcError::resource_not_found(name),
            _ => RpcError::invalid_params(format!("unknown prompt or template: {name:.200}")),
        })
    }
}
