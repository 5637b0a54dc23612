//! One column of a table: what type it has, and its cells as values of that type.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::{DateOrder, cells, dates, names, quoted};
use crate::builtin::board::model::{MAX_OPTIONS, check_name};
use crate::builtin::board::{Kind, Property, Value};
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
    pub date_order: Option<DateOrder>,
    /// Where commas do not separate cells, they may be decimal marks.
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
        let fits: [(Kind, Test<'_>); 6] = [
            (Kind::Checkbox, &|text| cells::tick(text).is_some()),
            (Kind::Number, &|text| cells::number(text, false).is_some()),
            (Kind::Number, &|text| self.may_have_decimal_commas && cells::number(text, true).is_some()),
            (Kind::Date, &|text| dates::read(text, DateOrder::Dmy).is_some()),
            (Kind::Date, &|text| dates::read(text, DateOrder::Mdy).is_some()),
            (Kind::Url, &is_url),
        ];
        let fit = fits.iter().find(|(_, fits)| !self.cells.is_empty() && self.cells.iter().all(|cell| fits(cell.text)));
        if let Some((kind, _)) = fit {
            return match self.ambiguous_number().filter(|_| *kind == Kind::Number) {
                Some(cell) => self.kept_as_text(cell, "may have a decimal mark or a thousands mark", notes),
                None => *kind,
            };
        }
        for (kind, fits) in fits {
            let top = &self.cells[..self.cells.len().min(100)];
            if top.iter().filter(|cell| fits(cell.text)).count() * 2 > top.len()
                && let Some(odd) = self.cells.iter().find(|cell| !fits(cell.text))
            {
                return self.kept_as_text(odd, &format!("is not a {} like the others", kind.as_str()), notes);
            }
        }
        self.infer_from_repeats()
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
            () if names::has(names::PEOPLE, &self.name) => Kind::People,
            () if names::has(names::TAGS, &self.name) && distinct.len() <= MAX_OPTIONS => Kind::MultiSelect,
            () if repeat && items > self.cells.len() => Kind::MultiSelect,
            () if repeat => Kind::Select,
            () => Kind::Text,
        }
    }

    fn kept_as_text(&self, cell: &Cell<'_>, why: &str, notes: &mut Vec<String>) -> Kind {
        notes.push(format!("{} stays text: {} on line {} {why}.", quoted(&self.name), quoted(cell.text), cell.line));
        Kind::Text
    }

    /// Such as `1.234`, where no other cell shows which mark is the decimal one.
    fn ambiguous_number(&self) -> Option<&Cell<'_>> {
        let readings = |cell: &Cell<'_>| cells::number(cell.text, false).zip(cells::number(cell.text, true));
        let is_open = self.may_have_decimal_commas && self.cells.iter().all(|cell| readings(cell).is_some());
        self.cells.iter().find(|cell| is_open && readings(cell).is_some_and(|(point, comma)| point != comma))
    }

    /// One for each of `cells`, and `None` where it says nothing. `property` gains the options that are new.
    pub fn values(&self, property: &mut Property, is_exported: bool) -> Result<Vec<Option<Value>>> {
        let kind = property.kind;
        let mut options = Spellings::of(property);
        match kind {
            Kind::Title | Kind::Text | Kind::Url => self.each(kind, |text| Ok(Some(Value::Text(text.into())))),
            Kind::Date => self.dates(),
            Kind::Checkbox => self.each(kind, |text| Ok(cells::tick(text).map(Value::Checkbox))),
            Kind::Number => {
                let exact = |text: &str| cells::exported_number(text).filter(|_| is_exported);
                let with_point = |text: &str| exact(text).or_else(|| cells::number(text, false));
                let with_comma = |text: &str| cells::number(text, true).filter(|_| self.may_have_decimal_commas);
                self.each(kind, |text| Ok(with_point(text).map(Value::Number)))
                    .or_else(|error| self.each(kind, |text| Ok(with_comma(text).map(Value::Number))).or(Err(error)))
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
        let (day_first, month_first) = match (read(DateOrder::Dmy), read(DateOrder::Mdy)) {
            (Ok(day_first), Ok(month_first)) => (day_first, month_first),
            (day_first, month_first) => return day_first.or(month_first),
        };
        let differing = day_first.iter().zip(&month_first).position(|(one, other)| one != other);
        match (differing, self.date_order) {
            (None, _) | (_, Some(DateOrder::Dmy)) => Ok(day_first),
            (_, Some(DateOrder::Mdy)) => Ok(month_first),
            (Some(place), None) => Err(self.at(
                &self.cells[place],
                "The date is ambiguous. Give `--date-order dmy` if the day comes first, or `--date-order mdy` if the month does.",
            )),
        }
    }

    fn at(&self, cell: &Cell<'_>, sentence: &str) -> Problem {
        refused(format!("Line {} has {} under {}. {sentence}", cell.line, quoted(cell.text), quoted(&self.name)))
    }
}

/// Spellings that look alike are one option, under the first of them.
struct Spellings<'a> {
    property: &'a mut Property,
    known: HashMap<String, String>,
}

impl Spellings<'_> {
    fn of(property: &mut Property) -> Spellings<'_> {
        let known = property.options.iter().map(|option| (folded(option), option.clone())).collect();
        Spellings { property, known }
    }

    fn own(&mut self, written: &str) -> Result<String> {
        let plain = folded(&String::from_iter(written.nfkc()));
        if let Some(known) = self.known.get(&folded(written)).or(self.known.get(&plain)) {
            return Ok(known.clone());
        }
        let option = self.property.option(written)?;
        self.known.insert(plain, option.clone());
        Ok(option)
    }
}
