//! Finds the rules whose pattern matches a tool, without trying each.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use wildmatch::WildMatch;

pub struct RuleIndex {
    patterns: Vec<WildMatch>,
    /// The longest run of plain characters in each pattern. A name that matches must hold it.
    literals: Option<AhoCorasick>,
}

impl RuleIndex {
    pub fn new(patterns: &[&str]) -> RuleIndex {
        let literals =
            patterns.iter().map(|pattern| pattern.split(['*', '?']).max_by_key(|run| run.len()).unwrap_or_default());
        let literals = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(literals).ok();
        RuleIndex { patterns: patterns.iter().copied().map(WildMatch::new).collect(), literals }
    }

    /// Their indexes, in order.
    pub fn matching(&self, tool: &str) -> Vec<usize> {
        let mut found = match &self.literals {
            Some(literals) => {
                Vec::from_iter(literals.find_overlapping_iter(tool).map(|found| found.pattern().as_usize()))
            }
            None => Vec::from_iter(0..self.patterns.len()),
        };
        found.sort_unstable();
        found.dedup();
        found.retain(|index| self.patterns[*index].matches(tool));
        found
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
        fn it_finds_what_trying_each_finds(patterns in prop::collection::vec("[ab_*?]{1,5}", 0..12), tool in "[ab_]{1,6}") {
            let patterns = Vec::from_iter(patterns.iter().map(String::as_str));
            let tried = (0..patterns.len()).filter(|index| WildMatch::new(patterns[*index]).matches(&tool));
            prop_assert_eq!(RuleIndex::new(&patterns).matching(&tool), Vec::from_iter(tried));
        }
    }
}
