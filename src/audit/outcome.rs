//! The ways in which a recorded call can have ended.

pub const UNKNOWN: &str = "outcome_unknown";
/// In a filter, any of [`REFUSALS`].
pub const REFUSED: &str = "refused";

/// The call was turned away.
pub const REFUSALS: [&str; 5] = ["forbidden", "rate_limited", "confirmation_required", "declined", "connect_required"];
/// Something went wrong.
pub const FAILURES: [&str; 4] = ["tool_error", "upstream_error", UNKNOWN, "unavailable"];

pub fn all() -> impl Iterator<Item = &'static str> {
    ["ok", "cancelled"].into_iter().chain(REFUSALS).chain(FAILURES)
}

pub fn is_refusal(outcome: &str) -> bool {
    REFUSALS.contains(&outcome)
}
