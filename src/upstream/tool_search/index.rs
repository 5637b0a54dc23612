//! One set's tools, and their ranking for a query.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::{Arc, OnceLock};

use super::document;
use super::field::Field;
use crate::policy::Policy;
use crate::search::terms::{Tokenizer, counted};
use crate::search::{Alphabet, Vector, cosine_floor};
use crate::upstream::Tool;

pub struct Index {
    /// In order of name. A tool's place here is its id among the keywords.
    tools: Vec<Indexed>,
    keywords: Field,
    heads: Field,
}

struct Indexed {
    name: String,
    digest: String,
    /// The one that an admin has written.
    description: Option<String>,
    /// Of the description in force.
    alphabet: Alphabet,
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
    /// The cosine from which a tool counts as being about it.
    pub threshold: f32,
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
        let mut index =
            Index { tools: Vec::with_capacity(tools.len()), keywords: Field::default(), heads: Field::default() };
        for (tool, id) in tools.iter().zip(0..) {
            let description = tool.description(policy);
            index.keywords.put(id, document::terms(&mut tokenizer, tool, &description));
            index.heads.put(id, document::head(&mut tokenizer, tool, &description));
            let text = document::passage(tool, &description);
            let shared = known.get(&text).copied().cloned();
            index.tools.push(Indexed {
                name: tool.name.clone(),
                digest: tool.digest.clone(),
                description: policy.description_of(&***tool).map(String::from),
                alphabet: Alphabet::of(if description.is_empty() { &tool.own_name } else { &description }),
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

    /// A tool scores for the whole query, and again for the one step of it that it suits best. So each step of a
    /// task finds its tool. For each, both kinds of search score from 0 to 1 among the tools that are `shown`.
    pub fn best(
        &self,
        queries: &[&str],
        meanings: &[Meaning],
        limit: usize,
        shown: impl Fn(&str, &str) -> Option<Arc<Tool>>,
    ) -> Vec<Arc<Tool>> {
        // Only the best few are ever put to the policy.
        let best = |scores: &[f32]| {
            // Positive floats are ordered as their bits are.
            let scored = scores.iter().enumerate().filter(|(_, score)| **score > 0.0);
            let mut ranked = BinaryHeap::from_iter(scored.map(|(id, score)| (score.to_bits(), Reverse(id))));
            std::iter::from_fn(move || ranked.pop()).filter_map(|(score, Reverse(id))| {
                Some((f32::from_bits(score), shown(&self.tools[id].name, &self.tools[id].digest)?))
            })
        };
        let scaled = |scores: &[f32]| {
            let top = best(scores).next().map_or(f32::INFINITY, |(top, _)| top);
            Vec::from_iter(scores.iter().map(|score| score / top))
        };
        let fused = |(index, query): (usize, &&str)| {
            let keywords = scaled(&self.by_keywords(query));
            let Some(Meaning { vector, threshold }) = meanings.get(index) else { return keywords };
            let (cosines, alphabet) = (self.cosines(vector), Alphabet::of(query));
            let likeness = scaled(&by_meaning(&cosines, cosine_floor(*threshold), &keywords));
            // Keywords miss a tool that is described in another alphabet, so a close meaning stands in for them.
            let sum = |(id, tool): (usize, &Indexed)| match tool.alphabet.is_foreign_to(alphabet) {
                true if cosines[id] >= *threshold => likeness[id] + keywords[id].max(likeness[id]),
                _ => likeness[id] + keywords[id],
            };
            self.tools.iter().enumerate().map(sum).collect()
        };
        let all = Vec::from_iter(queries.iter().enumerate().map(fused));
        let (Some(query), Some((whole, steps))) = (queries.first(), all.split_first()) else { return Vec::new() };
        let score = |(id, tool): (usize, &Indexed)| match is_named(tool, query) {
            true => f32::MAX,
            false => whole[id] + steps.iter().map(|step| step[id]).fold(0.0, f32::max),
        };
        best(&Vec::from_iter(self.tools.iter().enumerate().map(score))).take(limit).map(|(_, tool)| tool).collect()
    }

    fn by_keywords(&self, query: &str) -> Vec<f32> {
        let terms = counted(Tokenizer::default().without_fillers(query));
        let mut scores = vec![0.0; self.tools.len()];
        let terms = Vec::from_iter(terms.into_iter().map(|(term, _)| term));
        for (index, weight) in [(&self.keywords, 1.0), (&self.heads, 0.5)] {
            index.scores(&terms).for_each(|scored| scores[scored.id as usize] += weight * scored.score);
        }
        scores
    }

    fn cosines(&self, vector: &Vector) -> Vec<f32> {
        let cosine = |tool: &Indexed| Some(tool.passage.vector.get()?.as_ref()?.cosine(vector));
        self.tools.iter().map(|tool| cosine(tool).unwrap_or(0.0)).collect()
    }
}

/// Some models put every cosine near 1, so it counts from the mean. Meaning alone finds a tool only above the floor.
fn by_meaning(cosines: &[f32], floor: f32, keywords: &[f32]) -> Vec<f32> {
    let zero = floor.min(cosines.iter().sum::<f32>() / cosines.len() as f32);
    let score = |(cosine, keywords): (&f32, &f32)| {
        if *cosine > floor || *keywords > 0.0 { (cosine - zero).max(0.0) } else { 0.0 }
    };
    cosines.iter().zip(keywords).map(score).collect()
}

/// With or without its upstream's name. Such a tool comes before all others.
fn is_named(Indexed { name, .. }: &Indexed, query: &str) -> bool {
    name == query || name.split_once('_').is_some_and(|(_, own)| own == query)
}
