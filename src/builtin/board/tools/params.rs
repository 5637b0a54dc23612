//! What each tool takes. A key that names a board must also be known to [`crate::builtin::board::address::named_in`].

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::builtin::board::Property;
use crate::builtin::board::reshape::Change;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListBoards {
    /// Only this board.
    pub board: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTasks {
    /// A board's name. Leave it out for the default board.
    pub board: Option<String>,
    /// Leave it out for every column.
    #[serde(alias = "status")]
    pub column: Option<String>,
    /// Only cards with these values, by property name. A list means any of them, and null none. A number or date may be {"from", "to"}.
    #[serde(alias = "filter")]
    pub properties: Option<Map<String, Value>>,
    /// List the archived cards instead.
    pub archived: Option<bool>,
    /// From 1.
    pub page: Option<usize>,
    /// 100 by default, 500 at most.
    #[serde(alias = "limit")]
    pub page_size: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Words that must all be in a card's id, title, column, properties or body.
    pub query: String,
    /// Leave it out to search every board.
    pub board: Option<String>,
    /// From 1.
    pub page: Option<usize>,
    /// 100 by default, 500 at most.
    #[serde(alias = "limit")]
    pub page_size: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    /// A board's name or URL, or a card's id or URL.
    pub id: Option<String>,
    /// The board of a card that is given by its id. Leave it out for the default board.
    pub board: Option<String>,
    /// Only this property of the card, for one that came `truncated`.
    pub property: Option<String>,
    /// From 1, for a card's older comments and history.
    pub page: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueryDataSources {
    pub data: Statement,
    /// The board to query if there are no `data_source_urls`. Leave both out for the default board.
    pub board: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Statement {
    /// The `collection://` URL of each board that the query reads.
    pub data_source_urls: Option<Vec<String>>,
    /// One SELECT. A table's name is its board's URL in double quotes: SELECT * FROM "collection://default".
    pub query: String,
    /// A value for each `?`.
    #[schemars(extend("items" = { "description": "Text, a number or a boolean." }))]
    pub params: Option<Vec<Value>>,
    /// Notion's clients may send it.
    #[schemars(skip)]
    pub mode: Option<Mode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Sql,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckFreshness {
    /// Leave it out to check every board.
    pub board: Option<String>,
    /// A second board, such as a local mirror. The cards that differ are listed.
    pub compare_with: Option<String>,
    /// How many days without change make a board stale, and a card stuck. 14 by default.
    pub stale_after_days: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateBoard {
    /// The new board's name.
    #[serde(alias = "board")]
    pub name: String,
    /// Inbox, Doing and Done by default.
    pub columns: Option<Vec<String>>,
    /// Besides Title and Status, which are added unless you give your own. Due, Tags and Assignee by default.
    pub properties: Option<Vec<Property>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddInbox {
    /// The card's text.
    pub task: String,
    /// A board's name. Leave it out for the default board.
    pub board: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateTask {
    #[serde(alias = "task")]
    pub title: String,
    /// A board's name. Leave it out for the default board.
    pub board: Option<String>,
    /// Inbox by default, or else a column such as Backlog.
    #[serde(alias = "status")]
    pub column: Option<String>,
    /// Values by property name; `fetch` gives the names and types. A date is "2026-11-30" or {"start", "end"}.
    pub properties: Option<Map<String, Value>>,
    /// A description or subtasks, in Markdown.
    pub body: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateTask {
    /// The card's id, such as T-001, or its URL.
    pub id: String,
    /// The card's board. Every board numbers its cards from T-001.
    pub board: Option<String>,
    #[serde(alias = "task")]
    pub title: Option<String>,
    #[serde(alias = "status")]
    pub column: Option<String>,
    /// Only the values to change, by property name. null clears one.
    pub properties: Option<Map<String, Value>>,
    /// Replaces the description or subtasks.
    pub body: Option<String>,
    pub archived: Option<bool>,
    /// The `version` that you read. The change is refused if someone has changed the card since.
    #[serde(alias = "version")]
    pub expected_version: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveTask {
    /// The card's id, such as T-001, or its URL.
    pub id: String,
    /// The column to move it to.
    #[serde(alias = "to", alias = "status")]
    pub column: String,
    /// The card's board. Every board numbers its cards from T-001.
    pub board: Option<String>,
    /// The `version` that you read. The change is refused if someone has changed the card since.
    #[serde(alias = "version")]
    pub expected_version: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddComment {
    /// The card's id, such as T-001, or its URL.
    pub id: String,
    /// The card's board. Every board numbers its cards from T-001.
    pub board: Option<String>,
    #[serde(alias = "comment")]
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateBoard {
    /// A board's name. Leave it out for the default board.
    pub board: Option<String>,
    /// Made in order, and all or none.
    pub changes: Vec<Change>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteProperty {
    /// A board's name. Leave it out for the default board.
    pub board: Option<String>,
    pub property: String,
    /// Only these options of it.
    pub options: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteTask {
    /// The card's id, such as T-001, or its URL.
    pub id: String,
    /// The card's board. Every board numbers its cards from T-001.
    pub board: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteBoard {
    /// The board's name.
    #[serde(alias = "name")]
    pub board: String,
}
