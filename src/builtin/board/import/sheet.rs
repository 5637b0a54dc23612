//! A table as a board. An export of Postern's own states its types, and any other has them inferred.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::column::{Cell, Column};
use super::table::{Row, Table, too_many_columns};
use super::{DateOrder, Options, cells, names, quoted, roles};
use crate::builtin::board::export::{self, Outline};
use crate::builtin::board::model::{MAX_PROPERTIES, pick};
use crate::builtin::board::vocabulary::{ARCHIVED, CREATED, EDITED, ISSUE_KEY, TAGS, TOTAL, Words};
use crate::builtin::board::{Board, Card, Kind, Property, Schema, Value, dates};
use crate::builtin::{Result, refused};
use crate::util::clock::Time;
use crate::util::spreadsheet::unguarded;
use crate::util::text::folded;

const NO_STATUS: &str = "No status";

struct Sheet<'a> {
    table: Table,
    is_exported: bool,
    options: &'a Options,
    may_have_decimal_commas: bool,
    date_order: Option<DateOrder>,
    /// The places of the columns that are not read yet.
    unread: Vec<usize>,
}

pub fn read(name: &str, text: &str, options: &Options, now: Time, notes: &mut Vec<String>) -> Result<Board> {
    let mut table = Table::find(text, notes)?;
    let is_exported = table.header.filled().any(|name| name == export::OUTLINE);
    let is_jira = table.header.filled().any(|name| ISSUE_KEY.has(name));
    table.join_repeats(|name| !is_exported && (is_jira || TAGS.has(name)));
    let may_have_decimal_commas =
        table.separator != b',' || table.rows.iter().take(1000).flat_map(Row::filled).any(cells::shows_decimal_comma);
    let date_order = options.date_order.or_else(|| dates::order_of(table.rows.iter().take(1000).flat_map(Row::filled)));
    if let Some(date) = table.header.filled().find(|name| !is_exported && dates::read(name, DateOrder::Dmy).is_some()) {
        notes.push(format!(
            "The header has the date {}. If it is a card, add a row of column names above it.",
            quoted(date)
        ));
    }
    let unread = used_places(&table, is_exported, notes)?;
    let mut sheet = Sheet { unread, table, is_exported, options, may_have_decimal_commas, date_order };
    let outline = sheet.take_outline()?;
    if is_exported && outline.is_none() {
        notes.push(format!(
            "The cell under {} is gone, so types are inferred and empty columns are lost.",
            export::OUTLINE
        ));
    }
    sheet.drop_totals(notes);
    let mut cards = vec![Card::default(); sheet.table.rows.len()];
    if is_exported {
        sheet.take_own_columns(&mut cards)?;
    }

    let mut taken = HashSet::new();
    let columns = Vec::from_iter(sheet.unread.iter().map(|place| {
        let column = sheet.column(*place);
        Column { name: names::unused(&column.name, &mut taken), ..column }
    }));
    let stated = outline.as_ref().map_or(&[][..], |outline| &outline.properties);
    let mut properties = properties(&columns, stated, options, notes)?;
    for (column, property) in columns.iter().zip(&mut properties) {
        for (cell, value) in column.cells.iter().zip(column.values(property, is_exported)?) {
            let Some(value) = value else { continue };
            place(&mut cards[cell.row], property, value);
        }
    }
    if !is_exported {
        take_states(&mut cards, &properties);
    }
    give_columns(&mut cards, &mut properties, &names::unused("Status", &mut taken), notes)?;

    let newest = cards.iter().flat_map(|card| [card.created, card.edited]).flatten().max();
    let changed = outline.map(|outline| Time(outline.changed)).or(newest.map(|newest| newest.min(now))).unwrap_or(now);
    let cards = cards.into_iter().map(Arc::new).collect();
    Ok(Board { name: name.into(), schema: Schema::new(properties)?, cards, changed, version: String::new() })
}

/// Those of the columns that have a name or a value. Where that is too many, only those with a value.
fn used_places(Table { header, rows, .. }: &Table, is_exported: bool, notes: &mut Vec<String>) -> Result<Vec<usize>> {
    let mut filled = BTreeSet::new();
    for row in rows {
        filled.extend(row.places());
        // An export has some of its own, and the schema has the exact limit.
        if filled.len() > 2 * MAX_PROPERTIES {
            return Err(too_many_columns());
        }
    }
    let empty = Vec::from_iter(header.places().filter(|place| !filled.contains(place)));
    if is_exported || filled.len() + empty.len() < MAX_PROPERTIES {
        filled.extend(empty);
    } else if let Some(first) = empty.first() {
        notes.push(format!("Empty columns left out, such as {}: {}.", quoted(header.cell(*first)), empty.len()));
    }
    Ok(filled.into_iter().collect())
}

impl Sheet<'_> {
    fn text<'a>(&self, row: &'a Row, place: usize) -> &'a str {
        if self.is_exported { unguarded(row.cell(place)) } else { row.cell(place) }
    }

    fn column(&self, place: usize) -> Column<'_> {
        let name = names::one_line(self.text(&self.table.header, place));
        let rows = self.table.rows.iter().enumerate();
        let cells = rows.map(|(index, row)| Cell { row: index, line: row.line, text: self.text(row, place).trim() });
        Column {
            name: if name.is_empty() { format!("Column {}", place + 1) } else { name },
            cells: cells.filter(|cell| !cell.text.is_empty()).collect(),
            options: self.options,
            date_order: self.date_order,
            may_have_decimal_commas: self.may_have_decimal_commas,
        }
    }

    /// The last of that name, since a property may have it too.
    fn take(&mut self, name: &str) -> Option<usize> {
        let found = self.unread.iter().rposition(|place| self.table.header.cell(*place).trim() == name)?;
        Some(self.unread.remove(found))
    }

    fn take_outline(&mut self) -> Result<Option<Outline>> {
        let Some(place) = self.take(export::OUTLINE) else { return Ok(None) };
        let outline = self.column(place).cells.first().map(|Cell { text, line, .. }| {
            serde_json::from_str(text).map_err(|error| {
                let column = export::OUTLINE;
                refused(format!(
                    "The {column} cell on line {line} is damaged ({error}). Empty it to have types inferred."
                ))
            })
        });
        // A board without cards has a row for its outline alone.
        self.table.rows.retain(|row| row.filled().count() > usize::from(!row.cell(place).trim().is_empty()));
        outline.transpose()
    }

    /// A last row that says "Total" and has nothing else but figures.
    fn drop_totals(&mut self, notes: &mut Vec<String>) {
        let is_total = |row: &mut Row| {
            let mut cells = row.filled();
            cells.next().is_some_and(|first| TOTAL.has(first)) && cells.all(|cell| !cell.contains(char::is_alphabetic))
        };
        notes.extend(self.table.rows.pop_if(is_total).map(|row| row.skipped("a row of totals")));
    }

    fn take_own_columns(&mut self, cards: &mut [Card]) -> Result<()> {
        let (id, body) = (self.take(export::ID), self.take(export::BODY));
        for (card, row) in cards.iter_mut().zip(&self.table.rows) {
            [card.id, card.body] = [id, body].map(|place| place.map_or("", |place| self.text(row, place)).into());
        }
        type Set = fn(&mut Card, Option<Value>);
        let typed: [(&str, Kind, Set); 4] = [
            (export::ARCHIVED, Kind::Checkbox, |card, value| card.archived = value.is_some()),
            (export::CREATED, Kind::Date, |card, value| card.created = time(value.as_ref())),
            (export::EDITED, Kind::Date, |card, value| card.edited = time(value.as_ref())),
            (export::MOVED, Kind::Date, |card, value| card.moved = time(value.as_ref())),
        ];
        for (name, kind, set) in typed {
            let Some(column) = self.take(name).map(|place| self.column(place)) else { continue };
            for (cell, value) in column.cells.iter().zip(column.values(&mut Property::new(name, kind), true)?) {
                set(&mut cards[cell.row], value);
            }
        }
        Ok(())
    }
}

/// One for each column. Exactly one is the title, and at most one the status.
fn properties(
    columns: &[Column<'_>],
    stated: &[Property],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<Property>> {
    let stated = |column: &Column<'_>| stated.iter().find(|known| folded(&known.name) == folded(&column.name)).cloned();
    let mut known = Vec::from_iter(columns.iter().map(stated));
    if options.title.is_some() && options.title.as_deref().map(folded) == options.status.as_deref().map(folded) {
        return Err(refused("`--title` and `--status` name the same column."));
    }
    for (kind, chosen) in [(Kind::Status, &options.status), (Kind::Title, &options.title)] {
        let Some(name) = chosen else { continue };
        let (place, column) = pick("column", name, columns.iter().enumerate(), |(_, column)| &column.name)?;
        if known[place].as_ref().is_none_or(|stated| stated.kind != kind) {
            known.iter_mut().for_each(|stated| _ = stated.take_if(|stated| stated.kind == kind));
            known[place] = Some(Property::new(&column.name, kind));
        }
    }
    for kind in [Kind::Status, Kind::Title] {
        if known.iter().flatten().any(|property| property.kind == kind) {
            continue;
        }
        let free = Vec::from_iter(columns.iter().enumerate().filter(|(place, _)| known[*place].is_none()));
        let chosen = match kind {
            Kind::Status => roles::status(&free, notes),
            _ => Some(roles::title(&free, notes).ok_or_else(|| refused("The file has no column of titles."))?),
        };
        chosen.inspect(|place| known[*place] = Some(Property::new(&columns[*place].name, kind)));
    }
    let inferred = |(column, known): (&Column<'_>, Option<Property>)| {
        known.unwrap_or_else(|| Property::new(&column.name, column.infer(notes)))
    };
    Ok(columns.iter().zip(known).map(inferred).collect())
}

fn place(card: &mut Card, property: &Property, value: Value) {
    match (property.kind, value) {
        (Kind::Title, Value::Text(title)) => card.title = title,
        (Kind::Status, Value::Text(column)) => card.column = column,
        (_, value) => _ = card.values.insert(property.name.clone(), value),
    }
}

fn time(value: Option<&Value>) -> Option<Time> {
    if let Value::Date { start, .. } = value? { start.time() } else { None }
}

/// When each card was made and last changed, and whether it is archived.
fn take_states(cards: &mut [Card], properties: &[Property]) {
    let named = |words: &Words, kinds: &[Kind]| {
        properties.iter().find(|each| kinds.contains(&each.kind) && words.has(&each.name))
    };
    let (times, archived) =
        ([&CREATED, &EDITED].map(|words| named(words, &[Kind::Date])), named(&ARCHIVED, &[Kind::Date, Kind::Checkbox]));
    for card in cards {
        [card.created, card.edited] = times.map(|source| time(card.values.get(&source?.name)));
        card.archived = archived.is_some_and(|source| card.values.contains_key(&source.name));
    }
}

/// Every card is in a column, and every board has one.
fn give_columns(cards: &mut [Card], properties: &mut Vec<Property>, name: &str, notes: &mut Vec<String>) -> Result<()> {
    let (status, column) = match properties.iter_mut().find(|property| property.kind == Kind::Status) {
        Some(status) => (status, NO_STATUS),
        None => {
            notes.push(
                "No column is named Status or the like, so every card is in Inbox. `--status` chooses one.".into(),
            );
            (properties.push_mut(Property::new(name, Kind::Status)), "Inbox")
        }
    };
    if status.options.is_empty() || cards.iter().any(|card| card.column.is_empty()) {
        let column = status.option(column)?;
        cards.iter_mut().filter(|card| card.column.is_empty()).for_each(|card| card.column.clone_from(&column));
    }
    Ok(())
}
