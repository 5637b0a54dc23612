//! Attempts to break each of the seven promises, one to a file.

mod gate;
mod isolation;
mod never_resent;
mod on_record;
mod one_approval;
mod outage;
mod unchanged;
