//! The identity providers that Postern knows, and where each departs from OpenID Connect's defaults.

use serde::Deserialize;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Auth0,
    Authentik,
    Cognito,
    Dex,
    Entra,
    Generic,
    Glewlwyd,
    Google,
    Keycloak,
    Okta,
    Zitadel,
}

/// The tenants of Entra ID that anyone can be in. The last is that of Microsoft's personal accounts.
const SHARED_TENANTS: [&str; 4] = ["common", "organizations", "consumers", "9188040d-6c67-4c5b-b112-36a304b66dad"];

impl Provider {
    pub(super) fn of(issuer: &Url) -> Provider {
        let (host, path) = (issuer.host_str().unwrap_or_default(), issuer.path());
        let is_under = |domains: &[&str]| {
            domains
                .iter()
                .any(|domain| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
        };
        let entra = [
            "login.microsoftonline.com",
            "login.microsoftonline.us",
            "login.partner.microsoftonline.cn",
            "sts.windows.net",
        ];
        match () {
            () if is_under(&entra) => Provider::Entra,
            () if is_under(&["okta.com", "oktapreview.com", "okta-emea.com", "okta-gov.com"]) => Provider::Okta,
            () if is_under(&["auth0.com"]) => Provider::Auth0,
            () if is_under(&["zitadel.cloud"]) => Provider::Zitadel,
            () if host == "accounts.google.com" => Provider::Google,
            () if host.contains("cognito-idp.") && is_under(&["amazonaws.com"]) => Provider::Cognito,
            () if path.contains("/realms/") => Provider::Keycloak,
            () if path.contains("/application/o/") => Provider::Authentik,
            () => Provider::Generic,
        }
    }

    /// It leaves the addresses that its admins enter unverified.
    pub fn is_directory(self) -> bool {
        self.has_managed_addresses() || self == Provider::Keycloak
    }

    /// Unless it is set up otherwise, people cannot give themselves an address.
    pub fn has_managed_addresses(self) -> bool {
        matches!(self, Provider::Authentik | Provider::Entra | Provider::Okta)
    }

    /// OpenID Connect Core §11 has `offline_access` ask for consent. The others do without, and Entra ID would
    /// turn away everyone who may not give it.
    pub fn needs_consent_for_offline_access(self) -> bool {
        matches!(self, Provider::Generic | Provider::Glewlwyd)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub(super) fn is_shared_tenant(issuer: &Url) -> bool {
    issuer.path().split('/').any(|part| SHARED_TENANTS.iter().any(|tenant| part.eq_ignore_ascii_case(tenant)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_tells_its_provider() {
        for (issuer, provider) in [
            ("https://login.microsoftonline.com/0a1b/v2.0", Provider::Entra),
            ("https://acme.okta.com/oauth2/default", Provider::Okta),
            ("https://notokta.com", Provider::Generic),
            ("https://acme.okta.com.example", Provider::Generic),
            ("https://accounts.google.com", Provider::Google),
            ("https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_a", Provider::Cognito),
            ("https://acme-x1.eu1.zitadel.cloud", Provider::Zitadel),
            ("https://id.example.com/auth/realms/acme", Provider::Keycloak),
            ("https://id.example.com/application/o/postern/", Provider::Authentik),
        ] {
            assert_eq!(Provider::of(&issuer.parse().unwrap()), provider, "{issuer}");
        }
    }
}
