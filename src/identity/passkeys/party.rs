//! Postern as WebAuthn's relying party: the two ceremonies, with our own challenges.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::{Host, Url};
use webauthn_rs_core::WebauthnCore;
use webauthn_rs_core::error::WebauthnError;
use webauthn_rs_core::proto::{
    AuthenticationState, COSEKeyType, CreationChallengeResponse, Credential, PublicKeyCredential, RegistrationState,
    RequestChallengeResponse, UserVerificationPolicy,
};

use super::statement::LIFETIME;
use super::{PasskeyError, Result, Statement, refused};
use crate::config::Config;
use crate::identity::User;
use crate::{crypto, db};

pub struct RelyingParty {
    host: String,
    core: WebauthnCore,
}

/// Why no browser would make a passkey for this gateway, and what to do about it.
pub fn unavailable(config: &Config) -> Option<String> {
    RelyingParty::new(config).err()
}

impl RelyingParty {
    pub fn new(config: &Config) -> std::result::Result<RelyingParty, String> {
        let base = config.public_url();
        let url = Url::parse(&base).map_err(|error| error.to_string())?;
        let local = format!("http://localhost:{}", config.listen.port());
        let remedy = format!("set `public_url` to a name with https, or on one machine to `{local}`");
        let Some(Host::Domain(host)) = url.host() else {
            return Err(format!("passkeys need a host name, and {base} is an address; {remedy}"));
        };
        if url.scheme() != "https" && host != "localhost" && !host.ends_with(".localhost") {
            return Err(format!("passkeys need https, and the gateway is at {base}; {remedy}"));
        }
        // Only this exact origin: no subdomain, and no other port.
        let core = WebauthnCore::new_unsafe_experts_only("Postern", host, vec![url.clone()], LIFETIME, None, None);
        Ok(RelyingParty { host: host.into(), core })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub(super) fn registration(
        &self,
        user: &User,
        existing: Vec<Credential>,
        statement: &Statement,
    ) -> Result<(CreationChallengeResponse, RegistrationState)> {
        let request = (self.core.new_challenge_register_builder(user.id.as_bytes(), &user.email, &user.email)?)
            .user_verification_policy(UserVerificationPolicy::Required)
            .require_resident_key(true)
            .exclude_credentials(Some(existing.into_iter().map(|credential| credential.cred_id).collect()));
        let (mut options, state) = self.core.generate_challenge_register(request)?;
        options.public_key.challenge = statement.challenge();
        Ok((options, with_challenge(state, statement)?))
    }

    pub(super) fn register(&self, user: &User, statement: &Statement, answer: &str) -> Result<Credential> {
        let answer = serde_json::from_str(answer).map_err(|_| refused("the browser has made no passkey"))?;
        Ok(self.core.register_credential(&answer, &self.registration(user, Vec::new(), statement)?.1, None)?)
    }

    pub(super) fn authentication(
        &self,
        credentials: Vec<Credential>,
        statement: &Statement,
    ) -> Result<(RequestChallengeResponse, AuthenticationState)> {
        let request =
            self.core.new_challenge_authenticate_builder(credentials, Some(UserVerificationPolicy::Required))?;
        let (mut options, state) =
            self.core.generate_challenge_authenticate(request.allow_backup_eligible_upgrade(true))?;
        options.public_key.challenge = statement.challenge();
        Ok((options, with_challenge(state, statement)?))
    }

    /// Returns the credential as it is after this use.
    pub(super) fn verify(
        &self,
        stored: Credential,
        statement: &Statement,
        answer: &PublicKeyCredential,
    ) -> Result<Credential> {
        let used =
            self.core.authenticate_credential(answer, &self.authentication(vec![stored.clone()], statement)?.1)?;
        let (counter, backup_state, backup_eligible) = (used.counter(), used.backup_state(), used.backup_eligible());
        Ok(Credential { counter, backup_state, backup_eligible, ..stored })
    }
}

/// The library draws a random challenge, and takes another only as part of a stored state.
fn with_challenge<T: Serialize + DeserializeOwned>(state: T, statement: &Statement) -> db::Result<T> {
    let mut state = json!(state);
    state["challenge"] = crypto::encode(statement.challenge()).into();
    serde_json::from_value(state).map_err(db::corrupt)
}

/// The public key, in a form that any library reads (RFC 7517). Only ES256 and RS256 are registered.
pub fn jwk(credential: &Credential) -> Value {
    match &credential.cred.key {
        COSEKeyType::EC_EC2(key) => {
            json!({ "kty": "EC", "crv": "P-256", "x": crypto::encode(&key.x), "y": crypto::encode(&key.y) })
        }
        COSEKeyType::RSA(key) => json!({ "kty": "RSA", "n": crypto::encode(&key.n), "e": crypto::encode(key.e) }),
        COSEKeyType::EC_OKP(_) => Value::Null,
    }
}

impl From<WebauthnError> for PasskeyError {
    fn from(error: WebauthnError) -> PasskeyError {
        refused(match error {
            WebauthnError::MismatchedChallenge => "the passkey has signed for something else".into(),
            WebauthnError::UserNotVerified => {
                "the passkey did not check who you are, by a PIN, fingerprint or face".into()
            }
            WebauthnError::CredentialPossibleCompromise => {
                "that answer is an old one, or comes from a copy of the passkey".into()
            }
            other => format!("the passkey's answer is not valid: {other}"),
        })
    }
}
