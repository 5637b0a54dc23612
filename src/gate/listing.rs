//! What a caller may use. A role that may read an upstream outright may read all its prompts and resources.

use std::sync::Arc;

use serde_json::json;

use super::connect::Connector;
use super::{Code, Refusal, own_tools};
use crate::identity::Caller;
use crate::mcp::{Endpoint, Kind, List, RpcError};
use crate::policy::{Arguments, Class, Clearance, Member, Permitted, Policies, Policy};
use crate::upstream::{Subscription, Tool, Upstreams};

#[derive(Clone)]
pub struct Listing {
    pub(super) policies: Arc<Policies>,
    pub(super) upstreams: Arc<Upstreams>,
    pub(super) connector: Connector,
    pub(super) max_subscriptions: u32,
}

/// Whom a list is for.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    pub user_id: &'a str,
    pub member: &'a Member,
    pub scope: Class,
}

/// What an endpoint has for one person.
pub struct ListSize {
    /// Without Postern's own.
    pub tools: usize,
    /// Of the list, at four bytes each.
    pub tokens: usize,
}

impl<'a> From<&'a Caller> for Viewer<'a> {
    fn from(caller: &'a Caller) -> Viewer<'a> {
        Viewer { user_id: &caller.user_id, member: &caller.member, scope: caller.scope }
    }
}

impl Viewer<'_> {
    /// `Some` if some arguments could get the tool past the gate, with whether that may take an approval.
    pub(super) fn sees(self, tool: &Arc<Tool>, endpoint: &Endpoint, policy: &Policy) -> Option<bool> {
        let is_for_model = !tool.is_app_only || endpoint.upstream().is_some();
        if tool.is_withheld || !is_for_model || !policy.serves(endpoint, &tool.name) {
            return None;
        }
        let prospects = policy.prospects(self.member, &**tool);
        let passes = prospects.iter().filter_map(|ruling| policy.authorize(ruling, self.scope, tool));
        passes.map(|pass| matches!(pass, Clearance::OnceApproved(_))).max()
    }
}

impl Listing {
    /// Each as JSON text, in a stable order.
    pub fn list(&self, list: List, viewer: Viewer<'_>, endpoint: &Endpoint, modern: bool) -> Vec<String> {
        if list == List::Tools {
            return self.tools(viewer, endpoint, modern).1;
        }
        let catalog = self.upstreams.catalog();
        catalog.view(viewer.user_id, endpoint.upstream()).entries(list, |name| self.may_read(viewer, endpoint, name))
    }

    pub fn size(&self, viewer: Viewer<'_>, endpoint: &Endpoint) -> ListSize {
        let (tools, listed) = self.tools(viewer, endpoint, true);
        ListSize { tools, tokens: listed.iter().map(String::len).sum::<usize>() / 4 }
    }

    pub fn is_searched(&self, endpoint: &Endpoint) -> bool {
        self.policies.get().is_searched(endpoint)
    }

    /// How many of upstreams' tools the viewer has there, and the list.
    fn tools(&self, viewer: Viewer<'_>, endpoint: &Endpoint, modern: bool) -> (usize, Vec<String>) {
        let (policy, catalog, upstream) = (self.policies.get(), self.upstreams.catalog(), endpoint.upstream());
        let all = catalog.view(viewer.user_id, upstream).tools();
        let seen = Vec::from_iter(all.filter_map(|tool| Some((tool, viewer.sees(tool, endpoint, &policy)?))));
        let offer = own_tools::Offer {
            needs_approval: seen.iter().any(|(_, needs_approval)| *needs_approval),
            searched: policy.is_searched(endpoint).then(|| seen.iter().map(|(tool, _)| &*tool.upstream).collect()),
            widest_class: policy.widest_class(viewer.member).min(Some(viewer.scope)),
        };
        let listed = seen.iter().filter(|_| offer.searched.is_none());
        let mut tools = Vec::from_iter(listed.map(|(tool, _)| tool.listing(upstream.is_some(), &policy, modern)));
        for mut definition in own_tools::definitions(&offer) {
            if upstream.is_some_and(|upstream| catalog.entry(upstream).is_some()) {
                // An app's page has no business with who is signed in.
                definition["_meta"] = json!({ "ui": { "visibility": ["model"] } });
            }
            tools.push(definition.to_string());
        }
        (seen.len(), tools)
    }

    /// What the upstreams that the caller reaches tell the model, each with its name.
    pub fn instructions(&self, caller: &Caller, endpoint: &Endpoint) -> Vec<(String, String)> {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let is_served = |upstream: &str| {
            let mut tools = catalog.view(&caller.user_id, Some(upstream)).tools();
            policy.serves(endpoint, &format!("{upstream}_")) || tools.any(|tool| policy.serves(endpoint, &tool.name))
        };
        let all = catalog.view(&caller.user_id, endpoint.upstream()).instructions();
        let shown = all.filter(|own| !own.is_withheld && policy.reaches(&caller.member, &own.upstream));
        let shown = shown.filter(|own| is_served(&own.upstream));
        shown.filter_map(|own| Some((own.upstream.clone(), own.instructions_text()?.into_owned()))).collect()
    }

    pub fn may_read(&self, viewer: Viewer<'_>, endpoint: &Endpoint, upstream: &str) -> bool {
        let (policy, readable) = (self.policies.get(), Tool::readable(upstream, ""));
        policy.serves(endpoint, &readable.name) && permit(&policy, viewer, readable).is_some()
    }

    /// What stands for a prompt or resource in the rest of the gate.
    pub(super) fn readable(&self, kind: Kind, name: &str, caller: &Caller, endpoint: &Endpoint) -> Option<Tool> {
        let catalog = self.upstreams.catalog();
        let view = catalog.view(&caller.user_id, endpoint.upstream());
        let found = match kind.name_key() {
            // Failing that, one that may not be read, so that the caller is told why.
            "uri" => view
                .resource(name, |upstream| self.may_read(caller.into(), endpoint, upstream))
                .or_else(|| view.resource(name, |_| true)),
            _ => view.prompt(name),
        };
        found
            .filter(|(upstream, _)| self.upstreams.has(upstream))
            .map(|(upstream, own_name)| Tool::readable(upstream, own_name))
            .filter(|found| self.policies.get().serves(endpoint, &found.name))
    }

    pub fn subscribe(&self, caller: &Caller, endpoint: &Endpoint, uri: &str) -> Result<Subscription, RpcError> {
        let resource = self.readable(Kind::Resource, uri, caller, endpoint).filter(|_| uri.len() <= 4096);
        let resource = resource.ok_or_else(|| RpcError::resource_not_found(uri))?;
        let upstream = resource.upstream.clone();
        let permit = permit(&self.policies.get(), caller.into(), resource)
            .ok_or_else(|| may_not_read(&upstream).to_rpc_error())?;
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

fn permit(policy: &Policy, viewer: Viewer<'_>, readable: Tool) -> Option<Permitted<Tool>> {
    match policy.authorize(
        &policy.decide(viewer.member, &readable, &Arguments::of("{}"))?,
        viewer.scope,
        &Arc::new(readable),
    )? {
        Clearance::Now(permit) => Some(permit),
        Clearance::OnceApproved(_) => None,
    }
}
