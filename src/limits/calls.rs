//! Bounds the calls in flight, for each person and in all.
//!
//! Calls pile up at an upstream that hangs. So that they cannot take every slot, each upstream is
//! owed a few, which it gets even when a limit has been reached. So is each person, of the server's.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::config::Limits;

pub struct CallSlots {
    per_person: Limit,
    total: Limit,
    owed_to_each_person: u32,
    taken: Mutex<Taken>,
}

struct Limit {
    max: u32,
    owed_to_each_upstream: u32,
}

#[derive(Default)]
struct Taken {
    by_person: HashMap<String, Counts>,
    all: Counts,
}

#[derive(Default)]
struct Counts {
    total: u32,
    by_upstream: HashMap<String, u32>,
}

/// Which limit was reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Full {
    Person,
    Server,
}

/// Given back when dropped.
pub struct CallSlot<'a> {
    slots: &'a CallSlots,
    person: &'a str,
    upstream: String,
}

impl CallSlots {
    pub fn new(limits: &Limits) -> CallSlots {
        let limit = |max: u32, part: u32| Limit { max, owed_to_each_upstream: max.div_ceil(part) };
        CallSlots {
            per_person: limit(limits.calls_in_flight, 8),
            total: limit(limits.total_calls_in_flight, 64),
            owed_to_each_person: limits.total_calls_in_flight / 512,
            taken: Mutex::default(),
        }
    }

    /// `upstream` must not be a caller's own text, since each name is owed slots.
    pub fn take<'a>(&'a self, person: &'a str, upstream: &str) -> Result<CallSlot<'a>, Full> {
        let Taken { by_person, all } = &mut *self.taken.lock();
        update(by_person, person, |own| {
            // One who is over their own limit is told so, whatever the others do.
            own.admits(&self.per_person, upstream).then_some(()).ok_or(Full::Person)?;
            (all.admits(&self.total, upstream) || own.total < self.owed_to_each_person)
                .then_some(())
                .ok_or(Full::Server)?;
            [own, all].into_iter().for_each(|counts| counts.add(upstream, 1));
            Ok(CallSlot { slots: self, person, upstream: upstream.into() })
        })
    }
}

impl Counts {
    fn admits(&self, limit: &Limit, upstream: &str) -> bool {
        self.total < limit.max || self.by_upstream.get(upstream).copied().unwrap_or(0) < limit.owed_to_each_upstream
    }

    fn add(&mut self, upstream: &str, change: i32) {
        self.total = self.total.saturating_add_signed(change);
        update(&mut self.by_upstream, upstream, |count| *count = count.saturating_add_signed(change));
    }
}

/// `HashMap::entry` would copy the key for each call.
fn update<T: Default, R>(map: &mut HashMap<String, T>, key: &str, change: impl FnOnce(&mut T) -> R) -> R {
    match map.get_mut(key) {
        Some(value) => change(value),
        None => change(map.entry(key.to_owned()).or_default()),
    }
}

impl Drop for CallSlot<'_> {
    fn drop(&mut self) {
        let Taken { by_person, all } = &mut *self.slots.taken.lock();
        by_person.get_mut(self.person).into_iter().chain([all]).for_each(|counts| counts.add(&self.upstream, -1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_server_keeps_slots_for_a_quiet_person_and_a_quiet_upstream() {
        let slots = CallSlots::new(&Limits { calls_in_flight: 4096, ..Limits::default() });
        let fill = |person, upstream| Vec::from_iter(std::iter::from_fn(|| slots.take(person, upstream).ok()));
        let taken = [fill("ann", "hung"), fill("ann", "busy"), fill("bob", "busy")];
        assert_eq!(taken.each_ref().map(Vec::len), [2048, 32, 4]);
    }
}
