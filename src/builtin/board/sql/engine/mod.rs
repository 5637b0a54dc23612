//! Inside a worker: one copy of some boards, which queries can only read.

mod guard;
mod rows;

use std::io::{self, Write};
use std::sync::mpsc;

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, ErrorCode, params_from_iter};
use serde_json::Value;

use super::wire::{self, Failure, LARGEST_COPY, MIB, Request, Response, Rows};

/// Answers on standard output until standard input closes.
pub fn serve() -> io::Result<()> {
    let (sender, lines) = mpsc::sync_channel(256);
    // A thread of its own, so that even an endless query ends when the gateway is gone.
    std::thread::Builder::new().spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        std::process::exit(0);
    })?;
    let mut requests = lines.into_iter().map_while(|line| serde_json::from_str(&line).ok());
    let (mut copy, tables) = match fill(&mut requests).map_err(Failure::from) {
        Ok(copy) => copy,
        Err(Failure::Memory) => return send(&Err(Failure::Copy)),
        Err(failure) => return send(&Err(failure)),
    };
    send(&Ok(Rows::default()))?;
    while let Some(request) = requests.next() {
        match request {
            Request::Query(query) => send(&rows::read(&copy, query))?,
            first => match change(&mut copy, &tables, [first].into_iter().chain(&mut requests)) {
                Ok(()) => send(&Ok(Rows::default()))?,
                // It may be left open, so it must answer no query.
                Err(error) => return send(&Err(error.into())),
            },
        }
    }
    Ok(())
}

fn send(answer: &Response) -> io::Result<()> {
    let mut line = Vec::new();
    wire::line(answer, &mut line)?;
    io::stdout().write_all(&line)
}

/// Also gives the names of its tables.
fn fill(requests: &mut impl Iterator<Item = Request>) -> rusqlite::Result<(Connection, Vec<String>)> {
    let mut copy = Connection::open_in_memory()?;
    copy.pragma_update(None, "hard_heap_limit", (LARGEST_COPY * MIB) as i64)?;
    copy.execute_batch("PRAGMA temp_store = MEMORY; BEGIN")?;
    let (mut tables, mut next) = (Vec::new(), requests.next());
    while let Some(Request::Table { name, create, insert }) = next {
        copy.execute_batch(&create)?;
        tables.push(name);
        let mut insert = copy.prepare(&insert)?;
        next = loop {
            match requests.next() {
                Some(Request::Row(cells)) => insert.execute(params_from_iter(cells.into_iter().map(bindable)))?,
                other => break other,
            };
        };
    }
    // Without statistics, a join would take the index of a status for a selective one.
    copy.execute_batch("COMMIT; ANALYZE")?;
    guard::limit_memory(&copy)?;
    guard::seal(&mut copy, tables.clone())?;
    Ok((copy, tables))
}

/// Takes the changes up to the next `Seal`.
fn change(
    copy: &mut Connection,
    tables: &[String],
    mut requests: impl Iterator<Item = Request>,
) -> rusqlite::Result<()> {
    guard::unseal(copy)?;
    while let Some(Request::Change(statement, cells)) = requests.next() {
        copy.prepare_cached(&statement)?.execute(params_from_iter(cells.into_iter().map(bindable)))?;
    }
    guard::seal(copy, tables.to_vec())
}

/// For cells and parameters alike, so that the two compare.
fn bindable(value: Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Bool(is_ticked) => Sql::Text(if is_ticked { "__YES__" } else { "__NO__" }.into()),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Sql::Integer),
        Value::String(text) => Sql::Text(text),
        Value::Array(_) | Value::Object(_) => Sql::Text(value.to_string()),
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Failure {
        let (code, message) = match error {
            rusqlite::Error::MultipleStatement | rusqlite::Error::Empty => return Failure::NotAllowed,
            rusqlite::Error::InvalidParameterCount(given, wanted) => return Failure::Parameters { wanted, given },
            // Its own wording repeats the whole statement.
            rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
            other => (other.sqlite_error_code(), other.to_string()),
        };
        match code {
            Some(ErrorCode::AuthorizationForStatementDenied) => Failure::NotAllowed,
            _ if message.starts_with("not authorized") => Failure::NotAllowed,
            Some(ErrorCode::OutOfMemory) => Failure::Memory,
            Some(ErrorCode::TooBig) => Failure::Size,
            _ => Failure::Sql(message.chars().take(500).collect()),
        }
    }
}
