//! `[notify]`: where waiting reviews are announced.

use std::fmt;

use serde::Deserialize;
use url::Url;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub url: Option<Webhook>,
}

/// Whoever knows the address can post to it, so it is never shown.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Webhook(Url);

impl Webhook {
    pub fn expose(&self) -> &Url {
        &self.0
    }
}

impl TryFrom<String> for Webhook {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Webhook, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Webhook).ok_or("must be a URL that starts with https:// or http://")
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}
