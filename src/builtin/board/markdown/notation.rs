//! How a file writes its cards' dates. Obsidian's Kanban plugin keeps that in its settings.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::fmt::strtime;
use regex::Regex;
use serde_json::Value as Json;

use super::line::TAG;
use super::outline::Outline;
use super::pattern;
use crate::builtin::board::dates::{self, DateOrder};
use crate::builtin::board::{Kind, Moment, Value};
use crate::builtin::{Result, refused};

/// The properties that the Tasks and Dataview plugins add, each with the Tasks plugin's emoji. `Due` is always there.
pub const PLUGINS: [(&str, Kind, &str); 7] = [
    ("Due", Kind::Date, "📅📆🗓"),
    ("Start", Kind::Date, "🛫"),
    ("Scheduled", Kind::Date, "⏳⌛"),
    ("Created", Kind::Date, "➕"),
    ("Completion", Kind::Date, "✅"),
    ("Cancelled", Kind::Date, "❌"),
    ("Priority", Kind::Select, ""),
];
pub const EMOJI: &str = "[📅📆🗓🛫⏳⌛➕✅❌]";
/// Moment.js's tokens, the longer first, as `strftime` has them.
const TOKENS: [(&str, &str); 11] = [
    ("YYYY", "%Y"),
    ("YY", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("Do", "%-d"),
    ("DD", "%d"),
    ("D", "%-d"),
    ("dddd", "%A"),
    ("ddd", "%a"),
];
const LONGEST_SETTING: usize = 40;

#[derive(Clone)]
pub struct Notation {
    /// Finds every kind of mark in a card's first line.
    pub marks: Regex,
    trigger: String,
    /// For `strftime`.
    format: Option<String>,
    order: Option<DateOrder>,
}

impl Default for Notation {
    fn default() -> Notation {
        static MARKS: LazyLock<Regex> = LazyLock::new(|| marks("@", "@@"));
        Notation { marks: MARKS.clone(), trigger: "@".into(), format: None, order: None }
    }
}

fn marks(date_trigger: &str, time_trigger: &str) -> Regex {
    let [on, at] = [date_trigger, time_trigger].map(regex::escape);
    let date = format!(
        r"{on}(?:\{{|\[\[?)(?<day>[^\[\]{{}}\\]{{3,60}})(?:\}}|\]\]|\]\([^()]*\))(?: {at}\{{(?<time>[^{{}}]{{3,12}})\}})?"
    );
    let task = format!(r"(?<emoji>{EMOJI})\u{{fe0f}}? ?(?<iso>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})");
    let field = r"\[(?<name>(?:\\.|[^\[\]\\])+?)::(?: |\b)(?<value>(?:\\.|[^\[\]\\])*)\]";
    let round = r"\((?<key>\w+):: ?(?<text>[^()\\]*)\)";
    pattern(&format!(
        r"(?:^|\s)(#(?<tag>{TAG})|{task}|{field}|{round}|%%.*?%%|\^[a-zA-Z0-9-]+$)|(?<escaped>\\)?(?<date>{date})"
    ))
}

impl Notation {
    /// The front matter wins over the settings at the end.
    pub fn of(text: &str, outline: &Outline) -> Notation {
        if !outline.is_kanban {
            return Notation::default();
        }
        let front = text[..outline.start].trim_start_matches(['\u{feff}', '-']).trim_end().trim_end_matches(['-', '.']);
        let front: HashMap<String, Json> = serde_saphyr::from_str(front).unwrap_or_default();
        let block = text[outline.end..].lines().find_map(|line| serde_json::from_str(line).ok());
        let block: HashMap<String, Json> = block.unwrap_or_default();
        let setting = |key: &str| {
            front.get(key).or(block.get(key))?.as_str().filter(|value| (1..=LONGEST_SETTING).contains(&value.len()))
        };
        let (trigger, format) = (setting("date-trigger").unwrap_or("@"), setting("date-format"));
        // `L` and its like depend on the reader's language.
        let format = format.filter(|format| format.contains('D') && format.contains('M'));
        let order =
            format.map(|format| if format.find('D') < format.find('M') { DateOrder::Dmy } else { DateOrder::Mdy });
        let marks = match (trigger, setting("time-trigger").unwrap_or("@@")) {
            ("@", "@@") => Notation::default().marks,
            (date, time) => marks(date, time),
        };
        Notation { marks, trigger: trigger.into(), format: format.map(strftime), order }
    }

    /// For a file that does not say whether the day comes first. Its dates may show it.
    pub fn settle_order(&mut self, text: &str, given: Option<DateOrder>) -> Result<()> {
        let days =
            || text.lines().flat_map(|line| self.marks.captures_iter(line)).filter_map(|found| found.name("day"));
        let readings = |day: &str| [DateOrder::Dmy, DateOrder::Mdy].map(|order| dates::read(day, order));
        let order = self.order.or(given).or_else(|| dates::order_of(days().map(|day| day.as_str())));
        let is_open = |day: &regex::Match| matches!(readings(day.as_str()), [Some(one), Some(other)] if one != other);
        if let Some(day) = days().take_while(|_| order.is_none()).find(is_open) {
            return Err(refused(format!("A card has the date {:?}. {}", day.as_str(), dates::AMBIGUOUS)));
        }
        self.order = order;
        Ok(())
    }

    pub fn read(&self, day: &str, time: Option<&str>) -> Option<Value> {
        let stated = self.format.as_ref().and_then(|format| Date::strptime(format, day).ok());
        let text = format!("{} {}", stated.map_or(day.into(), |day| day.to_string()), time.unwrap_or_default());
        match (self.order, [DateOrder::Dmy, DateOrder::Mdy].map(|order| dates::read(text.trim(), order))) {
            (Some(DateOrder::Dmy), [read, _]) | (Some(DateOrder::Mdy), [_, read]) => read,
            (Some(DateOrder::Ymd), _) => dates::read(text.trim(), DateOrder::Ymd),
            (None, [Some(one), Some(other)]) => (one == other).then_some(one),
            (None, [one, other]) => one.or(other),
        }
    }

    /// `None` if it would not be read back the same.
    pub fn write(&self, day: &Moment) -> Option<String> {
        let text = self
            .format
            .as_ref()
            .map_or(Some(day.as_str().into()), |format| strtime::format(format, day.date()?).ok())?;
        let is_the_same = self.read(&text, None) == Some(Value::Date { start: day.clone(), end: None });
        (is_the_same && !text.contains(['[', ']', '{', '}', '\\'])).then(|| format!("{}{{{text}}}", self.trigger))
    }

    pub fn last_date(&self, body: &str) -> Option<Value> {
        let dates = self
            .marks
            .captures_iter(body)
            .filter_map(|found| self.read(found.name("day")?.as_str(), found.name("time").map(|time| time.as_str())));
        dates.last()
    }

    pub fn has_date(&self, title: &str) -> bool {
        self.marks
            .captures_iter(title)
            .any(|found| found.name("day").is_some_and(|day| day.as_str().contains(char::is_numeric)))
    }
}

fn strftime(moment: &str) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"\[[^\]]*\]|%|{}", TOKENS.map(|(own, _)| own).join("|"))));
    let converted = |found: &regex::Captures| match TOKENS.iter().find(|(own, _)| *own == &found[0]) {
        Some((_, converted)) => converted.to_string(),
        None => found[0].trim_matches(['[', ']']).replace('%', "%%"),
    };
    TOKEN.replace_all(moment, converted).into()
}
