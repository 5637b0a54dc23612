//! Reads a memory clause by clause, and weighs what teaches against what is noise.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::cues::{ANCHOR, Part, STRUCTURE};
use super::noise::{HEADING, NOISE, Noise, PLACEHOLDER};
use super::script::plain;
use super::terms::Terms;
use crate::builtin::notes::memory::Memory;
use crate::util::text::pattern;

static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?](?:\s|$)|[。\n]"));
static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[,;:]\s|[;—]"));
/// Normalising makes these ASCII, after which they could not be told from those in code and numbers.
const WIDE_MARKS: [(char, &str); 4] = [('，', ", "), ('：', ": "), ('！', "。"), ('？', "。")];

/// In particular words.
const LEAST_DETAIL: f64 = 2.5;
const FULL_DETAIL: f64 = 12.0;
const FULL_STRUCTURE: f64 = 5.0;
const PASS_MARK: f64 = 4.8;

#[derive(Default)]
pub struct Evidence {
    /// From the clauses that are not noise, as are `structure` and `is_anchored`.
    terms: Terms,
    structure: BTreeSet<Part>,
    is_anchored: bool,
    /// From every clause.
    all_terms: Terms,
    is_headed_as_record: bool,
    clauses: HashSet<String>,
    noise: BTreeMap<Noise, usize>,
}

impl Evidence {
    pub fn of(memory: &Memory) -> Self {
        let mut evidence = Self::default();
        let lists = [&memory.pitfalls, &memory.reusable_patterns, &memory.decisions, &memory.key_conclusions];
        let captions = memory.code_snippets.iter().map(|snippet| &snippet.description);
        for field in [&memory.summary].into_iter().chain(lists.into_iter().flatten()).chain(captions) {
            evidence.read(field);
        }
        // These fields say by their names what they hold, so they need no cue.
        for (field, part) in [(&memory.root_cause, Part::Cause), (&memory.resolution, Part::Advice)] {
            if field.as_ref().is_some_and(|field| evidence.read(field) >= LEAST_DETAIL) {
                evidence.structure.insert(part);
            }
        }
        if let Some(title) = &memory.title {
            evidence.read(title);
            evidence.is_headed_as_record = HEADING.is_match(plain(title).to_lowercase().trim());
        }
        evidence.is_anchored |= !memory.code_snippets.is_empty() || !memory.error_signatures.is_empty();
        evidence
    }

    /// Returns the detail that the field holds outside its noise.
    fn read(&mut self, field: &str) -> f64 {
        let text = plain(&WIDE_MARKS.iter().fold(field.to_owned(), |text, (mark, to)| text.replace(*mark, to)));
        if PLACEHOLDER.is_match(&text.to_lowercase()) {
            return 0.0;
        }
        let mut own = Terms::default();
        for sentence in SENTENCE_END.split(&text) {
            // A plan or a task runs on to the end of its sentence.
            let mut opening = None;
            for clause in CLAUSE_END.split(sentence).map(str::trim).filter(|clause| !clause.is_empty()) {
                let lower = clause.to_lowercase();
                if !self.clauses.insert(lower.clone()) {
                    continue;
                }
                self.all_terms.add(&lower);
                let detail = Terms::of(&lower).detail();
                let parts = STRUCTURE.iter().filter(|(_, cue)| detail >= 1.0 && cue.is_match(&lower));
                let parts = BTreeSet::from_iter(parts.map(|(part, _)| *part));
                let noise = opening.or_else(|| noise_in(&lower, &parts, detail));
                opening = noise.filter(|noise| matches!(noise, Noise::Plan | Noise::Task));
                if let Some(noise) = noise {
                    *self.noise.entry(noise).or_default() += 1;
                }
                if matches!(noise, None | Some(Noise::Change)) {
                    own.add(&lower);
                    self.terms.add(&lower);
                    self.is_anchored |= ANCHOR.is_match(clause);
                    self.structure.extend(parts);
                }
            }
        }
        own.detail()
    }

    pub fn has_lesson(&self) -> bool {
        self.has_detail() && !self.structure.is_empty() && self.score() >= PASS_MARK
    }

    pub fn has_detail(&self) -> bool {
        self.terms.detail() >= LEAST_DETAIL
    }

    /// The weights follow a logistic fit to the tuning set, rounded and evened out.
    fn score(&self) -> f64 {
        let structure: f64 = self.structure.iter().map(|part| weight(*part)).sum();
        let detail = self.terms.detail().min(FULL_DETAIL) / FULL_DETAIL;
        // Edits and open questions are rich in detail, which they must not pass on.
        let detailed_noise = [Noise::Change, Noise::Unresolved].iter().filter_map(|noise| self.noise.get(noise)).sum();
        let merit = structure.min(FULL_STRUCTURE) + 6.0 * detail + 2.0 * f64::from(self.is_anchored);
        // Length alone gathers detail and cues, so noise counts for more in a long text.
        let length = (self.clauses.len() as f64 / 2.0).clamp(2.5, 8.0);
        let noise = length * self.noise_share() + 4.0 * self.share(detailed_noise);
        merit - noise - 7.0 * self.all_terms.vagueness() - 2.5 * f64::from(self.is_headed_as_record)
    }

    pub fn noise_share(&self) -> f64 {
        self.share(self.noise.values().sum())
    }

    pub fn main_noise(&self) -> Option<Noise> {
        self.noise.iter().max_by_key(|(_, count)| **count).map(|(noise, _)| *noise)
    }

    fn share(&self, clauses: usize) -> f64 {
        clauses as f64 / self.clauses.len().max(1) as f64
    }
}

fn weight(part: Part) -> f64 {
    match part {
        Part::Choice | Part::Trouble => 1.0,
        Part::Cause | Part::Condition | Part::Advice => 1.5,
        Part::Behaviour => 2.5,
    }
}

/// A clause that explains something particular is no noise, however it is worded.
fn noise_in(clause: &str, parts: &BTreeSet<Part>, detail: f64) -> Option<Noise> {
    let (noise, _) = NOISE.iter().find(|(_, cue)| cue.is_match(clause))?;
    let is_telling = parts.contains(&Part::Trouble) || parts.contains(&Part::Cause);
    let explains = match noise {
        Noise::Task | Noise::Unresolved => false,
        Noise::Plan | Noise::Platitude => parts.len() >= 2 && detail >= 4.0,
        _ => (is_telling || parts.len() >= 2) && detail >= LEAST_DETAIL,
    };
    (!explains).then_some(*noise)
}
