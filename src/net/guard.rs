//! A client for URLs that someone else chose. It reaches public addresses only.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::OnceCell;
use tower::BoxError;
use url::{Host, Origin, Url};

use super::Egress;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// Endings of names that only a private network resolves.
const PRIVATE_NAMES: [&str; 8] =
    [".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".lan", ".corp", ".svc"];
const REFUSED: &str = "its address is not public, and `[network]` does not open it";

/// IANA's special-purpose ranges. For IPv6, all that lies outside 2000::/3 is covered too.
#[rustfmt::skip]
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    [
        "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
        "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
        "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
        "::/3", "4000::/2", "8000::/1", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
    ].iter().filter_map(|range| range.parse().ok()).collect()
});

pub struct Guarded {
    guard: Guard,
    egress: Egress,
    /// An origin that the settings name, and that is reached wherever it is.
    exempt: Option<Origin>,
    /// Made on first use, because loading the system's roots would slow every start.
    guarded_client: OnceCell<reqwest::Client>,
    proxied_client: OnceCell<reqwest::Client>,
    exempt_client: OnceCell<reqwest::Client>,
}

#[derive(Clone)]
pub struct Guard {
    opened: Arc<[IpNet]>,
    /// The key of `[network]` that a refusal names, along with the address. Not for a stranger's URL.
    setting: Option<&'static str>,
}

impl Guarded {
    pub fn new(opened: &[IpNet], exempt: Option<Origin>, egress: &Egress) -> Guarded {
        Guarded::behind(Guard { opened: opened.into(), setting: None }, exempt, egress)
    }

    pub fn behind(guard: Guard, exempt: Option<Origin>, egress: &Egress) -> Guarded {
        let (guarded_client, proxied_client, exempt_client) = Default::default();
        Guarded { guard, egress: egress.clone(), exempt, guarded_client, proxied_client, exempt_client }
    }

    pub async fn get_json(&self, url: Url) -> Result<reqwest::Response, String> {
        let mut request = reqwest::Request::new(http::Method::GET, url);
        request.headers_mut().insert(http::header::ACCEPT, http::HeaderValue::from_static("application/json"));
        self.send(request).await
    }

    /// Redirects are not followed.
    pub async fn send(&self, request: reqwest::Request) -> Result<reqwest::Response, String> {
        let url = request.url();
        let build = async |builder: reqwest::ClientBuilder| builder.timeout(Duration::from_secs(10)).build();
        let client = if self.exempt == Some(url.origin()) {
            self.exempt_client.get_or_try_init(|| build(self.egress.client_for(url))).await
        // A literal address never meets the resolver.
        } else if let Some(refusal) = self.guard.refuses_literal(url) {
            return Err(refusal);
        } else if self.egress.proxy_for(url, true).is_some() {
            self.guard.check_for_proxy(url).await?;
            self.proxied_client.get_or_try_init(|| build(self.egress.client_for(url))).await
        } else {
            self.guarded_client
                .get_or_try_init(|| build(self.egress.direct_client().dns_resolver(self.guard.clone())))
                .await
        };
        client.map_err(super::cause)?.execute(request).await.map_err(super::cause)
    }
}

impl Guard {
    pub fn opened_by(setting: &'static str, opened: &[IpNet]) -> Guard {
        Guard { opened: opened.into(), setting: Some(setting) }
    }

    /// Why a connection would be refused just now, so that it can be said early. Each is still checked.
    pub async fn refuses(&self, url: &Url) -> Option<String> {
        let Some(Host::Domain(name)) = url.host() else { return self.refuses_literal(url) };
        self.sift(look_up(name).await?).err()
    }

    /// The proxy looks the name up again and picks the address, so every address that it has here must pass.
    /// Behind a proxy, public names often have none here.
    pub(super) async fn check_for_proxy(&self, url: &Url) -> Result<(), String> {
        let Some(Host::Domain(name)) = url.host() else { return self.refuses_literal(url).map_or(Ok(()), Err) };
        let bare = name.trim_end_matches('.');
        match look_up(name).await {
            Some(found) => found.into_iter().try_for_each(|address| self.sift(vec![address]).map(drop)),
            None if !bare.contains('.') || PRIVATE_NAMES.iter().any(|ending| bare.ends_with(ending)) => {
                Err("its name is not a public one, and has no address that Postern can check".into())
            }
            None => Ok(()),
        }
    }

    pub(super) fn refuses_literal(&self, url: &Url) -> Option<String> {
        self.sift(vec![(literal_address(url)?, 0).into()]).err()
    }

    fn sift(&self, found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, String> {
        let (allowed, refused): (Vec<_>, Vec<_>) = found.into_iter().partition(|address| self.allows(address.ip()));
        if !allowed.is_empty() {
            return Ok(allowed);
        }
        let refused: BTreeSet<IpNet> = refused.iter().map(|address| address.ip().to_canonical().into()).collect();
        let ranges = Vec::from_iter(refused.iter().take(8).map(|range| format!("\"{range}\""))).join(", ");
        let Some(key) = self.setting else { return Err(REFUSED.to_owned()) };
        let edit = match self.opened.is_empty() {
            true => format!("put `{key} = [{ranges}]`"),
            false => format!("add `{ranges}` to the list `{key}`"),
        };
        Err(format!(
            "its address is not public; to allow it, {edit} under `[network]` in the settings file, and restart Postern"
        ))
    }

    fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let within = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        within(&self.opened) || !within(&NOT_PUBLIC)
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let resolving = resolve(Some(self.clone()), name.as_str().to_owned());
        Box::pin(async { Ok(Box::new(resolving.await?) as Addrs) })
    }
}

/// The guard checks the very addresses that will be dialled, so a name cannot change its answer in between.
pub(super) async fn resolve(guard: Option<Guard>, name: String) -> Result<std::vec::IntoIter<SocketAddr>, BoxError> {
    let found = Vec::from_iter(tokio::net::lookup_host((name, 0)).await?);
    Ok(match guard {
        Some(guard) => guard.sift(found)?.into_iter(),
        None => found.into_iter(),
    })
}

async fn look_up(name: &str) -> Option<Vec<SocketAddr>> {
    Some(tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, 0))).await.ok()?.ok()?.collect())
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || literal_address(url).is_some_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_and_opened_addresses_are_allowed() {
        let guard = Guard::opened_by("upstreams", &["10.1.0.0/16".parse().unwrap()]);
        let allows = |address: &str| guard.allows(address.parse().unwrap());
        for address in ["1.2.3.4", "2a00::1", "10.1.2.3", "::ffff:10.1.2.3"] {
            assert!(allows(address), "{address}");
        }
        let v4 = ["127.0.0.1", "0.0.0.0", "10.2.0.1", "169.254.0.1", "100.64.0.1", "255.255.255.255"];
        let v6 = ["::1", "::", "::ffff:127.0.0.1", "fd00::1", "fe80::1", "64:ff9b::a00:1", "2002:a00:1::"];
        for address in v4.into_iter().chain(v6) {
            assert!(!allows(address), "{address}");
        }
        assert_eq!(NOT_PUBLIC.len(), 21, "a range failed to parse");
    }
}
