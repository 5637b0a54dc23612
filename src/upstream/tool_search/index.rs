//! One set's tools, and their ranking for a query.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::document;
use crate::policy::Policy;
use crate::search::terms::{Tokenizer, counted};
use crate::search::{Keywords, Vector};
use crate::upstream::Tool;

pub struct Index {
    /// In order of name. A tool's place here is its id among the keywords.
    tools: Vec<Indexed>,
    keywords: Keywords,
}

struct Indexed {
    name: String,
    digest: String,
    /// The one that an admin has written.
    description: Option<String>,
    passage: Arc<Passage>,
}

/// Shared by all indexes that have this text, so that it is embedded once.
pub struct Passage {
    pub text: String,
    /// Holds `None` if the model has refused the text.
    vector: OnceLock<Option<Vector>>,
}

pub struct Meaning {
    pub vector: Vector,
    pub floor: f32,
}

impl Passage {
    pub fn embed(&self, vector: Option<Vector>) {
        let _ = self.vector.set(vector);
    }
}

impl Index {
    pub fn new(tools: &[&Arc<Tool>], policy: &Policy, others: &[Arc<Index>]) -> Index {
        let known = others.iter().flat_map(|index| &index.tools).map(|tool| (&tool.passage.text, &tool.passage));
        let (known, mut tokenizer) = (HashMap::<_, _>::from_iter(known), Tokenizer::default());
        let mut index = Index { tools: Vec::with_capacity(tools.len()), keywords: Keywords::default() };
        for (tool, id) in tools.iter().zip(0..) {
            let description = tool.description(policy);
            index.keywords.put(id, id, &document::terms(&mut tokenizer, tool, &description));
            let text = document::passage(tool, &description);
            let shared = known.get(&text).copied().cloned();
            index.tools.push(Indexed {
                name: tool.name.clone(),
                digest: tool.digest.clone(),
                description: policy.description_of(&***tool).map(String::from),
                passage: shared.unwrap_or_else(|| Arc::new(Passage { text, vector: OnceLock::new() })),
            });
        }
        index
    }

    pub fn is_of(&self, tools: &[&Arc<Tool>], policy: &Policy) -> bool {
        let own = self.tools.iter().map(|tool| (&tool.name, &tool.digest, tool.description.as_deref()));
        own.eq(tools.iter().map(|tool| (&tool.name, &tool.digest, policy.description_of(&***tool))))
    }

    pub fn unembedded(&self) -> impl Iterator<Item = &Passage> {
        self.tools.iter().map(|tool| &*tool.passage).filter(|passage| passage.vector.get().is_none())
    }

    /// Each kind of search scores from 0 to 1 among the tools that are `shown`, and the two weigh the same.
    pub fn best(
        &self,
        query: &str,
        meaning: Option<&Meaning>,
        limit: usize,
        shown: impl Fn(&str, &str) -> Option<Arc<Tool>>,
    ) -> Vec<Arc<Tool>> {
        // Only the best few are ever put to the policy.
        let best = |scores: &[f32]| {
            let mut ranked = Vec::from_iter(scores.iter().copied().zip(&self.tools).filter(|(score, _)| *score > 0.0));
            ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
            ranked.into_iter().filter_map(|(score, tool)| Some((score, shown(&tool.name, &tool.digest)?)))
        };
        let mut fused = Vec::from_iter(self.tools.iter().map(|tool| if is_named(tool, query) { 3.0 } else { 0.0 }));
        for scores in [self.by_keywords(query)].into_iter().chain(meaning.map(|meaning| self.by_meaning(meaning))) {
            if let Some((top, _)) = best(&scores).next() {
                fused.iter_mut().zip(scores).for_each(|(sum, score)| *sum += score / top);
            }
        }
        best(&fused).take(limit).map(|(_, tool)| tool).collect()
    }

    fn by_keywords(&self, query: &str) -> Vec<f32> {
        let terms = counted(Tokenizer::default().asked(query));
        let mut scores = vec![0.0; self.tools.len()];
        for scored in self.keywords.scores(&Vec::from_iter(terms.into_iter().map(|(term, _)| term))) {
            scores[scored.id as usize] = scored.score;
        }
        scores
    }

    fn by_meaning(&self, Meaning { vector, floor }: &Meaning) -> Vec<f32> {
        let cosine = |tool: &Indexed| Some(tool.passage.vector.get()?.as_ref()?.cosine(vector));
        self.tools.iter().map(|tool| cosine(tool).map_or(0.0, |cosine| (cosine - floor).max(0.0))).collect()
    }
}

/// With or without its upstream's name. Such a tool comes before all others.
fn is_named(Indexed { name, .. }: &Indexed, query: &str) -> bool {
    name == query || name.split_once('_').is_some_and(|(_, own)| own == query)
}
