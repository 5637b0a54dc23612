//! How a note relates to others. It is worked out when asked for, so it is never out of date.

use serde::Serialize;

use super::index::{self, View, best};
use super::save::{link_digest, owned_digest};
use super::search::rounded;
use super::{Note, Notes, Viewer, import, link, store};
use crate::builtin::Result;
use crate::search::terms::{Term, Tokenizer};
use crate::search::{QueryTerm, Scored};

const MAX_SIMILAR: usize = 5;
const MAX_OF_A_TYPE: usize = 10;
/// A note is compared by this many of its most telling terms.
const TERMS: usize = 30;
/// The confidence is the root of the share of its own score that another note reaches.
const SIMILAR_FROM: f32 = 0.4;

#[derive(Clone, Serialize)]
pub struct Relation {
    pub id: i64,
    pub title: String,
    /// `previous_part`, `next_part`, `links_to`, `same_error`, `same_file` or `similar`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub confidence: f64,
}

type Tie = (i64, &'static str, f32);

impl Notes {
    /// Each other note once, under the surest of its relations.
    pub async fn relations(&self, viewer: &Viewer, id: i64) -> Result<Vec<Relation>> {
        let (note, parts) = self.get(viewer, id).await?;
        self.relations_of(viewer, &note, &parts).await
    }

    pub(super) async fn relations_of(&self, viewer: &Viewer, note: &Note, parts: &[i64]) -> Result<Vec<Relation>> {
        let (id, note, mut ties) = (note.id, note.clone(), Vec::<Tie>::new());
        ties.extend(parts.iter().rfind(|part| **part < id).map(|part| (*part, "previous_part", 1.0)));
        ties.extend(parts.iter().find(|part| **part > id).map(|part| (*part, "next_part", 1.0)));
        for found in import::links(&note.content).found.iter().take(MAX_OF_A_TYPE) {
            let Ok(url) = link::parse(&found.content) else { continue };
            let mut saved = store::with_digest(&self.db, &link_digest(&url)).await?;
            if saved.is_none() && viewer.0.is_some() {
                saved = store::with_digest(&self.db, &owned_digest(link_digest(&url), &viewer.0)).await?;
            }
            ties.extend(saved.filter(|saved| *saved != note.item).map(|saved| (saved, "links_to", 1.0)));
        }
        let threshold = self.semantic.as_ref().map(|semantic| semantic.threshold);
        ties.extend(
            self.index
                .view(&self.db, viewer, move |index| [shared(index, id), similar(index, &note, threshold)].concat())
                .await?,
        );

        let others = store::listed(&self.db, viewer, &Vec::from_iter(ties.iter().map(|tie| tie.0))).await?;
        let relations = others.into_iter().filter_map(|Note { id, title, .. }| {
            let (_, kind, confidence) = ties.iter().find(|tie| tie.0 == id)?;
            Some(Relation { id, title, kind, confidence: rounded(*confidence) })
        });
        Ok(relations.collect())
    }
}

/// Memories of the same error, and then of the same files in the same project.
fn shared(index: &View, id: i64) -> Vec<Tie> {
    let Some(own) = index.lesson(id) else { return Vec::new() };
    let (mut errors, mut files) = (Vec::new(), Vec::new());
    for (id, clues) in index.lessons().filter(|(other, _)| *other != id) {
        let scored = |score| Scored { id, item: id, score };
        errors.extend(clues.same_error(&own.signatures).map(scored));
        let common = if clues.project == own.project { clues.same_files(&own.files).len() } else { 0 };
        files.extend((common > 0).then(|| scored(common as f32 / own.files.len().max(clues.files.len()) as f32)));
    }
    let ties = [(errors, "same_error"), (files, "same_file")].map(|(all, kind)| {
        Vec::from_iter(best(all, MAX_OF_A_TYPE).iter().map(|scored| (scored.id, kind, scored.score)))
    });
    ties.concat()
}

fn similar(index: &View, note: &Note, threshold: Option<f32>) -> Vec<Tie> {
    let mut tokenizer = Tokenizer::default();
    let telling =
        Vec::from_iter(tokenizer.telling(&format!("{} {}", note.title, note.content)).iter().map(|token| token.term));
    let mut terms = index::terms_of(&mut tokenizer, note);
    terms.retain(|(term, _)| telling.contains(term));
    // A term that no other note has counts against every match, but must not crowd the others out.
    let weight = |(term, count): &(Term, usize)| match index.keywords.frequency(&[*term]) {
        frequency @ (0 | 1) => *count as f32 * index.keywords.rarity(frequency) / 3.0,
        frequency => *count as f32 * index.keywords.rarity(frequency),
    };
    terms.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
    let mut all =
        index.keywords.scores(&Vec::from_iter(terms.iter().take(TERMS).map(|(term, _)| QueryTerm::from(*term))));
    let own = all.iter().find(|scored| scored.id == note.id).map_or(f32::MAX, |scored| scored.score);
    all.iter_mut().for_each(|scored| scored.score = (scored.score / own).sqrt().min(1.0));
    all.retain(|scored| scored.score >= SIMILAR_FROM);
    if let (Some(vector), Some(threshold)) = (index.vectors(note.id).first(), threshold) {
        all.extend(index.near(vector, threshold));
    }
    all.retain(|scored| scored.item != note.item);
    best(all, MAX_SIMILAR).iter().map(|scored| (scored.id, "similar", scored.score.min(1.0))).collect()
}
