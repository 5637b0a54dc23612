//! Client ID metadata documents: a client whose id is the URL of its own description.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use moka::sync::Cache;
use url::Url;

use super::clients::{Client, Metadata};
use crate::config::Network;
use crate::net::{self, Guarded};
use crate::util::clock::Time;

const NO_WAY_OUT: &str = "If this gateway has no direct way out, an admin can set `proxy` under `[network]`, or \
                          `client_documents = false` so that editors register instead";
const KEPT_BY_DEFAULT: Duration = Duration::from_secs(5 * 60);
const KEPT_AT_MOST: Duration = Duration::from_secs(3600);

pub struct Documents {
    http: Guarded,
    fresh_until: Cache<String, (Client, Time)>,
}

pub fn is_url(client_id: &str) -> bool {
    client_id.starts_with("https://") || client_id.starts_with("http://")
}

impl Documents {
    pub fn new(network: &Network) -> Documents {
        Documents { http: Guarded::new(&network.clients, None, &network.egress), fresh_until: Cache::new(500) }
    }

    pub fn cached(&self, id: &str, now: Time) -> Option<Client> {
        self.fresh_until.get(id).filter(|(_, until)| *until > now).map(|(client, _)| client)
    }

    pub async fn fetch(&self, id: &str, now: Time) -> Result<Client, String> {
        let url = address(id).ok_or("its URL must be https, with a path and no fragment, dot segment or user name")?;

        let response = self.http.get_json(url).await.map_err(|cause| format!("{cause}. {NO_WAY_OUT}"))?;
        if response.status() != StatusCode::OK {
            return Err(format!("its server answered HTTP {}. {NO_WAY_OUT}", response.status()));
        }
        let kept = lifetime(response.headers());
        let body = net::read_reply(response, net::SMALL_BODY).await.map_err(|error| error.to_string())?;
        let metadata = Metadata::parse(&body).map_err(|_| "it is not client metadata in JSON")?;
        if metadata.client_id.as_deref() != Some(id) {
            return Err("its `client_id` is not its own URL".into());
        }
        // Of the methods that a document can use, Postern has only `none`.
        let preferred = metadata.token_endpoint_auth_method.as_deref().unwrap_or("none");
        if preferred != "none"
            && !metadata.token_endpoint_auth_methods_supported.iter().flatten().any(|method| method == "none")
        {
            return Err("it does not offer the token endpoint method `none`".into());
        }
        let client = metadata.to_client(id.to_owned()).map_err(|error| error.description)?;
        self.fresh_until.insert(id.to_owned(), (client.clone(), now + kept));
        Ok(client)
    }
}

/// Plain http is for a client under development, and works only where `[network]` opens loopback.
fn address(id: &str) -> Option<Url> {
    let url = super::redirect::parse(id).ok()?;
    (url.path() != "/" && !id.split('/').any(|segment| segment == "." || segment == "..")).then_some(url)
}

fn lifetime(headers: &HeaderMap) -> Duration {
    let directives =
        headers.get(header::CACHE_CONTROL).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
    let allowed = directives.split(',').filter_map(|directive| match directive.trim() {
        "no-store" | "no-cache" => Some(0),
        directive => directive.strip_prefix("max-age=")?.parse().ok(),
    });
    allowed.min().map_or(KEPT_BY_DEFAULT, Duration::from_secs).min(KEPT_AT_MOST)
}
