//! Lists as they are sent. Each is rendered once, and shared by all who would get the same.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::Post;
use super::methods::cacheable;
use crate::gate::Listing;
use crate::mcp::{Endpoint, List, json};
use crate::policy::{Class, Policies, Policy};
use crate::telemetry::{Limit, METRICS};
use crate::upstream::{Catalog, Upstreams};

/// Lists are nobody's own, and draw on the memory budget under this name.
const SHARE: &str = "lists for all";

pub struct Lists {
    policies: Arc<Policies>,
    upstreams: Arc<Upstreams>,
    listing: Listing,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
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
    endpoint: Endpoint,
    modern: bool,
    /// For someone whose own accounts or children list other things.
    user_id: Option<String>,
    /// Their address and groups, where a rule goes by those.
    person: Option<(String, Vec<String>)>,
}

#[derive(Clone)]
pub struct Rendered {
    /// The result, on one line.
    pub json: Bytes,
    pub hash: u64,
}

impl Lists {
    pub fn new(policies: Arc<Policies>, upstreams: Arc<Upstreams>, listing: Listing) -> Lists {
        Lists { policies, upstreams, listing, cache: Mutex::default() }
    }

    /// `None` while too many other lists are still being sent.
    pub(super) fn rendered(&self, list: List, post: &Post, modern: bool) -> Option<Rendered> {
        let caller = &post.source.caller;
        let mut cache = self.cache.lock();
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let audience = Audience {
            list: list.method(),
            roles: policy.roles_of(&caller.member),
            scope: Class::as_str(caller.scope),
            endpoint: post.source.endpoint.clone(),
            modern,
            user_id: catalog.has_own_listing(&caller.user_id).then(|| caller.user_id.clone()),
            person: policy.is_personal(&caller.member).then(|| (caller.email.clone(), caller.member.groups.clone())),
        };
        let is_current = Arc::ptr_eq(&cache.made_from.0, &policy) && Arc::ptr_eq(&cache.made_from.1, &catalog);
        if let Some(rendered) = cache.rendered.get(&audience).filter(|_| is_current) {
            return Some(rendered.clone());
        }
        if !is_current || cache.bytes > self.upstreams.memory.size() / 8 {
            *cache = Cache { made_from: (policy, catalog), ..Cache::default() };
        }

        let entries = json::array(self.listing.list(list, caller.as_ref().into(), &post.source.endpoint, modern));
        let result = json::on_one_line(&format!("{{\"{}\":{entries}}}", list.key())).into_owned();
        let result = if modern { cacheable(&result) } else { result };
        let memory = self.upstreams.memory.permit(SHARE, Some(SHARE));
        if !memory.try_take_own_share(result.len()) {
            METRICS.overloaded(Limit::RequestMemory);
            (cache.rendered, cache.bytes) = Default::default();
            return None;
        }
        cache.bytes += result.len();
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&entries);
        let rendered = Rendered { hash, json: Arc::new(memory).attach(result) };
        cache.rendered.insert(audience, rendered.clone());
        Some(rendered)
    }
}
