//! The gateway's end of one worker. Dropping it kills the process.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::wire::{Failure, Request, Response, line};
use super::{COMMAND, table};
use crate::builtin::board::{Boards, Snapshot};
use crate::util::child;

/// In bytes. Other calls get a turn between two parts of a copy.
const PART: usize = 32 << 10;

/// Boards, each with the numbers of the cards that have changed.
pub type Changed<'a> = Vec<(&'a Arc<Snapshot>, BTreeSet<i64>)>;

pub struct Worker {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// In bytes, of the changes that it has taken since its start.
    pub grown: usize,
}

impl Worker {
    /// Starts one that holds these boards, and never any other.
    pub async fn start(boards: &Boards, named: &[&Arc<Snapshot>]) -> Result<Worker, Failure> {
        let mut worker = Worker::spawn().map_err(broken)?;
        match worker.fill(boards, named).await {
            // One that runs out of room stops reading, and its answer says so.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(broken(error)),
            _ => {}
        }
        worker.answer().await.map_err(broken)??;
        Ok(worker)
    }

    /// Brings its copy up to these versions.
    pub async fn update(&mut self, boards: &Boards, changed: &Changed<'_>) -> io::Result<Response> {
        for (board, numbers) in changed {
            for number in numbers {
                self.send(&table::delete(board, *number)).await?;
            }
            let (columns, page) = (table::columns(&board.schema), boards.url(&board.name));
            let places = numbers.iter().filter_map(|number| board.place_of(*number).ok());
            let mut reader = board.read(places.filter(|place| !board.cards[*place].archived).collect());
            while let Some(batch) = reader.next().await.map_err(io::Error::other)? {
                for (_, card) in Vec::from_iter(batch.cards()) {
                    self.grown += card.weight();
                    self.send(&Request::Change(
                        table::insert(board, &columns),
                        table::row(board, &columns, card, &page),
                    ))
                    .await?;
                }
            }
        }
        self.ask(&Request::Seal).await
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub async fn ask(&mut self, request: &Request) -> io::Result<Response> {
        self.send(request).await?;
        self.answer().await
    }

    fn spawn() -> io::Result<Worker> {
        let mut child = child::own_program(COMMAND)?.spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Worker { child, input, output: BufReader::new(output), grown: 0 })
    }

    async fn fill(&mut self, boards: &Boards, named: &[&Arc<Snapshot>]) -> io::Result<()> {
        for board in named {
            self.send(&table::request(board)).await?;
            let (columns, page, mut part) = (table::columns(&board.schema), boards.url(&board.name), Vec::new());
            let mut reader = board.read(board.places(|card| !card.archived));
            while let Some(batch) = reader.next().await.map_err(io::Error::other)? {
                for (_, card) in Vec::from_iter(batch.cards()) {
                    line(&Request::Row(table::row(board, &columns, card, &page)), &mut part)?;
                    if part.len() >= PART {
                        self.input.write_all(&std::mem::take(&mut part)).await?;
                        tokio::task::yield_now().await;
                    }
                }
            }
            self.input.write_all(&part).await?;
        }
        self.send(&Request::Seal).await
    }

    async fn send(&mut self, request: &Request) -> io::Result<()> {
        let mut bytes = Vec::new();
        line(request, &mut bytes)?;
        self.input.write_all(&bytes).await
    }

    async fn answer(&mut self) -> io::Result<Response> {
        let mut line = String::new();
        self.output.read_line(&mut line).await?;
        Ok(serde_json::from_str(&line)?)
    }
}

pub fn broken(error: io::Error) -> Failure {
    tracing::error!(%error, "a worker for board SQL failed");
    Failure::Worker
}
