//! From an upstream's URL to its authorization server (RFC 9728, then RFC 8414 or OpenID discovery).

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::OAuth;
use crate::net;
use crate::upstream::backend::http::challenge_parameter as parameter;

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    #[serde(default)]
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct AuthServer {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
    /// Where its metadata came from, if that is not its issuer.
    #[serde(skip)]
    found_at: Option<String>,
}

impl AuthServer {
    /// What a client is bound to. Any server can claim an issuer that the settings accept.
    pub fn identity(&self) -> String {
        self.found_at.as_ref().map_or_else(|| self.issuer.clone(), |address| format!("{} at {address}", self.issuer))
    }
}

pub struct Discovered {
    pub server: AuthServer,
    pub resource: String,
    pub scopes: Vec<String>,
}

impl OAuth {
    pub(super) async fn discover(&self) -> Result<Discovered, String> {
        let (_, challenge) = self.server.challenge().await.map_err(|failure| failure.to_string())?;
        let (origin, path) = (&self.url[..Position::BeforePath], self.url.path().trim_end_matches('/'));
        let well_known = format!("{origin}/.well-known/oauth-protected-resource");
        let metadata: Option<ResourceMetadata> = match parameter(&challenge, "resource_metadata") {
            Some(named) => Some(self.first_document([named.to_owned()]).await?),
            // A server of 2025-03-26 has none, and is its own authorization server.
            None => self.first_document([format!("{well_known}{path}"), well_known]).await.ok(),
        };
        // A token for another resource would be handed to this one.
        if metadata.as_ref().is_some_and(|metadata| !self.is_within(&metadata.resource)) {
            return Err("its metadata is for another resource than its `url`".into());
        }

        let issuer = metadata.as_ref().and_then(|metadata| metadata.authorization_servers.first());
        let server = self.auth_server(issuer.map_or(origin, String::as_str)).await?;
        let challenged =
            parameter(&challenge, "scope").map(|scopes| scopes.split_whitespace().map(String::from).collect());
        let offered = || metadata.as_ref()?.scopes_supported.clone();
        let mut scopes: Vec<String> = self.settings.scopes.clone().or(challenged).or_else(offered).unwrap_or_default();
        // Some servers give a refresh token only when asked.
        let offline = "offline_access".to_owned();
        if self.settings.scopes.is_none()
            && !scopes.is_empty()
            && !scopes.contains(&offline)
            && lists(&server.scopes_supported, &offline)
        {
            scopes.push(offline);
        }
        let resource = metadata.map_or_else(|| format!("{origin}{path}"), |metadata| metadata.resource);
        Ok(Discovered { server, resource, scopes })
    }

    async fn auth_server(&self, issuer: &str) -> Result<AuthServer, String> {
        let url = Url::parse(issuer).map_err(|_| "its authorization server is not a URL")?;
        let (origin, path) = (&url[..Position::BeforePath], url.path().trim_end_matches('/'));
        let server: AuthServer = self
            .first_document([
                format!("{origin}/.well-known/oauth-authorization-server{path}"),
                format!("{origin}/.well-known/openid-configuration{path}"),
                format!("{origin}{path}/.well-known/openid-configuration"),
            ])
            .await?;
        let is_named = |accepted: &str| server.issuer.trim_end_matches('/') == accepted.trim_end_matches('/');
        if !is_named(issuer) && !self.settings.issuer.as_deref().is_some_and(is_named) {
            return Err(format!(
                "its authorization server at {issuer:.200} names another issuer in its metadata; if you trust that, set \
                 `issuer = \"{:.200}\"` for this upstream",
                server.issuer
            ));
        }
        if !lists(&server.code_challenge_methods_supported, "S256") && !self.settings.assume_pkce {
            return Err(
                "its authorization server does not offer PKCE with S256; if it checks that all the same, as Entra \
                        ID does, set `assume_pkce = true` for this upstream"
                    .into(),
            );
        }
        let optional = server.registration_endpoint.iter().chain(&server.revocation_endpoint);
        if ![&server.authorization_endpoint, &server.token_endpoint]
            .into_iter()
            .chain(optional)
            .all(|url| self.is_secure(url))
        {
            return Err("its authorization server has an endpoint that is not https".into());
        }
        Ok(AuthServer { found_at: (!is_named(issuer)).then(|| issuer.to_owned()), ..server })
    }

    /// The error is the first address's.
    async fn first_document<T: DeserializeOwned>(
        &self,
        addresses: impl IntoIterator<Item = String>,
    ) -> Result<T, String> {
        let mut first_fault = None;
        for address in addresses {
            match self.document(&address).await {
                Ok(document) => return Ok(document),
                Err(fault) => first_fault.get_or_insert(format!("{address:.200} cannot be used: {fault}")),
            };
        }
        Err(first_fault.unwrap_or_default())
    }

    async fn document<T: DeserializeOwned>(&self, address: &str) -> Result<T, String> {
        let url = Url::parse(address).ok().filter(|url| self.is_secure(url)).ok_or("it is not an https URL")?;
        let response = self.http.get_json(url.clone()).await?;
        if !response.status().is_success() {
            let target = net::mask::redirect_target(&self.url, &url, response.headers());
            let target = target.map(|target| format!(", which leads to {target}")).unwrap_or_default();
            return Err(format!("it answered HTTP {}{target}", response.status()));
        }
        let body = net::read_reply(response, net::SMALL_BODY).await.map_err(|error| error.to_string())?;
        serde_json::from_slice(&body).map_err(|_| "it is not OAuth metadata".into())
    }

    /// Plain http is taken only where the upstream itself is configured with it.
    fn is_secure(&self, url: &Url) -> bool {
        url.scheme() == "https" || (url.scheme() == "http" && self.url.scheme() == "http")
    }

    fn is_within(&self, resource: &str) -> bool {
        let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
        Url::parse(resource).is_ok_and(|resource| {
            resource.origin() == self.url.origin() && folder(&self.url).starts_with(&folder(&resource))
        })
    }
}

pub fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|item| item == wanted)
}
