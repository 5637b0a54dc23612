//! How two boards differ, such as a board and its mirror.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::json;

use super::model::folded;
use super::{Card, Kind, Property, Snapshot, Value, blocking};
use crate::{crypto, db};

pub struct Difference {
    /// The card's place on each board.
    pub places: Pair,
    /// For a card that both boards have.
    pub fields: Vec<String>,
}

type Pair = [Option<usize>; 2];
type Sides = [Arc<Snapshot>; 2];

/// How many cards differ, and the first `most` of them.
pub async fn differences(sides: &Sides, most: usize) -> db::Result<(usize, Vec<Difference>)> {
    let (owned, shared) = (sides.clone(), shared_properties(sides));
    let suspects = blocking(move || {
        let (shared, mut all) = (shared_properties(&owned), pairs(&owned));
        all.retain(|pair| held_differences(&owned, &shared, *pair).is_none_or(|fields| !fields.is_empty()));
        all
    });
    let (mut count, mut first) = (0, Vec::new());
    for places in suspects.await? {
        let fields = match places {
            [Some(here), Some(there)] if sides[0].is_cut(here) || sides[1].is_cut(there) => {
                let digests = [digests(sides, &shared, 0, here).await?, digests(sides, &shared, 1, there).await?];
                let fields = differing(&shared, |nth| digests[0].get(nth) != digests[1].get(nth));
                if fields.is_empty() {
                    continue;
                }
                fields
            }
            _ if first.len() < most => held_differences(sides, &shared, places).unwrap_or_default(),
            _ => Vec::new(),
        };
        count += 1;
        first.extend((count <= most).then_some(Difference { places, fields }));
    }
    Ok((count, first))
}

/// Cards are paired by title, since two copies of a board seldom share their numbers. Those that are left are
/// paired by id, as renamed.
fn pairs(sides: &Sides) -> Vec<Pair> {
    let [mut here, mut there] = sides.each_ref().map(|board| board.places(|card| !card.archived));
    let mut pairs = Vec::new();
    for (by_id, by_title) in [(true, true), (false, true), (true, false)] {
        let key = |side: usize, place: usize| {
            (by_id.then(|| &sides[side].cards[place].id), by_title.then(|| sides[side].title_key(place)))
        };
        let mut unpaired: BTreeMap<_, VecDeque<usize>> = BTreeMap::new();
        there.drain(..).for_each(|place| unpaired.entry(key(1, place)).or_default().push_back(place));
        here.retain(|place| {
            let twin = unpaired.get_mut(&key(0, *place)).and_then(VecDeque::pop_front);
            pairs.extend(twin.map(|twin| [Some(*place), Some(twin)]));
            twin.is_none()
        });
        there.extend(unpaired.into_values().flatten());
        there.sort_unstable();
    }
    pairs.extend(here.into_iter().map(|place| [Some(place), None]));
    pairs.extend(there.into_iter().map(|place| [None, Some(place)]));
    pairs
}

/// Those that both boards have, as each names them.
fn shared_properties([here, there]: &Sides) -> Vec<[&Property; 2]> {
    let twins = here.schema.properties().iter().filter_map(|own| {
        let is_twin = |theirs: &&Property| {
            theirs.kind == own.kind
                && (matches!(own.kind, Kind::Title | Kind::Status) || folded(&theirs.name) == folded(&own.name))
        };
        Some([own, there.schema.properties().iter().find(is_twin)?])
    });
    twins.collect()
}

/// `None` unless both cards are there, with their whole titles and values.
fn held_differences(sides: &Sides, shared: &[[&Property; 2]], pair: Pair) -> Option<Vec<String>> {
    let card =
        |side: usize| pair[side].filter(|place| !sides[side].is_cut(*place)).map(|place| &*sides[side].cards[place]);
    let (here, there) = (card(0)?, card(1)?);
    Some(differing(shared, |nth| field(here, shared[nth][0]) != field(there, shared[nth][1])))
}

fn differing(shared: &[[&Property; 2]], differs: impl Fn(usize) -> bool) -> Vec<String> {
    (0..shared.len()).filter(|nth| differs(*nth)).map(|nth| shared[nth][0].name.clone()).collect()
}

/// One for each shared property, so that two large cards need not be in memory together.
async fn digests(sides: &Sides, shared: &[[&Property; 2]], side: usize, place: usize) -> db::Result<Vec<[u8; 32]>> {
    let Some(batch) = sides[side].read(vec![place]).next().await? else { return Ok(Vec::new()) };
    let properties = Vec::from_iter(shared.iter().map(|twins| Property::new(&twins[side].name, twins[side].kind)));
    blocking(move || {
        let fields = batch.cards().flat_map(|(_, card)| properties.iter().map(move |property| field(card, property)));
        fields.map(|field| crypto::sha256(json!(field).to_string())).collect()
    })
    .await
}

fn field<'a>(card: &'a Card, property: &Property) -> Option<Cow<'a, Value>> {
    match property.kind {
        Kind::Title => Some(Cow::Owned(Value::Text(folded(&card.title)))),
        Kind::Status => Some(Cow::Owned(Value::Text(folded(&card.column)))),
        _ => card.values.get(&property.name).map(Cow::Borrowed),
    }
}
