//! The `board` server's tools.

mod boards;
mod paging;
mod params;
mod preview;
mod read;
mod scope;
mod search;
mod view;
mod write;

use std::sync::Arc;

use rmcp::handler::server::common::Extension;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use tokio_util::sync::CancellationToken;

use super::Boards;
use super::address::{Address, board_name};
use super::model::folded;
use crate::builtin::{self, BuiltinContext, Reply, refused};
use params::*;
pub use write::call_from_page;

#[derive(Clone)]
pub struct Server(pub Arc<Boards>);

#[tool_router]
impl Server {
    #[tool(
        description = "List the task boards, each with its columns and how many cards they hold.",
        annotations(title = "List boards", read_only_hint = true, open_world_hint = false)
    )]
    async fn list_boards(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<ListBoards>,
    ) -> builtin::Result<Reply> {
        read::list_boards(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "List the cards of a task board, of one of its columns, or with certain values, a page at a time.",
        annotations(title = "List tasks", read_only_hint = true, open_world_hint = false)
    )]
    async fn list_tasks(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<ListTasks>,
    ) -> builtin::Result<Reply> {
        read::list_tasks(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Search the task boards for cards that contain some words.",
        annotations(title = "Search cards", read_only_hint = true, open_world_hint = false)
    )]
    async fn search(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<Search>,
    ) -> builtin::Result<Reply> {
        search::search(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Get one card in full, with its comments and history, or a board's properties, options and SQL table. Fetch a board before you query it.",
        annotations(title = "Fetch a board or card", read_only_hint = true, open_world_hint = false)
    )]
    async fn fetch(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<Fetch>,
    ) -> builtin::Result<Reply> {
        read::fetch(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        name = "query-data-sources",
        description = "Query task boards with one read-only SQLite SELECT, to count, filter or join their cards. Call fetch on a board first for its table and columns.",
        annotations(title = "Query boards with SQL", read_only_hint = true, open_world_hint = false)
    )]
    async fn query_data_sources(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<QueryDataSources>,
        cancelled: CancellationToken,
    ) -> builtin::Result<Reply> {
        let answer = cancelled.run_until_cancelled(read::query(&self.0, &context, asked)).await;
        answer.ok_or_else(|| refused("The query was cancelled."))?.map(Reply)
    }

    #[tool(
        description = "Check whether boards are still kept up: the newest card, days idle, overdue cards and stuck cards. Can also compare two boards.",
        annotations(title = "Check freshness", read_only_hint = true, open_world_hint = false)
    )]
    async fn check_freshness(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<CheckFreshness>,
    ) -> builtin::Result<Reply> {
        read::check_freshness(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Create a task board with its columns and typed properties.",
        annotations(
            title = "Create a board",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn create_board(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<CreateBoard>,
    ) -> builtin::Result<Reply> {
        boards::create_board(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Add a card to a task board's Inbox, or else to a column such as Backlog. Returns the new card's number.",
        annotations(title = "Add to Inbox", read_only_hint = false, destructive_hint = false, open_world_hint = false)
    )]
    async fn add_inbox(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<AddInbox>,
    ) -> builtin::Result<Reply> {
        write::add_inbox(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Create a card on a task board, with its column and properties.",
        annotations(
            title = "Create a task",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn create_task(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<CreateTask>,
    ) -> builtin::Result<Reply> {
        write::create_task(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Update a card's title, column, properties or body. What you leave out stays as it is.",
        annotations(
            title = "Update a task",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn update_task(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<UpdateTask>,
    ) -> builtin::Result<Reply> {
        write::update_task(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Move a card to another column of its board.",
        annotations(title = "Move a task", read_only_hint = false, destructive_hint = false, open_world_hint = false)
    )]
    async fn move_task(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<MoveTask>,
    ) -> builtin::Result<Reply> {
        write::move_task(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Add a comment to a card.",
        annotations(
            title = "Comment on a task",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn add_comment(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<AddComment>,
    ) -> builtin::Result<Reply> {
        write::add_comment(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Add, rename, reorder or remove a board's columns, properties and options. It removes nothing that a card still has, unless you say where that moves.",
        annotations(
            title = "Update a board",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn update_board(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<UpdateBoard>,
    ) -> builtin::Result<Reply> {
        boards::update_board(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Delete a board's property, or some of its options, for good, with the values that cards have in them.",
        annotations(
            title = "Delete a property",
            read_only_hint = false,
            destructive_hint = true,
            open_world_hint = false
        )
    )]
    async fn delete_property(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<DeleteProperty>,
    ) -> builtin::Result<Reply> {
        boards::delete_property(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Delete a card from a task board for good.",
        annotations(title = "Delete a task", read_only_hint = false, destructive_hint = true, open_world_hint = false)
    )]
    async fn delete_task(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<DeleteTask>,
    ) -> builtin::Result<Reply> {
        write::delete_task(&self.0, &context, asked).await.map(Reply)
    }

    #[tool(
        description = "Delete a task board and all its cards for good.",
        annotations(
            title = "Delete a board",
            read_only_hint = false,
            destructive_hint = true,
            open_world_hint = false
        )
    )]
    async fn delete_board(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<DeleteBoard>,
    ) -> builtin::Result<Reply> {
        boards::delete_board(&self.0, &context, asked).await.map(Reply)
    }
}

#[tool_handler]
impl ServerHandler for Server {}

impl Server {
    pub fn listing() -> String {
        builtin::listing(Server::tool_router().list_all())
    }
}

/// The board and the card that `id` and `board` name together.
fn locate(id: Address, board: Option<&str>) -> builtin::Result<(String, Option<String>)> {
    let named = board_name(board);
    match id.board {
        Some(own) if board.is_some_and(|board| !board.trim().is_empty()) && folded(&own) != folded(&named) => {
            Err(refused(format!("`id` is of the board {own:.200}, but `board` is {named:.200}. Give only one.")))
        }
        own => Ok((own.unwrap_or(named), id.card)),
    }
}
