//! What feeds a target's `check`: libFuzzer, or without it the files that are named as arguments.

#[cfg(feature = "engine")]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| feed(bytes));

#[cfg(not(feature = "engine"))]
pub fn main() {
    let files = Vec::from_iter(std::env::args().skip(1));
    assert!(!files.is_empty(), "name the inputs to replay");
    for file in &files {
        let bytes = std::fs::read(file).unwrap();
        assert!(std::panic::catch_unwind(|| feed(&bytes)).is_ok(), "{file} failed");
    }
    println!("{}: {} inputs passed", env!("CARGO_BIN_NAME"), files.len());
}

/// The parsers are given only UTF-8. Other bytes are left out, so that they do not waste the run.
fn feed(bytes: &[u8]) {
    crate::check(&String::from_iter(bytes.utf8_chunks().map(|chunk| chunk.valid())));
}
