//! The protocol's revisions.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Version {
    /// What editors may speak, newest first. An upstream may also speak 2024-11-05.
    pub const SERVED: [Version; 4] =
        [Version::V2026_07_28, Version::V2025_11_25, Version::V2025_06_18, Version::V2025_03_26];
    pub const MODERN: Version = Version::V2026_07_28;
    pub const NEWEST_LEGACY: Version = Version::V2025_11_25;

    pub fn as_str(self) -> &'static str {
        match self {
            Version::V2024_11_05 => "2024-11-05",
            Version::V2025_03_26 => "2025-03-26",
            Version::V2025_06_18 => "2025-06-18",
            Version::V2025_11_25 => "2025-11-25",
            Version::V2026_07_28 => "2026-07-28",
        }
    }

    pub fn served(text: &str) -> Option<Version> {
        Version::SERVED.into_iter().find(|version| version.as_str() == text)
    }

    pub fn known(text: &str) -> Option<Version> {
        Version::served(text).or((text == Version::V2024_11_05.as_str()).then_some(Version::V2024_11_05))
    }

    /// The modern era has no `initialize` and no sessions.
    pub fn is_modern(self) -> bool {
        self >= Version::MODERN
    }
}
