//! Fetches a server's tools, page by page.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::exchange::{Fault, Rejection, Request};
use super::{Server, Session};
use crate::mcp::{Object, Reply, json};
use crate::upstream::Failure;

const MOST_PAGES: usize = 500;
const MOST_TOOLS: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(30);

impl Server {
    /// A JSON array of definitions. A pager that loops or never ends is cut off, and what it gave stands.
    pub async fn list_tools(&self) -> Result<String, Failure> {
        let patience = PATIENCE.min(self.settings.timeout.0);
        let deadline = Instant::now() + PATIENCE;
        let (mut tools, mut bytes) = (Vec::new(), 0);
        let mut cursors = HashSet::new();
        let mut cursor: Option<String> = None;
        loop {
            let page = self.page(cursor.as_deref(), patience).await?;
            let listed = page
                .get("tools")
                .and_then(json::elements)
                .ok_or_else(|| Failure::NotRun("its tool list has no `tools`".into()))?;
            bytes += listed.iter().map(|tool| tool.len() as u64).sum::<u64>();
            tools.extend(listed.into_iter().map(str::to_owned));

            let Some(next) = page.get("nextCursor").filter(|next| *next != "null") else {
                break;
            };
            let has_room = cursors.len() < MOST_PAGES && tools.len() < MOST_TOOLS && bytes < self.reply_limit.as_u64();
            if !has_room || Instant::now() > deadline || !cursors.insert(crate::secret::sha256(next)) {
                tracing::warn!(
                    host = self.settings.url.host_str(),
                    "a tool list's paging did not end, and was cut off"
                );
                break;
            }
            cursor = Some(next.to_owned());
        }
        tools.truncate(MOST_TOOLS);
        Ok(json::array(tools))
    }

    async fn page(&self, cursor: Option<&str>, patience: Duration) -> Result<Object, Failure> {
        let deadline = Instant::now() + patience;
        let send = |session: Arc<Session>| async move {
            let id = self.next_id();
            let exchange = self.exchange(&session, Request::plain(&id, "tools/list", session.params(cursor)));
            match timeout_at(deadline, exchange).await.map_err(|_| Failure::NotRun(super::late(patience)))? {
                Ok((Reply::Result(page), _)) => Ok(Reply::Result(page)),
                // Asked anyway, because some servers have tools without saying so.
                Ok(_) | Err(Fault::Rejected(Rejection { error: Some(_), .. })) if !session.has_tools => {
                    Ok(Reply::Result(r#"{"tools":[]}"#.into()))
                }
                other => other.map(|(reply, _)| reply),
            }
        };
        match self.in_session(deadline, send).await? {
            Reply::Result(page) => Ok(Object::parse(&page).unwrap_or_default()),
            Reply::Error(_) => Err(Failure::NotRun("it refused `tools/list`".into())),
        }
    }
}
