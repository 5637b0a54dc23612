//! Changes to a board's columns, properties and options, and what they would take from its cards.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::loss::LostValues;
use super::model::pick;
use super::rewrite::{Effect, Rewrite};
use super::{Kind, Property, Schema, Snapshot, blocking};
use crate::builtin::{Result, refused};
use crate::db;

/// It is about a `column`, a `property`, or an `option` of a property.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Change {
    pub action: Action,
    pub column: Option<String>,
    pub property: Option<String>,
    pub option: Option<String>,
    /// Several to add or remove, or a new property's.
    pub options: Option<Vec<String>>,
    /// Of a new property.
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// For rename.
    pub new_name: Option<String>,
    /// For reorder and add, from 1.
    pub position: Option<usize>,
    /// For remove: the column or option that its cards get instead.
    pub move_to: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Action {
    Add,
    Rename,
    Reorder,
    #[default]
    Remove,
    RemoveUnused,
}

/// A board's properties as the changes so far leave them.
pub struct Plan {
    board: Arc<Snapshot>,
    properties: Vec<Property>,
    pub rewrites: Vec<Rewrite>,
}

impl Plan {
    pub fn new(board: &Arc<Snapshot>) -> Plan {
        Plan { properties: board.schema.properties().to_vec(), board: board.clone(), rewrites: Vec::new() }
    }

    pub fn schema(&self) -> Result<Schema> {
        Schema::in_place_of(self.board.schema.size(), self.properties.clone())
    }

    /// Gives the values that cards would lose by it.
    pub async fn add(&mut self, change: &Change) -> Result<LostValues> {
        let options = Vec::from_iter(
            change.column.iter().chain(&change.option).chain(change.options.iter().flatten()).map(|name| name.trim()),
        );
        let rewrite = match (&change.column, &change.property) {
            (None, Some(name))
                if change.kind.is_some() || options.is_empty() && change.action != Action::RemoveUnused =>
            {
                self.change_property(name.trim(), &options, change)?
            }
            // A column comes only as `column`, so that a rule on that sees every change to it.
            (None, Some(name)) if self.properties[self.place(name)?].kind == Kind::Status => {
                return Err(refused(format!("The options of {name:?} are the columns. Name each in `column`.")));
            }
            (Some(_), None) if options.len() > 1 => {
                return Err(refused("A `column` takes no `option` or `options`. Make one change for each column."));
            }
            (None, Some(name)) => self.change_options(self.place(name)?, &options, change).await?,
            (Some(_), None) => {
                let status = self.properties.iter().position(|property| property.kind == Kind::Status);
                self.change_options(status.unwrap_or_default(), &options, change).await?
            }
            _ => return Err(refused("Each change names a `column` or a `property`, and not both.")),
        };
        self.schema()?;
        let lost = match &rewrite {
            Some(
                removal @ (Rewrite::Property { to: None, .. }
                | Rewrite::Columns { to: None, .. }
                | Rewrite::Options { to: None, .. }),
            ) => self.lost_by(removal).await?,
            _ => LostValues::default(),
        };
        self.rewrites.extend(rewrite);
        Ok(lost)
    }

    fn place(&self, name: &str) -> Result<usize> {
        Ok(pick("property", name, self.properties.iter().enumerate(), |(_, property)| &property.name)?.0)
    }

    fn change_property(&mut self, name: &str, options: &[&str], change: &Change) -> Result<Option<Rewrite>> {
        if (change.action == Action::Add) != change.kind.is_some() {
            return Err(refused("A new property needs a `type`, which cannot be changed later."));
        }
        if let Some(kind) = change.kind {
            let options = options.iter().map(|option| option.to_string()).collect();
            let place = index(change.position, self.properties.len())?;
            self.properties.insert(place, Property { options, ..Property::new(name, kind) });
            return Ok(None);
        }
        let place = self.place(name)?;
        let (from, kind) = (self.properties[place].name.clone(), self.properties[place].kind);
        let to = match change.action {
            Action::Rename => Some(rename(&mut self.properties[place].name, change)?),
            Action::Reorder => return reorder(&mut self.properties, place, change).map(|()| None),
            _ if change.move_to.is_some() => return Err(refused("`move_to` is for a column or an option.")),
            _ => {
                self.properties.remove(place);
                None
            }
        };
        Ok((!matches!(kind, Kind::Title | Kind::Status)).then_some(Rewrite::Property { from, to }))
    }

    async fn change_options(&mut self, place: usize, named: &[&str], change: &Change) -> Result<Option<Rewrite>> {
        let Property { name, kind, mut options } = self.properties[place].clone();
        let what = if kind == Kind::Status { "column" } else { "option" };
        let find = |options: &[String], wanted: &str| {
            pick(what, wanted, options.iter().enumerate(), |(_, own)| own).map(|(nth, _)| nth)
        };
        let rewrite = |from: BTreeSet<String>, to| match kind {
            Kind::Status => Rewrite::Columns { from, to },
            _ => Rewrite::Options { property: name.clone(), from, to },
        };
        let made = match (change.action, named) {
            _ if !matches!(kind, Kind::Status | Kind::Select | Kind::MultiSelect) => {
                return Err(refused(format!("{name:?} is a {} property, which has no options.", kind.as_str())));
            }
            (Action::Add, _) => {
                let at = index(change.position, options.len())?;
                options.splice(at..at, named.iter().map(|option| option.to_string()));
                None
            }
            (Action::Rename, [one]) => {
                let nth = find(&options, one)?;
                Some(rewrite([options[nth].clone()].into(), Some(rename(&mut options[nth], change)?)))
            }
            (Action::Reorder, [one]) => {
                find(&options, one).and_then(|nth| reorder(&mut options, nth, change)).map(|()| None)?
            }
            (Action::Remove, _) => {
                let from = named
                    .iter()
                    .map(|one| Ok(options[find(&options, one)?].clone()))
                    .collect::<Result<BTreeSet<_>>>()?;
                options.retain(|option| !from.contains(option));
                let to = change.move_to.as_ref().map(|to| find(&options, to).map(|nth| options[nth].clone()));
                Some(rewrite(from, to.transpose()?))
            }
            (Action::RemoveUnused, []) => {
                let used = self.lost_by(&rewrite(options.iter().cloned().collect(), None)).await?.options;
                Some(rewrite(options.extract_if(.., |option| !used.contains(option)).collect(), None))
            }
            (Action::RemoveUnused, _) => return Err(refused("`remove_unused` takes only a `property`.")),
            _ => return Err(refused(format!("`rename` and `reorder` take one {what} at a time."))),
        };
        self.properties[place].options = options;
        Ok(made)
    }

    /// Archived cards count too.
    async fn lost_by(&self, removal: &Rewrite) -> db::Result<LostValues> {
        let (mut reader, mut lost) = (self.board.read(self.board.places(|_| true)), LostValues::default());
        let rewrites = Arc::new((self.rewrites.clone(), removal.clone()));
        while let Some(batch) = reader.next().await? {
            let rewrites = rewrites.clone();
            lost = blocking(move || {
                for (_, card) in batch.cards() {
                    let mut card = card.clone();
                    rewrites.0.iter().for_each(|earlier| _ = earlier.apply(&mut card));
                    if let Effect::Lost(value) = rewrites.1.apply(&mut card) {
                        lost.add(&card, &value, !matches!(rewrites.1, Rewrite::Property { .. }));
                    }
                }
                lost
            })
            .await?;
        }
        Ok(lost)
    }
}

fn rename(name: &mut String, change: &Change) -> Result<String> {
    *name = change.new_name.as_ref().ok_or_else(|| refused("`rename` needs a `new_name`."))?.trim().into();
    Ok(name.clone())
}

fn reorder<T>(list: &mut Vec<T>, from: usize, change: &Change) -> Result<()> {
    let position = change.position.ok_or_else(|| refused("`reorder` needs a `position`."))?;
    let moved = list.remove(from);
    list.insert(index(Some(position), list.len())?, moved);
    Ok(())
}

/// The end of the list by default, and at the latest.
fn index(position: Option<usize>, len: usize) -> Result<usize> {
    position
        .map_or(Some(len), |position| Some(position.checked_sub(1)?.min(len)))
        .ok_or_else(|| refused("`position` starts at 1."))
}
