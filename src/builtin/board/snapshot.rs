//! One version of a board in memory. Of a large card it holds only the start, and reads the rest when asked.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::address::number;
use super::model::folded;
use super::rows::{Permit, Rows, batch_len};
use super::size::{Brief, Budget};
use super::{Board, Card, blocking};
use crate::{crypto, db};

/// A board's cards share this much memory, and each gets from the least to the most below.
const MEMORY: usize = 64 << 20;
const LEAST_FOR_A_CARD: usize = 512;
const MAX_FOR_A_CARD: usize = 128 << 10;
/// What even an empty card takes.
const OVERHEAD: usize = 400;

/// Every card's id, column, times and what its freshness depends on are whole. For the rest, use [`Snapshot::read`]
/// or [`Snapshot::briefs`].
pub struct Snapshot {
    board: Board,
    /// By the card's place.
    partial: HashMap<usize, Partial>,
    /// `None` for a file, whose cards are all whole.
    rows: Option<Rows>,
}

struct Partial {
    whole_size: usize,
    /// Whether it lacks more than its body.
    is_cut: bool,
    title_key: [u8; 32],
}

/// Goes through whole cards. One that was deleted since the snapshot is left out.
pub struct Reader {
    snapshot: Arc<Snapshot>,
    places: VecDeque<usize>,
}

/// Drop it before waiting for another.
pub struct Batch {
    snapshot: Arc<Snapshot>,
    places: Vec<usize>,
    stored: HashMap<String, Card>,
    _permit: Permit,
}

impl std::ops::Deref for Snapshot {
    type Target = Board;

    fn deref(&self) -> &Board {
        &self.board
    }
}

impl From<Board> for Snapshot {
    fn from(board: Board) -> Snapshot {
        Snapshot { board, partial: HashMap::new(), rows: None }
    }
}

impl Snapshot {
    /// `empty` gains its cards. One that changes meanwhile may be newer than its version, and then the next reader
    /// finds another version and loads it all again.
    pub(super) async fn load(empty: Board, rows: Rows) -> db::Result<Snapshot> {
        let sizes = rows.sizes().await?;
        let limit = (MEMORY / sizes.len().max(1)).clamp(LEAST_FOR_A_CARD, MAX_FOR_A_CARD);
        let (mut snapshot, mut rest) = (Snapshot::from(empty), &sizes[..]);
        while !rest.is_empty() {
            let (wanted, later) = rest.split_at(batch_len(rest.iter().map(|(_, size)| *size)));
            let (cards, permit) = rows.read(wanted).await?;
            let add = move || {
                let kept = snapshot.freshness_properties();
                cards.into_iter().for_each(|card| snapshot.add(card, limit, &kept));
                drop(permit);
                snapshot
            };
            (snapshot, rest) = (blocking(add).await?, later);
        }
        Ok(Snapshot { rows: Some(rows), ..snapshot })
    }

    fn add(&mut self, whole: Card, limit: usize, kept: &[String]) {
        let weight = whole.weight();
        if weight <= limit {
            return self.board.cards.push(whole);
        }
        // Many small values weigh far more in memory than in JSON.
        let bytes = limit * whole.listed_size(str::len) / (weight - whole.body.len()).max(1);
        let Brief { mut card, is_cut } = whole.brief(bytes.max(LEAST_FOR_A_CARD / 2));
        card.values.extend(kept.iter().filter_map(|name| Some((name.clone(), whole.values.get(name)?.clone()))));
        let partial = Partial { whole_size: whole.raw_size(), is_cut, title_key: title_key(&whole) };
        self.partial.insert(self.board.cards.len(), partial);
        self.board.cards.push(card);
    }

    /// About what it takes in memory.
    pub(super) fn weight(&self) -> usize {
        self.schema.size() + self.cards.iter().map(|card| OVERHEAD + card.weight()).sum::<usize>()
    }

    /// Whether the card lacks some of its title or values.
    pub(super) fn is_cut(&self, place: usize) -> bool {
        self.partial.get(&place).is_some_and(|partial| partial.is_cut)
    }

    /// The same for two cards whose whole titles match.
    pub(super) fn title_key(&self, place: usize) -> [u8; 32] {
        self.partial.get(&place).map_or_else(|| title_key(&self.cards[place]), |partial| partial.title_key)
    }

    pub fn places(&self, is_wanted: impl Fn(&Card) -> bool) -> Vec<usize> {
        (0..self.cards.len()).filter(|place| is_wanted(&self.cards[*place])).collect()
    }

    pub fn read(self: &Arc<Snapshot>, places: Vec<usize>) -> Reader {
        Reader { snapshot: self.clone(), places: places.into() }
    }

    /// The cards by place, each cut only as far as `budget` needs.
    pub async fn briefs(
        self: &Arc<Snapshot>,
        places: &[usize],
        budget: &mut Budget,
    ) -> db::Result<HashMap<usize, Brief>> {
        let (mut order, mut briefs, mut unread) = (places.to_vec(), HashMap::new(), Vec::new());
        order.sort_by_cached_key(|place| match self.partial.get(place) {
            Some(partial) if partial.is_cut => partial.whole_size,
            _ => self.cards[*place].listed_size(str::len),
        });
        let mut add = |place: usize, card: &Card, was_cut: bool, budget: &mut Budget| {
            let Brief { card, is_cut } = card.brief(budget.share());
            budget.spend(card.size());
            briefs.insert(place, Brief { card, is_cut: is_cut || was_cut });
        };
        for place in order {
            let (card, was_cut) = (&self.cards[place], self.is_cut(place));
            match was_cut && budget.share() > card.raw_size() {
                true => unread.push(place),
                false => add(place, card, was_cut, budget),
            }
        }
        let mut reader = self.read(unread);
        while let Some(batch) = reader.next().await? {
            batch.cards().for_each(|(place, card)| add(place, card, false, budget));
        }
        Ok(briefs)
    }
}

fn title_key(card: &Card) -> [u8; 32] {
    crypto::sha256(folded(&card.title))
}

impl Reader {
    pub async fn next(&mut self) -> db::Result<Option<Batch>> {
        if self.places.is_empty() {
            return Ok(None);
        }
        let snapshot = self.snapshot.clone();
        let size = |place: &usize| snapshot.partial.get(place).map(|partial| partial.whole_size);
        let count = batch_len(self.places.iter().map(|place| size(place).unwrap_or(0)));
        let places = Vec::from_iter(self.places.drain(..count));
        let wanted = places.iter().filter_map(|place| number(&snapshot.cards[*place].id).zip(size(place)));
        let wanted = Vec::from_iter(wanted);
        let (stored, _permit) = match &snapshot.rows {
            Some(rows) if !wanted.is_empty() => rows.read(&wanted).await?,
            _ => (Vec::new(), None),
        };
        let stored = stored.into_iter().map(|card| (card.id.clone(), card)).collect();
        Ok(Some(Batch { snapshot, places, stored, _permit }))
    }
}

impl Batch {
    /// Each with its place.
    pub fn cards(&self) -> impl Iterator<Item = (usize, &Card)> {
        self.places.iter().filter_map(|place| {
            let held = &self.snapshot.cards[*place];
            Some((*place, if self.snapshot.partial.contains_key(place) { self.stored.get(&held.id)? } else { held }))
        })
    }
}
