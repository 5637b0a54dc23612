//! The editor's side: one message a line.

use std::io::{self, BufRead};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::util::output;

/// On a thread of its own, because a read of stdin cannot be interrupted.
pub fn lines() -> mpsc::Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::channel(16);
    std::thread::spawn(move || {
        io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.blocking_send(line).ok())
    });
    lines
}

#[derive(Default)]
pub struct Stdout {
    pub closed: CancellationToken,
}

impl Stdout {
    /// `json` must be valid, so that any line break in it is only spacing.
    pub fn write(&self, json: &str) {
        let line = json.trim_ascii().replace(['\r', '\n'], " ");
        if tokio::task::block_in_place(|| output::line(&line)).is_err() {
            self.closed.cancel();
        }
    }
}
