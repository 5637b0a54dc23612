//! What the guards did about a call, as its record lists it under `guard`.

use serde::Deserialize;

/// SQL: the record has such a list. Inside a string, its quotes would be escaped.
pub(super) const IS_GUARDED: &str = r#"detail LIKE '%"guard":[%'"#;
/// In a filter, stands for every action.
pub const ANY_GUARD: &str = "any";

#[derive(Clone, Copy, PartialEq)]
pub enum GuardAction {
    DestinationWatched,
    DestinationAsked,
    DestinationRefused,
    SecretWatched,
    SecretAsked,
    SecretMasked,
    SecretRefused,
    Approved,
}

impl GuardAction {
    /// In the order of the variants: each name, and its label.
    pub const ALL: [(&str, &str); 8] = [
        ("destination_watched", "New address, only watched"),
        ("destination_asked", "New address, asked about"),
        ("destination_refused", "New address, refused"),
        ("secret_watched", "Secret, only watched"),
        ("secret_asked", "Secret in a call, asked about"),
        ("secret_masked", "Secret, masked"),
        ("secret_refused", "Secret, refused"),
        ("approved", "Ran once approved"),
    ];

    pub fn as_str(self) -> &'static str {
        GuardAction::ALL[self as usize].0
    }
}

pub(super) fn actions(detail: &str) -> Vec<&'static str> {
    #[derive(Default, Deserialize)]
    struct Detail {
        guard: Vec<String>,
    }
    let Detail { guard } = serde_json::from_str(detail).unwrap_or_default();
    GuardAction::ALL.into_iter().map(|(name, _)| name).filter(|name| guard.iter().any(|own| own == name)).collect()
}
