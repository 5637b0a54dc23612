//! What a call's arguments would send, and where to.

use std::collections::BTreeSet;

use super::walk::leaves;
use super::{Address, Guards, Kind, SecretKinds, address};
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
    /// What else an echo of its arguments could look like, as `main.rs` does in a field called `host`.
    pub(super) lookalikes: BTreeSet<Address>,
    pub(super) has_known_mail: bool,
    pub has_too_many: bool,
    pub secrets: SecretKinds,
}

impl Sent {
    pub fn of(arguments: &str, guards: &Guards<'_>) -> Sent {
        let mut sent = Sent::default();
        json::without_stalling(arguments, || sent.read(arguments, guards, 0));
        sent.lookalikes.extend(sent.addresses.iter().filter_map(Address::domain));
        sent.lookalikes.retain(|address| !guards.all_know(address));
        sent
    }

    pub(super) fn has(&self, address: &Address) -> bool {
        self.has_too_many || self.addresses.contains(address) || self.lookalikes.contains(address)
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
                if self.lookalikes.len() < MAX_ADDRESSES {
                    self.lookalikes.extend(Address::possible(&leaf.text));
                }
                address::find(&leaf.text, leaf.key(), &mut |found| match found.address {
                    address if self.addresses.contains(&address) => {}
                    address if guards.all_know(&address) => {
                        self.has_known_mail |= address.kind == Kind::Mail;
                    }
                    _ if self.addresses.len() == MAX_ADDRESSES => self.has_too_many = true,
                    address => _ = self.addresses.insert(address),
                });
            }
        });
    }
}
