//! What commands print. Results go to stdout, and remarks to stderr.

use std::io::{self, Write};

use serde::Serialize;

pub use crate::util::text::printable;

pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// For the server, which must go on even if nobody reads its output.
pub fn announce(text: String) {
    std::thread::spawn(move || line(&text));
}

pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// An error and its causes, without those that an outer message already quotes.
pub fn one_line(error: &anyhow::Error) -> String {
    let mut messages: Vec<String> = error.chain().map(ToString::to_string).collect();
    messages.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    messages.join(": ")
}

/// Clap's message and tips, without its usage text.
pub fn misuse_in_one_line(misuse: &clap::Error) -> String {
    let text = misuse.to_string();
    let parts = text.split("\n\n").filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
    let parts = parts.map(|part| Vec::from_iter(part.split_whitespace()).join(" "));
    format!("{}; see --help", Vec::from_iter(parts).join("; "))
}

/// The rows as a JSON array, or as a table of their `cells`.
pub fn list<T: Serialize, const N: usize>(
    rows: &[T],
    json: bool,
    header: [&str; N],
    cells: impl Fn(&T) -> [String; N],
) -> io::Result<()> {
    if json {
        return line(&serde_json::to_string_pretty(rows)?);
    }
    let table: Vec<[String; N]> = [header.map(String::from)]
        .into_iter()
        .chain(rows.iter().map(|row| cells(row).map(|cell| printable(&cell))))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| table.iter().map(|row| row[column].chars().count().min(60)).max().unwrap_or(0));
    table.iter().try_for_each(|row| {
        line(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end())
    })
}
