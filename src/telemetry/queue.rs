//! Stands between the server and stderr, whose reader may be slow or gone.

use std::collections::VecDeque;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::Metadata;
use tracing_subscriber::fmt::MakeWriter;

use super::{CHECKPOINTS, METRICS, NOTICES, UNSTORED};

/// Past this, ordinary lines are dropped.
const MAX_BYTES: usize = 1 << 20;
/// Past this, the callers of audit records that were not stored wait.
const MAX_KEPT_BYTES: usize = 32 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);
/// A pipe takes this much whole or not at all, so no line is torn.
const ATOMIC_WRITE: usize = 4096;
/// Lines gather for this long after a write, so that a busy server does not wake the thread for each.
const GATHER: Duration = Duration::from_millis(2);
const RESCUE_FILE: &str = "unwritten.log";

static QUEUE: Mutex<Queue> = Mutex::new(Queue { lines: VecDeque::new(), bytes: 0, dropped: 0 });
static CHANGED: Condvar = Condvar::new();

struct Queue {
    /// Each with whether it must be kept. They stay here until they are written.
    lines: VecDeque<(Arc<[u8]>, bool)>,
    bytes: usize,
    /// Since the log last said so.
    dropped: u64,
}

impl Queue {
    fn count_dropped(&mut self, lines: u64) {
        self.dropped += lines;
        METRICS.log_lines_dropped.inc_by(lines);
    }

    /// How many of the first lines go into the next write, and their text.
    fn next_write(&self) -> (usize, Vec<u8>) {
        let (mut count, mut text) = (0, Vec::new());
        for (line, _) in &self.lines {
            if count > 0 && text.len() + line.len() > ATOMIC_WRITE {
                break;
            }
            text.extend_from_slice(line);
            count += 1;
        }
        (count, text)
    }
}

#[derive(Clone, Copy)]
pub struct Stderr {
    is_queued: bool,
    must_keep: bool,
}

impl Stderr {
    /// A file has no reader to wait for, so it is written at once, and a killed process loses none of it.
    pub fn start() -> Stderr {
        let stderr = io::stderr().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        let is_queued = !stderr.is_ok_and(|stderr| stderr.is_file())
            && std::thread::Builder::new().name("log".into()).spawn(write_queued).is_ok();
        if is_queued {
            // The usual hook would wait for stderr.
            std::panic::set_hook(Box::new(|panic| {
                tracing::error!("{panic}");
                flush(POLL);
            }));
        }
        Stderr { is_queued, must_keep: false }
    }
}

impl MakeWriter<'_> for Stderr {
    type Writer = Stderr;

    fn make_writer(&self) -> Stderr {
        *self
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Stderr {
        Stderr { must_keep: [UNSTORED, NOTICES, CHECKPOINTS].contains(&event.target()), ..*self }
    }
}

impl Write for Stderr {
    /// The formatter hands over a whole line at a time.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if !self.is_queued {
            io::stderr().write_all(line).inspect_err(|_| METRICS.log_lines_dropped.inc())?;
            return Ok(line.len());
        }
        let mut queue = QUEUE.lock();
        if self.must_keep || queue.bytes + line.len() <= MAX_BYTES {
            queue.bytes += line.len();
            queue.lines.push_back((line.into(), self.must_keep));
            CHANGED.notify_all();
        } else {
            queue.count_dropped(1);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_queued() {
    loop {
        let mut queue = QUEUE.lock();
        CHANGED.wait_while(&mut queue, |queue| queue.lines.is_empty());
        let (count, text) = queue.next_write();
        drop(queue);
        let is_written = write_all(&text).is_ok();

        let mut queue = QUEUE.lock();
        if !is_written {
            queue.count_dropped(count as u64);
        } else if queue.dropped > 0 && queue.bytes - text.len() <= MAX_BYTES / 2 {
            let dropped = std::mem::take(&mut queue.dropped);
            MutexGuard::unlocked(&mut queue, || {
                tracing::warn!(target: NOTICES, dropped, "log lines were dropped, because they were not read in time");
            });
        }
        queue.lines.drain(..count);
        queue.bytes -= text.len();
        CHANGED.notify_all();
        if queue.lines.is_empty() {
            drop(queue);
            std::thread::sleep(GATHER);
        }
    }
}

/// Also waits for a pipe that its reader has made non-blocking.
fn write_all(mut rest: &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        match io::stderr().write(rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => rest = &rest[written..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(POLL);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub async fn log_drained() {
    while QUEUE.lock().bytes > MAX_KEPT_BYTES {
        tokio::time::sleep(POLL).await;
    }
}

/// For a process that is about to end. False if stderr is stuck: the lines to keep then go to a file in `folder`.
pub fn finish_log(folder: &Path) -> bool {
    if flush(FLUSH_TIMEOUT) {
        return true;
    }
    let kept = Vec::from_iter(QUEUE.lock().lines.iter().filter(|(_, must_keep)| *must_keep).cloned());
    let rescue = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(folder.join(RESCUE_FILE))?;
        kept.iter().try_for_each(|(line, _)| file.write_all(line))?;
        file.sync_all()
    };
    if !kept.is_empty() {
        let _ = rescue();
    }
    false
}

fn flush(timeout: Duration) -> bool {
    !CHANGED.wait_while_for(&mut QUEUE.lock(), |queue| !queue.lines.is_empty(), timeout).timed_out()
}
