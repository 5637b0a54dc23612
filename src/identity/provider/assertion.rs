//! Enterprise-managed authorization: the provider vouches for a person and a client in one signed assertion (ID-JAG).

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::claims::Profile;
use super::{Failure, Provider, accounts};
use crate::cluster::Area;
use crate::crypto::Token;
use crate::db::{self, Tx};
use crate::identity::grants::{Grant, JWT_BEARER};
use crate::identity::members::{self, Origin};
use crate::identity::{Identity, Unconfirmed, User};
use crate::policy::Class;
use crate::util::clock::Time;

const TYPE: &str = "oauth-id-jag+jwt";
const OLDEST: i64 = 3600;
/// Seconds by which the provider's clock may be ahead.
const SKEW: i64 = 60;
const KEYS_KEPT: Duration = Duration::from_secs(300);
/// A stranger who names unknown keys makes Postern ask the provider no more often than this.
const KEYS_AT_MOST_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct KeyCache(Mutex<Option<(Instant, Option<Arc<Published>>)>>);

struct Published {
    keys: Vec<Jwk>,
    expects_hosted_domain: bool,
}

/// What an assertion with a good signature says.
pub struct Asserted {
    subject: String,
    profile: Profile,
    /// The most that the provider allows.
    pub scope: Class,
    pub resources: Vec<String>,
}

pub enum AssertionError {
    Invalid(&'static str),
    SignIn(Failure),
    Unconfirmed(Unconfirmed),
}

impl Identity {
    /// RFC 7523 §3. The same assertion may come again until it expires, since providers ration them.
    pub async fn read_assertion(
        &self,
        assertion: &Token,
        client_id: &str,
        now: Time,
    ) -> Result<Asserted, AssertionError> {
        let provider = self.provider.as_ref().ok_or(Failure::NotSetUp)?;
        let (claims, published) = provider.signed_claims(assertion).await?;
        let is_ours =
            |audience: &Value| audience.as_str().map(|url| url.trim_end_matches('/')) == Some(&provider.audience);
        let time = |name: &str| claims[name].as_f64().map(|seconds| seconds as i64);
        let now = now.seconds();
        let checks = [
            (claims["iss"] == provider.settings.issuer.text.as_str(), "its `iss` is not the identity provider"),
            (matches!(list(&claims["aud"]), [only] if is_ours(only)), "its `aud` is not this gateway's issuer alone"),
            (claims["client_id"] == client_id, "its `client_id` is not the client that presents it"),
            (time("exp").is_some_and(|end| end > now), "it has expired"),
            (time("nbf").is_none_or(|start| start <= now + SKEW), "it is not valid yet"),
            (
                time("iat").is_some_and(|made| (now - OLDEST..=now + SKEW).contains(&made)),
                "its `iat` is not in the last hour",
            ),
            (list(&claims["resource"]).iter().all(Value::is_string), "its `resource` is not a URL"),
            (claims["cnf"].is_null(), "it is bound to a key, which Postern cannot check"),
        ];
        if let Some((_, fault)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(AssertionError::Invalid(fault));
        }
        let subject = claims["sub"].as_str().filter(|subject| (1..=255).contains(&subject.len()));
        let scope = match &claims["scope"] {
            Value::Null => Some(Class::Destructive),
            given => given.as_str().and_then(Class::widest_in),
        };
        Ok(Asserted {
            subject: subject.ok_or(AssertionError::Invalid("it has no `sub`"))?.into(),
            scope: scope.ok_or(AssertionError::Invalid("its `scope` has none of read, write and destructive"))?,
            resources: list(&claims["resource"]).iter().filter_map(Value::as_str).map(String::from).collect(),
            profile: Profile::read(&claims, &provider.settings, published.expects_hosted_domain),
        })
    }

    /// The grant of the person for that client. It lasts no longer than the provider's word for them.
    pub async fn asserted_grant(
        &self,
        asserted: &Asserted,
        client_id: &str,
        client: String,
        now: Time,
    ) -> Result<Grant, AssertionError> {
        let provider = self.provider.as_ref().ok_or(Failure::NotSetUp)?;
        self.throttles.take(&[(&self.assertions, &asserted.subject)]).await.map_err(Failure::from)?;
        let admitted = self.admit_asserted(provider, asserted, client_id, client, now).await;
        if let Err(Failure::Refused(reason)) = &admitted {
            let detail = json!({ "subject": asserted.subject, "client_id": client_id, "reason": reason });
            let record = provider.event(now, "sign_in.failed", asserted.profile.email.as_deref(), detail);
            self.audit_failure(record, false).await;
        }
        let grant = admitted?;
        // The grant stands even if this fails, and the timer tries it again.
        let _ = self.sync().await;
        let confirmed_until = self.confirm_owner(&grant, now).await.map_err(AssertionError::Unconfirmed)?;
        Ok(Grant { expires_at: grant.expires_at.min(confirmed_until), ..grant })
    }

    async fn admit_asserted(
        &self,
        provider: &Provider,
        Asserted { subject, profile, .. }: &Asserted,
        client_id: &str,
        client: String,
        now: Time,
    ) -> Result<Grant, Failure> {
        let mut tx = self.db.begin().await?;
        Area::Identity.bump(&mut tx).await?;
        let (user, change) = provider.enrol(&mut tx, subject, profile, now).await?;
        let mut events = Vec::from_iter(change);
        // An assertion that leaves the groups out does not show that they are still the same.
        if !(profile.omits_groups(&provider.settings) && may_have_groups(&mut tx, &user).await?) {
            provider.record_sign_in(&mut tx, &user, subject, None, now).await?;
            let groups = accounts::set_groups(&mut tx, &user, profile.groups()).await?;
            events.extend(groups.map(|detail| ("user.groups", detail)));
        }
        let records =
            events.into_iter().map(|(name, detail)| provider.event(now, name, Some(&user.email), detail)).collect();
        let (client_id, grant_type) = (Some(client_id.into()), Some(JWT_BEARER.into()));
        let grant = Grant { client_id, grant_type, ..Grant::new(user, client, Class::Destructive, now) };
        Ok(self.commit_standing_grant(tx, grant, records).await?)
    }
}

impl Provider {
    async fn signed_claims(&self, assertion: &Token) -> Result<(Value, Arc<Published>), AssertionError> {
        let Ok(Header { typ, alg, kid, .. }) = jsonwebtoken::decode_header(assertion.expose()) else {
            return Err(AssertionError::Invalid("it is not a signed JWT"));
        };
        if typ.is_none_or(|typ| typ.to_ascii_lowercase().trim_start_matches("application/") != TYPE) {
            return Err(AssertionError::Invalid("its `typ` is not oauth-id-jag+jwt"));
        }
        let mut validation = Validation::new(alg);
        (validation.validate_aud, validation.validate_exp) = (false, false);
        validation.required_spec_claims.clear();
        let is_named = |key: &Jwk| kid.is_none() || key.common.key_id == kid;
        let published = self.published(is_named).await?;
        // A published key is no secret, so it cannot vouch for a MAC.
        let is_signature = !matches!(alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512);
        let verify = |key| {
            jsonwebtoken::decode::<Value>(assertion.expose(), &DecodingKey::from_jwk(key).ok()?, &validation).ok()
        };
        let verified = published.keys.iter().filter(|key| is_signature && is_named(key)).find_map(verify);
        Ok((verified.ok_or(AssertionError::Invalid("the identity provider has not signed it"))?.claims, published))
    }

    async fn published(&self, is_wanted: impl Fn(&Jwk) -> bool) -> Result<Arc<Published>, Failure> {
        let mut cache = self.signing_keys.0.lock().await;
        if let Some((fetched, known)) = &*cache {
            let has_key = known.as_ref().is_some_and(|known| known.keys.iter().any(is_wanted));
            if fetched.elapsed() < if has_key { KEYS_KEPT } else { KEYS_AT_MOST_EVERY } {
                return known.clone().ok_or(Failure::Unreachable);
            }
        }
        let fetched = self.party.discover().await.map(|client| {
            let keys = list(&client.keys["keys"]).iter().filter_map(|key| serde_json::from_value(key.clone()).ok());
            Arc::new(Published { keys: keys.collect(), expects_hosted_domain: client.expects_hosted_domain })
        });
        *cache = Some((Instant::now(), fetched.as_ref().ok().cloned()));
        Ok(fetched?)
    }
}

/// Whether the provider has named groups for them, or can be asked for those.
async fn may_have_groups(tx: &mut Tx, user: &User) -> db::Result<bool> {
    let can_ask = accounts::of(&mut *tx, &user.id).await?.is_some_and(|account| account.sealed_refresh_token.is_some());
    Ok(can_ask || !members::groups(tx, user, Origin::Provider).await?.is_empty())
}

/// For a claim that is one value or a list.
fn list(claim: &Value) -> &[Value] {
    match claim {
        Value::Null => &[],
        Value::Array(all) => all,
        one => std::slice::from_ref(one),
    }
}

impl From<Failure> for AssertionError {
    fn from(failure: Failure) -> AssertionError {
        AssertionError::SignIn(failure)
    }
}
