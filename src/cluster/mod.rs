//! How processes that share a database keep in step.

pub mod bus;
pub mod lease;
mod revision;

pub use revision::{Area, Snapshot};
