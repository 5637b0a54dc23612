//! What a call's arguments would send, and where to.

use std::collections::BTreeSet;

use super::walk::leaves;
use super::{Address, Guards, SecretKinds, address};
use crate::crypto::secrets_in;
use crate::mcp::json;

/// Each is looked up in the database.
const MAX_ADDRESSES: usize = 1000;
/// Of JSON within a string, which a server may parse in its turn.
const MAX_NESTING: usize = 2;

#[derive(Default)]
pub struct Sent {
    /// Without those that the roles know.
    pub addresses: BTreeSet<Address>,
    pub has_too_many: bool,
    pub secrets: SecretKinds,
}

impl Sent {
    pub fn of(arguments: &str, guards: &Guards<'_>) -> Sent {
        let mut sent = Sent::default();
        json::without_stalling(arguments, || sent.read(arguments, guards, 0));
        sent
    }

    fn read(&mut self, json: &str, guards: &Guards<'_>, nesting: usize) {
        let (wants_addresses, wants_secrets) = (guards.has_destinations(), guards.secrets().is_some());
        leaves(json, |leaf| {
            if let Some(nested) = leaf.nested().filter(|_| nesting < MAX_NESTING) {
                return self.read(nested, guards, nesting + 1);
            }
            if wants_secrets {
                self.secrets.extend(secrets_in(&leaf.text, leaf.key()).iter().map(|secret| secret.kind.into()));
            }
            if wants_addresses {
                address::find(&leaf.text, leaf.key(), &mut |found| match found.address {
                    address if guards.all_know(&address) || self.addresses.contains(&address) => {}
                    _ if self.addresses.len() == MAX_ADDRESSES => self.has_too_many = true,
                    address => _ = self.addresses.insert(address),
                });
            }
        });
    }
}
