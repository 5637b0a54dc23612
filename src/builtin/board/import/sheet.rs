//! A table as a board. An export of Postern's own states its types, and any other has them inferred.

use std::collections::HashSet;

use super::column::{Cell, Column};
use super::table::{MAX_COLUMNS, Row, Table, too_many_columns};
use super::{DateOrder, names};
use crate::builtin::board::export::{self, Outline};
use crate::builtin::board::{Board, Card, Kind, Property, Schema, Value};
use crate::builtin::{Result, refused};
use crate::util::clock::Time;
use crate::util::spreadsheet::unguarded;
use crate::util::text::folded;

const NO_STATUS: &str = "No status";

struct Sheet {
    table: Table,
    is_exported: bool,
    date_order: Option<DateOrder>,
    /// The places of the columns that are not read yet.
    unread: Vec<usize>,
}

pub fn read(
    name: &str,
    text: &str,
    date_order: Option<DateOrder>,
    now: Time,
    notes: &mut Vec<String>,
) -> Result<Board> {
    let table = Table::find(text, notes)?;
    let is_exported = table.header.filled().any(|name| name == export::OUTLINE);
    let mut sheet = Sheet { unread: used_places(&table)?, table, is_exported, date_order };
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
    let mut properties = properties(&columns, stated, notes)?;
    for (column, property) in columns.iter().zip(&mut properties) {
        for (cell, value) in column.cells.iter().zip(column.values(property, is_exported)?) {
            let Some(value) = value else { continue };
            place(&mut cards[cell.row], property, value);
        }
    }
    if !is_exported {
        take_times(&mut cards, &properties);
    }
    give_columns(&mut cards, &mut properties, &names::unused("Status", &mut taken), notes)?;

    let newest = cards.iter().flat_map(|card| [card.created, card.edited]).flatten().max();
    let changed = outline.map(|outline| Time(outline.changed)).or(newest.map(|newest| newest.min(now))).unwrap_or(now);
    Ok(Board { name: name.into(), schema: Schema::new(properties)?, cards, changed, version: String::new() })
}

/// Those of the columns that have a name or a value.
fn used_places(Table { header, rows, .. }: &Table) -> Result<Vec<usize>> {
    let mut used = std::collections::BTreeSet::new();
    for row in rows.iter().chain([header]) {
        used.extend(row.places());
        if used.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
    }
    Ok(used.into_iter().collect())
}

impl Sheet {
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
            date_order: self.date_order,
            may_have_decimal_commas: self.table.separator != b',',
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
            cells.next().is_some_and(|first| names::has(names::TOTAL, first))
                && cells.all(|cell| !cell.contains(char::is_alphabetic))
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
fn properties(columns: &[Column<'_>], stated: &[Property], notes: &mut Vec<String>) -> Result<Vec<Property>> {
    let stated = |column: &Column<'_>| stated.iter().find(|known| folded(&known.name) == folded(&column.name)).cloned();
    let mut known = Vec::from_iter(columns.iter().map(stated));
    for (kind, list) in [(Kind::Status, names::STATUS), (Kind::Title, names::TITLE)] {
        if known.iter().flatten().any(|property| property.kind == kind) {
            continue;
        }
        let free = || columns.iter().enumerate().filter(|(place, _)| known[*place].is_none());
        let named = free().filter_map(|(place, column)| Some((names::rank(list, &column.name)?, place))).min();
        let mut chosen = named.map(|(_, place)| place);
        if kind == Kind::Title && chosen.is_none() {
            let has_words = |column: &Column<'_>| matches!(column.infer(&mut Vec::new()), Kind::Text | Kind::Select);
            let first = free().find(|(_, column)| !column.cells.is_empty() && has_words(column)).or(free().next());
            chosen = Some(first.ok_or_else(|| refused("The file has no column of titles."))?.0);
        }
        if let Some(place) = chosen {
            known[place] = Some(Property::new(&columns[place].name, kind));
        }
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

fn take_times(cards: &mut [Card], properties: &[Property]) {
    let named = |list| properties.iter().find(|each| each.kind == Kind::Date && names::has(list, &each.name));
    let sources = [names::CREATED, names::EDITED].map(named);
    for card in cards {
        [card.created, card.edited] = sources.map(|source| time(card.values.get(&source?.name)));
    }
}

/// Every card is in a column, and every board has one.
fn give_columns(cards: &mut [Card], properties: &mut Vec<Property>, name: &str, notes: &mut Vec<String>) -> Result<()> {
    let (status, column) = match properties.iter_mut().find(|property| property.kind == Kind::Status) {
        Some(status) => (status, NO_STATUS),
        None => {
            notes.push("No column is named Status or the like, so every card is in Inbox.".into());
            (properties.push_mut(Property::new(name, Kind::Status)), "Inbox")
        }
    };
    if status.options.is_empty() || cards.iter().any(|card| card.column.is_empty()) {
        let column = status.option(column)?;
        cards.iter_mut().filter(|card| card.column.is_empty()).for_each(|card| card.column.clone_from(&column));
    }
    Ok(())
}
