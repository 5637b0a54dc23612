//! What a result gives the model: addresses, as fields or in running text, and secrets.

use std::collections::{BTreeMap, BTreeSet};

use super::address::Key;
use super::secrets::Masker;
use super::walk::{Leaf, leaves};
use super::{Address, Guards, Kind, Passage, SecretKinds, Sent, address};
use crate::crypto::secrets_in;
use crate::mcp::json;

/// Of each sort, in one result. One that is left out is only asked about.
const MAX_ADDRESSES: usize = 2000;
const MAX_IN_RECORD: usize = 50;

#[derive(Default)]
pub struct Given {
    /// Each is the whole value of a field.
    fields: BTreeSet<Address>,
    /// The mail addresses that are fields of each record in a list.
    records: BTreeMap<usize, BTreeSet<Address>>,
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
                let mut path = leaf.path.iter().map(|key| &**key);
                let (may_be_data, is_field) = match [path.next(), path.next(), path.next(), path.next()] {
                    // Python's SDK wraps a returned string so.
                    [Some("structuredContent"), Some("result"), None, _] => (true, true),
                    [Some("structuredContent"), ..] => (false, true),
                    // Base64, which a mask would only break.
                    [Some("content" | "contents"), Some("data" | "blob"), None, _] => return,
                    [Some("content" | "contents"), Some("uri"), None, _] => (false, true),
                    // Beside structured content, JSON in a block is a file's text, which anyone may have written.
                    [Some("content" | "contents"), Some("text"), None, _] if leaf.nested().is_some() => {
                        (*is_text_the_data.get_or_insert_with(|| !has_structure()), false)
                    }
                    _ => (false, false),
                };
                if wants_secrets {
                    masker.mask(leaf);
                }
                match (may_be_data && wants_addresses).then(|| leaf.nested()).flatten() {
                    _ if !wants_addresses => {}
                    Some(data) => leaves(data, |leaf| given.note(leaf, !is_error, guards)),
                    None => given.note(leaf, is_field && !is_error, guards),
                }
            });
        });
        (given.masked, given.secrets) = masker.finish();
        given
    }

    /// Its fields that are no echo of the call. A read that searches by a mail address finds records that have other
    /// people in them too, which it could not have made of its arguments.
    pub(super) fn vouching(&self, sent: &Sent, is_read: bool) -> Vec<&Address> {
        let stored = self
            .records
            .values()
            .filter(|record| is_read && !sent.has_known_mail && record.iter().any(|address| !sent.has(address)));
        let found = BTreeSet::from_iter(stored.flatten());
        self.fields.iter().filter(|address| !sent.has(address) || found.contains(address)).collect()
    }

    fn note(&mut self, leaf: &Leaf<'_, '_>, is_field: bool, guards: &Guards<'_>) {
        let is_in_prose = || {
            let around = leaf.path.iter().rev().nth(usize::from(!leaf.is_key)).filter(|_| Key(leaf.key()).is_wrapper());
            around.is_some_and(|key| key != "structuredContent" && Key(key).holds_prose())
        };
        // Each decoding gives another text, with its secrets in other places.
        let mut secrets = BTreeMap::new();
        address::find(&leaf.text, leaf.key(), &mut |found| {
            let is_whole = || is_field && found.is_whole() && !is_in_prose();
            if let Some(record) = leaf
                .record
                .filter(|_| found.address.kind == Kind::Mail && self.records.len() < MAX_ADDRESSES && is_whole())
            {
                let own = self.records.entry(record).or_default();
                own.extend((own.len() < MAX_IN_RECORD).then(|| found.address.clone()));
            }
            if guards.all_know(&found.address) {
                return;
            }
            if self.fields.len() < MAX_ADDRESSES && is_whole() {
                self.fields.insert(found.address);
            } else if self.passages.len() < MAX_ADDRESSES && !self.passages.contains_key(&found.address) {
                let secrets = secrets
                    .entry((found.text.as_ptr(), found.text.len()))
                    .or_insert_with(|| secrets_in(found.text, leaf.key()));
                self.passages.insert(found.address, Passage::around(found.text, found.range, secrets));
            }
        });
    }
}
