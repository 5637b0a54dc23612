//! Postern, an MCP gateway. The crate is the `postern` command; [`run`] is its only public item.
//!
//! Modules are listed by layer, and import only from their own layer or a lower one.

// Doors
mod api;
mod cli;
mod console;
mod endpoint;
mod oauth;
mod server;

// Work
mod admin;
mod gate;

// Tools
mod board;
mod builtin;
mod notes;
mod upstream;

// Rules
mod approval;
mod audit;
mod identity;
mod policy;
mod quota;

// Ground
mod child;
mod clock;
mod config;
mod db;
mod lease;
mod limits;
mod mail;
mod mcp;
mod net;
mod sandbox;
mod secret;
mod spreadsheet;
mod telemetry;
mod text;

/// Runs the command that the process's arguments name.
pub fn run() -> std::process::ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    // Ahead of the parser, because the arguments that follow are another program's.
    if arguments.next().is_some_and(|command| command == sandbox::COMMAND) {
        return sandbox::serve(arguments);
    }
    cli::run()
}
