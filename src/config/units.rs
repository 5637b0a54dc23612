//! Values that settings spell as text: periods, rates and origins.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

/// A length of time, such as `"90s"` or `"30d"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Period {
        Period(Duration::from_secs(seconds))
    }

    pub const fn minutes(minutes: u64) -> Period {
        Period::seconds(minutes * 60)
    }

    pub const fn days(days: u64) -> Period {
        Period::minutes(days * 24 * 60)
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Period, String> {
        humantime::parse_duration(&text)
            .ok()
            .filter(|duration| *duration <= Period::days(3660).0)
            .map(Period)
            .ok_or_else(|| format!("{text:?} is not a period of up to 10 years, such as \"90s\" or \"30d\""))
    }
}

impl From<Period> for String {
    fn from(period: Period) -> String {
        humantime::format_duration(period.0).to_string()
    }
}

impl std::str::FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Period, String> {
        text.to_owned().try_into()
    }
}

/// `count` at once, refilled evenly over the unit: `"180/min"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub count: NonZeroU32,
    seconds: u32,
}

const UNITS: [(&str, u32); 4] = [("s", 1), ("min", 60), ("hour", 3600), ("day", 86_400)];

impl Rate {
    pub fn per_minute(count: u32) -> Rate {
        Rate { count: NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN), seconds: 60 }
    }

    pub fn per_hour(count: u32) -> Rate {
        Rate { seconds: 3600, ..Rate::per_minute(count) }
    }

    pub fn per_day(count: u32) -> Rate {
        Rate { seconds: 86_400, ..Rate::per_minute(count) }
    }

    /// The time in which one call's worth comes back.
    pub fn interval(self) -> Duration {
        (Duration::from_secs(self.seconds.into()) / self.count.get()).max(Duration::from_nanos(1))
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Rate, String> {
        let parse = || {
            let (count, unit) = text.split_once('/')?;
            let (_, seconds) = UNITS.into_iter().find(|(name, _)| *name == unit.trim())?;
            Some(Rate { count: count.trim().parse().ok()?, seconds })
        };
        parse().ok_or_else(|| format!("{text:?} is not a rate: write N/s, N/min, N/hour or N/day, with N at least 1"))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = UNITS.into_iter().find(|(_, seconds)| *seconds == self.seconds);
        write!(f, "{}/{}", self.count, unit.map_or("s", |(name, _)| name))
    }
}

impl utoipa::ToSchema for Rate {}

impl utoipa::PartialSchema for Rate {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String).examples(["180/min"]).into()
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> String {
        rate.to_string()
    }
}

/// A scheme, host and port, spelled as a browser sends it in `Origin`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(pub String);

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Origin, Self::Error> {
        Url::parse(&text)
            .ok()
            .filter(|url| url.has_host() && url.username().is_empty() && url.password().is_none())
            .filter(|url| matches!(&url[url::Position::BeforePath..], "" | "/"))
            .map(|url| Origin(url[..url::Position::BeforePath].to_owned()))
            .ok_or("must be a scheme and host with no path, such as \"https://mcp.example.com\"")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Origin")]
pub struct PublicUrl(Origin);

impl PublicUrl {
    pub fn as_str(&self) -> &str {
        &self.0.0
    }
}

impl TryFrom<Origin> for PublicUrl {
    type Error = &'static str;

    fn try_from(origin: Origin) -> Result<PublicUrl, Self::Error> {
        if origin.0.starts_with("https://") || origin.0.starts_with("http://") {
            Ok(PublicUrl(origin))
        } else {
            Err("must start with https:// or http://")
        }
    }
}
