//! Ranking texts by keywords and by meaning, for notes and for tools.

mod alphabet;
mod embedding;
mod encoder;
mod keywords;
mod language;
pub mod openai;
mod script;
pub mod terms;
mod vector;

pub use alphabet::Alphabet;
pub use embedding::Embedder;
pub use encoder::{Encoder, PASSAGE, PASSAGES_AT_ONCE};
pub use keywords::{Corpus, Keywords, QueryTerm, Scored};
pub use language::Language;
pub use vector::Vector;

/// The cosine below which likeness adds nothing to a score, since every text is a little like every other.
pub fn cosine_floor(threshold: f32) -> f32 {
    (2.0 * threshold - 1.0).max(threshold / 2.0)
}

/// The searches that ran, as a reply names them.
pub fn kinds(has_meaning: bool) -> Vec<&'static str> {
    ["keyword"].into_iter().chain(has_meaning.then_some("semantic")).collect()
}
