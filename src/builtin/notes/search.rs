//! Search by keywords, fused with search by meaning where a model is set.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::index::{View, best};
use super::semantic::Progress;
use super::snippet::snippet;
use super::{Kind, Notes, Viewer, Visibility, blocking, store};
use crate::builtin::{Result, refused};
use crate::search::terms::{Shape, Tokenizer};
use crate::search::{Alphabet, QueryTerm, Scored, Vector, cosine_floor, kinds};

const MAX_HITS: usize = 100;
const LONGEST_QUERY: usize = 4000;
/// Of a longer query, only the rarest terms are looked up.
const MAX_TERMS: usize = 64;
/// Its two characters count as well.
const PAIR_WEIGHT: f32 = 0.5;
/// Keywords miss a note in another alphabet, so for a close one this share of its semantic score stands in.
const STAND_IN_SHARE: f32 = 0.75;

#[derive(Serialize)]
pub struct Searched {
    pub results: Vec<Hit>,
    /// Of all pages.
    pub count: usize,
    pub page: usize,
    pub has_more: bool,
    /// `keyword`, and `semantic` if that ran too.
    pub searches: Vec<&'static str>,
    /// Why semantic search, though it is set up, did not run or did not cover every note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Serialize)]
pub struct Hit {
    pub id: i64,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// From 0 to 1, within this search.
    pub score: f64,
    pub snippet: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub visibility: Visibility,
}

/// A query's vector and alphabet, and the cosine from which a note counts as being about it.
pub(super) struct Meaning {
    pub vector: Vector,
    pub threshold: f32,
    pub alphabet: Alphabet,
}

impl Notes {
    pub async fn search(
        self: &Arc<Notes>,
        viewer: &Viewer,
        query: &str,
        limit: usize,
        page: usize,
    ) -> Result<Searched> {
        let skipped = page.checked_sub(1).ok_or_else(|| refused("Pages are counted from 1."))?.saturating_mul(limit);
        if !(1..=MAX_HITS).contains(&limit) {
            return Err(refused(format!("`limit` must be from 1 to {MAX_HITS}.")));
        }
        let terms = terms_of(query)?;
        let (meaning, notice) = self.meaning_of(viewer, query).await?;
        let searches = kinds(meaning.is_some());
        let wanted = HashSet::from_iter(terms.iter().flat_map(|term| term.forms.clone()));
        let ranked = move |index: &View| {
            let all = rank(index, terms, meaning.as_ref());
            let count = HashSet::<i64>::from_iter(all.iter().map(|scored| scored.item)).len();
            (count, Vec::from_iter(best(all, skipped.saturating_add(limit)).into_iter().skip(skipped)))
        };
        let (count, ranked) = self.index.view(&self.db, viewer, ranked).await?;
        let notes = store::listed(&self.db, viewer, &Vec::from_iter(ranked.iter().map(|scored| scored.id))).await?;
        let hits = move || {
            let mut tokenizer = Tokenizer::default();
            let hits = notes.into_iter().map(|note| Hit {
                score: rounded(ranked.iter().find(|scored| scored.id == note.id).map_or(0.0, |scored| scored.score)),
                snippet: snippet(&mut tokenizer, &note.content, &wanted),
                visibility: note.visibility(),
                id: note.id,
                title: note.title,
                kind: note.kind,
                url: note.url,
            });
            hits.collect()
        };
        let has_more = count > skipped.saturating_add(limit);
        Ok(Searched { results: blocking(hits).await?, count, page, has_more, searches, notice })
    }

    /// Every note with a keyword of the query, best first, and only of these items if any are given.
    pub(super) async fn matching(&self, viewer: &Viewer, query: &str, only: Option<HashSet<i64>>) -> Result<Vec<i64>> {
        let terms = terms_of(query)?;
        let ranked = move |index: &View| {
            let mut all = rank(index, terms, None);
            all.retain(|scored| only.as_ref().is_none_or(|only| only.contains(&scored.item)));
            best(all, usize::MAX).iter().map(|scored| scored.id).collect()
        };
        Ok(self.index.view(&self.db, viewer, ranked).await?)
    }

    /// With what a caller should know of its limits. A model that fails leaves keywords to answer alone.
    pub(super) async fn meaning_of(
        self: &Arc<Notes>,
        viewer: &Viewer,
        query: &str,
    ) -> Result<(Option<Meaning>, Option<String>)> {
        let Some(semantic) = &self.semantic else { return Ok((None, None)) };
        let vector = match semantic.query(query).await {
            Ok(vector) => vector,
            Err(why) => return Ok((None, Some(format!("Semantic search did not run: the model {why}.")))),
        };
        let Progress { done, total, .. } = self.embed_the_latest(viewer).await?;
        let notice = (done < total).then(|| format!("Semantic search covers {done} of {total} notes so far."));
        Ok((Some(Meaning { vector, threshold: semantic.threshold, alphabet: Alphabet::of(query) }), notice))
    }
}

pub(super) fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1000.0).round() / 1000.0
}

fn terms_of(query: &str) -> Result<Vec<QueryTerm>> {
    if query.trim().is_empty() || query.len() > LONGEST_QUERY {
        return Err(refused(format!("A search takes some words, of at most {LONGEST_QUERY} bytes.")));
    }
    let (mut tokenizer, mut seen) = (Tokenizer::default(), HashSet::new());
    let tokens = tokenizer.tokens(query);
    let is_pair = |place: Option<usize>| {
        place.and_then(|place| tokens.get(place)).is_some_and(|token| token.shape == Shape::Pair)
    };
    let terms = tokens.iter().enumerate().filter(|(_, token)| seen.insert(token.term)).map(|(place, token)| {
        let mut term = QueryTerm::from(token.term);
        match token.shape {
            Shape::Word => term.forms.extend(tokenizer.other_forms(&query[token.range.clone()])),
            Shape::WordPart => {}
            Shape::Pair => term.weight = PAIR_WEIGHT,
            // One character of a longer word is no hit: 袋 is in both "kangaroo" and "bag".
            Shape::Character => term.is_enough = !is_pair(place.checked_sub(1)) && !is_pair(Some(place + 1)),
        }
        term
    });
    Ok(terms.collect())
}

/// Each kind of search scores from 0 to 1, and the two weigh the same.
fn rank(index: &View, mut terms: Vec<QueryTerm>, meaning: Option<&Meaning>) -> Vec<Scored> {
    if terms.len() > MAX_TERMS {
        terms.retain(|term| index.keywords.frequency(&term.forms) > 0);
        terms.sort_by_cached_key(|term| index.keywords.frequency(&term.forms));
        terms.truncate(MAX_TERMS);
    }
    let by_keywords = scaled(index.keywords.scores(&terms), 0.0);
    let Some(Meaning { vector, threshold, alphabet }) = meaning else { return by_keywords };
    let floor = cosine_floor(*threshold);
    let mut fused = HashMap::<_, _>::from_iter(by_keywords.into_iter().map(|scored| (scored.id, scored)));
    let all_near = index.near(vector, floor);
    let is_close = Vec::from_iter(all_near.iter().map(|near| near.score >= *threshold));
    for (near, is_close) in scaled(all_near, floor).into_iter().zip(is_close) {
        let stand_in =
            if is_close && index.is_foreign_to(near.id, *alphabet) { STAND_IN_SHARE * near.score } else { 0.0 };
        let Scored { score, .. } = fused.entry(near.id).or_insert(Scored { score: 0.0, ..near });
        *score = score.max(stand_in) + near.score;
    }
    fused.into_values().map(|scored| Scored { score: scored.score / 2.0, ..scored }).collect()
}

fn scaled(mut all: Vec<Scored>, floor: f32) -> Vec<Scored> {
    let span = all.iter().fold(f32::EPSILON, |span, scored| span.max(scored.score - floor));
    all.iter_mut().for_each(|scored| scored.score = (scored.score - floor) / span);
    all
}
