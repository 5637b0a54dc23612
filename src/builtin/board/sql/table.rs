//! A board as a table, in the shapes that Notion gives one.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::wire::Request;
use crate::builtin::board::address::{collection, number};
use crate::builtin::board::{Board, Card, Kind, Property, Schema, Snapshot, Value};

/// How many options a comment names.
const MAX_SHOWN: usize = 50;
const MAX_INDEXES: usize = 8;
/// It holds a stored card's number.
const ROWID: &str = "_rowid_";

pub struct Column<'a> {
    pub name: String,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Url,
    Created,
    Id,
    Edited,
    Body,
    Property(&'a Property),
    Start(&'a Property),
    End(&'a Property),
    IsDatetime(&'a Property),
}

/// Notion's own columns keep their names, then the board's, then ours. One that finds its name taken gets a prefix.
pub fn columns(schema: &Schema) -> Vec<Column<'_>> {
    let (mut columns, mut taken) = (Vec::new(), HashSet::from([ROWID.to_owned()]));
    let mut add = |name: &str, prefix: &str, source| {
        let mut name = name.to_owned();
        while !taken.insert(name.to_ascii_lowercase()) {
            name.insert_str(0, prefix);
        }
        columns.push(Column { name, source });
    };
    add("url", "", Source::Url);
    add("createdTime", "", Source::Created);
    for property in schema.properties() {
        if property.kind != Kind::Date {
            add(&property.name, "userDefined:", Source::Property(property));
            continue;
        }
        let parts = [
            ("start", Source::Start(property)),
            ("end", Source::End(property)),
            ("is_datetime", Source::IsDatetime(property)),
        ];
        for (part, source) in parts {
            add(&format!("date:{}:{part}", property.name), "userDefined:", source);
        }
    }
    for (name, source) in [("id", Source::Id), ("lastEditedTime", Source::Edited), ("body", Source::Body)] {
        add(name, "card:", source);
    }
    columns
}

impl Column<'_> {
    fn is_choice(&self) -> bool {
        matches!(self.source, Source::Property(Property { kind: Kind::Status | Kind::Select, .. }))
    }

    /// Its type, and a comment.
    fn declaration(&self) -> (&'static str, String) {
        let (kind, comment) = match self.source {
            Source::Url => ("TEXT", "the card's URL"),
            Source::Created => ("TEXT", "when the card was made: ISO 8601 in UTC, or NULL if unknown"),
            Source::Edited => ("TEXT", "when it was last changed: ISO 8601 in UTC, or NULL if unknown"),
            Source::Id => ("TEXT", "the card's id, as other tools take it"),
            Source::Body => ("TEXT", "the card's description or subtasks, in Markdown"),
            Source::Start(_) => ("TEXT", "ISO 8601, such as '2026-11-30' or '2026-11-30T14:00:00'"),
            Source::End(_) => ("TEXT", "NULL unless it is a range"),
            Source::IsDatetime(_) => ("INTEGER", "1 if it has a time of day, else 0"),
            Source::Property(property) => match property.kind {
                Kind::Status | Kind::Select => return ("TEXT COLLATE NOCASE", format!("one of {}", options(property))),
                Kind::MultiSelect => return ("TEXT", format!("JSON array, for json_each(), of {}", options(property))),
                Kind::People => ("TEXT", "JSON array of people, for json_each()"),
                Kind::Checkbox => ("TEXT", "'__YES__' or '__NO__'"),
                Kind::Number => ("FLOAT", "number"),
                Kind::Title | Kind::Text | Kind::Url | Kind::Date => ("TEXT", property.kind.as_str()),
            },
        };
        (kind, comment.into())
    }

    fn cell(&self, card: &Card, page: &str) -> Json {
        let date = |property: &Property| match card.values.get(&property.name) {
            Some(Value::Date { start, end }) => Some((start, end)),
            _ => None,
        };
        match self.source {
            Source::Url => format!("{page}/{}", card.id).into(),
            Source::Created => json!(card.created),
            Source::Edited => json!(card.edited),
            Source::Id => json!(card.id),
            Source::Body => json!(Some(&card.body).filter(|body| !body.is_empty())),
            Source::Start(property) => json!(date(property).map(|(start, _)| start)),
            Source::End(property) => json!(date(property).map(|(_, end)| end)),
            Source::IsDatetime(property) => json!(date(property).map(|(start, _)| u8::from(start.has_time()))),
            Source::Property(property) => match (property.kind, card.values.get(&property.name)) {
                (Kind::Title, _) => json!(card.title),
                (Kind::Status, _) => json!(card.column),
                (Kind::Checkbox, None) => json!(false),
                (_, value) => json!(value),
            },
        }
    }
}

fn options(property: &Property) -> String {
    let shown = property.options.iter().take(MAX_SHOWN).map(|option| format!("'{}'", option.replace('\'', "''")));
    let more = (property.options.len() > MAX_SHOWN).then(|| "…".to_owned());
    format!("({})", Vec::from_iter(shown.chain(more)).join(", "))
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The very statement that makes the table. No name or option can hold a line break, which would end its comment.
pub fn create_table(board: &Board) -> String {
    let columns = columns(&board.schema);
    let lines = columns.iter().enumerate().map(|(place, column)| {
        let ((kind, comment), comma) = (column.declaration(), if place + 1 < columns.len() { "," } else { "" });
        format!("  {} {kind}{comma} -- {comment}\n", quoted(&column.name))
    });
    let (table, lines) = (quoted(&collection(&board.name)), String::from_iter(lines));
    format!(
        "CREATE TABLE {table} ( -- SQLite. One row for each card that is not archived. What is empty is NULL.\n{lines});"
    )
}

/// Arguments for `query-data-sources` that count each column's cards.
pub fn example(board: &Board) -> Json {
    let is_status = |column: &&Column| matches!(column.source, Source::Property(Property { kind: Kind::Status, .. }));
    let status = String::from_iter(columns(&board.schema).iter().find(is_status).map(|column| quoted(&column.name)));
    let url = collection(&board.name);
    let query = format!("SELECT {status}, COUNT(*) AS cards FROM {} GROUP BY 1", quoted(&url));
    json!({ "data": { "data_source_urls": [url], "query": query } })
}

/// The status and the first selects are indexed, since cards are mostly counted by them.
pub fn request(board: &Board) -> Request {
    let (name, columns) = (collection(&board.name), columns(&board.schema));
    let indexes = columns.iter().filter(|column| column.is_choice()).take(MAX_INDEXES).map(|column| {
        let index = quoted(&format!("index {name} {}", column.name));
        format!("CREATE INDEX {index} ON {} ({});", quoted(&name), quoted(&column.name))
    });
    let create = create_table(board) + &String::from_iter(indexes);
    Request::Table { name, create, insert: insert(board, &columns) }
}

/// It takes a [`row`].
pub fn insert(board: &Board, columns: &[Column]) -> String {
    let names = Vec::from_iter(columns.iter().map(|column| quoted(&column.name))).join(", ");
    let table = quoted(&collection(&board.name));
    format!("INSERT INTO {table} ({ROWID}, {names}) VALUES (?{})", ", ?".repeat(columns.len()))
}

/// `page` is the URL of the board.
pub fn row(board: &Snapshot, columns: &[Column], card: &Card, page: &str) -> Vec<Json> {
    let rowid = json!(number(&card.id).filter(|_| board.is_stored()));
    [rowid].into_iter().chain(columns.iter().map(|column| column.cell(card, page))).collect()
}

pub fn delete(board: &Board, number: i64) -> Request {
    Request::Change(format!("DELETE FROM {} WHERE {ROWID} = ?", quoted(&collection(&board.name))), vec![number.into()])
}
