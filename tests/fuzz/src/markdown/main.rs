//! Markdown boards. An input is a board's text and then a request, with a NUL before each of its parts.

#![cfg_attr(feature = "engine", no_main)]

mod board;
#[path = "../entry.rs"]
mod entry;
#[allow(dead_code)]
#[path = "../hashing.rs"]
mod crypto;
#[allow(dead_code)]
#[path = "../../../../src/util/text.rs"]
mod text;

/// Only for `board::address`.
#[allow(dead_code, unused_imports)]
#[path = "../envelope/mcp.rs"]
mod mcp;

/// Postern's own needs the database driver, as does its `Time`.
mod builtin {
    pub(crate) use crate::board;

    pub type Problem = String;
    pub type Result<T> = std::result::Result<T, Problem>;

    pub fn refused(sentence: impl Into<String>) -> Problem {
        sentence.into()
    }
}

mod util {
    pub(crate) use crate::{clock, text};
}

mod clock {
    use std::time::Duration;

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Time(pub i64);

    impl Time {
        pub fn since(self, earlier: Time) -> Duration {
            Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
        }
    }

    impl std::ops::Add<Duration> for Time {
        type Output = Time;

        fn add(self, duration: Duration) -> Time {
            Time(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
        }
    }
}

#[cfg(not(feature = "engine"))]
use entry::main;

fn check(input: &str) {
    // One or the other, because each takes several readings of the text.
    match input.split_once('\0').unwrap_or((input, "x")) {
        (text, request) if request.starts_with('x') => board::exports::check(text, request),
        (text, request) => board::edits::check(text, request),
    }
}
