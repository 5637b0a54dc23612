//! Postern, an MCP gateway. The crate is the `postern` command; [`run`] is its only public item.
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
mod telemetry;
mod util;

use upstream::sandbox;

/// Runs the command that the process's arguments name.
pub fn run() -> std::process::ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    // Ahead of the parser, because the arguments that follow are another program's.
    if arguments.next().is_some_and(|command| command == sandbox::COMMAND) {
        return sandbox::serve(arguments);
    }
    cli::run()
}
