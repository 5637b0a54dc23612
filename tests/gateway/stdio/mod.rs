//! Upstreams that are child processes.

mod callers;
mod confined;
mod lifetime;
mod output;
pub mod program;
mod start;
