//! Postern, an MCP gateway. The crate is the `postern` command; [`run`] is its only supported item.
//!
//! Modules are listed by layer, and import only from their own layer or a lower one.

// Assembly
mod app;
mod cli;

// Doors
mod bridge;
mod http;

// Work
mod admin;
mod calls;
mod gate;
mod guard;

// Tools
mod builtin;
mod upstream;

// Rules
mod approval;
mod audit;
mod identity;
mod limits;
mod policy;
mod quota;

// Ground
mod cluster;
mod config;
mod crypto;
mod db;
mod mcp;
mod net;
mod search;
mod telemetry;
mod util;

use upstream::sandbox;

/// For the fuzz targets in `tests/fuzz`. It may change at any time.
#[doc(hidden)]
pub mod parsers {
    pub use crate::audit::{redact, redact_refused};
    pub use crate::http::oauth::redirect;
    pub use crate::net::is_loopback;
    pub use crate::util::clock::Time;
    pub use crate::util::text::folded;

    pub mod mcp {
        pub use crate::mcp::{Message, Object, Reply, headers, json, notification, request, response};
    }

    pub mod board {
        pub use crate::builtin::board::address::{number, numbered};
        pub use crate::builtin::board::draft::{Draft, Edit};
        pub use crate::builtin::board::markdown::{Document, Export, normalized, read};
        pub use crate::builtin::board::{Board, Card, Schema};
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> std::process::ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    // Ahead of the parser, because the arguments that follow are another program's.
    if arguments.next().is_some_and(|command| command == sandbox::COMMAND) {
        return sandbox::serve(arguments);
    }
    cli::run()
}
