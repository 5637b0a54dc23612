//! The `[oidc]` table: the team's identity provider.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use url::{Host, Url};

use super::provider::is_shared_tenant;
use super::{Period, Provider};

const LONGEST_UNASKED: Period = Period::minutes(12 * 60);
/// Where anyone can make an account. The last is the tenant of Microsoft's personal accounts.
const PUBLIC_ISSUERS: [&str; 5] = [
    "https://accounts.google.com",
    "https://appleid.apple.com",
    "https://gitlab.com",
    "https://slack.com",
    "https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0",
];
/// What makes the flow safe is not for a setting to replace.
pub(super) const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: Issuer,
    provider: Option<Provider>,
    pub client_id: String,
    pub client_secret: Option<SecretString>,
    name: Option<String>,
    #[serde(default)]
    allowed_domains: Vec<Domain>,
    pub default_role: Option<String>,
    pub groups_claim: Option<String>,
    pub email_verified_claim: Option<String>,
    trust_email: Option<bool>,
    pub scopes: Option<Vec<String>>,
    /// Added to the authorization request.
    pub parameters: Option<BTreeMap<String, String>>,
    recheck: Option<Period>,
    /// Editors may bring the provider's assertion in place of a person's consent.
    #[serde(default)]
    pub enterprise: bool,
    /// By id, the secrets of clients that do so and cannot register.
    #[serde(default)]
    pub enterprise_clients: BTreeMap<String, SecretString>,
}

impl Oidc {
    /// What the pages call the provider.
    pub fn name(&self) -> &str {
        self.name.as_deref().or(self.issuer.url.host_str()).unwrap_or_default()
    }

    pub fn provider(&self) -> Provider {
        self.provider.unwrap_or_else(|| Provider::of(&self.issuer.url))
    }

    /// Whether an address that the provider has not verified counts. Where people may edit their own, or
    /// the admin has named the claim to go by, it takes the admin's word.
    pub fn trusts_email(&self) -> bool {
        let is_usual = self.provider().has_managed_addresses() || self.provider.is_some_and(Provider::is_directory);
        self.trust_email.unwrap_or(is_usual && self.email_verified_claim.is_none())
            && self.limits_domains()
            && !self.is_open_to_anyone()
    }

    /// What would let in people whose addresses the provider has not verified.
    pub fn advice_on_unverified(&self) -> Option<&'static str> {
        match self.provider() {
            _ if self.trusts_email() || self.is_open_to_anyone() || self.trust_email == Some(false) => None,
            provider if provider.has_managed_addresses() && !self.limits_domains() => {
                Some("to trust the directory's addresses, set `allowed_domains` under `[oidc]`")
            }
            _ => Some(
                "if only the directory's admins can set an address, set `trust_email = true` and `allowed_domains` under `[oidc]`",
            ),
        }
    }

    fn is_open_to_anyone(&self) -> bool {
        PUBLIC_ISSUERS.contains(&self.issuer.url.as_str().trim_end_matches('/'))
            || self.provider() == Provider::Google
            || self.provider() == Provider::Entra && is_shared_tenant(&self.issuer.url)
    }

    /// How long the provider's word for a person holds.
    pub fn recheck(&self) -> Duration {
        self.recheck.unwrap_or(LONGEST_UNASKED).0
    }

    /// `email` is in lower case.
    pub fn allows(&self, email: &str) -> bool {
        self.allows_domain(email.rsplit_once('@').unwrap_or_default().1)
    }

    pub fn allows_domain(&self, domain: &str) -> bool {
        !self.limits_domains() || self.allowed_domains.iter().any(|allowed| allowed.0 == domain)
    }

    pub fn limits_domains(&self) -> bool {
        !self.allowed_domains.is_empty()
    }

    /// Google's metadata does not list `hd`. A proxy for it is known by the parameter of that name.
    pub fn is_google(&self) -> bool {
        [self.provider(), Provider::of(&self.issuer.url)].contains(&Provider::Google)
            || self.parameters.as_ref().is_some_and(|parameters| parameters.contains_key("hd"))
    }

    /// `Err` is a key, and what is wrong with its value.
    pub(super) fn check(&self) -> Result<(), (&'static str, String)> {
        let texts = [
            ("client_id", Some(self.client_id.as_str())),
            ("client_secret", self.client_secret.as_ref().map(secrecy::ExposeSecret::expose_secret)),
            ("name", self.name.as_deref()),
            ("default_role", self.default_role.as_deref()),
            ("groups_claim", self.groups_claim.as_deref()),
            ("email_verified_claim", self.email_verified_claim.as_deref()),
        ];
        if let Some((key, _)) = texts.iter().find(|(_, text)| text.is_some_and(|text| text.trim().is_empty())) {
            return Err((key, "must not be empty".into()));
        }
        if !(Duration::from_secs(1)..=LONGEST_UNASKED.0).contains(&self.recheck()) {
            return Err(("recheck", "must be from \"1s\" to \"12h\"".into()));
        }
        if self.trust_email == Some(true) && self.is_open_to_anyone() {
            return Err((
                "trust_email",
                "anyone can make an account at this issuer; it must be your own tenant".into(),
            ));
        }
        if self.trust_email == Some(true) && !self.limits_domains() {
            return Err(("trust_email", "needs `allowed_domains`".into()));
        }
        if self.is_open_to_anyone() && self.default_role.is_some() && !self.limits_domains() {
            let advice = "anyone can make an account at this issuer and get the role; set `allowed_domains` too";
            return Err(("default_role", advice.into()));
        }
        if !self.enterprise_clients.is_empty() && !self.enterprise {
            return Err(("enterprise_clients", "needs `enterprise = true`".into()));
        }
        // Clients disagree on whether to percent-encode other characters for Basic.
        let is_sound =
            |text: &str| text.len() >= 16 && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !self.enterprise_clients.values().map(secrecy::ExposeSecret::expose_secret).all(is_sound) {
            return Err(("enterprise_clients", "a secret has at least 16 letters, digits, `-`, `_` or `.`".into()));
        }
        if self.scopes.iter().flatten().any(|scope| scope.is_empty() || scope.contains(char::is_whitespace)) {
            return Err(("scopes", "give each scope by itself, as in [\"email\", \"groups\"]".into()));
        }
        match self.parameters.iter().flatten().find(|(name, _)| OWN_PARAMETERS.contains(&name.as_str())) {
            Some((name, _)) => Err(("parameters", format!("Postern sets `{name}` itself"))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Issuer {
    /// Issuers are compared as text, where a trailing slash counts.
    pub text: String,
    pub url: Url,
}

impl TryFrom<String> for Issuer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Issuer, Self::Error> {
        let url = Url::parse(&text).ok().filter(crate::net::is_confidential);
        let url = url.ok_or("must be an https:// URL, or http:// on loopback")?;
        if url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
            return Err("must have no query, fragment or password");
        }
        if url.path().contains("/.well-known/") {
            return Err("must be the issuer itself, without /.well-known/openid-configuration");
        }
        Ok(Issuer { text, url })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Domain(String);

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(text: String) -> Result<Domain, String> {
        match Host::parse(&text) {
            Ok(Host::Domain(_)) if !text.contains('*') && !text.starts_with('.') => Ok(Domain(text.to_lowercase())),
            _ => Err(format!("{text:?} is not a domain such as \"example.com\"; list each subdomain by itself")),
        }
    }
}
