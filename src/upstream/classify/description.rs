//! Reads what a description says the tool does, and what it promises not to do.

use super::evidence::{Evidence, Weight};
use super::lexicon::{Sense, any_in, is_in, sense};
use super::words;
use crate::policy::Class;

const NEGATIONS: &str = "not never no nor without cannot neither instead except unlike nothing";
const STATEMENTS: &str = "alter delete drop insert truncate update";
const REFUSALS: &str = "blocked disallowed forbidden prohibited refused rejected unsupported";
/// After one of these, verbs belong to something else: "lists jobs that create and delete files".
const SUBCLAUSES: &str = "that which who whether how what when before after can to";
/// A word before one of these is a verb.
const OBJECTS: &str = "a an the it them all any its their each every this these those one";
/// What may stand before a sentence's verb.
const OPENERS: &str = "
    this it tool also will then permanently irreversibly automatically immediately warning note
    caution :";
/// Verbs that tell how a tool treats its arguments.
const ABOUT_INPUT: &str = "accepts allows applies confirms enables ignores skips";
/// Verbs that read in prose, but say nothing in a name.
const GIVES: &str = "return provide give";
/// A promise to only read is about the tool when it stands beside one of these, and not when it
/// is about a field, a file or a token.
const CALLS: &str = "
    access call command commands cypher it lookup operation operations queries query request search
    select sql statement statements this tool transaction";

pub struct Description {
    sentences: Vec<Vec<String>>,
}

impl Description {
    pub fn new(text: &str) -> Self {
        Self { sentences: words::of_prose(text) }
    }

    /// The verb that opens the description, after any label or "use this tool to".
    pub fn lead(&self) -> Option<(&str, Sense)> {
        let mut previous: Option<&str> = None;
        for word in affirmed(self.sentences.first()?).iter().take(8) {
            let may_be_verb =
                previous.is_none_or(|previous| is_in(previous, ": to for tool this will") || previous.ends_with("ly"));
            match inflected(word) {
                Some(Sense::Thing) if previous.is_none() => return Some((word, Sense::Thing)),
                // Elsewhere a read word may be the object of a verb that we do not know.
                Some(sense @ (Sense::Get | Sense::Look)) if may_be_verb => {
                    return Some((word, sense));
                }
                Some(sense) if sense.is_change_verb() => return Some((word, sense)),
                _ if is_in(word, "the a an of") => break,
                _ => previous = Some(word),
            }
        }
        None
    }

    /// Changes named beside the lead: "reads a message and deletes it".
    pub fn other_changes(&self) -> Vec<Evidence> {
        let mut found = Vec::new();
        for (number, sentence) in self.sentences.iter().enumerate() {
            let sentence = affirmed(sentence);
            let opening = sentence.iter().position(|word| !is_in(word, OPENERS));
            let Some((verb, rest)) = opening.and_then(|at| sentence.get(at..)?.split_first()) else {
                continue;
            };
            // A later imperative is advice to the caller: "Add a filter to narrow it".
            let is_statement = verb.ends_with('s') || opening.is_some_and(|at| at > 1);
            if number > 0 && is_statement && starts_with_object(rest) && !is_in(verb, ABOUT_INPUT) {
                found.extend(change(verb, Weight::Weak));
            }
            if number == 0 || is_statement && inflected(verb).is_some_and(Sense::is_verb) {
                found.extend(joined_changes(rest));
            }
        }
        found
    }

    /// Whether it promises to change nothing.
    pub fn says_read_only(&self) -> bool {
        self.sentences.iter().any(|sentence| {
            let said = affirmed(sentence);
            let denied = sentence.get(said.len()..).unwrap_or_default();
            // "Not available in read-only mode" and "set read_only to be safe" promise nothing.
            let conditional = any_in(said, "if unless when default optionally disabled");
            let only_select = said.windows(2).any(|pair| {
                matches!(pair, [a, b] if a == "only" && b == "select" || a == "select" && is_in(b, "only query queries"))
            });
            let denies_change = denied.iter().take(3).any(|word| {
                is_in(word, "modify modifying mutate sideeffects")
            }) && any_in(denied, "any anything data state sideeffects") && !any_in(denied, "other existing original");
            let lists_changes = any_in(said, "insert update delete drop write writes ddl dml")
                && !denies(sentence);
            !conditional && !lists_changes && (promises(said) || only_select || denies_change)
        })
    }

    /// Whether it warns of a loss that cannot be taken back.
    pub fn warns(&self) -> bool {
        self.sentences.iter().any(|sentence| {
            any_in(affirmed(sentence), "irreversible irreversibly permanently")
                || any_in(sentence, "undone") && any_in(sentence, "cannot not")
        })
    }

    /// Whether it offers statements beyond queries: "any SQL", or "including INSERT and DELETE".
    pub fn offers_any_statement(&self) -> bool {
        self.sentences.iter().any(|sentence| {
            let unlimited = affirmed(sentence)
                .windows(2)
                .any(|pair| matches!(pair, [a, b] if is_in(a, "any arbitrary") && is_in(b, "sql statement")));
            let changes = sentence.iter().filter(|word| is_in(word, STATEMENTS));
            unlimited || changes.count() > 1 && !denies(sentence)
        })
    }

    /// Whether the first sentence uses any of these words.
    pub fn opens_with_any(&self, list: &str) -> bool {
        self.sentences.first().is_some_and(|sentence| any_in(sentence, list))
    }
}

fn denies(sentence: &[String]) -> bool {
    any_in(sentence, REFUSALS) || any_in(sentence, NEGATIONS)
}

/// The part of a sentence before its first negation.
fn affirmed(sentence: &[String]) -> &[String] {
    let refuses = |pair: &[String]| {
        matches!(pair, [is, verdict] if is_in(is, "is are be")
            && (is_in(verdict, REFUSALS) || verdict == "not"))
    };
    // "DROP and DELETE are rejected" denies its subject, which opens like a command.
    let opens_with_change = sentence.first().is_some_and(|word| is_in(word, STATEMENTS));
    let has_object = sentence.get(1..).is_some_and(starts_with_object);
    if opens_with_change && !has_object && sentence.windows(2).any(refuses) {
        return &[];
    }
    sentence.split(|word| is_in(word, NEGATIONS)).next().unwrap_or_default()
}

/// Whether "read-only" is said of the tool or of what it runs.
fn promises(sentence: &[String]) -> bool {
    let Some(at) = sentence.iter().position(|word| word == "readonly") else {
        return false;
    };
    match sentence.split_at_checked(at) {
        Some(([], _)) => sentence.len() == 1 || any_in(sentence, CALLS) || any_in(sentence, ": ,"),
        Some(([.., subject, is], _)) if is_in(is, "is are") => is_in(subject, CALLS),
        Some((_, rest)) => rest.iter().take(3).any(|word| is_in(word, CALLS)),
        None => false,
    }
}

/// Verbs of change that a conjunction ties to the sentence's own verb.
fn joined_changes(mut rest: &[String]) -> Vec<Evidence> {
    let mut found = Vec::new();
    // True while the sentence is still a row of verbs: "list, create or close a tab".
    let mut in_row = true;
    let mut joined = false;
    let mut in_subclause = false;
    while let Some((word, after)) = rest.split_first() {
        in_subclause |= is_in(word, SUBCLAUSES);
        if is_in(word, ", and or then") {
            joined = true;
        } else if !is_in(word, "also optionally permanently automatically") {
            in_row &= joined;
            // Only a pronoun leads back out: "finds files that match and deletes them".
            let has_object = match after.first() {
                Some(next) if in_subclause => is_in(next, "it them"),
                _ => starts_with_object(after),
            };
            if joined && (in_row || has_object) {
                found.extend(change(word, Weight::Clear));
            }
            joined = false;
        }
        rest = after;
    }
    found
}

fn starts_with_object(words: &[String]) -> bool {
    words.first().is_some_and(|word| is_in(word, OBJECTS))
}

fn change(word: &str, most: Weight) -> Option<Evidence> {
    let sense = inflected(word).filter(|sense| sense.is_change_verb())?;
    (!matches!(sense, Sense::Produce | Sense::Run)).then(|| says(word, sense).at_most(most))
}

pub fn says(word: &str, sense: Sense) -> Evidence {
    // Prose is looser than a name: "Create a chart" often stores nothing.
    let weight = match sense.class() {
        Class::Destructive => sense.weight(),
        Class::Read | Class::Write => Weight::Weak,
    };
    Evidence::new(sense.class(), weight, format!("its description says `{word}`"))
}

/// The sense of a word in prose, where verbs end in -s or -ing. Past participles only describe.
fn inflected(word: &str) -> Option<Sense> {
    let plain = |stem: &str| is_in(stem, GIVES).then_some(Sense::Get).or_else(|| sense(stem));
    let endings = [("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ing", ""), ("ing", "e")];
    endings.into_iter().find_map(|(ending, base)| plain(&[word.strip_suffix(ending)?, base].concat()))
}
