//! What the guards have found in one call's arguments. An approval stores it, sealed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Address, SecretKinds};
use crate::crypto::{MASK, Secret, masked};
use crate::util::clock::Time;

/// A page, a message or a record names at most so many of a call's destinations.
pub const SHOWN: usize = 20;
/// On each side of an address, in bytes.
const AROUND: usize = 240;
/// Read past that, so that a secret which spans the cut is still recognised.
const LOOKAHEAD: usize = 160;

#[derive(Default, Deserialize, Serialize)]
pub struct Findings {
    pub destinations: Vec<Unvouched>,
    /// It has more addresses than are looked up.
    pub has_too_many: bool,
    pub secrets: SecretKinds,
}

#[derive(Deserialize, Serialize)]
pub struct Unvouched {
    pub address: Address,
    pub first_seen: Option<Sighting>,
    /// The caller has had it remembered, and no reviewer has.
    pub is_self_approved: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Sighting {
    pub tool: String,
    pub time: i64,
    pub passage: Passage,
}

#[derive(Deserialize, Serialize)]
pub struct Passage {
    pub before: String,
    pub address: String,
    pub after: String,
}

impl Findings {
    pub fn shown(&self) -> &[Unvouched] {
        &self.destinations[..self.destinations.len().min(SHOWN)]
    }
}

impl Sighting {
    pub fn time(&self) -> Time {
        Time(self.time)
    }
}

impl Passage {
    /// `secrets` are those of the whole text, since a part of one cannot be recognised.
    pub(super) fn around(text: &str, Range { start, end }: Range<usize>, secrets: &[Secret]) -> Passage {
        let end = end.min(text.floor_char_boundary(start + AROUND));
        let part = |Range { start: mut from, end }: Range<usize>| {
            let mut part = String::new();
            let within = secrets[secrets.partition_point(|secret| secret.range.end <= from)..].iter();
            for Secret { range, .. } in within.take_while(|secret| secret.range.start < end) {
                part.extend([&text[from..range.start.max(from)], MASK]);
                from = range.end.min(end);
            }
            part + &text[from..end]
        };
        Passage {
            before: part(start - last(&text[..start], AROUND + LOOKAHEAD).len()..start),
            address: part(start..end),
            after: part(end..end + first(&text[end..], AROUND + LOOKAHEAD).len()),
        }
    }

    /// As it is kept, without even what only may be a secret: a reviewer reads it.
    pub(super) fn without_secrets(&self) -> Passage {
        let [before, address, after] = [&self.before, &self.address, &self.after].map(|part| masked(part).0);
        let mark = |part: &str| if part.len() > AROUND { "…" } else { "" };
        Passage {
            before: [mark(&before), last(&before, AROUND)].concat(),
            address: address.into(),
            after: [first(&after, AROUND), mark(&after)].concat(),
        }
    }
}

fn first(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
