//! The stdio transport: one message a line, on a child's standard streams.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::process::Process;
use super::{Dialer, Request, Switchboard, id_of, is_well_formed};
use crate::config::Program;
use crate::mcp::{self, Message, Reply, json};
use crate::upstream::Failure;

const MOST_REMEMBERED: usize = 64;
const LONGEST_LOG_LINE: u64 = 4096;
/// How much of each end of an oversized line is searched for its id.
const EDGE: usize = 128;
/// The requests that a server makes of a client.
const QUESTIONS: [&str; 4] = ["ping", "elicitation/create", "sampling/createMessage", "roots/list"];

#[derive(Clone)]
pub struct Pipes {
    input: mpsc::Sender<String>,
    pending: Arc<Mutex<Pending>>,
}

type Pending = HashMap<u64, oneshot::Sender<Result<Reply, String>>>;

/// Writes a child's own words to the log, without the values that it was given in `env`.
struct Log {
    upstream: String,
    secrets: Vec<SecretString>,
}

impl Pipes {
    /// `place` in the pool is held until the child has been reaped.
    pub fn start(
        dialer: &Dialer,
        program: &Program,
        place: OwnedSemaphorePermit,
        switchboard: Arc<Switchboard>,
        closed: CancellationToken,
    ) -> io::Result<Pipes> {
        let mut process = Process::start(program)?;
        let streams = (process.child.stdin.take(), process.child.stdout.take(), process.child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = streams else {
            return Err(io::Error::other("it has no pipes"));
        };
        // Output is logged line by line. Longer values go first, as one may hold another.
        let lines = program.env.values().flat_map(|value| value.expose_secret().lines()).map(str::trim);
        let mut secrets: Vec<SecretString> = lines.filter(|line| line.len() >= 8).map(Into::into).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        let log = Arc::new(Log { upstream: dialer.name.clone(), secrets });
        tokio::spawn(log.clone().copy(stderr));

        let (input, queued) = mpsc::channel(1024);
        let pipes = Pipes { input, pending: Arc::default() };
        let (own, limit) = (pipes.clone(), dialer.reply_limit);
        dialer.tasks.spawn(async move {
            let exited = async {
                let _ = process.child.wait().await;
                // Its last answer may still be in the pipe, which a grandchild may hold open.
                tokio::time::sleep(Duration::from_millis(200)).await;
            };
            tokio::select! {
                () = closed.cancelled() => {}
                () = exited => {}
                _ = write(stdin, queued) => {}
                _ = own.read(stdout, limit, &switchboard, &log) => {}
            }
            closed.cancel();
            let ending = process.stop().await;
            tracing::info!(upstream = log.upstream, ending, "child stopped");
            drop(place);
            for (_, waiter) in own.pending.lock().drain() {
                let _ = waiter.send(Err(format!("its process ended ({ending})")));
            }
        });
        Ok(pipes)
    }

    pub(super) async fn exchange(&self, request: Request) -> Result<Reply, Failure> {
        let (waiter, answered) = oneshot::channel();
        {
            let mut pending = self.pending.lock();
            pending.retain(|_, waiter| !waiter.is_closed());
            pending.insert(request.id, waiter);
        }
        let line = mcp::request(&request.id.to_string(), request.method, &request.params);
        self.input
            .try_send(line)
            .map_err(|_| Failure::NotRun("its process has ended, or does not read its input".into()))?;
        answered.await.unwrap_or_else(|_| Err("its process ended".into())).map_err(Failure::MayHaveRun)
    }

    pub fn send(&self, message: String) {
        let _ = self.input.try_send(message);
    }

    async fn read(&self, stdout: ChildStdout, limit: ByteSize, switchboard: &Switchboard, log: &Log) -> io::Result<()> {
        let mut reader = BufReader::new(stdout);
        // The ids of the server's own requests.
        let mut asked: HashSet<String> = HashSet::new();
        while let Some((line, is_whole)) = next_piece(&mut reader, limit.as_u64()).await? {
            if !is_whole {
                self.skip_oversized(&mut reader, line, limit).await?;
                continue;
            }
            let line = String::from_utf8_lossy(&line);
            // A server that logs what it receives prints our own messages back, behind some words.
            let is_clean = line.trim_start().starts_with('{');
            match message_in(&line) {
                Some(Message::Response { id, .. }) if !is_clean && id.is_some_and(|id| asked.remove(id)) => {}
                Some(Message::Response { id, reply }) => {
                    let reply =
                        Some(reply).filter(is_well_formed).ok_or_else(|| "its reply is not JSON-RPC".to_owned());
                    self.finish(id.and_then(id_of), reply);
                }
                Some(Message::Request { method, .. }) if !QUESTIONS.contains(&&*method) && !is_clean => {}
                Some(message) => {
                    if let Message::Request { id, .. } = message {
                        asked = HashSet::from_iter(asked.into_iter().take(MOST_REMEMBERED).chain([id.to_owned()]));
                    }
                    switchboard.route(None, message).into_iter().for_each(|answer| self.send(answer));
                }
                // It may be a broken result, which does not belong in the log.
                None if line.contains("\"jsonrpc\"") => {
                    self.fail_named_in(line.as_bytes(), "its reply is not valid JSON-RPC")
                }
                None => log.write("stdout", &line),
            }
        }
        Ok(())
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
        self.finish(id, Err(cause.to_owned()));
    }

    fn finish(&self, id: Option<u64>, reply: Result<Reply, String>) {
        if let Some(waiter) = id.and_then(|id| self.pending.lock().remove(&id)) {
            let _ = waiter.send(reply);
        }
    }
}

impl Log {
    async fn copy(self: Arc<Self>, stderr: impl AsyncRead + Unpin) {
        let mut reader = BufReader::new(stderr);
        let mut starts_line = true;
        // Only a long line's start is kept, with enough after it to recognise a secret at the cut.
        while let Ok(Some((piece, is_whole))) = next_piece(&mut reader, 4 * LONGEST_LOG_LINE).await {
            if std::mem::replace(&mut starts_line, is_whole) {
                self.write("stderr", &String::from_utf8_lossy(&piece));
            }
        }
    }

    fn write(&self, stream: &str, line: &str) {
        let hide = |line: String, secret: &SecretString| line.replace(secret.expose_secret(), "[redacted]");
        let line = self.secrets.iter().fold(line.trim_end().to_owned(), hide);
        if !line.is_empty() {
            let line = &line[..line.floor_char_boundary(LONGEST_LOG_LINE as usize)];
            tracing::info!(upstream = self.upstream, line, "{stream}");
        }
    }
}

/// A stray print without a line break ends up in front of the next message.
fn message_in(line: &str) -> Option<Message<'_>> {
    let splits = line.match_indices('{').take(8).map(|(start, _)| line.split_at(start));
    splits.take_while(|(stray, _)| !stray.contains("\"result\"")).find_map(|(_, rest)| Message::parse(rest).ok())
}

async fn write(mut stdin: ChildStdin, mut queued: mpsc::Receiver<String>) -> io::Result<()> {
    while let Some(message) = queued.recv().await {
        stdin.write_all((json::on_one_line(&message) + "\n").as_bytes()).await?;
    }
    Ok(())
}

/// The rest of a line, up to `limit` bytes, and whether that was all of it.
async fn next_piece<R: AsyncRead + Unpin>(
    reader: &mut BufReader<R>,
    limit: u64,
) -> io::Result<Option<(Vec<u8>, bool)>> {
    let mut piece = Vec::new();
    let length = reader.take(limit).read_until(b'\n', &mut piece).await? as u64;
    let is_whole = length < limit || piece.ends_with(b"\n");
    Ok((length > 0).then_some((piece, is_whole)))
}
