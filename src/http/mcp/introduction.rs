//! What `initialize` and `server/discover` say of an endpoint.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Post;
use crate::gate::Listing;
use crate::mcp::apps;
use crate::upstream::Upstreams;

/// Codex shows the model only the first 250 characters at once.
const OWN: &str = "Postern is the team's gateway to its tools. A refused call says what to do next. On \
    `confirmation_required`, show the person `approval_url`, then call `postern_run_approved`. `postern_status` \
    shows who you are, the quota left, which servers are up, and links to connect the accounts whose tools are missing.";
const SEARCHED: &str = " The team's tools are not listed: find them with `postern_find_tools`.";
/// On `/mcp`, in bytes: of one upstream's instructions, and of all together. They go into every request to the model.
const LONGEST_EACH: usize = 2 << 10;
const LONGEST_IN_ALL: usize = 8 << 10;
/// A client asks once, so an upstream that is just starting gets a moment.
const FIRST_LISTING: Duration = Duration::from_secs(2);

pub struct Introduction {
    pub listing: Listing,
    pub upstreams: Arc<Upstreams>,
}

impl Introduction {
    pub(super) async fn add_to(&self, mut result: Value, post: &Post) -> String {
        let (caller, endpoint) = (&post.source.caller, post.source.endpoint.upstream());
        // All of them, because an upstream that has them may come up, or be connected, at any time.
        result["capabilities"] = json!({
            "tools": { "listChanged": true },
            "prompts": { "listChanged": true },
            "resources": { "listChanged": true, "subscribe": true },
            "completions": {},
            "logging": {},
        });
        if let Some(upstream) = endpoint.filter(|name| self.upstreams.catalog().entry(name).is_some()) {
            result["capabilities"]["extensions"] = apps::capability();
            if self.upstreams.catalog().view(&caller.user_id, endpoint).tools().next().is_none() {
                let _ = tokio::time::timeout(FIRST_LISTING, self.upstreams.settle(upstream, &caller.user_id)).await;
            }
        }
        let theirs = self.listing.instructions(caller, &post.source.endpoint);
        let each = LONGEST_EACH.min(LONGEST_IN_ALL / theirs.len().max(1));
        let sections = theirs.iter().map(|(upstream, text)| match endpoint {
            Some(_) => format!("\n\n{text}"),
            None => {
                let cut = if text.len() > each { "… [cut]" } else { "" };
                format!(
                    "\n\n## {upstream} (its tools begin with `{upstream}_`)\n\n{}{cut}",
                    &text[..text.floor_char_boundary(each)]
                )
            }
        });
        let searched = if self.listing.is_searched(&post.source.endpoint) { SEARCHED } else { "" };
        result["instructions"] = format!("{OWN}{searched}{}", String::from_iter(sections)).into();
        result.to_string()
    }
}
