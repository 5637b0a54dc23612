//! Postern as the provider's client (OpenID Connect Core §3.1 and §12). No error quotes a reply,
//! which may hold a token.

use std::collections::BTreeMap;

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreErrorResponseType, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DiscoveryError, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, IdToken, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardErrorResponse, SubjectIdentifier,
    TokenResponse, UserInfoClaims, UserInfoError,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use super::Provider;
use super::claims::Profile;
use crate::crypto::Token;
use crate::net::{self, Unreachable};

pub struct Client<'a> {
    provider: &'a Provider,
    core: CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet, EndpointMaybeSet>,
    offered_scopes: Vec<Scope>,
    expects_hosted_domain: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("it refused the grant")]
    Refused,
    /// It cannot be reached, or is set up wrongly. That says nothing about the person.
    #[error("{0}")]
    Unusable(String),
}

#[derive(Debug, Deserialize, Serialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

type WholeIdToken = IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

impl Provider {
    /// The provider is asked so seldom that its keys are read each time, and so are never stale.
    pub(super) async fn discover(&self) -> Result<Client<'_>, Fault> {
        let issuer = IssuerUrl::new(self.settings.issuer.text.clone()).map_err(|error| unusable("issuer", error))?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &self.http).await.map_err(|error| match error {
            DiscoveryError::Request(cause) => unusable("metadata", cause),
            DiscoveryError::Parse(cause) => unusable("metadata", cause),
            other => unusable("metadata", other),
        })?;
        let token_url =
            metadata.token_endpoint().ok_or_else(|| unusable("metadata", "it has no token endpoint"))?.clone();
        let endpoints = [metadata.authorization_endpoint().url(), token_url.url(), metadata.jwks_uri().url()];
        if !endpoints.into_iter().chain(metadata.userinfo_endpoint().map(|url| url.url())).all(net::is_confidential) {
            return Err(unusable("metadata", "it names an endpoint without https"));
        }
        let takes_basic = (metadata.token_endpoint_auth_methods_supported())
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let offered_scopes = metadata.scopes_supported().cloned().unwrap_or_default();
        let offers_hd = metadata.claims_supported().is_some_and(|claims| claims.iter().any(|claim| **claim == "hd"));
        let expects_hosted_domain = offers_hd || self.settings.is_google();
        let secret =
            self.settings.client_secret.as_ref().map(|secret| ClientSecret::new(secret.expose_secret().into()));
        let redirect_uri = RedirectUrl::new(self.redirect_uri.clone()).map_err(|error| unusable("redirect", error))?;
        let core = CoreClient::from_provider_metadata(metadata, ClientId::new(self.settings.client_id.clone()), secret)
            .set_token_uri(token_url)
            .set_redirect_uri(redirect_uri)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        Ok(Client { provider: self, core, offered_scopes, expects_hosted_domain })
    }
}

impl Client<'_> {
    pub fn authorization_url(&self, state: &Token, nonce: Nonce, challenge: PkceCodeChallenge) -> Url {
        let (state, scopes) = (CsrfToken::new(state.expose().into()), self.scopes());
        // §11: offline access is granted only with consent.
        let consent =
            scopes.iter().any(|scope| **scope == "offline_access").then(|| ("prompt".into(), "consent".into()));
        let parameters = self.provider.settings.parameters.clone().unwrap_or_else(|| BTreeMap::from_iter(consent));
        let request = self.core.authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce);
        let request =
            parameters.into_iter().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        request.add_scopes(scopes).set_pkce_challenge(challenge).url().0
    }

    /// Besides `openid`, which the library adds.
    fn scopes(&self) -> Vec<Scope> {
        let settings = &self.provider.settings;
        if let Some(chosen) = &settings.scopes {
            return chosen.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new).collect();
        }
        let is_wanted = |scope: &str| {
            matches!(scope, "profile" | "offline_access") || scope == "groups" && settings.groups_claim.is_some()
        };
        let offered = self.offered_scopes.iter().filter(|scope| is_wanted(scope)).cloned();
        [Scope::new("email".into())].into_iter().chain(offered).collect()
    }

    pub async fn redeem(&self, code: &Token, verifier: PkceCodeVerifier) -> Result<CoreTokenResponse, Fault> {
        let request = self.core.exchange_code(AuthorizationCode::new(code.expose().into())).set_pkce_verifier(verifier);
        request.request_async(&self.provider.http).await.map_err(token_fault)
    }

    pub async fn refresh(&self, token: &RefreshToken) -> Result<CoreTokenResponse, Fault> {
        self.core.exchange_refresh_token(token).request_async(&self.provider.http).await.map_err(token_fault)
    }

    /// The subject of the reply's ID token, and what it says of them. `None` without an ID token.
    pub fn verify(
        &self,
        tokens: &CoreTokenResponse,
        nonce: impl NonceVerifier,
    ) -> Result<Option<(String, Profile)>, Fault> {
        let Some(token) = tokens.id_token() else { return Ok(None) };
        // Read once more, because the library's usual type drops the claims that it does not know.
        let token: WholeIdToken = token.to_string().parse().map_err(|_| unusable("ID token", "it cannot be read"))?;
        let claims =
            token.claims(&self.core.id_token_verifier(), nonce).map_err(|error| unusable("ID token", error))?;
        Ok(Some((claims.subject().to_string(), self.profile(&json!(claims)))))
    }

    /// Adds what the ID token left to the UserInfo endpoint. `None` if there is neither.
    pub async fn complete(
        &self,
        known: Option<Profile>,
        tokens: &CoreTokenResponse,
        subject: &str,
    ) -> Result<Option<Profile>, Fault> {
        let Provider { settings, http, .. } = self.provider;
        let request = self.core.user_info(tokens.access_token().clone(), Some(SubjectIdentifier::new(subject.into())));
        let Some(request) = request.ok().filter(|_| !known.as_ref().is_some_and(|known| known.is_complete(settings)))
        else {
            return Ok(known);
        };
        let claims: UserInfoClaims<OtherClaims, CoreGenderClaim> =
            request.request_async(http).await.map_err(|error| match error {
                UserInfoError::Request(cause) => unusable("UserInfo endpoint", cause),
                UserInfoError::Response(status, ..) => {
                    unusable("UserInfo endpoint", format!("it answered HTTP {status}"))
                }
                other => unusable("UserInfo endpoint", other),
            })?;
        Ok(Some(known.unwrap_or_default().or(self.profile(&json!(claims)))))
    }

    fn profile(&self, claims: &Value) -> Profile {
        Profile::read(claims, &self.provider.settings, self.expects_hosted_domain)
    }
}

fn token_fault(error: RequestTokenError<Unreachable, StandardErrorResponse<CoreErrorResponseType>>) -> Fault {
    match error {
        RequestTokenError::ServerResponse(reply) => match reply.error().as_ref() {
            "invalid_grant" | "access_denied" => Fault::Refused,
            code => unusable("token endpoint", format!("it answered {code:.60}")),
        },
        RequestTokenError::Request(cause) => unusable("token endpoint", cause),
        _ => unusable("token endpoint", "its answer cannot be read"),
    }
}

pub fn unusable(part: &str, cause: impl std::fmt::Display) -> Fault {
    Fault::Unusable(format!("its {part} cannot be used: {cause}"))
}
