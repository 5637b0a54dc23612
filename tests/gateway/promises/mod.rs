//! Attempts to break each of the promises, one to a file.

mod gate;
mod isolation;
mod kept_apart;
mod never_resent;
mod on_record;
mod one_approval;
mod outage;
mod revocation;
mod unchanged;
