//! A call can name a board, a column or a card in any letter case, by a URL, or through an item in it.
//! A condition on such a name, as on `args.board`, must not depend on which.

use std::collections::HashMap;

use cel::Value;
use cel::objects::Key;

use super::{Condition, Unevaluable};
use crate::policy::{Arguments, Member, Partitioning};
use crate::util::text::folded;

impl Condition {
    /// Passes on `holds` if it is the same without letter case and with each name in its canonical form, for each
    /// partition that the call has `named`.
    pub fn agrees_on(
        &self,
        member: &Member,
        partitioning: &Partitioning,
        named: &[String],
        arguments: &Arguments<'_>,
        holds: bool,
    ) -> Result<bool, Unevaluable> {
        let &Partitioning { argument, names, canonical, .. } = partitioning;
        let is_read = |name: &&str| self.reads.iter().any(|read| read.path.first().is_some_and(|own| own == name));
        let Some(first) = names.iter().copied().chain([argument]).find(is_read) else { return Ok(holds) };
        let Some(Value::Map(given)) = arguments.parsed().map(|parsed| &parsed.value) else { return Ok(holds) };
        let groups = member.groups.iter().map(|group| group.to_lowercase()).collect();
        let member = Member { email: member.email.to_lowercase(), groups, ..Member::default() };
        let agrees = |members: &HashMap<Key, Value>| self.caseless.test(&member, members.clone().into()) == Ok(holds);
        arguments.without_stalling(|| {
            let respell = |(key, value): (&Key, &Value)| {
                let spell = |text: &str| match key {
                    Key::String(key) if names.contains(&key.as_str()) => canonical(key, text),
                    _ => text.to_lowercase(),
                };
                Some((key.clone(), respelt(value, &spell)?))
            };
            let members: Option<HashMap<_, _>> = given.map.iter().map(respell).collect();
            let mut members = members.ok_or(Unevaluable::Spelling(first))?;
            let partitions = self.partitions_to_try(partitioning, named);
            if partitions.is_empty() && !agrees(&members) {
                return Err(Unevaluable::Spelling(first));
            }
            for partition in partitions {
                members.insert(argument.into(), partition.into());
                if !agrees(&members) {
                    return Err(Unevaluable::Spelling(first));
                }
            }
            Ok(holds)
        })
    }

    fn partitions_to_try(
        &self,
        &Partitioning { argument, implied, .. }: &Partitioning,
        named: &[String],
    ) -> Vec<String> {
        if !self.reads.iter().any(|read| read.takes_value && read.path == [argument]) {
            return Vec::new();
        }
        let texts = Vec::from_iter(self.texts.iter().map(|text| folded(text)));
        // With none named, the call is about all of them.
        if named.is_empty() {
            return texts;
        }
        let needs_trying = |name: &String| name != implied || texts.iter().any(|text| name.contains(text));
        named.iter().map(|name| folded(name)).filter(needs_trying).collect()
    }
}

/// `None` if two keys become one.
fn respelt(value: &Value, spell: &impl Fn(&str) -> String) -> Option<Value> {
    Some(match value {
        Value::String(text) => spell(text).into(),
        Value::List(items) => Option::<Vec<_>>::from_iter(items.iter().map(|item| respelt(item, spell)))?.into(),
        Value::Map(given) => {
            let members = given.map.iter().map(|(key, member)| match key {
                Key::String(key) => Some((folded(key), respelt(member, spell)?)),
                _ => None,
            });
            Option::<HashMap<_, _>>::from_iter(members).filter(|members| members.len() == given.map.len())?.into()
        }
        _ => value.clone(),
    })
}
