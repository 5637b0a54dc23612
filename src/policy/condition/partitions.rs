//! A call can name a partition in any letter case, by a URL, or through an item in it. A condition on
//! the argument that names it, such as `args.board`, must not depend on which.

use cel::Value;

use super::{Condition, Unevaluable};
use crate::policy::{Arguments, Member, Partitioning};
use crate::util::text::folded;

impl Condition {
    /// Passes on `holds` if it is the same for each partition that the call has `named`, spelled as the condition spells it.
    pub fn agrees_on(
        &self,
        member: &Member,
        &Partitioning { argument, implied }: &Partitioning,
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

    /// `None` if no text of the condition's is in the name.
    fn respell(&self, name: &str) -> Option<String> {
        let name = folded(name);
        let longest = self.texts.iter().filter(|text| name.contains(&folded(text))).max_by_key(|text| text.len())?;
        Some(name.replace(&folded(longest), longest))
    }
}
