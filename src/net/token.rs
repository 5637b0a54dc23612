//! A token endpoint's replies as real servers write them, put into the form of RFC 6749 §5.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::BoxFuture;
use http::StatusCode;
use http::header::AUTHORIZATION;
use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};
use percent_encoding::percent_decode;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::Guarded;
use crate::util::text::printable;

/// RFC 6749 and OpenID Connect have the first five. GitHub, Slack, Dex, Atlassian and others have their own.
#[rustfmt::skip]
const GRANT_IS_DEAD: [&str; 19] = [
    "invalid_grant", "access_denied", "interaction_required", "login_required", "consent_required",
    "invalid_request", "invalid_token", "expired_token", "bad_refresh_token", "bad_verification_code",
    "invalid_refresh_token", "refresh_token_expired", "refresh_token_reused", "refresh_token_not_found",
    "invalid_code", "code_already_used", "token_expired", "token_revoked", "account_inactive",
];
const CLIENT_IS_REFUSED: [&str; 5] =
    ["invalid_client", "unauthorized_client", "incorrect_client_credentials", "invalid_client_id", "bad_client_secret"];
const SECRET_PARAMETERS: [&str; 5] = ["code", "code_verifier", "refresh_token", "client_secret", "token"];
const TEN_YEARS: f64 = 315_360_000.0;

/// For the oauth2 and openidconnect crates' requests for tokens.
pub struct TokenEndpoint<'a>(pub &'a Guarded);

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("{0}")]
    Unreachable(String),
    /// Either text may be empty. Neither holds a secret of the request.
    #[error("it answered {}", describe(*.status, .code, .description))]
    Refused { status: StatusCode, code: String, description: String },
}

impl<'c> AsyncHttpClient<'c> for TokenEndpoint<'_> {
    type Error = TokenError;
    type Future = BoxFuture<'c, Result<HttpResponse, TokenError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let secrets = secrets_in(&request);
            let response = self.0.call(request).await.map_err(|fault| TokenError::Unreachable(fault.to_string()))?;
            // A proxy's page says nothing about the grant.
            if response.body().trim_ascii_start().starts_with(b"<") {
                return Err(TokenError::Unreachable(format!("it answered HTTP {} with a web page", response.status())));
            }
            let tokens = standard_form(&response).ok_or_else(|| TokenError::of(&response, &secrets))?;
            Ok(HttpResponse::new(tokens.to_string().into_bytes()))
        })
    }
}

impl TokenError {
    /// Also reads the refusals of other OAuth endpoints. Some servers quote what they refuse.
    pub fn of(response: &HttpResponse, secrets: &[String]) -> TokenError {
        let reply = fields(response.body());
        let text = |pointers: &[&str], longest: usize| {
            let found = pointers.iter().find_map(|pointer| reply.pointer(pointer)?.as_str()).unwrap_or_default();
            let hidden = secrets.iter().fold(found.to_owned(), |text, secret| text.replace(secret, "[redacted]"));
            printable(&Vec::from_iter(hidden.split_whitespace()).join(" ")).chars().take(longest).collect()
        };
        TokenError::Refused {
            status: response.status(),
            code: text(&["/error", "/error/code", "/error_code", "/errorCode", "/code"], 60),
            description: text(
                &["/error_description", "/error/message", "/errorSummary", "/message", "/msg", "/detail"],
                400,
            ),
        }
    }

    /// Whether the code or refresh token will never work again.
    pub fn ends_grant(&self) -> bool {
        let TokenError::Refused { status, code, description } = self else { return false };
        match (status.as_u16(), code.as_str()) {
            (408 | 429 | 500.., _) => false,
            (400, "") => true,
            // Atlassian's.
            (_, "unauthorized_client") => description.contains("refresh_token is invalid"),
            (401, "" | "unauthorized") => description.to_lowercase().replace('_', " ").contains("refresh token"),
            (_, code) => GRANT_IS_DEAD.iter().any(|dead| dead.eq_ignore_ascii_case(code)),
        }
    }

    pub fn refuses_client(&self) -> bool {
        let TokenError::Refused { status, code, .. } = self else { return false };
        // RFC 6749 §5.2 has this status for no other fault.
        let is_bare = *status == StatusCode::UNAUTHORIZED && matches!(code.as_str(), "" | "unauthorized");
        is_bare || !status.is_server_error() && CLIENT_IS_REFUSED.contains(&code.as_str())
    }
}

fn describe(status: StatusCode, code: &str, description: &str) -> String {
    let what = if code.is_empty() { format!("HTTP {status}") } else { code.to_owned() };
    if description.is_empty() { what } else { format!("{what} ({description})") }
}

/// `None` if it holds no access token. GitHub and Slack refuse with HTTP 200.
fn standard_form(response: &HttpResponse) -> Option<Value> {
    let whole = fields(response.body());
    // Slack puts a person's own token one level down.
    let reply = [&whole, &whole["authed_user"]].into_iter().find(|reply| reply["access_token"].is_string())?;
    let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty());
    let seconds = reply["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
    let tokens = json!({
        "access_token": text("access_token")?,
        "token_type": "Bearer",
        "expires_in": seconds.filter(|seconds| (1.0..TEN_YEARS).contains(seconds)).map(|seconds| seconds as u64),
        "refresh_token": text("refresh_token"),
        "id_token": text("id_token"),
    });
    response.status().is_success().then_some(tokens)
}

/// JSON or a form, whatever its `Content-Type` says.
fn fields(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| form_urlencoded::parse(body.trim_ascii()).collect())
}

fn secrets_in(request: &HttpRequest) -> Vec<String> {
    let basic = || {
        let pair = request.headers().get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Basic ")?;
        let pair = BASE64_STANDARD.decode(pair).ok()?;
        Some(percent_decode(pair.rsplit(|byte| *byte == b':').next()?).decode_utf8_lossy().into_owned())
    };
    let form = form_urlencoded::parse(request.body()).filter(|(name, _)| SECRET_PARAMETERS.contains(&&**name));
    form.map(|(_, value)| value.into_owned()).chain(basic()).filter(|secret| !secret.is_empty()).collect()
}
