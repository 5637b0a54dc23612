//! Memories: writing the ones worth keeping, and recalling them for a task.

mod clues;
mod lesson;
mod recall;
mod receipts;
mod revise;
mod signature;
mod task;
mod write;

pub use clues::Clues;
pub use lesson::Lesson;
pub use recall::{Match, Recall};
pub use receipts::Receipt;
pub use revise::{give_back, revised};
pub use task::Submission;
pub use write::Written;
