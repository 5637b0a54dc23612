//! Postern as the provider's client (OpenID Connect Core §3.1 and §12). No error holds a token.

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

use super::claims::Profile;
use super::{CALLBACK_PATH, request};
use crate::config::{Config, Oidc, Provider};
use crate::crypto::Token;
use crate::net::{self, Guarded, TokenEndpoint, TokenError};

/// What Postern is to the provider.
pub struct RelyingParty {
    pub settings: Oidc,
    pub redirect_uri: String,
    pub http: Guarded,
}

pub struct Client<'a> {
    party: &'a RelyingParty,
    core: CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet, EndpointMaybeSet>,
    pub offered_scopes: Vec<String>,
    pub offered_claims: Vec<String>,
    pub expects_hosted_domain: bool,
    /// Its signing keys, as a JWK set.
    pub keys: Value,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Refused(String),
    #[error("it refused Postern's client: {0}")]
    ClientRefused(String),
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

impl RelyingParty {
    pub fn new(config: &Config) -> Option<RelyingParty> {
        let settings = config.oidc.clone()?;
        Some(RelyingParty {
            redirect_uri: format!("{}{CALLBACK_PATH}", config.public_url()),
            http: Guarded::new(&config.network.provider, Some(settings.issuer.url.origin()), &config.network.egress),
            settings,
        })
    }

    /// The provider is asked so seldom that its keys are read each time, and so are never stale.
    pub async fn discover(&self) -> Result<Client<'_>, Fault> {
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
        let offered_scopes = metadata.scopes_supported().into_iter().flatten().map(|scope| scope.to_string()).collect();
        let offered_claims =
            Vec::from_iter(metadata.claims_supported().into_iter().flatten().map(|claim| claim.to_string()));
        let expects_hosted_domain = offered_claims.iter().any(|claim| claim == "hd") || self.settings.is_google();
        let keys = json!(metadata.jwks());
        let secret =
            self.settings.client_secret.as_ref().map(|secret| ClientSecret::new(secret.expose_secret().into()));
        let redirect_uri = RedirectUrl::new(self.redirect_uri.clone()).map_err(|error| unusable("redirect", error))?;
        let core = CoreClient::from_provider_metadata(metadata, ClientId::new(self.settings.client_id.clone()), secret)
            .set_token_uri(token_url)
            .set_redirect_uri(redirect_uri)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        Ok(Client { party: self, core, offered_scopes, offered_claims, expects_hosted_domain, keys })
    }
}

impl Client<'_> {
    pub fn authorization_url(&self, state: &Token, nonce: Nonce, challenge: PkceCodeChallenge) -> Url {
        let (state, scopes) = (CsrfToken::new(state.expose().into()), self.scopes());
        let parameters = request::parameters(&self.party.settings, &scopes);
        let request = self.core.authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce);
        let request =
            parameters.into_iter().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        request.add_scopes(scopes.into_iter().map(Scope::new)).set_pkce_challenge(challenge).url().0
    }

    pub fn scopes(&self) -> Vec<String> {
        request::scopes(&self.party.settings, &self.offered_scopes)
    }

    pub async fn redeem(&self, code: &Token, verifier: PkceCodeVerifier) -> Result<CoreTokenResponse, Fault> {
        let request = self.core.exchange_code(AuthorizationCode::new(code.expose().into())).set_pkce_verifier(verifier);
        request.request_async(&TokenEndpoint(&self.party.http)).await.map_err(token_fault)
    }

    pub async fn refresh(&self, token: &RefreshToken) -> Result<CoreTokenResponse, Fault> {
        self.core
            .exchange_refresh_token(token)
            .request_async(&TokenEndpoint(&self.party.http))
            .await
            .map_err(token_fault)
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
        let verifier = self.core.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.claims(&verifier, nonce).map_err(|error| unusable("ID token", error))?;
        // §3.1.3.7. Zitadel adds its project and the project's other clients.
        let is_ours = |id: &str| id == self.party.settings.client_id;
        if !claims.audiences().iter().all(|audience| is_ours(audience))
            && !claims.authorized_party().is_some_and(|id| is_ours(id))
        {
            return Err(unusable("ID token", "it has other audiences, and its `azp` is not Postern's client"));
        }
        Ok(Some((claims.subject().to_string(), self.profile(&json!(claims)))))
    }

    /// Adds what the ID token left to the UserInfo endpoint. `None` if there is neither.
    pub async fn complete(
        &self,
        known: Option<Profile>,
        tokens: &CoreTokenResponse,
        subject: &str,
    ) -> Result<Option<Profile>, Fault> {
        let RelyingParty { settings, http, .. } = self.party;
        // Entra ID's adds nothing but an address that the ID token may have disowned.
        if settings.provider() == Provider::Entra && known.is_some() {
            return Ok(known);
        }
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
        Profile::read(claims, &self.party.settings, self.expects_hosted_domain)
    }
}

fn token_fault(error: RequestTokenError<TokenError, StandardErrorResponse<CoreErrorResponseType>>) -> Fault {
    match error {
        RequestTokenError::Request(error) if error.ends_grant() => Fault::Refused(error.to_string()),
        RequestTokenError::Request(error) if error.refuses_client() => Fault::ClientRefused(error.to_string()),
        RequestTokenError::Request(error) => unusable("token endpoint", error),
        _ => unusable("token endpoint", "its answer cannot be read"),
    }
}

pub fn unusable(part: &str, cause: impl std::fmt::Display) -> Fault {
    Fault::Unusable(format!("its {part} cannot be used: {cause}"))
}
