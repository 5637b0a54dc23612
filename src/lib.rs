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
mod mail;
mod mcp;
mod net;
mod secret;
mod spreadsheet;
mod telemetry;
mod text;

pub use cli::run;
