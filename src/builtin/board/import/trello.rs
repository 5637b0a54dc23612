//! Trello's JSON export. Only the fields named here are read, so a card's private `email` never is.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::{LARGEST_BOARD, MAX_CARDS, names, quoted, too_large, too_many_cards};
use crate::builtin::board::model::{MAX_OPTIONS, check_name, folded};
use crate::builtin::board::{Board, Card, Kind, Moment, Property, Schema, freshness};
use crate::builtin::{Result, refused};
use crate::util::clock::Time;

/// Objects and arrays. Each takes far more memory than its two brackets, and a real export has a tenth as many.
const MAX_CONTAINERS: usize = 2_000_000;

#[derive(Deserialize)]
struct Export {
    lists: Vec<List>,
    #[serde(deserialize_with = "cards")]
    cards: Vec<TrelloCard>,
    #[serde(default)]
    members: Vec<Member>,
    #[serde(default)]
    checklists: Vec<Checklist>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct List {
    id: String,
    name: String,
    closed: bool,
    pos: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TrelloCard {
    id: String,
    id_list: String,
    name: String,
    desc: Option<String>,
    closed: bool,
    pos: f64,
    start: Option<String>,
    due: Option<String>,
    due_complete: Option<bool>,
    date_last_activity: Option<String>,
    labels: Vec<Label>,
    id_members: Vec<String>,
    short_url: Option<String>,
    attachments: Vec<IgnoredAny>,
    custom_field_items: Vec<IgnoredAny>,
    badges: Badges,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Badges {
    comments: f64,
}

#[derive(Deserialize)]
struct Label {
    name: Option<String>,
    color: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    id: String,
    full_name: Option<String>,
    username: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Checklist {
    id_card: String,
    name: String,
    pos: f64,
    check_items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    name: String,
    state: String,
    pos: f64,
}

/// Stops at the first card too many.
fn cards<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Vec<TrelloCard>, D::Error> {
    struct Cards;

    impl<'de> Visitor<'de> for Cards {
        type Value = Vec<TrelloCard>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list of cards")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Self::Value, A::Error> {
            let mut cards = Vec::new();
            while let Some(card) = list.next_element()? {
                if cards.len() == MAX_CARDS {
                    return Err(A::Error::custom(too_many_cards()));
                }
                cards.push(card);
            }
            Ok(cards)
        }
    }

    from.deserialize_seq(Cards)
}

pub fn read(name: &str, text: &str, now: Time, notes: &mut Vec<String>) -> Result<Board> {
    if memchr::memchr2_iter(b'{', b'[', text.as_bytes()).nth(MAX_CONTAINERS).is_some() {
        return Err(too_large());
    }
    let mut export: Export = serde_json::from_str(text).map_err(|error| match error.to_string() {
        why if why.starts_with(&too_many_cards().to_string()) => too_many_cards(),
        why => refused(format!("This is not a board as Trello exports it: {why}.")),
    })?;
    if export.lists.len() > MAX_OPTIONS {
        return Err(refused(format!("The board has more than {MAX_OPTIONS} lists.")));
    }
    export.lists.sort_by(|one, other| one.pos.total_cmp(&other.pos));
    export.cards.sort_by(|one, other| one.pos.total_cmp(&other.pos));
    let (mut taken, mut checklists) = (HashSet::new(), checklists(export.checklists));
    // Each card has a copy of its column's name and of its members', so those are checked first.
    let list_names = Vec::from_iter(export.lists.iter().map(|list| names::one_line(&list.name)));
    list_names.iter().try_for_each(|name| check_name("column", name))?;
    // Trello lets two lists have one name.
    let own = export
        .lists
        .iter()
        .zip(&list_names)
        .map(|(list, name)| (!list.closed).then(|| names::unused(name, &mut taken)));
    let own = Vec::from_iter(own);
    let mut status =
        Property { options: own.iter().flatten().cloned().collect(), ..Property::new("List", Kind::Status) };
    status.options.extend(status.options.is_empty().then(|| "Inbox".into()));
    // A closed list is no column. Its cards are archived, under an open list of its name if there is one.
    let columns = Vec::from_iter(own.iter().zip(&list_names).map(|(own, name)| {
        let namesake = || status.options.iter().find(|open| folded(open) == folded(name));
        own.as_ref().or_else(namesake).or(freshness::exit(&status.options)).cloned().unwrap_or_default()
    }));
    let lists: HashMap<_, _> = export.lists.iter().enumerate().map(|(place, list)| (&list.id, place)).collect();
    let members: HashMap<_, _> =
        export.members.iter().map(|member| (&member.id, either(&member.full_name, &member.username))).collect();
    let mut others = [
        ("Labels", Kind::MultiSelect),
        ("Members", Kind::People),
        ("Start", Kind::Date),
        ("Due", Kind::Date),
        ("Complete", Kind::Checkbox),
        ("Trello", Kind::Url),
        ("Closed list", Kind::Select),
    ]
    .map(|(name, kind)| Property::new(name, kind));

    let (mut cards, mut total) = (Vec::new(), 0);
    for found in &export.cards {
        let wrong = |why: String| refused(format!("The card {} cannot be read. {why}", quoted(&found.name)));
        let place = *lists.get(&found.id_list).ok_or_else(|| wrong("Its list is not in the file.".into()))?;
        let description = found.desc.iter().map(|text| text.trim_end().to_owned()).filter(|text| !text.is_empty());
        let mut card = Card {
            title: found.name.trim().into(),
            column: columns[place].clone(),
            body: Vec::from_iter(description.chain(checklists.remove(&found.id).unwrap_or_default())).join("\n\n"),
            archived: found.closed || export.lists[place].closed,
            // An id starts with the second at which it was made.
            created: found
                .id
                .get(..8)
                .and_then(|hex| u32::from_str_radix(hex, 16).ok())
                .map(|s| Time(i64::from(s) * 1000)),
            edited: found.date_last_activity.as_deref().and_then(|time| Moment::parse(time)?.time()),
            ..Card::default()
        };
        let labels = Vec::from_iter(found.labels.iter().filter_map(|label| either(&label.name, &label.color)));
        let people = Vec::from_iter(found.id_members.iter().filter_map(|id| members.get(id)?.as_ref()));
        if people.len() > MAX_OPTIONS {
            return Err(wrong(format!("It has more than {MAX_OPTIONS} members.")));
        }
        people.iter().try_for_each(|name| check_name("member", name)).map_err(|why| wrong(why.to_string()))?;
        let closed = export.lists[place].closed.then(|| &list_names[place]);
        let given = json!([labels, people, found.start, found.due, found.due_complete, found.short_url, closed]);
        for (index, property) in others.iter_mut().enumerate() {
            let value = property.accept(&given[index]).map_err(|why| wrong(why.to_string()))?;
            card.values.extend(value.map(|value| (property.name.clone(), value)));
        }
        total += card.weight() + card.column.len();
        if total > LARGEST_BOARD {
            return Err(too_large());
        }
        cards.push((place, card));
    }
    cards.sort_by_key(|(place, _)| *place);
    let cards = Vec::from_iter(cards.into_iter().map(|(_, card)| Arc::new(card)));

    let closed = own.iter().filter(|own| own.is_none()).count();
    notes.extend(
        (closed > 0).then(|| format!("Closed lists, which are no columns and whose cards are archived: {closed}.")),
    );
    notes.extend(left_out(&export.cards));
    let changed = cards.iter().filter_map(|card| card.edited.max(card.created)).max().map_or(now, |last| last.min(now));
    let others = others.into_iter().filter(|each| each.kind != Kind::Select || !each.options.is_empty());
    let schema = Schema::new([Property::new("Name", Kind::Title), status].into_iter().chain(others).collect())?;
    Ok(Board { name: name.into(), schema, cards, changed, version: String::new() })
}

/// The first that is not blank.
fn either(first: &Option<String>, second: &Option<String>) -> Option<String> {
    first.iter().chain(second).map(|name| names::one_line(name)).find(|name| !name.is_empty())
}

/// As Markdown, by card.
fn checklists(mut all: Vec<Checklist>) -> HashMap<String, Vec<String>> {
    all.sort_by(|one, other| one.pos.total_cmp(&other.pos));
    let mut by_card: HashMap<String, Vec<String>> = HashMap::new();
    for mut checklist in all {
        checklist.check_items.sort_by(|one, other| one.pos.total_cmp(&other.pos));
        let items = checklist.check_items.iter().map(|Item { name, state, .. }| {
            format!("\n- [{}] {}", if state == "complete" { 'x' } else { ' ' }, names::one_line(name))
        });
        let text = format!("**{}**{}", names::one_line(&checklist.name), String::from_iter(items));
        by_card.entry(checklist.id_card).or_default().push(text);
    }
    by_card
}

fn left_out(cards: &[TrelloCard]) -> impl Iterator<Item = String> {
    let total = |count: fn(&TrelloCard) -> usize| cards.iter().map(count).fold(0, usize::saturating_add);
    let counts = [
        ("Attachments", total(|card| card.attachments.len())),
        ("Comments", total(|card| card.badges.comments as usize)),
        ("Values of custom fields", total(|card| card.custom_field_items.len())),
    ];
    counts.into_iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what} left out: {count}."))
}
