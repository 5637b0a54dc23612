//! What a role's guards look for in calls and results, and what they remember of both.

mod address;
mod arguments;
mod definition;
mod findings;
mod memory;
mod result;
mod secrets;
mod settings;
mod walk;

pub use address::{Address, Kind};
pub use arguments::Sent;
pub use definition::{Names, flags};
pub use findings::{Findings, Passage, SHOWN, Sighting, Unvouched};
pub use memory::{Grant, Memory, Person, Remembered, forget_all, forget_all_of, sweep};
pub use result::Given;
pub use secrets::{Screen, SecretKinds};
pub use settings::{GuardSettings, Guards, Known, OnDestination, OnSecret};
