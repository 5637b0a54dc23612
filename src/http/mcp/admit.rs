//! Who may come in: the `Origin` check and the bearer token.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::Rejection;
use crate::gate::{Code, Refusal};
use crate::identity::{Caller, Identity, Unconfirmed};
use crate::mcp::{Endpoint, RpcError, headers};
use crate::policy::{Class, Policies};
use crate::upstream::Upstreams;
use crate::util::clock;

/// Stops a web page from reaching the endpoint through the browser, as by DNS rebinding.
pub fn check_origin(allowed: &[HeaderValue], headers: &HeaderMap) -> Result<(), Rejection> {
    if headers.get_all(header::ORIGIN).iter().all(|origin| allowed.contains(origin)) {
        return Ok(());
    }
    Err(Rejection::new(StatusCode::FORBIDDEN, RpcError::invalid_request("this Origin is not in `allowed_origins`")))
}

pub struct Authenticator {
    /// The public URL.
    pub base: String,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
}

impl Authenticator {
    pub(super) async fn admit(&self, headers: &HeaderMap, endpoint: &Endpoint) -> Result<Arc<Caller>, Rejection> {
        let unauthorized = |error: Option<&str>, message: &str| {
            self.challenge(StatusCode::UNAUTHORIZED, endpoint, error, Class::Destructive, message)
        };
        let token = headers::bearer(headers).ok_or_else(|| unauthorized(None, "sign in first"))?;

        // Not 401, which would make the editor throw its tokens away.
        let caller = self.identity.authenticate(token, clock::now()).await.map_err(|why| match why {
            Unconfirmed::SignInAgain(_) => unauthorized(Some("invalid_token"), &why.to_string()),
            Unconfirmed::Unreachable => Rejection::unavailable(&Refusal::new(Code::Unavailable, why.to_string())),
            Unconfirmed::Db(error) => error.into(),
        })?;
        let caller = (caller.filter(|caller| caller.endpoint.covers(endpoint))).ok_or_else(|| {
            unauthorized(Some("invalid_token"), "the token is expired, revoked, or not for this endpoint")
        })?;

        if !self.exists(endpoint) {
            let message = match endpoint {
                Endpoint::Set(_) => "there is no toolset of this name, and it is not upstreams' names joined by `+`",
                _ => "there is no upstream of this name",
            };
            return Err(Rejection::new(StatusCode::NOT_FOUND, RpcError::invalid_request(message)));
        }
        Ok(caller)
    }

    fn exists(&self, endpoint: &Endpoint) -> bool {
        *endpoint == Endpoint::All || self.upstreams.has_endpoint(endpoint, &self.policies.get())
    }

    /// RFC 6750 §3 and RFC 9728 §5.1.
    pub(super) fn challenge(
        &self,
        status: StatusCode,
        endpoint: &Endpoint,
        error: Option<&str>,
        scope: Class,
        message: &str,
    ) -> Rejection {
        // The name is from the request's path, so only a real one goes into the header.
        let endpoint = if self.exists(endpoint) { endpoint } else { &Endpoint::All };
        let metadata = endpoint.url(&format!("{}/.well-known/oauth-protected-resource", self.base));
        let error = error.map(|error| format!("error=\"{error}\", ")).unwrap_or_default();
        let challenge = format!("Bearer {error}resource_metadata=\"{metadata}\", scope=\"{}\"", scope.scopes());
        Rejection { challenge: Some(challenge), ..Rejection::new(status, RpcError::invalid_request(message)) }
    }
}
