//! What the gateway and a worker say to each other, as one line of JSON each, and the limits.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const MAX_SECONDS: u64 = 2;
pub const MAX_ROWS: usize = 1000;
pub const MIB: usize = 1 << 20;
/// These are in MiB.
pub const LARGEST_VALUE: usize = 1;
pub const LARGEST_REPLY: usize = 1;
pub const LARGEST_COPY: usize = 512;
/// On top of the copy.
pub const MAX_MEMORY: usize = 128;

/// Each table and its rows, `Seal`, and then any number of queries, or of changes and another `Seal`.
/// Each `Seal` and query is answered.
#[derive(Deserialize, Serialize)]
pub enum Request {
    /// `create` makes the table and its indexes.
    Table {
        name: String,
        create: String,
        insert: String,
    },
    Row(Vec<Value>),
    /// A statement that brings one row up to date, and its parameters.
    Change(String, Vec<Value>),
    Seal,
    Query(Query),
}

#[derive(Deserialize, Serialize)]
pub struct Query {
    pub sql: String,
    pub params: Vec<Value>,
}

pub type Response = Result<Rows, Failure>;

#[derive(Default, Deserialize, Serialize)]
pub struct Rows {
    pub results: Vec<Map<String, Value>>,
    pub has_more: bool,
}

#[derive(Debug, Deserialize, Serialize, thiserror::Error)]
pub enum Failure {
    #[error("The query failed: {0}")]
    Sql(String),
    #[error("Only one read-only SELECT is allowed, on the boards that are named.")]
    NotAllowed,
    #[error("The query takes {wanted} parameters, and `params` has {given}.")]
    Parameters { wanted: usize, given: usize },
    #[error("The query was stopped after {MAX_SECONDS} seconds.")]
    Time,
    #[error("The query needs more than {MAX_MEMORY} MiB of memory.")]
    Memory,
    #[error("A value or a row is larger than {LARGEST_VALUE} MiB. Select less, or cut it with substr().")]
    Size,
    #[error("These boards are too large to query: their copy can have {LARGEST_COPY} MiB.")]
    Copy,
    #[error("Too many queries are running. Try again in a few seconds.")]
    Busy,
    #[error("The process that runs queries failed. Try again.")]
    Worker,
}

pub fn line(message: &impl Serialize, to: &mut Vec<u8>) -> std::io::Result<()> {
    serde_json::to_writer(&mut *to, message)?;
    to.push(b'\n');
    Ok(())
}
