//! What every upstream offers, as last stored. Listing reads only this, so it never waits for a server.

mod diff;
mod entry;
mod listing;
mod pins;
mod route;
mod schema;
mod store;
mod tool;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub use diff::{Difference, differences};
pub use entry::Entry;
pub use listing::Listing;
pub use pins::{Novelty, accept, changed_since_shown, forget_pins, keep_in_use, mark_shown};
pub use route::View;
pub use store::{Catalogs, forget_listings, forget_listings_of};
pub use tool::{RUN_APPROVED, STATUS, Tool};

use crate::guard;
use crate::mcp::{Object, json};

#[derive(Default)]
pub struct Catalog {
    entries: BTreeMap<String, Arc<Entry>>,
    upstreams: BTreeMap<String, Offers>,
}

/// One upstream's listing for all, and what users' own accounts, children or sessions list instead.
#[derive(Default)]
struct Offers {
    shared: Option<Arc<Listing>>,
    personal: HashMap<String, Arc<Listing>>,
    /// By user, the id of each connection whose grant is alive.
    connections: HashMap<String, String>,
}

impl Catalog {
    /// Every upstream but the built-in ones.
    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.values()
    }

    pub fn entry(&self, upstream: &str) -> Option<&Arc<Entry>> {
        self.entries.get(upstream)
    }

    pub(super) fn source(&self, upstream: &str) -> Option<&str> {
        self.entry(upstream).map(|entry| &*entry.source)
    }

    /// What one user sees on `/mcp`, or on the endpoint of one upstream.
    pub fn view<'a>(&'a self, user_id: &'a str, endpoint: Option<&'a str>) -> View<'a> {
        View { catalog: self, user_id, endpoint }
    }

    /// For admins: every definition that anyone sees, so a name may come more than once.
    pub fn all_tools(&self) -> Vec<&Arc<Tool>> {
        distinct(self.all_listings().flat_map(Listing::tools))
    }

    /// The same, with the upstreams' instructions.
    pub fn all_definitions(&self) -> Vec<&Arc<Tool>> {
        distinct(self.all_listings().flat_map(Listing::definitions))
    }

    /// For [`guard::flags`].
    pub fn tool_names(&self) -> guard::Names<'_> {
        let mut names = guard::Names::default();
        for tool in self.all_listings().flat_map(Listing::tools) {
            [&tool.name, &tool.own_name].into_iter().for_each(|name| names.add(&tool.upstream, name));
        }
        names
    }

    /// Each names a tool of the upstream, and what a model's API may refuse in its schema.
    pub fn schema_warnings(&self, upstream: &str) -> Vec<String> {
        let tools = self.all_listings().filter(|listing| listing.upstream == upstream).flat_map(Listing::tools);
        let warnings =
            tools.flat_map(|tool| tool.schema_warnings.iter().map(|warning| format!("{}: {warning}", tool.name)));
        BTreeSet::from_iter(warnings).into_iter().collect()
    }

    /// A session tells its server's instructions only once. Until another does, a listing keeps the stored ones.
    pub(super) fn complete(&self, listing: &mut Object, upstream: &str, owner: Option<&str>) {
        let stored = || self.view(owner.unwrap_or_default(), Some(upstream)).instructions().next()?.instructions_text();
        if listing.get("instructions").is_none() {
            listing.set("instructions", json::quote(&stored().unwrap_or_default()));
        }
    }

    /// The upstream of each tool that cannot be served, and its name with the cause.
    pub fn skipped(&self) -> Vec<(&str, &str)> {
        let faults =
            self.all_listings().flat_map(|listing| listing.skipped.iter().map(|fault| (&*listing.upstream, &**fault)));
        BTreeSet::from_iter(faults).into_iter().collect()
    }

    pub fn connection(&self, upstream: &str, user_id: &str) -> Option<&str> {
        self.upstreams.get(upstream)?.connections.get(user_id).map(String::as_str)
    }

    /// Whether the user may see other lists than a colleague with the same roles.
    pub fn has_own_listing(&self, user_id: &str) -> bool {
        self.upstreams.values().any(|offers| offers.personal.contains_key(user_id))
    }

    pub fn connected_users(&self, upstream: &str) -> usize {
        self.upstreams.get(upstream).map_or(0, |offers| offers.connections.len())
    }

    fn all_listings(&self) -> impl Iterator<Item = &Listing> {
        self.upstreams.values().flat_map(|offers| offers.shared.iter().chain(offers.personal.values())).map(Arc::as_ref)
    }
}

impl Offers {
    fn of(&self, user_id: &str) -> Option<&Listing> {
        self.personal.get(user_id).or(self.shared.as_ref()).map(Arc::as_ref)
    }
}

fn distinct<'a>(tools: impl Iterator<Item = &'a Arc<Tool>>) -> Vec<&'a Arc<Tool>> {
    let mut tools = Vec::from_iter(tools);
    tools.sort_by_key(|tool| (&tool.name, &tool.digest));
    tools.dedup_by_key(|tool| (&tool.name, &tool.digest));
    tools
}
