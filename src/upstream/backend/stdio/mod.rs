//! The stdio transport: one message a line, on a child's standard streams.

mod child_log;
mod last_lines;
mod process;
mod slots;

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use child_log::ChildLog;
use last_lines::LastLines;
pub use last_lines::Startup;
pub use process::Process;
pub use slots::ProcessSlots;

use super::SharedReply;
use super::session::{Demux, Dialer, Request, id_of, is_well_formed};
use crate::limits::MemoryPermit;
use crate::mcp::{self, Message, json};
use crate::upstream::Failure;

const MAX_REMEMBERED: usize = 64;
/// A line is read in pieces of this size, each once there is memory for it.
const PIECE: usize = 256 << 10;
/// How long the last words of a child may take to arrive, through a pipe that a grandchild holds open.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// How much of each end of an oversized line is searched for its id.
const EDGE: usize = 128;
/// The requests that a server makes of a client.
const QUESTIONS: [&str; 4] = ["ping", "elicitation/create", "sampling/createMessage", "roots/list"];

#[derive(Clone)]
pub struct Pipes {
    input: mpsc::Sender<String>,
    pending: Arc<Mutex<Pending>>,
    last_lines: LastLines,
}

type Waiter = oneshot::Sender<Result<(SharedReply, MemoryPermit), Failure>>;

#[derive(Default)]
struct Pending {
    waiters: HashMap<u64, Waiter>,
    /// Why the child is gone, once it is.
    ending: Option<String>,
}

impl Pipes {
    /// `slot` is held until the child has been reaped.
    pub fn start(
        dialer: &Dialer,
        mut process: Process,
        log: Arc<ChildLog>,
        last_lines: LastLines,
        slot: OwnedSemaphorePermit,
        demux: Arc<Demux>,
        closed: CancellationToken,
    ) -> io::Result<Pipes> {
        let streams = (process.child.stdin.take(), process.child.stdout.take(), process.child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = streams else {
            return Err(io::Error::other("it has no pipes"));
        };
        let mut logging = tokio::spawn(log.clone().copy(stderr, last_lines.clone()));

        let (input, mut queued) = mpsc::channel(1024);
        let pipes = Pipes { input, pending: Arc::default(), last_lines };
        let (own, limit) = (pipes.clone(), dialer.reply_limit);
        dialer.tasks.spawn(async move {
            let exited = async {
                let _ = process.child.wait().await;
                tokio::time::sleep(LAST_WORDS).await;
            };
            tokio::select! {
                () = closed.cancelled() => {}
                () = exited => {}
                _ = write(stdin, &mut queued) => {}
                _ = own.read(stdout, limit, &demux, &log) => {}
            }
            closed.cancel();
            let ending = process.stop().await;
            tracing::info!(upstream = log.upstream, ending, "child stopped");
            drop(slot);
            let cause = match timeout(LAST_WORDS, &mut logging).await {
                Ok(Ok(Some(never_started))) => never_started,
                _ => format!("its process ended ({ending})"),
            };
            logging.abort();
            let mut pending = own.pending.lock();
            for (_, waiter) in pending.waiters.drain() {
                let _ = waiter.send(Err(Failure::MayHaveRun(cause.clone())));
            }
            pending.ending = Some(cause);
        });
        Ok(pipes)
    }

    pub async fn exchange(&self, request: Request, memory: &MemoryPermit) -> Result<SharedReply, Failure> {
        let (waiter, answered) = oneshot::channel();
        {
            let mut pending = self.pending.lock();
            if let Some(cause) = &pending.ending {
                return Err(Failure::NotRun(cause.clone()));
            }
            pending.waiters.retain(|_, waiter| !waiter.is_closed());
            pending.waiters.insert(request.id, waiter);
        }
        let line = mcp::request(&request.id.to_string(), request.method, &request.params);
        drop(request);
        self.input.try_send(line).map_err(|_| Failure::NotRun("its process does not read its input".into()))?;
        let (reply, held) = answered.await.map_err(|_| Failure::MayHaveRun("its process ended".into()))??;
        memory.take_over(held);
        Ok(reply)
    }

    pub fn send(&self, message: String) {
        let _ = self.input.try_send(message);
    }

    async fn read(&self, stdout: ChildStdout, limit: ByteSize, demux: &Demux, log: &ChildLog) -> io::Result<()> {
        let mut reader = BufReader::new(stdout);
        // The ids of the server's own requests.
        let mut asked: HashSet<String> = HashSet::new();
        loop {
            let memory = demux.memory();
            let Some((line, is_whole)) = next_line(&mut reader, limit, &memory).await? else { return Ok(()) };
            let length = line.len();
            let was_awaited = match is_whole {
                true => self.hear(&String::from_utf8_lossy(&line), memory, &mut asked, demux, log),
                false => self.skip_oversized(&mut reader, line, limit).await.map(|()| false)?,
            };
            if !was_awaited {
                demux.unasked.throttle(length).await;
            }
        }
    }

    /// True if the line is a reply that someone waits for.
    fn hear(
        &self,
        line: &str,
        memory: MemoryPermit,
        asked: &mut HashSet<String>,
        demux: &Demux,
        log: &ChildLog,
    ) -> bool {
        // A server that logs what it receives prints our own messages back, behind some words.
        let is_clean = line.trim_start().starts_with('{');
        match message_in(line) {
            Some(Message::Response { id, .. }) if !is_clean && id.is_some_and(|id| asked.remove(id)) => {}
            Some(Message::Response { id, reply }) => {
                let reply =
                    is_well_formed(reply).then(|| (reply.map(Into::into), memory)).ok_or("its reply is not JSON-RPC");
                return self.finish(id.and_then(id_of), reply);
            }
            Some(Message::Request { method, .. }) if !QUESTIONS.contains(&&*method) && !is_clean => {}
            Some(message) => {
                if let Message::Request { id, .. } = message {
                    let remembered = std::mem::take(asked).into_iter().take(MAX_REMEMBERED);
                    *asked = remembered.chain((id.len() <= EDGE).then(|| id.to_owned())).collect();
                }
                demux.route(None, message).into_iter().for_each(|answer| self.send(answer));
            }
            // It may be a broken result, which does not belong in the log.
            None if line.contains("\"jsonrpc\"") => {
                self.fail_named_in(line.as_bytes(), "its reply is not valid JSON-RPC")
            }
            None => log.write("stdout", line, &self.last_lines),
        }
        false
    }

    async fn skip_oversized(
        &self,
        reader: &mut BufReader<ChildStdout>,
        mut start: Vec<u8>,
        limit: ByteSize,
    ) -> io::Result<()> {
        let cause = format!("its reply is larger than the limit of {limit}");
        let mut end = start.split_off(start.len().saturating_sub(EDGE));
        start.truncate(EDGE);
        start.shrink_to_fit();
        while let Some((piece, is_whole)) = next_piece(reader, 64 << 10).await? {
            end.drain(..end.len().saturating_sub(EDGE));
            end.extend(piece);
            if is_whole {
                break;
            }
        }
        self.fail_named_in(&[start, end].concat(), &cause);
        Ok(())
    }

    /// Fails the request whose id stands near either end of a line that cannot be parsed.
    fn fail_named_in(&self, line: &[u8], cause: &str) {
        let start = String::from_utf8_lossy(line.get(..EDGE).unwrap_or(line));
        let end = String::from_utf8_lossy(&line[line.len().saturating_sub(EDGE)..]);
        // Only the outermost members count: an id in the data may equal that of someone else's call.
        let start = start.split(['{', '[']).nth(1).unwrap_or_default();
        let end = end.trim_end().strip_suffix('}').and_then(|end| end.rsplit(['{', '}', ']']).next());
        let edges = [start, end.unwrap_or_default()].join(",");
        if edges.contains("\"method\"") {
            return;
        }
        let digits = |rest: &str| {
            rest.trim_start_matches([' ', ':', '"']).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };
        let id = edges.split("\"id\"").nth(1).and_then(digits);
        self.finish(id, Err(cause));
    }

    /// False if nobody waits for it.
    fn finish(&self, id: Option<u64>, reply: Result<(SharedReply, MemoryPermit), &str>) -> bool {
        let waiter = id.and_then(|id| self.pending.lock().waiters.remove(&id));
        waiter.is_some_and(|waiter| waiter.send(reply.map_err(|cause| Failure::MayHaveRun(cause.into()))).is_ok())
    }
}

/// A stray print without a line break ends up in front of the next message.
fn message_in(line: &str) -> Option<Message<'_>> {
    let splits = line.match_indices('{').take(8).map(|(start, _)| line.split_at(start));
    splits.take_while(|(stray, _)| !stray.contains("\"result\"")).find_map(|(_, rest)| Message::parse(rest).ok())
}

async fn write(mut stdin: ChildStdin, queued: &mut mpsc::Receiver<String>) -> io::Result<()> {
    while let Some(message) = queued.recv().await {
        stdin.write_all([&*json::on_one_line(&message), "\n"].concat().as_bytes()).await?;
    }
    Ok(())
}

/// A line of up to `limit` bytes, and whether that was all of it.
async fn next_line(
    reader: &mut BufReader<ChildStdout>,
    limit: ByteSize,
    memory: &MemoryPermit,
) -> io::Result<Option<(Vec<u8>, bool)>> {
    let (limit, mut line) = (usize::try_from(limit.as_u64()).unwrap_or(usize::MAX), Vec::new());
    while let Some((piece, is_whole)) = next_piece(reader, PIECE.min(limit - line.len())).await? {
        memory.hold_reply(line.len() + piece.len()).await;
        line.extend(piece);
        if is_whole || line.len() == limit {
            return Ok(Some((line, is_whole)));
        }
    }
    Ok((!line.is_empty()).then_some((line, true)))
}

/// The rest of a line, up to `limit` bytes, and whether that was all of it.
async fn next_piece<R: AsyncRead + Unpin>(
    reader: &mut BufReader<R>,
    limit: usize,
) -> io::Result<Option<(Vec<u8>, bool)>> {
    let mut piece = Vec::new();
    let length = reader.take(limit as u64).read_until(b'\n', &mut piece).await?;
    let is_whole = length < limit || piece.ends_with(b"\n");
    Ok((length > 0).then_some((piece, is_whole)))
}
