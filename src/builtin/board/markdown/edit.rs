//! A change to one card, as new lines for that card. What did not change keeps its spelling.

use super::document::{self, DONE, Document, SECTION, next_number, written};
use super::escape;
use super::line::{Line, Mark, mark};
use super::notation::Notation;
use super::splice::Position;
use crate::builtin::board::address::{card_id, numbered};
use crate::builtin::board::draft::Edit;
use crate::builtin::board::freshness::is_finished;
use crate::builtin::board::model::{folded, no_card};
use crate::builtin::board::{Card, Kind, Property, Schema, Value};
use crate::builtin::{Result, refused};
use crate::util::clock::Time;

pub struct Edited {
    pub text: String,
    /// The card's place among the cards of the old text, and of the new.
    pub from: Option<usize>,
    pub to: Option<usize>,
}

impl Document {
    /// `last` is the highest number that the board has ever had.
    pub fn edit(&self, edit: Edit, last: i64, now: Time) -> Result<Edited> {
        let mut schema = self.schema.clone();
        // A file shows this property only while some card needs it.
        if let Edit::Add(draft) | Edit::Update(_, draft) = edit
            && draft.properties.keys().any(|name| folded(name) == folded(DONE))
            && schema.property_mut(DONE).is_err()
        {
            schema = Schema::new([schema.properties(), &[Property::new(DONE, Kind::Checkbox)]].concat())?;
        }
        let (from, card) = match edit {
            Edit::Add(draft) => (None, draft.create(&mut schema, now)?),
            Edit::Update(id, draft) => {
                let from = self.find(id)?;
                (Some(from), draft.apply(&mut schema, &self.cards[from], now)?)
            }
            Edit::Delete(id) => return self.splice(Some(self.find(id)?), None),
        };
        let blank = Card::default();
        let before = from.map_or(&blank, |from| &self.cards[from]);
        let stays = before.archived == card.archived
            && (card.archived || before.column == card.column && self.group(before) == self.group(&card));
        let place = match from.is_some() && stays {
            true => Position::Same,
            false => self.section_for(&card).map_or(Position::NewArchive, Position::End),
        };

        let neighbour = match place {
            Position::End(section) => self.outline.last_in(section),
            _ => None,
        };
        let like = neighbour.or(self.outline.items.first()).map(|item| Line::of(&self.text[item.lines.clone()]));
        let bullet = like.map_or("- ".into(), |like| next_bullet(like.bullet));
        let checkbox = if like.is_some_and(|like| like.checkbox.is_empty()) { "" } else { "[ ] " };
        let old = match from {
            Some(from) => Line::of(&self.text[self.outline.items[from].lines.clone()]),
            None => Line { bullet: &bullet, checkbox, ending: self.newline, ..Line::default() },
        };
        // Further in than its neighbour, it would become a subtask.
        let is_out_of_line = neighbour.and(like).is_some_and(|like| like.indent() != old.indent());
        let bullet = if is_out_of_line { &bullet } else { old.bullet };

        let checkbox = self.checkbox(&old, before, &card);
        let section = match place {
            Position::End(section) => Some(section),
            Position::Same => from.map(|from| self.outline.items[from].section),
            Position::NewArchive => None,
        };
        // The line says its group only where no subheading does.
        let (mut said, mut to_say) = (before.clone(), card.clone());
        if self.group(before).is_some()
            && !document::card(&old, &mut schema, &self.notation, before.archived).values.contains_key(SECTION)
        {
            said.values.remove(SECTION);
        }
        if section.is_some_and(|section| self.outline.sections[section].parent.is_some()) {
            to_say.values.remove(SECTION);
        }
        let (text, is_retitled) = text(&old, &said, &to_say, &mut schema, &self.notation);
        // The first value would be read as the title.
        if card.title.is_empty() && !text.is_empty() {
            return Err(refused("That card has only a number. Give it a title with this change."));
        }
        // An id that follows the title would be lost with it. A number also keeps the title from starting a block.
        let label = match old.label.trim_end() {
            "" if is_retitled => format!("{} ", numbered(next_number(last.max(self.last_number()))?)),
            bare if bare == old.label && !bare.is_empty() && !text.is_empty() => format!("{bare} "),
            _ => old.label.into(),
        };
        let body = match card.body == before.body && !is_out_of_line {
            true => old.body.into(),
            false => escape::body(card.body.trim_end(), &self.body_indent(bullet, old.body), self.newline),
        };
        self.splice(from, Some((place, &format!("{bullet}{checkbox}{label}{text}{}{body}", old.ending))))
    }

    fn find(&self, id: &str) -> Result<usize> {
        let (own, lines) =
            (card_id(id), self.outline.items.iter().map(|item| Line::of(&self.text[item.lines.clone()])));
        // Or it would pass to the second once the first is deleted.
        if lines.filter(|line| own.is_some() && line.number().map(numbered) == own).count() > 1 {
            return Err(refused("Several lines of the file have that number. Give each its own there, and try again."));
        }
        self.cards.iter().position(|card| Some(&card.id) == own.as_ref()).ok_or_else(|| no_card(id))
    }

    fn section_for(&self, card: &Card) -> Option<usize> {
        match card.archived {
            true => self.outline.sections.iter().position(|section| section.is_archive),
            false => {
                let wanted = (folded(&card.column), self.group(card).map(folded));
                let names = |section: usize| self.outline.names(section);
                let is_its_group =
                    |section: &usize| (folded(names(*section).0), names(*section).1.map(folded)) == wanted;
                (0..self.outline.sections.len())
                    .find(|section| wanted.1.is_some() && is_its_group(section))
                    .or(self.sections_of(&card.column).next())
            }
        }
    }

    /// `None` in a file without subheadings.
    fn group<'a>(&self, card: &'a Card) -> Option<&'a str> {
        let has_groups = self.outline.sections.iter().any(|section| section.parent.is_some());
        card.values.get(SECTION).filter(|_| has_groups)?.items().first().map(String::as_str)
    }

    fn sections_of(&self, column: &str) -> impl Iterator<Item = usize> {
        let key = folded(column);
        self.outline.columns().filter(move |(_, section)| folded(&section.name) == key).map(|(place, _)| place)
    }

    fn checkbox<'a>(&self, old: &Line<'a>, before: &Card, card: &Card) -> &'a str {
        let is_done = |card: &Card| card.values.contains_key(DONE);
        let is_over = |Card { column, .. }: &Card| {
            is_finished(column) || self.sections_of(column).any(|place| self.outline.sections[place].is_complete)
        };
        let is_ticked = match () {
            () if is_done(before) != is_done(card) => is_done(card),
            () if is_over(before) != is_over(card) && !old.checkbox.is_empty() => is_over(card),
            () => old.is_ticked(),
        };
        match is_ticked {
            same if same == old.is_ticked() => old.checkbox,
            true => "[x] ",
            false => "[ ] ",
        }
    }

    /// The body's own if it has one, and always enough to keep it inside the card.
    fn body_indent(&self, bullet: &str, old: &str) -> String {
        let width = |text: &str| text.chars().fold(0, |at, c| if c == '\t' { at / 4 * 4 + 4 } else { at + 1 });
        let usual = escape::indent_of(old).or(self.outline.is_kanban.then_some("\t"));
        usual.filter(|indent| width(indent) >= width(bullet)).map_or(" ".repeat(width(bullet)), String::from)
    }
}

/// The title with its marks, and whether the title had to be written anew.
fn text(old: &Line, before: &Card, card: &Card, schema: &mut Schema, notation: &Notation) -> (String, bool) {
    let (title, marks) = old.parts(schema, notation, before.archived);
    // In the archive, `[Status:: Now]` in a title would become a mark.
    let is_new_title = before.title != card.title
        || card.archived && !before.archived && old.parts(schema, notation, true).1.len() != marks.len();
    let mut changed = Vec::from_iter(schema.properties().iter().filter(|property| {
        let is_stale = |name: &String| *name == property.name && before.archived != card.archived;
        written(before, property, schema) != written(card, property, schema)
            || !card.values.contains_key(&property.name)
                && marks.iter().filter_map(|mark| mark.holds.as_ref()).any(|(name, _)| is_stale(name))
    }));
    if changed.is_empty() && !is_new_title {
        return (old.text.into(), false);
    }
    let holds = |mark: &Mark, name: &str| mark.holds.as_ref().is_some_and(|held| held.0 == name);
    let (inner, outer): (Vec<_>, Vec<_>) = marks.iter().partition(|mark| mark.range.start < title.len());
    let is_inner = |name: &str| inner.iter().any(|mark| holds(mark, name));
    let in_title = |name: &str| {
        let held = inner.iter().filter(|mark| holds(mark, name)).filter_map(|mark| mark.holds.as_ref());
        Vec::from_iter(held.flat_map(|(_, value)| items(value)).cloned())
    };
    // A tag inside the title may stay there for as long as the card has it.
    let only_gains = |name: &str| {
        let (old, new) = (in_title(name), card.values.get(name).map_or(&[][..], items));
        !old.is_empty() && old.iter().all(|item| new.contains(item))
    };
    let is_retitled = is_new_title
        || needs_its_marks(title)
        || changed.iter().any(|property| is_inner(&property.name) && !only_gains(&property.name));
    if is_retitled {
        let others =
            schema.properties().iter().filter(|property| is_inner(&property.name) && !changed.contains(property));
        changed.extend(Vec::from_iter(others));
    }
    let kept = outer.into_iter().filter(|mark| !changed.iter().any(|property| holds(mark, &property.name)));
    let (values, block): (Vec<_>, Vec<_>) = kept.partition(|mark| mark.holds.is_some());
    let spelt = |mark: &Mark| format!(" {}", &old.text[mark.range.clone()]);
    let mut text = if is_retitled { escape::inline(&card.title) } else { title.into() };
    text.extend(values.into_iter().map(spelt));
    text.extend(changed.iter().filter_map(|property| {
        let mut value = written(card, property, schema)?;
        if let (Value::List(list), false) = (&mut value, is_retitled) {
            list.retain(|item| !in_title(&property.name).contains(item));
        }
        (value != Value::List(Vec::new())).then(|| mark(property, &value, notation))
    }));
    text.extend(block.into_iter().map(spelt));
    (text, is_retitled)
}

/// Alone on its line, the title would end in a block's id, or be all box and number.
fn needs_its_marks(title: &str) -> bool {
    title.split_whitespace().skip(1).last().is_some_and(|word| word.starts_with('^'))
        || !title.is_empty() && Line::of(&format!("- {title}")).text.is_empty()
}

fn items(value: &Value) -> &[String] {
    if let Value::List(items) = value { items } else { &[] }
}

/// The same bullet, or the next number of a numbered list.
fn next_bullet(bullet: &str) -> String {
    let digits = bullet.trim_matches(|c: char| !c.is_ascii_digit());
    digits.parse::<u32>().map_or(bullet.into(), |number| bullet.replacen(digits, &(number + 1).to_string(), 1))
}
