//! Takes secrets out of JSON text, and leaves every other byte as it is.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::OnSecret;
use super::walk::{Leaf, leaves};
use crate::crypto::{MASK, secrets_in};
use crate::mcp::json;

/// Such as `GitHub token`. Never a value.
pub type SecretKinds = BTreeSet<String>;

pub(super) struct Masker<'a> {
    json: &'a str,
    /// All of `json` before `copied`.
    masked: String,
    copied: usize,
    kinds: SecretKinds,
    /// The string before this one, if it was the `name` of a pair such as a header.
    name: Option<String>,
}

/// For what an upstream sends the client while its call runs. It passes everything until it is switched on.
#[derive(Default)]
pub struct Screen {
    mode: OnceLock<OnSecret>,
    found: Mutex<SecretKinds>,
}

impl<'a> Masker<'a> {
    pub fn new(json: &'a str) -> Masker<'a> {
        Masker { json, masked: String::new(), copied: 0, kinds: SecretKinds::new(), name: None }
    }

    /// The leaves of its JSON are given in order.
    pub fn mask(&mut self, leaf: &Leaf<'a, '_>) {
        if !leaf.raw.starts_with('"') {
            return;
        }
        let mut place = Place { written: leaf.raw.as_ptr().addr() - self.json.as_ptr().addr() + 1, read: 0 };
        let name = if leaf.is_key { None } else { self.name.take() };
        let key = name.as_deref().filter(|_| leaf.key().eq_ignore_ascii_case("value")).unwrap_or(leaf.key());
        if ["name", "key"].iter().any(|own| leaf.key().eq_ignore_ascii_case(own)) && leaf.text.len() <= 64 {
            self.name = Some(leaf.text.to_string());
        }
        for secret in secrets_in(&leaf.text, key) {
            self.masked.extend([&self.json[self.copied..place.advance(self.json, secret.range.start)], MASK]);
            self.copied = place.advance(self.json, secret.range.end);
            self.kinds.insert(secret.kind.into());
        }
    }

    /// The masked text, if there was any secret.
    pub fn finish(self) -> (Option<String>, SecretKinds) {
        ((!self.kinds.is_empty()).then(|| self.masked + &self.json[self.copied..]), self.kinds)
    }
}

/// One place in a JSON string: in the text as it is written, and in what that stands for.
struct Place {
    written: usize,
    read: usize,
}

impl Place {
    fn advance(&mut self, json: &str, to: usize) -> usize {
        let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
        while self.read < to {
            let (written, read) = match json.as_bytes().get(self.written..self.written + 2) {
                Some(b"\\u") => match unit(self.written) {
                    Some(0xd800..0xdc00) if matches!(unit(self.written + 6), Some(0xdc00..0xe000)) => (12, 4),
                    Some(..0x80) => (6, 1),
                    Some(..0x800) => (6, 2),
                    _ => (6, 3),
                },
                Some([b'\\', _]) => (2, 1),
                _ => (1, 1),
            };
            (self.written, self.read) = (self.written + written, self.read + read);
        }
        self.written
    }
}

impl Screen {
    pub fn switch_on(&self, mode: OnSecret) {
        let _ = self.mode.set(mode);
    }

    /// What to send in place of `json`, if that differs.
    pub fn masked(&self, json: impl FnOnce() -> String) -> Option<String> {
        let (mode, json) = (self.mode.get()?, json());
        let mut masker = Masker::new(&json);
        json::without_stalling(&json, || leaves(&json, |leaf| masker.mask(leaf)));
        let (masked, mut kinds) = masker.finish();
        self.found.lock().append(&mut kinds);
        masked.filter(|_| *mode > OnSecret::Watch)
    }

    pub fn take_found(&self) -> SecretKinds {
        std::mem::take(&mut self.found.lock())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn only_the_secret_changes_however_its_neighbours_are_escaped(
            parts in prop::collection::vec(r#"( |é|😀|\\n|\\"|\\\\|\\u00e9|\\u4e16|\\ud83d|\\ude00|\\u0020){0,8}"#, 3),
        ) {
            let with = |secret: &str| format!(r#"{{ "a" :[1.50,"{}"]}}"#, parts.join(&format!(" {secret} ")));
            let screen = Screen::default();
            screen.switch_on(OnSecret::Mask);
            let json = with(&format!(r"\u0067hp_{}", "a1".repeat(18)));
            prop_assert_eq!(screen.masked(|| json), Some(with(MASK)));
        }
    }
}
