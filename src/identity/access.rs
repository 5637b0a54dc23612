//! Access tokens: JWTs in the profile of RFC 9068, signed with ES256.

use std::sync::Arc;

use jsonwebtoken::jwk::{Jwk, JwkSet, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use moka::sync::Cache;
use serde::{Deserialize, Serialize};

use super::grants::Grant;
use crate::crypto::{self, Key, Keys, Token};
use crate::mcp::Endpoint;
use crate::policy::Class;
use crate::util::clock::Time;

pub struct AccessTokens {
    issuer: String,
    keys: Keys,
    validation: Validation,
    /// By the key's version.
    pairs: Cache<i64, Arc<Pair>>,
}

struct Pair {
    header: Header,
    private: EncodingKey,
    public: DecodingKey,
    jwk: Jwk,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    aud: String,
    client_id: Option<String>,
    scope: String,
    /// The grant.
    sid: String,
    jti: String,
    iat: i64,
    exp: i64,
}

/// What a token with a good signature says.
pub struct Verified {
    pub grant_id: String,
    pub scope: Class,
    pub endpoint: Endpoint,
    pub expires_at: Time,
}

impl Pair {
    fn new(key: &Key) -> jsonwebtoken::errors::Result<Pair> {
        let private = EncodingKey::from_ec_der(key.expose());
        let mut jwk = Jwk::from_encoding_key(&private, Algorithm::ES256)?;
        jwk.common.key_id = Some(jwk.thumbprint(ThumbprintHash::SHA256)?);
        jwk.common.public_key_use = Some(PublicKeyUse::Signature);

        let mut header = Header::new(Algorithm::ES256);
        header.typ = Some("at+jwt".into());
        header.kid.clone_from(&jwk.common.key_id);
        Ok(Pair { header, private, public: DecodingKey::from_jwk(&jwk)?, jwk })
    }
}

impl AccessTokens {
    pub fn new(issuer: String, keys: Keys) -> AccessTokens {
        let mut validation = Validation::new(Algorithm::ES256);
        validation.set_issuer(&[&issuer]);
        // Both are checked on every request, against the endpoint and our own clock.
        (validation.validate_aud, validation.validate_exp) = (false, false);
        AccessTokens { issuer, keys, validation, pairs: Cache::new(1000) }
    }

    pub fn jwks(&self, now: Time) -> JwkSet {
        JwkSet { keys: self.honoured(now).iter().map(|pair| pair.jwk.clone()).collect() }
    }

    fn honoured(&self, now: Time) -> Vec<Arc<Pair>> {
        self.keys.ring().access_tokens.honoured(now).filter_map(|key| self.pair(key).ok()).collect()
    }

    fn pair(&self, key: &Key) -> jsonwebtoken::errors::Result<Arc<Pair>> {
        if let Some(pair) = self.pairs.get(&key.version) {
            return Ok(pair);
        }
        Pair::new(key).map(Arc::new).inspect(|pair| self.pairs.insert(key.version, pair.clone()))
    }

    pub fn sign(&self, grant: &Grant, now: Time, expires: Time) -> jsonwebtoken::errors::Result<Token> {
        let claims = Claims {
            iss: self.issuer.clone(),
            sub: grant.user_id.clone(),
            aud: grant.endpoint.url(&self.issuer),
            client_id: grant.client_id.clone(),
            scope: grant.scope.scopes().into(),
            sid: grant.id.clone(),
            jti: crypto::new_id(),
            iat: now.seconds(),
            exp: expires.seconds(),
        };
        let pair = self.pair(self.keys.ring().access_tokens.current(now))?;
        Ok(jsonwebtoken::encode(&pair.header, &claims, &pair.private)?.as_str().into())
    }

    pub fn verify(&self, token: &Token, now: Time) -> Option<Verified> {
        let kid = jsonwebtoken::decode_header(token.expose()).ok()?.kid;
        let pair = self.honoured(now).into_iter().find(|pair| pair.header.kid == kid)?;
        let claims: Claims = jsonwebtoken::decode(token.expose(), &pair.public, &self.validation).ok()?.claims;
        let endpoint = match claims.aud.strip_prefix(&Endpoint::All.url(&self.issuer))? {
            "" => Endpoint::All,
            path => Endpoint::at(path.strip_prefix('/')?),
        };
        let scope = Class::widest_in(&claims.scope)?;
        Some(Verified { grant_id: claims.sid, scope, endpoint, expires_at: Time(claims.exp.saturating_mul(1000)) })
    }
}
