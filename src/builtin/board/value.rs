//! A property's value, and how a tool's argument becomes one.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value as Json};

use super::model::{Kind, MAX_OPTIONS, Property, check_name, folded};
use crate::builtin::{Result, refused};
use crate::util::clock::Time;

pub const LONGEST_TEXT: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Value {
    Checkbox(bool),
    Number(Number),
    /// Text, a select's option, or a URL.
    Text(String),
    /// A multi-select's options, or people.
    List(Vec<String>),
    Date {
        start: Moment,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        end: Option<Moment>,
    },
}

/// `2026-09-03`, `2026-09-03T13:52:00`, or the same in UTC with `Z`. As text, these sort by time.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Moment(String);

impl Moment {
    /// Takes ISO 8601. A time with an offset is moved to UTC.
    pub fn parse(text: &str) -> Option<Moment> {
        let text = text.trim();
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Some(Moment(instant.to_string()));
        }
        let local: DateTime = text.parse().ok()?;
        Some(Moment(if text.len() <= 10 { local.date().to_string() } else { local.to_string() }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_time(&self) -> bool {
        self.0.contains('T')
    }

    /// One without a zone is taken as UTC, and a date as its first moment.
    pub fn time(&self) -> Option<Time> {
        let local: DateTime = self.0.trim_end_matches('Z').parse().ok()?;
        Some(Time(TimeZone::UTC.to_timestamp(local).ok()?.as_millisecond()))
    }

    pub fn date(&self) -> Option<Date> {
        self.0.trim_end_matches('Z').parse().ok()
    }
}

impl Value {
    /// A list's, or a select's one option.
    pub fn items(&self) -> &[String] {
        match self {
            Value::List(items) => items,
            Value::Text(option) => std::slice::from_ref(option),
            _ => &[],
        }
    }
}

/// As a person would write it in a cell.
impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Value::Checkbox(is_ticked) => f.write_str(if *is_ticked { "Yes" } else { "No" }),
            Value::Number(number) => number.fmt(f),
            Value::Text(text) => f.write_str(text),
            Value::List(items) => f.write_str(&items.join(", ")),
            Value::Date { start, end: None } => f.write_str(&start.0),
            Value::Date { start, end: Some(end) } => write!(f, "{} → {}", start.0, end.0),
        }
    }
}

impl Property {
    /// `None` clears the value. An option that is new is added to the property.
    pub(super) fn accept(&mut self, given: &Json) -> Result<Option<Value>> {
        let name = self.name.clone();
        let takes = |what: &str| refused(format!("{name:?} takes {what}."));
        // Models often send a list or a range as its JSON text.
        let is_structured = matches!(self.kind, Kind::MultiSelect | Kind::People | Kind::Date);
        let unquoted =
            given.as_str().filter(|_| is_structured).and_then(|text| serde_json::from_str::<Json>(text).ok());
        let is_list = |value: &Json| value.as_array().is_some_and(|items| items.iter().all(Json::is_string));
        let given = unquoted.as_ref().filter(|value| value.is_object() || is_list(value)).unwrap_or(given);
        let text = given.as_str().map(str::trim);
        if given.is_null() || text == Some("") {
            return Ok(None);
        }
        Ok(match self.kind {
            Kind::Title | Kind::Status | Kind::Text => {
                Some(Value::Text(checked_text(&name, text.ok_or_else(|| takes("text"))?, LONGEST_TEXT)?))
            }
            Kind::Url => {
                let url = text.filter(|text| url::Url::parse(text).is_ok()).ok_or_else(|| takes("a URL"))?;
                Some(Value::Text(checked_text(&name, url, LONGEST_TEXT)?))
            }
            Kind::Number => {
                let number =
                    given.as_number().cloned().or_else(|| text?.parse().ok()).ok_or_else(|| takes("a number"))?;
                text.map_or(Ok(()), |text| check_exact(&name, text))?;
                Some(Value::Number(number))
            }
            Kind::Checkbox => {
                let spelt = text.and_then(|text| match text {
                    "__YES__" | "true" => Some(true),
                    "__NO__" | "false" => Some(false),
                    _ => None,
                });
                given.as_bool().or(spelt).ok_or_else(|| takes("true or false"))?.then_some(Value::Checkbox(true))
            }
            Kind::Select => Some(Value::Text(self.option(text.ok_or_else(|| takes("one option, as text"))?)?)),
            Kind::MultiSelect | Kind::People => {
                let items = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
                if items.len() > MAX_OPTIONS {
                    return Err(takes(&format!("at most {MAX_OPTIONS} items")));
                }
                let mut list = Vec::new();
                for item in items {
                    let item = item.as_str().ok_or_else(|| takes("a list of texts"))?.trim();
                    check_name("list's item", item)?;
                    let item = if self.kind == Kind::People { item.into() } else { self.option(item)? };
                    list.extend(Some(item).filter(|item| !list.contains(item)));
                }
                (!list.is_empty()).then_some(Value::List(list))
            }
            Kind::Date => Some(date(given).ok_or_else(|| {
                takes(r#"a date such as "2026-11-30" or "2026-11-30T14:00", or {"start": …, "end": …} in order"#)
            })?),
        })
    }

    /// The option's own spelling. One that is new is added.
    pub(super) fn option(&mut self, wanted: &str) -> Result<String> {
        let key = folded(wanted);
        // A file can ask this a million times, so few options get as far as being folded.
        let may_match = |option: &&String| match option.is_ascii() {
            true => option.len() == key.len() && option.eq_ignore_ascii_case(&key),
            false => letters(option).eq(letters(&key)),
        };
        let exact = self.options.iter().find(|option| *option == wanted);
        if let Some(known) =
            exact.or_else(|| self.options.iter().filter(may_match).find(|option| folded(option) == key))
        {
            return Ok(known.clone());
        }
        check_name("new option", wanted)?;
        if self.options.len() >= MAX_OPTIONS {
            return Err(refused(format!("{:?} has {MAX_OPTIONS} options, and can take no more.", self.name)));
        }
        self.options.push(wanted.into());
        Ok(wanted.into())
    }
}

/// Refuses a JSON number that is no 64-bit integer, and that a double would round.
pub fn check_exact(property: &str, number: &str) -> Result<()> {
    let digits = |text: &str| {
        let digits = text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
        digits.trim_matches('0').to_owned()
    };
    match number.parse::<i64>().is_ok()
        || number.parse::<f64>().is_ok_and(|double| digits(&format!("{double:e}")) == digits(number))
    {
        true => Ok(()),
        false => Err(refused(format!(
            "The number for {property:.200} would be rounded: about 15 digits are kept. A text property keeps them all."
        ))),
    }
}

/// In lower case, with Greek's two forms of sigma as one.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter })
}

fn date(given: &Json) -> Option<Value> {
    let start = Moment::parse(given.as_str().or(given["start"].as_str())?)?;
    let end = match &given["end"] {
        Json::Null => None,
        end => Some(Moment::parse(end.as_str()?).filter(|end| end.date() >= start.date())?),
    };
    Some(Value::Date { start, end })
}

pub fn checked_text(what: &str, text: &str, longest: usize) -> Result<String> {
    match text.chars().count() > longest || text.contains('\0') {
        true => Err(refused(format!("{what} can have {longest} characters, and no NUL."))),
        false => Ok(text.replace("\r\n", "\n")),
    }
}
