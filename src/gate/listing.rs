//! What a caller may use. A role that may read an upstream outright may read all its prompts and resources.

use std::sync::Arc;

use serde_json::json;

use super::connect::Connector;
use super::{Code, Refusal, own_tools};
use crate::identity::Caller;
use crate::mcp::{Kind, List, RpcError};
use crate::policy::{Arguments, Clearance, Permitted, Policies, Policy};
use crate::upstream::{Subscription, Tool, Upstreams};

#[derive(Clone)]
pub struct Listing {
    pub(super) policies: Arc<Policies>,
    pub(super) upstreams: Arc<Upstreams>,
    pub(super) connector: Connector,
    pub(super) max_subscriptions: u32,
}

impl Listing {
    /// Each as JSON text, in a stable order. A tool is there if some arguments could get it past the gate.
    pub fn list(&self, list: List, caller: &Caller, endpoint: Option<&str>, modern: bool) -> Vec<String> {
        if list != List::Tools {
            return self.entries(list, caller, endpoint);
        }
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let mut tools = Vec::new();
        let mut needs_approval = false;
        let is_served = |tool: &&Arc<Tool>| !tool.is_withheld && (endpoint.is_some() || !tool.is_app_only);
        for tool in catalog.view(&caller.user_id, endpoint).tools().filter(is_served) {
            let class = policy.class_of(&**tool);
            let prospects = policy.prospects(&caller.member, &**tool);
            let passes =
                Vec::from_iter(prospects.iter().filter_map(|ruling| policy.authorize(ruling, caller.scope, tool)));
            if !passes.is_empty() {
                needs_approval |= passes.iter().any(|pass| matches!(pass, Clearance::OnceApproved(_)));
                tools.push(tool.listing(endpoint.is_some(), class, modern));
            }
        }
        let own = own_tools::ALL.iter().filter(|tool| needs_approval || !tool.is_for_approvals);
        for mut definition in own.map(|tool| (tool.definition)()) {
            if endpoint.is_some_and(|upstream| catalog.entry(upstream).is_some()) {
                // An app's page has no business with who is signed in.
                definition["_meta"] = json!({ "ui": { "visibility": ["model"] } });
            }
            tools.push(definition.to_string());
        }
        tools
    }

    /// What the upstreams that the caller reaches tell the model, each with its name.
    pub fn instructions(&self, caller: &Caller, endpoint: Option<&str>) -> Vec<(String, String)> {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let all = catalog.view(&caller.user_id, endpoint).instructions();
        let shown = all.filter(|own| !own.is_withheld && policy.reaches(&caller.member, &own.upstream));
        shown.filter_map(|own| Some((own.upstream.clone(), own.instructions_text()?.into_owned()))).collect()
    }

    pub fn may_read(&self, caller: &Caller, upstream: &str) -> bool {
        permit(&self.policies.get(), caller, Tool::readable(upstream, "")).is_some()
    }

    /// One of the lists other than tools, each entry as JSON text.
    fn entries(&self, list: List, caller: &Caller, endpoint: Option<&str>) -> Vec<String> {
        self.upstreams
            .catalog()
            .view(&caller.user_id, endpoint)
            .entries(list, |upstream| self.may_read(caller, upstream))
    }

    /// What stands for a prompt or resource in the rest of the gate.
    pub(super) fn readable(&self, kind: Kind, name: &str, caller: &Caller, endpoint: Option<&str>) -> Option<Tool> {
        let catalog = self.upstreams.catalog();
        let view = catalog.view(&caller.user_id, endpoint);
        let found = match kind.name_key() {
            // Failing that, one that may not be read, so that the caller is told why.
            "uri" => view
                .resource(name, |upstream| self.may_read(caller, upstream))
                .or_else(|| view.resource(name, |_| true)),
            _ => view.prompt(name),
        };
        found
            .filter(|(upstream, _)| self.upstreams.has(upstream))
            .map(|(upstream, own_name)| Tool::readable(upstream, own_name))
    }

    pub fn subscribe(&self, caller: &Caller, endpoint: Option<&str>, uri: &str) -> Result<Subscription, RpcError> {
        let resource = self.readable(Kind::Resource, uri, caller, endpoint).filter(|_| uri.len() <= 4096);
        let resource = resource.ok_or_else(|| RpcError::resource_not_found(uri))?;
        let upstream = resource.upstream.clone();
        let permit =
            permit(&self.policies.get(), caller, resource).ok_or_else(|| may_not_read(&upstream).to_rpc_error())?;
        if self.upstreams.needs_connecting(&upstream, &caller.user_id) {
            return Err(self.connector.required(&upstream, caller).to_rpc_error());
        }
        let subscription = self.upstreams.subscribe(&permit, &caller.user_id, self.max_subscriptions);
        subscription.ok_or_else(|| {
            Refusal::rate_limited("subscriptions", "No more subscriptions can be made here.", None).to_rpc_error()
        })
    }
}

pub fn may_not_read(upstream: &str) -> Refusal {
    Refusal::new(Code::Forbidden, format!("Your role may not read the prompts and resources of `{upstream}`."))
}

fn permit(policy: &Policy, caller: &Caller, readable: Tool) -> Option<Permitted<Tool>> {
    match policy.authorize(
        &policy.decide(&caller.member, &readable, &Arguments::of("{}"))?,
        caller.scope,
        &Arc::new(readable),
    )? {
        Clearance::Now(permit) => Some(permit),
        Clearance::OnceApproved(_) => None,
    }
}
