//! Writes children's own words to the log, at a rate, and without the values that they were given, which may be secrets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, BufReader};

use super::{LastLines, next_piece};
use crate::config::Program;
use crate::crypto::Token;
use crate::upstream::backend::rate::ByteRate;
use crate::upstream::sandbox;

const LONGEST_LINE: usize = 4096;
const SECRET_FLAGS: [&str; 7] = ["auth", "credential", "header", "key", "pass", "secret", "token"];

pub struct ChildLog {
    pub upstream: String,
    secrets: Vec<SecretString>,
    rate: ByteRate,
    dropped: AtomicU64,
}

impl ChildLog {
    pub fn new(upstream: &str, program: &Program) -> ChildLog {
        // Output is logged line by line. Longer values go first, as one may hold another.
        let values = program.env.values().map(ExposeSecret::expose_secret).chain(secret_arguments(program));
        let lines = values.flat_map(str::lines).map(str::trim);
        let mut secrets: Vec<SecretString> = lines.filter(|line| line.len() >= 8).map(Into::into).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        ChildLog { upstream: upstream.to_owned(), secrets, rate: ByteRate::for_log(), dropped: 0.into() }
    }

    /// For a child that has a person's own key.
    pub fn hiding(&self, key: &Token) -> ChildLog {
        let secrets = std::iter::once(key.expose().into()).chain(self.secrets.clone()).collect();
        ChildLog { upstream: self.upstream.clone(), secrets, rate: ByteRate::for_log(), dropped: 0.into() }
    }

    /// Gives the reason, if the program was never started.
    pub async fn copy(self: Arc<Self>, stderr: impl AsyncRead + Unpin, last_lines: LastLines) -> Option<String> {
        let (mut reader, reading) = (BufReader::new(stderr), ByteRate::for_stderr());
        let (mut starts_line, mut is_first) = (true, true);
        // Only a long line's start is kept, with enough after it to recognise a secret at the cut.
        while let Ok(Some((piece, is_whole))) = next_piece(&mut reader, 4 * LONGEST_LINE).await {
            if std::mem::replace(&mut starts_line, is_whole) {
                let line = String::from_utf8_lossy(&piece);
                if let (true, Some(cause)) = (std::mem::take(&mut is_first), line.strip_prefix(sandbox::FAILED)) {
                    return Some(self.cleaned(cause));
                }
                self.write("stderr", &line, &last_lines);
            }
            reading.throttle(piece.len()).await;
        }
        None
    }

    pub fn write(&self, stream: &str, line: &str, last_lines: &LastLines) {
        if line.trim_end().is_empty() {
            return;
        }
        last_lines.push(|| self.cleaned(line));
        if !self.rate.admits(line.len().min(LONGEST_LINE)) {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let dropped_before = Some(self.dropped.swap(0, Ordering::Relaxed)).filter(|count| *count > 0);
        tracing::info!(upstream = self.upstream, line = self.cleaned(line), dropped_before, "{stream}");
    }

    fn cleaned(&self, line: &str) -> String {
        let hide = |line: String, secret: &SecretString| line.replace(secret.expose_secret(), "[redacted]");
        let mut line = self.secrets.iter().fold(line.trim_end().to_owned(), hide);
        line.truncate(line.floor_char_boundary(LONGEST_LINE));
        line
    }
}

/// A program that refuses its arguments may print them back. Only flags, paths and the package are safe to show.
fn secret_arguments(program: &Program) -> impl Iterator<Item = &str> {
    let before = std::iter::once("").chain(program.args.iter().map(String::as_str));
    let flagged = before.zip(&program.args).map(|(before, arg)| match arg.split_once('=') {
        Some((flag, value)) if flag.starts_with('-') => (flag, value),
        _ => (if before.starts_with('-') && !before.contains('=') { before } else { "" }, arg.as_str()),
    });
    let is_secret = |(flag, value): &(&str, &str)| {
        SECRET_FLAGS.iter().any(|word| flag.to_lowercase().contains(word))
            || !value.starts_with(['-', '/', '.', '~']) && program.package() != Some(*value)
    };
    flagged.filter(is_secret).map(|(_, value)| value)
}
