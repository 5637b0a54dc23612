//! Feeds libFuzzer's inputs to the target that `FUZZ_TARGET` names.

#![no_main]

mod envelope;
mod markdown;
mod redirect;

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&str)> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("envelope") => envelope::check,
    Ok("markdown") => markdown::check,
    Ok("redirect") => redirect::check,
    _ => panic!("FUZZ_TARGET must be envelope, markdown or redirect"),
});

// The parsers are given only UTF-8. Other bytes are left out, so that they do not waste the run.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(&String::from_iter(bytes.utf8_chunks().map(|chunk| chunk.valid()))));
