//! One version of a board in memory. Of a large card it holds only the start, and reads the rest when asked.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use super::address::number;
use super::model::folded;
use super::rows::{Permit, Rows, batch_len};
use super::size::{Brief, Budget};
use super::store::Head;
use super::store::changes::{Change, MAX_KEPT};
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
    /// One for each card.
    partial: Vec<Option<Partial>>,
    /// How much of a card it holds.
    limit: usize,
    cards_weight: usize,
    pub(super) revision: i64,
    /// The last changes that led to this version.
    changes: Vec<Change>,
    /// `None` for a file, whose cards are all whole.
    rows: Option<Rows>,
}

#[derive(Clone, Copy)]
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
        let partial = vec![None; board.cards.len()];
        Snapshot { board, partial, limit: 0, cards_weight: 0, revision: 0, changes: Vec::new(), rows: None }
    }
}

impl Snapshot {
    /// `sizes` are those of all its cards. One that changes meanwhile may be newer than its version, and then the
    /// next reader finds another version and reads that card again.
    pub(super) async fn load(head: &Head, rows: Rows, sizes: &[(i64, usize)]) -> db::Result<Snapshot> {
        let empty =
            Snapshot { limit: limit_for(sizes.len()), revision: head.revision, ..Snapshot::from(head.board()?) };
        empty.with_cards(rows, sizes).await
    }

    /// Whether its cards' shares of the memory still fit their number.
    pub(super) fn can_follow(&self) -> bool {
        self.limit <= 2 * limit_for(self.cards.len())
    }

    /// The version that `changes` lead to. Only their cards are read.
    pub(super) async fn follow(&self, head: &Head, rows: Rows, changes: Vec<Change>) -> db::Result<Snapshot> {
        let numbers = BTreeSet::from_iter(changes.iter().map(|change| change.number));
        let earlier =
            &self.changes[(self.changes.len() + changes.len()).saturating_sub(MAX_KEPT).min(self.changes.len())..];
        let mut next = Snapshot {
            board: Board { cards: self.cards.clone(), ..head.board()? },
            partial: self.partial.clone(),
            revision: head.revision,
            changes: [earlier, &changes].concat(),
            rows: None,
            ..*self
        };
        let sizes = rows.sizes_of(numbers.iter().copied()).await?;
        for gone in numbers.iter().filter(|number| sizes.binary_search_by_key(*number, |size| size.0).is_err()) {
            if let Ok(place) = next.place_of(*gone) {
                next.cards_weight -= next.board.cards.remove(place).weight();
                next.partial.remove(place);
            }
        }
        next.with_cards(rows, &sizes).await
    }

    async fn with_cards(mut self, rows: Rows, mut sizes: &[(i64, usize)]) -> db::Result<Snapshot> {
        while !sizes.is_empty() {
            let (wanted, later) = sizes.split_at(batch_len(sizes.iter().map(|(_, size)| *size)));
            let (cards, permit) = rows.read(wanted).await?;
            let add = move || {
                let kept = self.freshness_properties();
                cards.into_iter().for_each(|card| self.put(card, &kept));
                drop(permit);
                self
            };
            (self, sizes) = (blocking(add).await?, later);
        }
        Ok(Snapshot { rows: Some(rows), ..self })
    }

    fn put(&mut self, whole: Card, kept: &[String]) {
        let (weight, place) = (whole.weight(), self.place_of(number(&whole.id).unwrap_or_default()));
        let (card, partial) = if weight <= self.limit {
            (whole, None)
        } else {
            // Many small values weigh far more in memory than in JSON.
            let bytes = self.limit * whole.listed_size(str::len) / (weight - whole.body.len()).max(1);
            let Brief { mut card, is_cut } = whole.brief(bytes.max(LEAST_FOR_A_CARD / 2));
            card.values.extend(kept.iter().filter_map(|name| Some((name.clone(), whole.values.get(name)?.clone()))));
            (card, Some(Partial { whole_size: whole.raw_size(), is_cut, title_key: title_key(&whole) }))
        };
        self.cards_weight += card.weight();
        match place {
            Ok(place) => {
                self.cards_weight -= std::mem::replace(&mut self.board.cards[place], Arc::new(card)).weight();
                self.partial[place] = partial;
            }
            Err(place) => {
                self.board.cards.insert(place, Arc::new(card));
                self.partial.insert(place, partial);
            }
        }
    }

    /// On a stored board, whose cards are in the order of their numbers. `Err` is where it would go.
    pub(super) fn place_of(&self, wanted: i64) -> Result<usize, usize> {
        match self.cards.last().is_none_or(|last| number(&last.id) < Some(wanted)) {
            true => Err(self.cards.len()),
            false => self.cards.binary_search_by_key(&Some(wanted), |card| number(&card.id)),
        }
    }

    pub(super) fn is_stored(&self) -> bool {
        self.rows.is_some()
    }

    /// The numbers of the cards that have changed since an earlier version, if it knows them all.
    pub(super) fn changed_since(&self, version: &str) -> Option<BTreeSet<i64>> {
        let first = self.changes.iter().rposition(|change| change.old_version == version);
        let first = first.or((version == self.version).then_some(self.changes.len()))?;
        Some(self.changes[first..].iter().map(|change| change.number).collect())
    }

    /// About what it takes in memory.
    pub(super) fn weight(&self) -> usize {
        self.schema.size() + self.cards.len() * OVERHEAD + self.cards_weight
    }

    /// Whether the card lacks some of its title or values.
    pub(super) fn is_cut(&self, place: usize) -> bool {
        self.partial[place].is_some_and(|partial| partial.is_cut)
    }

    /// The same for two cards whose whole titles match.
    pub(super) fn title_key(&self, place: usize) -> [u8; 32] {
        self.partial[place].map_or_else(|| title_key(&self.cards[place]), |partial| partial.title_key)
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
        order.sort_by_cached_key(|place| match self.partial[*place] {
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

fn limit_for(cards: usize) -> usize {
    (MEMORY / cards.max(1)).clamp(LEAST_FOR_A_CARD, MAX_FOR_A_CARD)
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
        let size = |place: &usize| snapshot.partial[*place].map(|partial| partial.whole_size);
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
            let held = &*self.snapshot.cards[*place];
            Some((*place, if self.snapshot.partial[*place].is_some() { self.stored.get(&held.id)? } else { held }))
        })
    }
}
