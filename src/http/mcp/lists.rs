//! Lists as they are sent. Each is rendered once, and shared by all who would get the same.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use bytes::Bytes;

use super::methods::cacheable;
use super::{Endpoint, Post};
use crate::mcp::{List, json};
use crate::policy::{Class, Policy};
use crate::telemetry::{Limit, METRICS};
use crate::upstream::Catalog;

/// Lists are nobody's own, and draw on the memory budget under this name.
const SHARE: &str = "lists for all";

#[derive(Default)]
pub struct Lists {
    made_from: (Arc<Policy>, Arc<Catalog>),
    rendered: HashMap<Audience, Rendered>,
    bytes: usize,
}

/// All that a list depends on, besides the policy and the catalog.
#[derive(PartialEq, Eq, Hash)]
struct Audience {
    list: &'static str,
    roles: Vec<String>,
    scope: &'static str,
    endpoint: Option<Arc<str>>,
    modern: bool,
    /// For someone whose own accounts or children list other things.
    user_id: Option<String>,
}

#[derive(Clone)]
pub struct Rendered {
    /// The result, on one line.
    pub json: Bytes,
    pub hash: u64,
}

impl Endpoint {
    /// `None` while too many other lists are still being sent.
    pub(super) fn rendered(&self, list: List, post: &Post, modern: bool) -> Option<Rendered> {
        let caller = &post.source.caller;
        let mut lists = self.lists.lock();
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let audience = Audience {
            list: list.method(),
            roles: policy.roles_of(&caller.member),
            scope: Class::as_str(caller.scope),
            endpoint: post.source.upstream.clone(),
            modern,
            user_id: catalog.has_own_listing(&caller.user_id).then(|| caller.user_id.clone()),
        };
        let is_current = Arc::ptr_eq(&lists.made_from.0, &policy) && Arc::ptr_eq(&lists.made_from.1, &catalog);
        if let Some(rendered) = lists.rendered.get(&audience).filter(|_| is_current) {
            return Some(rendered.clone());
        }
        if !is_current || lists.bytes > self.upstreams.memory.size() / 8 {
            *lists = Lists { made_from: (policy, catalog), ..Lists::default() };
        }

        let entries = json::array(self.listing.list(list, caller, post.source.upstream.as_deref(), modern));
        let result = json::on_one_line(&format!("{{\"{}\":{entries}}}", list.key()));
        let result = if modern { cacheable(&result) } else { result };
        let memory = self.upstreams.memory.permit(SHARE, Some(SHARE));
        if !memory.try_take_own_share(result.len()) {
            METRICS.overloaded(Limit::RequestMemory);
            (lists.rendered, lists.bytes) = Default::default();
            return None;
        }
        lists.bytes += result.len();
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&entries);
        let rendered = Rendered { hash, json: Arc::new(memory).attach(result) };
        lists.rendered.insert(audience, rendered.clone());
        Some(rendered)
    }
}
