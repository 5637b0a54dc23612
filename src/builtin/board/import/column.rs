//! One column of a table: what type it has, and its cells as values of that type.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::DecimalMark::{Comma, Point};
use super::{DateOrder, DecimalMark, Options, cells, names, quoted};
use crate::builtin::board::model::{MAX_OPTIONS, check_name};
use crate::builtin::board::vocabulary::{CREATED, DEADLINE, EDITED, FINISHED, PEOPLE, TAGS};
use crate::builtin::board::{Kind, Moment, Property, Value, dates};
use crate::builtin::{Problem, Result, refused};
use crate::util::text::folded;

/// The most options that a column can have and still be taken for a select.
const MAX_GUESSED: usize = 50;
const LONGEST_GUESSED: usize = 40;

type Test<'a> = &'a dyn Fn(&str) -> bool;

pub struct Column<'a> {
    pub name: String,
    /// Those that are not empty.
    pub cells: Vec<Cell<'a>>,
    pub options: &'a Options,
    /// As given, or as the file's other dates show it.
    pub date_order: Option<DateOrder>,
    /// Commas do not separate the file's cells, or some other number has one as its decimal mark.
    pub may_have_decimal_commas: bool,
}

pub struct Cell<'a> {
    pub row: usize,
    pub line: usize,
    pub text: &'a str,
}

impl Column<'_> {
    /// The narrowest type that holds every cell.
    pub fn infer(&self, notes: &mut Vec<String>) -> Kind {
        let is_url = |text: &str| text.starts_with("http") && !text.contains(' ') && url::Url::parse(text).is_ok();
        let is_number = |text: &str, mark| {
            self.options.decimal_mark.is_none_or(|given| given == mark) && cells::amount(text, mark).is_some()
        };
        let fits: [(Kind, Test<'_>); 7] = [
            (Kind::Checkbox, &|text| self.tick(text).is_some()),
            (Kind::Number, &|text| is_number(text, Point)),
            (Kind::Number, &|text| is_number(text, Comma)),
            (Kind::Date, &|text| dates::read(text, DateOrder::Dmy).is_some()),
            (Kind::Date, &|text| dates::read(text, DateOrder::Mdy).is_some()),
            (Kind::Date, &|text| self.may_start_with_the_year() && dates::read(text, DateOrder::Ymd).is_some()),
            (Kind::Url, &is_url),
        ];
        let names_a_date = DEADLINE.has_part_of(&self.name) || CREATED.has(&self.name) || EDITED.has(&self.name);
        match fits.iter().find(|(_, fits)| self.cells.iter().all(|cell| fits(cell.text))) {
            _ if self.cells.is_empty() && names_a_date => return Kind::Date,
            _ if self.cells.is_empty() => return self.infer_from_repeats(),
            Some((Kind::Number, _)) => {
                let is_serial =
                    names_a_date && self.cells.iter().all(|cell| matches!(cell.text.parse(), Ok(20_000..80_000)));
                notes.extend(is_serial.then(|| {
                    format!(
                        "{} holds numbers. If they are dates, format them so before you save the file.",
                        quoted(&self.name)
                    )
                }));
                return self.infer_from_numbers(notes);
            }
            Some((kind, _)) => return *kind,
            None => {}
        }
        let top = &self.cells[..self.cells.len().min(100)];
        let counted = fits.iter().map(|(kind, fits)| (top.iter().filter(|cell| fits(cell.text)).count(), kind, fits));
        if let Some((count, kind, fits)) = counted.rev().max_by_key(|(count, ..)| *count)
            && count * 2 >= top.len()
            && let Some(odd) = self.cells.iter().find(|cell| !fits(cell.text))
        {
            return self.kept_as_text(odd, &format!("is not a {} like the others", kind.as_str()), notes);
        }
        let is_like_a_date =
            |cell: &&Cell<'_>| cell.text.len() < 60 && cell.text.contains(char::is_numeric) && !fits[3].1(cell.text);
        match top.iter().find(is_like_a_date).filter(|_| names_a_date) {
            Some(odd) => self.kept_as_text(odd, "is not a whole date", notes),
            None => self.infer_from_repeats(),
        }
    }

    fn tick(&self, text: &str) -> Option<bool> {
        cells::tick(text).or_else(|| (text.eq_ignore_ascii_case("x") && FINISHED.has(&self.name)).then_some(true))
    }

    /// Chinese, Japanese and Korean write 26/03/15 for 2026.
    fn may_start_with_the_year(&self) -> bool {
        self.options
            .date_order
            .map_or(self.name.contains(|c| ('\u{3040}'..='\u{d7a3}').contains(&c)), |given| given == DateOrder::Ymd)
    }

    /// For a column whose cells are all numbers.
    fn infer_from_numbers(&self, notes: &mut Vec<String>) -> Kind {
        let readings = |cell: &Cell<'_>| cells::amount(cell.text, Point).zip(cells::amount(cell.text, Comma));
        // Few prices have three decimals.
        let is_price = |cell: &Cell<'_>| {
            cell.text.contains('.')
                && cells::amount(cell.text, Point).is_some_and(|(_, unit)| !matches!(&*unit, "" | "%"))
        };
        let is_open = (self.may_have_decimal_commas || self.cells.iter().any(is_price))
            && self.options.decimal_mark.is_none()
            && self.cells.iter().all(|cell| readings(cell).is_some());
        if let Some(cell) =
            self.cells.iter().find(|cell| is_open && readings(cell).is_some_and(|(point, comma)| point != comma))
        {
            return self.kept_as_text(
                cell,
                "may have a decimal mark or a thousands mark. `--decimal-mark` says which it is",
                notes,
            );
        }
        let unit = |cell: &Cell<'_>| {
            cells::amount(cell.text, Point).or_else(|| cells::amount(cell.text, Comma)).map(|(_, unit)| unit)
        };
        let first = self.cells.first().and_then(unit).unwrap_or_default();
        if let Some(odd) = self.cells.iter().find(|cell| unit(cell).as_ref() != Some(&first)) {
            return self.kept_as_text(odd, "has another unit than the first number", notes);
        }
        match &*first {
            "" => {}
            "%" => notes.push(format!("{} holds percentages, as fractions: 90% is 0.9.", quoted(&self.name))),
            unit => notes.push(format!("{} holds amounts in {unit}, as plain numbers.", quoted(&self.name))),
        }
        Kind::Number
    }

    fn infer_from_repeats(&self) -> Kind {
        let (mut items, mut distinct, mut are_short) = (0, HashSet::new(), true);
        for item in self.cells.iter().flat_map(|cell| cells::list(cell.text)) {
            items += 1;
            are_short &= item.chars().count() <= LONGEST_GUESSED;
            // More than this decides nothing.
            if distinct.len() <= MAX_OPTIONS {
                distinct.insert(item);
            }
        }
        // Digits alone are codes or amounts, which must stay as they were written.
        let are_words = distinct.iter().any(|item| item.contains(|c: char| !c.is_ascii() || c.is_alphabetic()));
        let repeat = are_words && distinct.len() <= MAX_GUESSED && distinct.len() * 2 <= items;
        match () {
            () if !are_short || self.cells.iter().any(|cell| cell.text.contains('\n')) => Kind::Text,
            () if PEOPLE.has(&self.name) => Kind::People,
            () if TAGS.has(&self.name) && distinct.len() <= MAX_OPTIONS => Kind::MultiSelect,
            () if repeat && items > self.cells.len() => Kind::MultiSelect,
            () if repeat => Kind::Select,
            () => Kind::Text,
        }
    }

    fn kept_as_text(&self, cell: &Cell<'_>, why: &str, notes: &mut Vec<String>) -> Kind {
        notes.push(format!("{} stays text: {} on line {} {why}.", quoted(&self.name), quoted(cell.text), cell.line));
        Kind::Text
    }

    /// One for each of `cells`, and `None` where it says nothing. `property` gains the options that are new.
    pub fn values(&self, property: &mut Property, is_exported: bool) -> Result<Vec<Option<Value>>> {
        let kind = property.kind;
        let mut options = Spellings::of(property, &self.cells);
        match kind {
            Kind::Title | Kind::Text | Kind::Url => self.each(kind, |text| Ok(Some(Value::Text(text.into())))),
            Kind::Date if is_exported => self.dates(),
            Kind::Date => self.dates().map(without_midnights),
            Kind::Checkbox => self.each(kind, |text| Ok(self.tick(text).map(Value::Checkbox))),
            Kind::Number => {
                let exact = |text: &str| cells::exported_number(text).filter(|_| is_exported);
                let read = |mark: DecimalMark| {
                    self.each(kind, |text| {
                        Ok(exact(text).or_else(|| Some(cells::amount(text, mark)?.0)).map(Value::Number))
                    })
                };
                self.options.decimal_mark.map_or_else(|| read(Point).or_else(|error| read(Comma).or(Err(error))), read)
            }
            Kind::Status | Kind::Select => {
                self.each(kind, |text| Ok(Some(Value::Text(options.own(&names::one_line(text))?))))
            }
            Kind::MultiSelect | Kind::People => self.each(kind, |text| {
                let mut list = Vec::new();
                for item in cells::list(text) {
                    check_name("list's item", &item)?;
                    let item = if kind == Kind::People { item } else { options.own(&item)? };
                    list.extend(Some(item).filter(|item| !list.contains(item)));
                    if list.len() > MAX_OPTIONS {
                        return Err(refused(format!("A list has at most {MAX_OPTIONS} items.")));
                    }
                }
                Ok(Some(Value::List(list)))
            }),
        }
    }

    /// `read` gives `None` for a cell that is not of the kind.
    fn each(&self, kind: Kind, mut read: impl FnMut(&str) -> Result<Option<Value>>) -> Result<Vec<Option<Value>>> {
        let value = |cell: &Cell<'_>| match read(cell.text) {
            Ok(Some(Value::Checkbox(false))) => Ok(None),
            Ok(Some(Value::List(items))) if items.is_empty() => Ok(None),
            Ok(None) => Err(self.at(cell, &format!("It is not a {}.", kind.as_str()))),
            other => other.map_err(|why| self.at(cell, &why.to_string())),
        };
        self.cells.iter().map(value).collect()
    }

    fn dates(&self) -> Result<Vec<Option<Value>>> {
        let read = |order| self.each(Kind::Date, |text| Ok(dates::read(text, order)));
        let orders = [DateOrder::Dmy, DateOrder::Mdy]
            .into_iter()
            .chain(self.may_start_with_the_year().then_some(DateOrder::Ymd));
        let mut readings = Vec::from_iter(orders.filter_map(|order| Some((order, read(order).ok()?))));
        // Other dates show only whether the day comes before the month.
        let is_settled =
            self.options.date_order.is_some() || readings.iter().all(|(order, _)| *order != DateOrder::Ymd);
        if is_settled && readings.iter().any(|(order, _)| Some(*order) == self.date_order) {
            readings.retain(|(order, _)| Some(*order) == self.date_order);
        }
        let Some((_, values)) = readings.pop() else { return read(DateOrder::Dmy) };
        match readings.iter().find_map(|(_, other)| values.iter().zip(other).position(|(one, other)| one != other)) {
            Some(place) => Err(self.at(&self.cells[place], dates::AMBIGUOUS)),
            None => Ok(values),
        }
    }

    fn at(&self, cell: &Cell<'_>, sentence: &str) -> Problem {
        refused(format!("Line {} has {} under {}. {sentence}", cell.line, quoted(cell.text), quoted(&self.name)))
    }
}

/// Jira and Linear write a day as its midnight, by which a card would be overdue on the day that it is due.
fn without_midnights(values: Vec<Option<Value>>) -> Vec<Option<Value>> {
    let day = |value: &Option<Value>| {
        let Some(Value::Date { start, end: None }) = value else { return None };
        let day = start.as_str().trim_end_matches('Z').strip_suffix("T00:00:00")?;
        Some(Some(Value::Date { start: Moment::parse(day)?, end: None }))
    };
    values.iter().map(day).collect::<Option<_>>().unwrap_or(values)
}

/// Spellings that look alike are one option, under the most usual of them.
struct Spellings<'a> {
    property: &'a mut Property,
    known: HashMap<String, String>,
    usual: HashMap<String, String>,
}

fn likeness(written: &str) -> String {
    folded(&String::from_iter(written.nfkc()))
}

impl Spellings<'_> {
    fn of<'a>(property: &'a mut Property, cells: &[Cell<'_>]) -> Spellings<'a> {
        let known = property.options.iter().map(|option| (folded(option), option.clone())).collect();
        let written = cells.iter().flat_map(|cell| match property.kind {
            Kind::Status | Kind::Select => vec![names::one_line(cell.text)],
            Kind::MultiSelect => cells::list(cell.text),
            _ => Vec::new(),
        });
        let mut counts = HashMap::new();
        for (nth, spelling) in written.enumerate() {
            counts.entry(spelling).or_insert((0, Reverse(nth))).0 += 1;
            // A column with so many is refused anyway.
            if counts.len() > 10 * MAX_OPTIONS {
                break;
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| *count);
        Spellings {
            property,
            known,
            usual: counts.into_iter().map(|(spelling, _)| (likeness(&spelling), spelling)).collect(),
        }
    }

    fn own(&mut self, written: &str) -> Result<String> {
        let plain = likeness(written);
        if let Some(known) = self.known.get(&folded(written)).or(self.known.get(&plain)) {
            return Ok(known.clone());
        }
        let option = self.property.option(self.usual.get(&plain).map_or(written, String::as_str))?;
        self.known.insert(plain, option.clone());
        Ok(option)
    }
}
