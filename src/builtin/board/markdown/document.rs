//! The board that a Markdown text holds.

use std::collections::{HashMap, HashSet};

use super::line::{DUE, Line, Mark, TAGS, property_of};
use super::notation::{Notation, PLUGINS};
use super::outline::Outline;
use super::record::Record;
use super::{Hints, escape, limits};
use crate::builtin::board::address::{number, numbered};
use crate::builtin::board::freshness::{self, is_finished};
use crate::builtin::board::model::{MAX_CARDS, folded, too_many_cards};
use crate::builtin::board::{Card, Kind, Property, Schema, Value};
use crate::builtin::{Result, refused};
use crate::crypto;

/// The checkbox property that stands for a card's own box.
pub const DONE: &str = "Done";

/// The property that holds the subheading which a card is below.
pub const SECTION: &str = "Section";

pub struct Document {
    pub schema: Schema,
    /// One for each item of the outline.
    pub cards: Vec<Card>,
    /// Always with a final newline.
    pub(super) text: String,
    pub(super) lacks_newline: bool,
    pub(super) newline: &'static str,
    pub(super) outline: Outline,
    pub(super) record: Record,
    pub(super) notation: Notation,
}

impl Document {
    pub fn parse(source: &str) -> Result<Document> {
        Document::parse_with(source, None)
    }

    pub(super) fn parse_with(source: &str, hints: Option<Hints>) -> Result<Document> {
        if source.contains('\0') {
            return Err(refused("The Markdown has a NUL character. Save it as UTF-8."));
        }
        limits::check(source)?;
        let is_crlf = source.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        let (newline, lacks_newline) = (if is_crlf { "\r\n" } else { "\n" }, !source.ends_with('\n'));
        let text = format!("{source}{}", if lacks_newline { newline } else { "" });
        let mut outline = Outline::of(&text);
        if hints.is_some_and(|hints| hints.has_groups) {
            outline.group();
        }
        if outline.items.len() > MAX_CARDS {
            return Err(too_many_cards());
        }
        let record = outline.record.clone().map(|comment| Record::parse(&text[comment])).transpose()?;
        let record = record.unwrap_or_default();
        let lines = Vec::from_iter(outline.items.iter().map(|item| Line::of(&text[item.lines.clone()])));
        let mut notation = Notation::of(&text, &outline);
        if let Some(hints) = hints.filter(|_| outline.record.is_none()) {
            notation.settle_order(&text, hints.date_order)?;
        }
        let mut schema = schema(&outline, &lines, &notation, record.properties.clone())?;
        let columns = HashMap::<_, _>::from_iter(schema.columns().iter().map(|name| (folded(name), name.clone())));
        let (resting, has_boxes) = (archive_column(&schema).to_owned(), has_done(&schema));

        let (mut cards, mut taken, mut scratch) = (Vec::new(), HashSet::new(), schema.clone());
        for (item, line) in outline.items.iter().zip(&lines) {
            let section = &outline.sections[item.section];
            let id = line.number().filter(|number| taken.insert(*number)).map(numbered).unwrap_or_default();
            let exact = record.entry(&id).and_then(|entry| entry.exact(line, &schema));
            let mut card = match exact {
                Some(exact) => Card { column: card(line, &mut scratch, &notation, section.is_archive).column, ..exact },
                None => card(line, &mut schema, &notation, section.is_archive),
            };
            let (heading, group) = outline.names(item.section);
            let column = folded(if section.is_archive { &card.column } else { heading });
            if let Some(group) = group
                && let Ok(property @ Property { kind: Kind::Select, .. }) = schema.property_mut(SECTION)
            {
                card.values.extend(property.option(group).ok().map(|group| (SECTION.into(), Value::Text(group))));
            }
            card.column.clone_from(columns.get(&column).unwrap_or(&resting));
            if has_boxes {
                card.values.remove(DONE);
                card.values.extend(line.is_ticked().then(|| (DONE.into(), Value::Checkbox(true))));
            }
            cards.push(Card { id, archived: section.is_archive, ..card });
        }
        name_unnumbered(&mut cards);
        for card in &mut cards {
            record.entry(&card.id).inspect(|entry| entry.date(card));
        }
        Ok(Document { schema, cards, text, lacks_newline, newline, outline, record, notation })
    }

    pub fn last_number(&self) -> i64 {
        self.cards.iter().filter_map(|card| number(&card.id)).max().unwrap_or(0)
    }
}

/// What the lines themselves say. Only an archived card names its column.
pub fn card(line: &Line, schema: &mut Schema, notation: &Notation, is_archived: bool) -> Card {
    let (title, marks) = line.parts(schema, notation, is_archived);
    let mut card =
        Card { title: escape::plain(&shown(title, &marks)), body: escape::body_text(line.body), ..Card::default() };
    for (name, value) in marks.into_iter().filter_map(|mark| mark.holds) {
        match (card.values.get_mut(&name), value) {
            (Some(Value::List(list)), Value::List(more)) => list.extend(more),
            (_, value) => _ = card.values.insert(name, value),
        }
    }
    for value in card.values.values_mut() {
        if let Value::List(list) = value {
            let mut seen = HashSet::new();
            list.retain(|item| seen.insert(item.clone()));
        }
    }
    let status = schema.properties().iter().find(|property| property.kind == Kind::Status);
    card.column =
        status.and_then(|status| card.values.remove(&status.name)).map_or(String::new(), |name| name.to_string());
    card
}

/// Without the dates and comments within it. A tag is often one of its words, and stays.
fn shown(title: &str, marks: &[Mark]) -> String {
    let (mut shown, mut from) = (String::new(), 0);
    for Mark { range, holds } in marks.iter().filter(|mark| mark.range.end <= title.len()) {
        if matches!(holds, None | Some((_, Value::Date { .. }))) {
            shown += title[from..range.start].trim_end();
            from = range.end;
        }
    }
    shown += &title[from..];
    if shown.trim().is_empty() { title.into() } else { shown.trim_start().into() }
}

/// The value that a card's text has to hold for a property.
pub fn written(card: &Card, property: &Property, schema: &Schema) -> Option<Value> {
    match property.kind {
        Kind::Status if card.archived && card.column != archive_column(schema) => {
            Some(Value::Text(card.column.clone()))
        }
        Kind::Checkbox if property.name == DONE => None,
        _ => card.values.get(&property.name).cloned(),
    }
}

pub fn has_done(schema: &Schema) -> bool {
    schema.properties().iter().any(|property| property.name == DONE && property.kind == Kind::Checkbox)
}

pub fn next_number(last: i64) -> Result<i64> {
    number(&numbered(last + 1)).ok_or_else(|| refused(format!("There is no card number after {}.", numbered(last))))
}

/// The column of an archived card that names none.
pub fn archive_column(schema: &Schema) -> &str {
    freshness::exit(schema.columns()).map_or("", String::as_str)
}

fn schema(outline: &Outline, lines: &[Line], notation: &Notation, mut properties: Vec<Property>) -> Result<Schema> {
    let mut seen = HashSet::new();
    let names = outline.columns().map(|(_, section)| section.name.clone());
    let columns = Vec::from_iter(names.filter(|name| seen.insert(folded(name))));
    if columns.is_empty() {
        return Err(refused("The Markdown has no columns. Each is a heading, such as `## Inbox`."));
    }
    if properties.is_empty() {
        let own = [("Title", Kind::Title), ("Status", Kind::Status)];
        let usual = [(DUE, Kind::Date), (TAGS, Kind::MultiSelect), ("Assignee", Kind::People)];
        properties.extend(own.into_iter().chain(usual).map(|(name, kind)| Property::new(name, kind)));
        let marks = lines.iter().flat_map(|line| notation.marks.captures_iter(line.text));
        let used = HashSet::<_>::from_iter(marks.map(|found| folded(&property_of(&found))));
        let plugins = PLUGINS.iter().filter(|(name, ..)| *name != DUE && used.contains(&folded(name)));
        properties.extend(plugins.map(|(name, kind, _)| Property::new(name, *kind)));
    }
    if outline.sections.iter().any(|section| section.parent.is_some())
        && properties.iter().all(|property| folded(&property.name) != folded(SECTION))
    {
        properties.push(Property::new(SECTION, Kind::Select));
    }
    for status in properties.iter_mut().filter(|property| property.kind == Kind::Status) {
        status.options.clone_from(&columns);
    }
    // A tick needs a property only where its column does not already say so.
    let ticked = outline.items.iter().zip(lines).filter(|(_, line)| line.is_ticked());
    let mut sections = HashSet::<_>::from_iter(ticked.map(|(item, _)| item.section)).into_iter();
    if sections.any(|section| !outline.sections[section].is_archive && !is_finished(outline.names(section).0))
        && properties.iter().all(|property| folded(&property.name) != folded(DONE))
    {
        properties.push(Property::new(DONE, Kind::Checkbox));
    }
    Schema::new(properties)
}

/// An id follows the title, so it outlasts moves and other cards' changes. Among cards of one title it
/// changes whenever their column gains or loses one, so that an old id does not come to mean a twin.
fn name_unnumbered(cards: &mut [Card]) {
    let mut twins: HashMap<String, HashMap<(String, bool), Vec<&mut Card>>> = HashMap::new();
    for card in cards.iter_mut().filter(|card| card.id.is_empty()) {
        let places = twins.entry(card.title.clone()).or_default();
        places.entry((card.column.clone(), card.archived)).or_default().push(card);
    }
    for (title, places) in twins {
        let total: usize = places.values().map(Vec::len).sum();
        for ((column, is_archived), cards) in places {
            let count = cards.len();
            for (nth, card) in cards.into_iter().enumerate() {
                let place = if total == 1 { String::new() } else { format!("\0{column}\0{is_archived} {nth} {count}") };
                card.id = format!("L-{}", &crypto::sha256_hex(format!("{title}{place}"))[..12]);
            }
        }
    }
}
