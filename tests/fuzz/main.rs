//! Puts every seed through its target's checks. `engine.rs` runs the same checks under libFuzzer.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is how a test fails")]

mod envelope;
mod markdown;
mod redirect;

use std::path::Path;

fn replay(target: &str, check: fn(&str)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/seeds").join(target);
    let seeds = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|seed| seed.unwrap().path()));
    assert!(!seeds.is_empty());
    for seed in seeds {
        let text = String::from_iter(std::fs::read(&seed).unwrap().utf8_chunks().map(|chunk| chunk.valid()));
        assert!(std::panic::catch_unwind(|| check(&text)).is_ok(), "{} failed", seed.display());
    }
}

#[test]
fn the_seeds_of_envelope_pass() {
    replay("envelope", envelope::check);
}

#[test]
fn the_seeds_of_markdown_pass() {
    replay("markdown", markdown::check);
}

#[test]
fn the_seeds_of_redirect_pass() {
    replay("redirect", redirect::check);
}
