//! Upstreams that are child processes.

mod callers;
mod lifetime;
mod output;
pub mod program;
mod start;
