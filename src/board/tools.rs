//! The board's tools.

use rmcp::handler::server::common::Extension;
use rmcp::handler::server::tool::IntoCallToolResult;
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, Tool};
use rmcp::{ErrorData, ServerHandler, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cards::{self, COLUMNS, Card};
use super::{Author, Board};
use crate::{clock, db};

const LONGEST_TITLE: usize = 2000;

#[derive(Deserialize, JsonSchema)]
struct ListTasks {
    /// Inbox, Doing or Done. Leave it out for the whole board.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    column: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct AddInbox {
    /// The card's text.
    task: String,
}

#[derive(Deserialize, JsonSchema)]
struct DeleteTask {
    /// The card's number, such as T-001.
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Tasks {
    count: i64,
    tasks: Vec<Card>,
}

#[derive(Serialize, JsonSchema)]
struct Deleted {
    deleted: Card,
}

enum Problem {
    /// Told to the model as a tool error, so that it can correct itself.
    Input(String),
    Db(db::Error),
}

#[tool_router]
impl Board {
    #[tool(
        description = "List the cards in one column of the task board, oldest first.",
        annotations(title = "List tasks", read_only_hint = true, open_world_hint = false)
    )]
    async fn list_tasks(
        &self,
        Parameters(ListTasks { column }): Parameters<ListTasks>,
    ) -> Result<Json<Tasks>, Problem> {
        let known = |name: String| {
            let column = COLUMNS.into_iter().find(|column| column.eq_ignore_ascii_case(name.trim()));
            column.ok_or_else(|| {
                Problem::Input(format!("There is no column {name:?}. The columns are {}.", COLUMNS.join(", ")))
            })
        };
        let tasks = cards::list(&self.db, column.map(known).transpose()?).await?;
        Ok(Json(Tasks { count: tasks.len().try_into().unwrap_or(i64::MAX), tasks }))
    }

    #[tool(
        description = "Add a card to the task board's Inbox column. Returns the new card's number.",
        annotations(title = "Add to Inbox", read_only_hint = false, destructive_hint = false, open_world_hint = false)
    )]
    async fn add_inbox(
        &self,
        Extension(Author(author)): Extension<Author>,
        Parameters(AddInbox { task }): Parameters<AddInbox>,
    ) -> Result<Json<Card>, Problem> {
        let title = task.trim();
        if title.is_empty() || title.chars().count() > LONGEST_TITLE || title.contains('\0') {
            return Err(Problem::Input(format!(
                "`task` must have 1 to {LONGEST_TITLE} characters, and no NUL. Nothing was added."
            )));
        }
        Ok(Json(cards::add(&self.db, title, &author, clock::now()).await?))
    }

    #[tool(
        description = "Delete a card from the task board for good.",
        annotations(title = "Delete task", read_only_hint = false, destructive_hint = true, open_world_hint = false)
    )]
    async fn delete_task(
        &self,
        Parameters(DeleteTask { id }): Parameters<DeleteTask>,
    ) -> Result<Json<Deleted>, Problem> {
        let deleted = cards::delete(&self.db, &id).await?;
        let deleted = deleted
            .ok_or_else(|| Problem::Input(format!("There is no card {id:?}. `list_tasks` gives the numbers.")))?;
        Ok(Json(Deleted { deleted }))
    }
}

#[tool_handler]
impl ServerHandler for Board {}

impl Board {
    pub fn tools() -> Vec<Tool> {
        Board::tool_router().list_all()
    }
}

impl From<db::Error> for Problem {
    fn from(error: db::Error) -> Problem {
        Problem::Db(error)
    }
}

impl IntoCallToolResult for Problem {
    fn into_call_tool_result(self) -> Result<CallToolResponse, ErrorData> {
        match self {
            Problem::Input(message) => Ok(CallToolResult::error(vec![ContentBlock::text(message)]).into()),
            Problem::Db(error) => {
                tracing::error!(%error, "the board's database failed");
                Err(ErrorData::internal_error("the database did not answer", None))
            }
        }
    }
}
