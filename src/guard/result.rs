//! What a result gives the model: addresses, as fields or in running text, and secrets.

use std::collections::{BTreeMap, BTreeSet};

use super::secrets::Masker;
use super::walk::{Leaf, leaves};
use super::{Address, Guards, Passage, SecretKinds, address};
use crate::mcp::json;

/// Of each sort, in one result. One that is left out is only asked about.
const MAX_ADDRESSES: usize = 2000;

#[derive(Default)]
pub struct Given {
    /// Each is the whole value of a field.
    pub(super) fields: BTreeSet<Address>,
    /// Where each of the others first stands.
    pub(super) passages: BTreeMap<Address, Passage>,
    pub secrets: SecretKinds,
    /// The result without them.
    pub masked: Option<String>,
}

impl Given {
    /// Nothing in an error vouches, since errors quote what they refuse.
    pub fn of(result: &str, is_error: bool, guards: &Guards<'_>) -> Given {
        let (mut given, mut masker) = (Given::default(), Masker::new(result));
        let (wants_addresses, wants_secrets) = (guards.has_destinations(), guards.secrets().is_some());
        let is_structured = |[key, value]: [std::ops::Range<usize>; 2]| {
            &result[key] == "\"structuredContent\"" && &result[value] != "null"
        };
        let has_structure = || json::members(result).is_some_and(|mut members| members.any(is_structured));
        let mut is_text_the_data = None;
        json::without_stalling(result, || {
            leaves(result, |leaf| {
                if wants_secrets {
                    masker.mask(leaf);
                }
                let mut path = leaf.path.iter().map(|key| &**key);
                let (may_be_data, is_field) = match [path.next(), path.next(), path.next(), path.next()] {
                    _ if !wants_addresses => return,
                    // Python's SDK wraps a returned string so.
                    [Some("structuredContent"), Some("result"), None, _] => (true, true),
                    [Some("structuredContent"), ..] => (false, true),
                    [Some("content" | "contents"), Some("data" | "blob"), None, _] => return,
                    [Some("content" | "contents"), Some("uri"), None, _] => (false, true),
                    // Beside structured content, JSON in a block is a file's text, which anyone may have written.
                    [Some("content" | "contents"), Some("text"), None, _] if leaf.nested().is_some() => {
                        (*is_text_the_data.get_or_insert_with(|| !has_structure()), false)
                    }
                    _ => (false, false),
                };
                match may_be_data.then(|| leaf.nested()).flatten() {
                    Some(data) => leaves(data, |leaf| given.note(leaf, !is_error, guards)),
                    None => given.note(leaf, is_field && !is_error, guards),
                }
            });
        });
        (given.masked, given.secrets) = masker.finish();
        given
    }

    fn note(&mut self, leaf: &Leaf<'_, '_>, is_field: bool, guards: &Guards<'_>) {
        address::find(&leaf.text, leaf.key(), &mut |found| {
            if guards.all_know(&found.address) {
                return;
            }
            if is_field && self.fields.len() < MAX_ADDRESSES && found.is_whole() {
                self.fields.insert(found.address);
            } else if self.passages.len() < MAX_ADDRESSES {
                self.passages.entry(found.address).or_insert_with(|| Passage::around(found.text, found.range));
            }
        });
    }
}
