//! Which cards `list_tasks` gives, by their properties.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::model::{folded, pick};
use super::{Card, Kind, Moment, Property, Snapshot, Value, blocking};
use crate::builtin::{Result, refused};

const MAX_CHOICES: usize = 100;

/// A card must pass one test of each property.
pub struct Filter(Vec<(Property, Vec<Test>)>);

enum Test {
    Empty,
    /// Folded.
    Text(String),
    Ticked,
    /// These two include their ends.
    Numbers(f64, f64),
    Dates(Option<Moment>, Option<Moment>),
}

impl Filter {
    pub fn new(board: &Snapshot, wanted: &Map<String, Json>) -> Result<Filter> {
        let tests = wanted.iter().map(|(name, given)| {
            let property = board.schema.property(name)?;
            let choices = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
            if !(1..=MAX_CHOICES).contains(&choices.len()) {
                return Err(refused(format!(
                    "A list in a filter has 1 to {MAX_CHOICES} values. null finds the cards that have none."
                )));
            }
            let tests = choices.iter().map(|choice| Test::new(property, choice)).collect::<Result<_>>()?;
            Ok((Property::new(&property.name, property.kind), tests))
        });
        Ok(Filter(tests.collect::<Result<_>>()?))
    }

    /// Those of `places` that pass, in order.
    pub async fn apply(self, board: &Arc<Snapshot>, places: Vec<usize>) -> Result<Vec<usize>> {
        if self.0.is_empty() {
            return Ok(places);
        }
        let (filter, (cut, mut held)) =
            (Arc::new(self), places.into_iter().partition::<Vec<_>, _>(|place| board.is_cut(*place)));
        let (own, all) = (filter.clone(), board.clone());
        let mut passing = blocking(move || {
            held.retain(|place| own.passes(&all.cards[*place]));
            held
        })
        .await?;
        let mut reader = board.read(cut);
        while let Some(batch) = reader.next().await? {
            passing.extend(batch.cards().filter(|(_, card)| filter.passes(card)).map(|(place, _)| place));
        }
        passing.sort_unstable();
        Ok(passing)
    }

    fn passes(&self, card: &Card) -> bool {
        self.0.iter().all(|(property, tests)| {
            let own = match property.kind {
                Kind::Title => Some(Value::Text(card.title.clone())),
                Kind::Status => Some(Value::Text(card.column.clone())),
                _ => None,
            };
            tests.iter().any(|test| test.passes(own.as_ref().or(card.values.get(&property.name))))
        })
    }
}

impl Test {
    fn new(property: &Property, given: &Json) -> Result<Test> {
        let takes = |what: &str| refused(format!("The filter for {:?} takes {what}.", property.name));
        // One value is a range from itself to itself.
        let ends = || match given.as_object() {
            Some(range) if range.is_empty() || range.keys().any(|key| key != "from" && key != "to") => None,
            Some(range) => Some(["from", "to"].map(|key| range.get(key).filter(|end| !end.is_null()))),
            None => Some([Some(given); 2]),
        };
        Ok(match property.kind {
            _ if given.is_null() => Test::Empty,
            Kind::Checkbox => property.clone().accept(given)?.map_or(Test::Empty, |_| Test::Ticked),
            Kind::Number => {
                let number = |end: Option<&Json>, open| {
                    end.map_or(Some(open), |end| end.as_f64().or_else(|| end.as_str()?.parse().ok()))
                };
                let range =
                    ends().and_then(|[from, to]| Some(Test::Numbers(number(from, f64::MIN)?, number(to, f64::MAX)?)));
                range.ok_or_else(|| takes(r#"a number, or {"from": …, "to": …}"#))?
            }
            Kind::Date => {
                let moment = |end: Option<&Json>| end.map_or(Some(None), |end| Moment::parse(end.as_str()?).map(Some));
                let range = ends().and_then(|[from, to]| Some(Test::Dates(moment(from)?, moment(to)?)));
                range.ok_or_else(|| takes(r#"a date such as "2026-11-30", or {"from": …, "to": …}"#))?
            }
            kind => {
                let text = given.as_str().ok_or_else(|| takes("text, or a list of texts"))?;
                if matches!(kind, Kind::Status | Kind::Select | Kind::MultiSelect) {
                    pick("option", text, property.options.iter(), |option| option)?;
                }
                Test::Text(folded(text))
            }
        })
    }

    fn passes(&self, value: Option<&Value>) -> bool {
        // A day holds all of its times.
        let is_by = |one: &Moment, other: &Moment| match one.has_time() && other.has_time() {
            true => one.time() <= other.time(),
            false => one.date() <= other.date(),
        };
        match (self, value) {
            (Test::Empty, None) | (Test::Ticked, Some(_)) => true,
            (Test::Text(wanted), Some(value)) => value.items().iter().any(|item| folded(item) == *wanted),
            (Test::Numbers(from, to), Some(Value::Number(own))) => {
                own.as_f64().is_some_and(|own| (*from..=*to).contains(&own))
            }
            (Test::Dates(from, to), Some(Value::Date { start, end })) => {
                from.as_ref().is_none_or(|from| is_by(from, end.as_ref().unwrap_or(start)))
                    && to.as_ref().is_none_or(|to| is_by(start, to))
            }
            _ => false,
        }
    }
}
