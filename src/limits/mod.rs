//! How much can be in progress at once, and each person's and upstream's share of it.

mod calls;
mod memory;

pub use calls::{CallSlot, CallSlots, Full};
pub use memory::{MemoryBudget, MemoryPermit, REQUEST_COPIES, SMALL_REPLY, SMALL_REQUEST};
