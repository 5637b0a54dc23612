//! Read-only SQL over boards.
//!
//! It runs in child processes. SQLite's heap limit is per process, and our own database would share
//! it; and one `LIKE` on a long value can run for minutes without looking for an interrupt.

mod engine;
mod pool;
mod table;
mod wire;
mod worker;

use std::sync::Arc;

use serde_json::{Value, json};

pub use engine::serve;
pub use pool::Pool;
pub use table::{create_table, example};

use super::address::{board_name, collection};
use super::{Boards, LONGEST_QUERY, Snapshot};
use crate::builtin::{BuiltinContext, Result, refused};
use table::{columns, quoted};
use wire::{Failure, Query};

/// The hidden command that calls [`serve`].
pub const COMMAND: &str = "board-sql-worker";
const MAX_BOARDS: usize = 16;

/// `sources` are boards' names or URLs.
pub async fn query(
    boards: &Boards,
    context: &BuiltinContext,
    sources: &[String],
    sql: String,
    params: Vec<Value>,
) -> Result<Value> {
    if sources.len() > MAX_BOARDS {
        return Err(refused(format!("One query can read {MAX_BOARDS} boards at most.")));
    }
    // The audit would not keep it whole.
    if context.arguments.len() > LONGEST_QUERY {
        return Err(refused(format!("A query and its parameters can have {LONGEST_QUERY} bytes at most.")));
    }
    let names = Vec::from_iter(sources.iter().map(|source| board_name(Some(source))));
    context.note("boards", names.clone());
    let mut opened: Vec<Arc<Snapshot>> = Vec::new();
    for name in names {
        let board = boards.open(&context.boards, &name).await?;
        if opened.iter().all(|other| other.name != board.name) {
            opened.push(board);
        }
    }
    let names = Vec::from_iter(opened.iter().map(|board| board.name.as_str()));
    context.note("boards", names.clone());

    let answer = boards.sql.run(boards, &context.email, &opened, Query { sql, params }).await;
    let rows = answer.map_err(|failure| refused(explain(&failure, &opened)))?;
    context.note("rows", rows.results.len());
    let mut reply = json!({ "has_more": rows.has_more, "data_source_ids": names });
    reply["results"] = rows.results.into();
    Ok(reply)
}

/// A wrong name is answered with the valid ones.
fn explain(failure: &Failure, boards: &[Arc<Snapshot>]) -> String {
    let table = |board: &Arc<Snapshot>| quoted(&collection(&board.name));
    match failure {
        Failure::Sql(message) if message.starts_with("no such column") => {
            let lists = boards.iter().map(|board| {
                let names = Vec::from_iter(columns(&board.schema).iter().map(|column| quoted(&column.name)));
                format!("The columns of {} are: {}.", table(board), names.join(", "))
            });
            format!("{failure}\n{}", Vec::from_iter(lists).join("\n"))
        }
        Failure::Sql(message) if message.starts_with("no such table") => {
            let tables = Vec::from_iter(boards.iter().map(table)).join(", ");
            format!("{failure}\nThe tables are: {tables}. To read another board, add it to `data_source_urls`.")
        }
        _ => failure.to_string(),
    }
}
