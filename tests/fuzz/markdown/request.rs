//! The change that an input asks for.

use postern::parsers::board::{Card, Draft, Schema};

#[derive(Default)]
pub struct Request<'a> {
    /// Without one, a card is added.
    pub card: Option<&'a Card>,
    pub deletes: bool,
    pub draft: Draft,
}

impl<'a> Request<'a> {
    /// Each part starts with a letter that says what it is. Its length picks a card or a column.
    pub fn parse(parts: &str, cards: &'a [Card], schema: &Schema) -> Request<'a> {
        let Request { mut card, mut deletes, mut draft } = Request::default();
        for (letter, rest) in parts.split('\0').filter_map(|part| part.split_at_checked(1)) {
            match letter {
                "n" => card = cards.get(rest.len()),
                "d" => deletes = true,
                "t" => draft.title = Some(rest.into()),
                "b" => draft.body = Some(rest.into()),
                "c" => draft.column = schema.columns().get(rest.len()).cloned(),
                "a" => draft.archived = Some(rest.is_empty()),
                "p" => {
                    if let Some((name, value)) = rest.split_once('=') {
                        draft.properties.insert(name.into(), serde_json::from_str(value).unwrap_or(value.into()));
                    }
                }
                _ => {}
            }
        }
        Request { card, deletes, draft }
    }
}
