//! `[audit]`: where the record is shipped.

use std::fmt;

use http::HeaderMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::notify::Webhook;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    #[serde(deserialize_with = "url_or_table")]
    pub ship: Option<Ship>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ship {
    pub url: Webhook,
    format: Option<ShipFormat>,
    #[serde(default, deserialize_with = "super::upstream::headers")]
    pub headers: HeaderMap,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ShipFormat {
    Jsonl,
    Otlp,
}

const OTLP_PATH: &str = "/v1/logs";

impl Ship {
    pub fn format(&self) -> ShipFormat {
        let is_otlp = self.url.expose().path().ends_with(OTLP_PATH);
        self.format.unwrap_or(if is_otlp { ShipFormat::Otlp } else { ShipFormat::Jsonl })
    }

    /// For OTLP, people give the collector, or its whole endpoint.
    pub fn endpoint(&self) -> url::Url {
        let mut url = self.url.expose().clone();
        if matches!(self.format(), ShipFormat::Otlp) && url.path() == "/" {
            url.set_path(OTLP_PATH);
        }
        url
    }
}

fn url_or_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Ship>, D::Error> {
    deserializer.deserialize_any(UrlOrTable).map(Some)
}

struct UrlOrTable;

impl<'de> Visitor<'de> for UrlOrTable {
    type Value = Ship;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a URL, or a table with `url`")
    }

    fn visit_str<E: Error>(self, url: &str) -> Result<Ship, E> {
        Ok(Ship { url: url.to_owned().try_into().map_err(E::custom)?, format: None, headers: HeaderMap::new() })
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Ship, A::Error> {
        Ship::deserialize(MapAccessDeserializer::new(table))
    }
}
