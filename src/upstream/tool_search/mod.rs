//! Finds the tools of a searched set: by keywords, fused with their meaning where a model is set.

mod document;
mod field;
mod index;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use regex::Regex;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::{Catalog, Tool};
use crate::db;
use crate::mcp::Endpoint;
use crate::policy::Policy;
use crate::search::{self, Encoder, PASSAGES_AT_ONCE};
use crate::util::text::pattern;
use index::{Index, Meaning};

/// How long a search waits for the vectors of new tools.
const VECTORS_WAIT: Duration = Duration::from_secs(3);
const MAX_STEPS: usize = 8;
const AFTER_A_FAILURE: Duration = Duration::from_secs(15);

pub struct ToolSearch {
    encoder: Option<Arc<Encoder>>,
    /// By toolset. Each has every definition that anyone sees there.
    indexes: Mutex<HashMap<Arc<str>, Cached>>,
}

struct Cached {
    made_from: (Arc<Policy>, Arc<Catalog>),
    index: Arc<Index>,
}

pub struct Found {
    /// Best first.
    pub tools: Vec<Arc<Tool>>,
    pub searches: Vec<&'static str>,
    /// Why semantic search, though it is set up, did not run.
    pub notice: Option<String>,
}

impl ToolSearch {
    pub fn new(encoder: Option<Arc<Encoder>>) -> ToolSearch {
        ToolSearch { encoder, indexes: Mutex::default() }
    }

    /// `shown` is given a name and a digest, and has the tool if the caller may see that very definition.
    pub async fn find(
        &self,
        set: &str,
        snapshots: (&Arc<Policy>, &Arc<Catalog>),
        query: &str,
        limit: usize,
        shown: impl Fn(&str, &str) -> Option<Arc<Tool>>,
    ) -> db::Result<Found> {
        let index = self.index(set, snapshots).await?;
        let queries = with_steps(query);
        let (meanings, notice) = match &self.encoder {
            Some(encoder) => match meanings_of(encoder, &index, &queries).await {
                Ok(meanings) => (meanings, None),
                Err(why) => (Vec::new(), Some(format!("Semantic search did not run: the model {why}."))),
            },
            None => (Vec::new(), None),
        };
        let tools = index.best(&queries, &meanings, limit, shown);
        Ok(Found { tools, searches: search::kinds(!meanings.is_empty()), notice })
    }

    /// Indexes each searched set, and gives its tools their vectors.
    pub async fn catch_up(&self, snapshots: (&Arc<Policy>, &Arc<Catalog>)) -> db::Result<()> {
        let policy = snapshots.0;
        self.indexes.lock().await.retain(|name, _| policy.is_searched(&Endpoint::Set(name.clone())));
        for (name, _) in policy.toolsets().filter(|(_, set)| set.search) {
            let index = self.index(name, snapshots).await?;
            let Some(encoder) = &self.encoder else { continue };
            for batch in Vec::from_iter(index.unembedded()).chunks(PASSAGES_AT_ONCE) {
                let had_problem = encoder.problem().is_some();
                match encoder.passages(&Vec::from_iter(batch.iter().map(|passage| passage.text.clone()))).await {
                    Ok(vectors) => batch.iter().zip(vectors).for_each(|(passage, vector)| passage.embed(vector.ok())),
                    Err(fault) => {
                        if !had_problem {
                            tracing::warn!("the embedding model {fault}");
                        }
                        sleep(AFTER_A_FAILURE).await;
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    async fn index(&self, set: &str, (policy, catalog): (&Arc<Policy>, &Arc<Catalog>)) -> db::Result<Arc<Index>> {
        let mut indexes = self.indexes.lock().await;
        let own = indexes.get(set);
        if let Some(Cached { made_from, index }) = own
            && Arc::ptr_eq(&made_from.0, policy)
            && Arc::ptr_eq(&made_from.1, catalog)
        {
            return Ok(index.clone());
        }
        let (own, made_from) = (own.map(|cached| cached.index.clone()), (policy.clone(), catalog.clone()));
        let others = Vec::from_iter(indexes.values().map(|cached| cached.index.clone()));
        let (endpoint, (policy, catalog)) = (Endpoint::Set(set.into()), made_from.clone());
        let build = move || {
            let mut tools = catalog.all_tools();
            tools.retain(|tool| policy.serves(&endpoint, &tool.name));
            // Most changes to the policy or the catalog leave a set's tools as they were.
            own.filter(|index| index.is_of(&tools, &policy))
                .unwrap_or_else(|| Arc::new(Index::new(&tools, &policy, &others)))
        };
        let index = spawn_blocking(build).await.map_err(db::corrupt)?;
        indexes.insert(set.into(), Cached { made_from, index: index.clone() });
        Ok(index)
    }
}

/// The query, and then its lines or sentences if it has several.
fn with_steps(query: &str) -> Vec<&str> {
    static BETWEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\n)\s*(?:[0-9]+[.)])?|[.;!?][ \t]+|[。；！？]"));
    let mut steps =
        Vec::from_iter(BETWEEN.split(query).filter(|step| step.contains(char::is_alphabetic)).take(MAX_STEPS));
    if steps.len() == 1 {
        steps.clear();
    }
    [vec![query], steps].concat()
}

/// An error completes "the model".
async fn meanings_of(encoder: &Encoder, index: &Index, queries: &[&str]) -> Result<Vec<Meaning>, String> {
    let started = Instant::now();
    // Tools that have their vectors would outrank those that do not yet.
    while index.unembedded().next().is_some() {
        if let Some(problem) = encoder.problem() {
            return Err(problem);
        }
        if started.elapsed() > VECTORS_WAIT {
            return Err("is still reading the tools".into());
        }
        sleep(Duration::from_millis(50)).await;
    }
    let vectors = try_join_all(queries.iter().map(|query| encoder.query(query))).await?;
    Ok(vectors.into_iter().map(|vector| Meaning { vector, threshold: encoder.threshold }).collect())
}
