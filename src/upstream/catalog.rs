//! Every upstream's tools, as last stored. Listing reads only this, so it never waits for a server.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::json;

use super::{Tool, Upstreams};
use crate::board::{self, Board};
use crate::clock::Time;
use crate::db::{self, Area, Tx, sql};
use crate::mcp::json;
use crate::policy::Subject;

#[derive(Default)]
pub struct Catalog {
    /// By the name on `/mcp`, which is also the order of listing.
    tools: BTreeMap<String, Arc<Tool>>,
    /// By upstream, then by the name on its own endpoint.
    local: HashMap<String, HashMap<String, Arc<Tool>>>,
    /// Each malformed tool's upstream, and its name with the fault.
    pub skipped: Vec<(String, String)>,
}

impl Catalog {
    /// `endpoint` is the upstream whose own names are in use, or `None` for `/mcp`.
    pub fn find(&self, endpoint: Option<&str>, name: &str) -> Option<&Arc<Tool>> {
        match endpoint {
            Some(upstream) => self.local.get(upstream)?.get(name),
            None => self.tools.get(name),
        }
    }

    pub fn tools(&self, endpoint: Option<&str>) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.values().filter(move |tool| endpoint.is_none_or(|upstream| tool.upstream == upstream))
    }

    fn build(lists: Vec<(String, String)>, accepted: HashMap<String, String>) -> Catalog {
        let mut catalog = Catalog::default();
        for (upstream, list) in lists {
            for definition in json::elements(&list).unwrap_or_default() {
                match Tool::new(&upstream, definition) {
                    Ok(mut tool) => {
                        tool.accepted = accepted.get(&tool.name) == Some(&tool.digest);
                        catalog.add(tool);
                    }
                    Err(fault) => catalog.skipped.push((upstream.clone(), fault)),
                }
            }
        }
        catalog
    }

    fn add(&mut self, tool: Tool) {
        if let Some(first) = self.tools.get(&tool.name) {
            if first.digest != tool.digest {
                self.skipped.push((tool.upstream.clone(), format!("{}: a second tool has this name", tool.name)));
            }
            // Which of the two would run is the upstream's choice, so the stricter one stands.
            if first.own_name != tool.own_name || first.class() >= tool.class() {
                return;
            }
        }
        let tool = Arc::new(tool);
        self.local.entry(tool.upstream.clone()).or_default().insert(tool.local_name().to_owned(), tool.clone());
        self.tools.insert(tool.name.clone(), tool);
    }
}

impl Upstreams {
    pub(super) async fn load_catalog(&self) -> db::Result<Catalog> {
        let stored: Vec<(String, String, String)> =
            sql("SELECT upstream, source, tools FROM catalog").all(&self.db).await?;
        let accepted = sql("SELECT name, digest FROM accepted_tools").all(&self.db).await?.into_iter().collect();
        // A list that another URL gave under this name says nothing of the server there now.
        let current = stored
            .into_iter()
            .filter(|(name, source, _)| self.remotes.get(name).is_some_and(|remote| remote.server.source() == *source));
        let built_in = self.board.iter().map(|_| (board::NAME.to_owned(), json!(Board::tools()).to_string()));
        let lists = built_in.chain(current.map(|(name, _, tools)| (name, tools))).collect();
        // Classifying thousands of tools would stall the calls on this thread.
        tokio::task::spawn_blocking(|| Catalog::build(lists, accepted)).await.map_err(db::corrupt)
    }

    /// Returns whether the list differs from the one stored.
    pub(super) async fn store_list(&self, upstream: &str, source: &str, tools: &str) -> db::Result<bool> {
        let same = sql("SELECT upstream FROM catalog WHERE upstream = $1 AND source = $2 AND tools = $3");
        if same.bind(upstream).bind(source).bind(tools).optional::<(String,)>(&self.db).await?.is_some() {
            return Ok(false);
        }
        let mut tx = self.db.begin().await?;
        Area::Catalog.bump(&mut tx).await?;
        sql("INSERT INTO catalog (upstream, source, tools) VALUES ($1, $2, $3)
             ON CONFLICT (upstream) DO UPDATE SET source = excluded.source, tools = excluded.tools")
        .bind(upstream)
        .bind(source)
        .bind(tools)
        .run(&mut tx)
        .await?;
        tx.commit().await?;
        Ok(true)
    }
}

/// Lets each guessed read count as a read, for as long as its definition stays as it is now.
pub async fn accept(tx: &mut Tx, tools: &[Arc<Tool>], now: Time) -> db::Result<()> {
    Area::Catalog.bump(tx).await?;
    for tool in tools {
        sql("INSERT INTO accepted_tools (name, definition, digest, accepted_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE
             SET definition = excluded.definition, digest = excluded.digest, accepted_at = excluded.accepted_at")
        .bind(&tool.name)
        .bind(&tool.definition)
        .bind(&tool.digest)
        .bind(now)
        .run(tx)
        .await?;
    }
    Ok(())
}
