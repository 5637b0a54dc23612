//! Fetches what a server offers, page by page.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use futures_util::future::join_all;

use super::{Fault, Rejection, Session};
use crate::crypto::sha256;
use crate::mcp::{List, Object, Reply, json};
use crate::upstream::Failure;

const MAX_PAGES: usize = 500;
const MAX_ENTRIES: usize = 10_000;
const OTHER_LISTS_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_PAGING: Duration = Duration::from_secs(10);

impl Session {
    /// One JSON object with an array for each list, and `instructions` if they are known. `max_wait` is for one page.
    pub async fn listing(&self, previous: &Object, max_wait: Duration, limit: ByteSize) -> Result<Object, Fault> {
        // Asked for even if not declared, because some servers have tools without saying so.
        let tools = match self.list(List::Tools, max_wait, limit).await {
            Ok(Some(tools)) => tools,
            Ok(None) | Err(Fault::Rejected(Rejection { error: Some(_), .. })) if !self.offers("tools") => "[]".into(),
            Ok(None) => return Err(Failure::NotRun("it does not answer `tools/list` with a list".into()).into()),
            Err(fault) => return Err(fault),
        };
        let mut listing = Object::default();
        listing.set(List::Tools.key(), tools);
        // The tools work without the other lists, so those get less time, and a failure changes nothing.
        let others =
            [List::Prompts, List::Resources, List::Templates].into_iter().filter(|list| self.offers(list.capability()));
        let others =
            others.map(|list| async move { (list, self.list(list, max_wait.min(OTHER_LISTS_TIMEOUT), limit).await) });
        for (list, entries) in join_all(others).await {
            if let Some(entries) = entries.unwrap_or_else(|_| previous.get(list.key()).map(String::from)) {
                listing.set(list.key(), entries);
            }
        }
        if let Some(instructions) = self.current_instructions().await {
            listing.set("instructions", instructions);
        }
        Ok(listing)
    }

    /// A pager that loops or never ends is cut off, and what it gave stands. `None` if refused.
    async fn list(&self, list: List, max_wait: Duration, limit: ByteSize) -> Result<Option<String>, Fault> {
        let started = Instant::now();
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let (mut cursor, mut cursors) = (None::<String>, HashSet::new());
        loop {
            let page = match self.ask(list.method(), &[("cursor", cursor.as_deref())], max_wait).await? {
                Reply::Result(page) => Object::open(page).unwrap_or_default(),
                Reply::Error(_) => Object::default(),
            };
            let Some(listed) = page.get(list.key()).and_then(json::elements) else {
                // Some servers end with a cursor, such as an empty one, that they then refuse.
                return Ok(cursor.map(|_| json::array(entries)));
            };
            bytes += listed.iter().map(|entry| entry.len() as u64).sum::<u64>();
            entries.extend(listed.into_iter().map(str::to_owned));

            let Some(next) = page.get("nextCursor").filter(|next| *next != "null") else {
                break;
            };
            let has_capacity = cursors.len() < MAX_PAGES && entries.len() < MAX_ENTRIES && bytes < limit.as_u64();
            if !has_capacity || started.elapsed() > LONGEST_PAGING || !cursors.insert(sha256(next)) {
                tracing::warn!(
                    upstream = &*self.demux.signals.upstream,
                    "{} did not end, and was cut off",
                    list.method()
                );
                break;
            }
            cursor = Some(next.to_owned());
        }
        entries.truncate(MAX_ENTRIES);
        Ok(Some(json::array(entries)))
    }
}
