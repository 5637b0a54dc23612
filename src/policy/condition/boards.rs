//! A call can name a board in any letter case, by a URL, or through a card. A condition on
//! `args.board` must not depend on which.

use cel::Value;

use super::{Condition, Unevaluable};
use crate::policy::Arguments;
use crate::util::text::folded;

const BOARD: &str = "board";
/// The board of a call that names none.
const IMPLIED: &str = "default";

impl Condition {
    /// Passes on `holds` if it is the same for each of the call's `boards`, spelled as the condition spells it.
    pub fn agrees_on(&self, boards: &[String], arguments: &Arguments<'_>, holds: bool) -> Result<bool, Unevaluable> {
        let reads_board = self.reads.iter().any(|read| read.takes_value && read.path == [BOARD]);
        let Some(Value::Map(given)) = arguments.parsed().filter(|_| reads_board).map(|parsed| &parsed.value) else {
            return Ok(holds);
        };
        let respelt = boards.iter().filter_map(|name| self.respell(name).or((name != IMPLIED).then(|| name.clone())));
        // With no board, the call is about all of them.
        for name in respelt.chain(self.texts.iter().filter(|_| boards.is_empty()).cloned()) {
            let mut members = (*given.map).clone();
            members.insert(BOARD.into(), name.into());
            if self.test(members.into()) != Ok(holds) {
                return Err(Unevaluable::BoardSpelling);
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
