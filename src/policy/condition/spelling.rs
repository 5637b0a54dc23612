//! A call can name a board, a column or a card in any letter case, by a URL, or through an item in it.
//! A condition on such a name, as on `args.board`, must not depend on which.

use std::collections::HashMap;

use cel::Value;
use cel::objects::Key;

use super::{Condition, Unevaluable};
use crate::policy::{Arguments, Member, Partitioning};
use crate::util::text::folded;

impl Condition {
    /// Passes on `holds` if it is the same for each partition that the call has `named`, spelled as the condition spells it.
    pub fn agrees_on(
        &self,
        member: &Member,
        &Partitioning { argument, implied, .. }: &Partitioning,
        named: &[String],
        arguments: &Arguments<'_>,
        holds: bool,
    ) -> Result<bool, Unevaluable> {
        let reads_it = self.reads.iter().any(|read| read.takes_value && read.path == [argument]);
        let Some(Value::Map(given)) = arguments.parsed().filter(|_| reads_it).map(|parsed| &parsed.value) else {
            return Ok(holds);
        };
        let respelt = named.iter().filter_map(|name| self.respell(name).or((name != implied).then(|| name.clone())));
        // With none named, the call is about all of them.
        for name in respelt.chain(self.texts.iter().filter(|_| named.is_empty()).cloned()) {
            let mut members = (*given.map).clone();
            members.insert(argument.into(), name.into());
            if self.test(member, members.into()) != Ok(holds) {
                return Err(Unevaluable::Spelling(argument));
            }
        }
        Ok(holds)
    }

    /// Passes on `holds` if it is the same with the call's other names spelled as the condition spells them.
    pub fn agrees_on_names(
        &self,
        member: &Member,
        &Partitioning { names, canonical, .. }: &Partitioning,
        arguments: &Arguments<'_>,
        holds: bool,
    ) -> Result<bool, Unevaluable> {
        let read = Vec::from_iter(names.iter().copied().filter(|name| self.arguments().any(|read| read == *name)));
        let Some(first) = read.first() else { return Ok(holds) };
        let Some(Value::Map(given)) = arguments.parsed().map(|parsed| &parsed.value) else { return Ok(holds) };
        let own = self.texts.iter().chain(self.keys.iter().map(|(_, key)| key));
        let spellings = HashMap::from_iter(own.map(|text| (canonical(text), text.as_str())));
        let agrees = arguments.without_stalling(|| {
            let mut members = (*given.map).clone();
            for name in &read {
                let respell = |value: &mut Value| *value = self.respelt(value, &spellings, canonical);
                members.entry((*name).into()).and_modify(respell);
            }
            self.test(member, members.into()) == Ok(holds)
        });
        if agrees { Ok(holds) } else { Err(Unevaluable::Spelling(first)) }
    }

    /// `spellings` has the condition's texts by their canonical forms.
    fn respelt(&self, value: &Value, spellings: &HashMap<String, &str>, canonical: fn(&str) -> String) -> Value {
        let same = |text: &str| spellings.get(&canonical(text)).map(|own| own.to_string());
        match value {
            Value::String(text) if self.texts.contains(text) => value.clone(),
            Value::String(text) if let Some(own) = same(text).or_else(|| self.respell(text)) => own.into(),
            Value::List(items) => Vec::from_iter(items.iter().map(|it| self.respelt(it, spellings, canonical))).into(),
            Value::Map(members) => {
                let members = members.map.iter().map(|(key, member)| {
                    let own = if let Key::String(key) = key { same(key) } else { None };
                    (own.map_or_else(|| key.clone(), Key::from), self.respelt(member, spellings, canonical))
                });
                HashMap::<_, _>::from_iter(members).into()
            }
            _ => value.clone(),
        }
    }

    /// `None` if no text of the condition's is in the name.
    fn respell(&self, name: &str) -> Option<String> {
        let name = folded(name);
        let longest = self.texts.iter().filter(|text| name.contains(&folded(text))).max_by_key(|text| text.len())?;
        Some(name.replace(&folded(longest), longest))
    }
}
