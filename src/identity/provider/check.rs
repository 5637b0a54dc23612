//! Tries the set-up as far as that goes without a person.

use http::header::LOCATION;
use openidconnect::{Nonce, PkceCodeChallenge};

use super::client::{Client, Fault, RelyingParty};
use crate::config::{Config, Provider};
use crate::crypto::Token;

pub enum Finding {
    Fine(String),
    /// It may be right, and only a sign-in can tell.
    Doubt(String),
    Wrong(String),
}

/// `None` without an `[oidc]` table.
pub async fn check(config: &Config) -> Option<Vec<Finding>> {
    let party = RelyingParty::new(config)?;
    let provider = party.settings.provider().name();
    let mut findings = vec![Finding::Fine(format!("the defaults are those of `provider = \"{provider}\"`"))];
    match party.discover().await {
        Ok(client) => findings.extend([
            Finding::Fine("its metadata and keys can be read".into()),
            authorization(&party, &client).await,
            credentials(&client).await,
            addresses(&party, &client),
            refresh(&party, &client),
        ]),
        Err(fault) => findings.push(Finding::Wrong(format!(
            "{fault}. Set `issuer` exactly as the provider's metadata spells it, with your own tenant. Without a \
             direct way out, set `proxy` under `[network]`"
        ))),
    }
    Some(findings)
}

/// Opens the page that a person would be sent to.
async fn authorization(party: &RelyingParty, client: &Client<'_>) -> Finding {
    let (challenge, _) = PkceCodeChallenge::new_random_sha256();
    let url = client.authorization_url(&Token::generate(""), Nonce::new_random(), challenge);
    let (callback, scopes) = (&party.redirect_uri, client.scopes().join(" "));
    let advice =
        format!("Register the redirect URI {callback}, and allow the scopes `openid {scopes}` or set `scopes`");
    let response = match party.http.send(reqwest::Request::new(http::Method::GET, url.clone())).await {
        Ok(response) => response,
        Err(cause) => return Finding::Doubt(format!("its sign-in page cannot be opened from here: {cause}. {advice}")),
    };
    let next = response.headers().get(LOCATION).and_then(|next| url.join(next.to_str().ok()?).ok());
    let answer = |name: &str| Some(next.as_ref()?.query_pairs().find(|(key, _)| key == name)?.1.into_owned());
    match answer("error") {
        Some(error) if error != "login_required" => {
            let description = answer("error_description").unwrap_or_default();
            Finding::Wrong(format!("it refuses a sign-in with {error:.60} ({description:.400}). {advice}"))
        }
        _ if response.status().as_u16() >= 400 => {
            Finding::Doubt(format!("its sign-in page answered HTTP {}. {advice}", response.status()))
        }
        _ => Finding::Fine(format!(
            "its sign-in page opens for the redirect URI {callback} and the scopes `openid {scopes}`"
        )),
    }
}

/// A made-up code is refused either way, and the error tells whether the client was.
async fn credentials(client: &Client<'_>) -> Finding {
    match client.redeem(&Token::generate(""), PkceCodeChallenge::new_random_sha256().1).await {
        Ok(_) | Err(Fault::Refused(_)) => Finding::Fine("its token endpoint does not refuse the client".into()),
        Err(fault @ Fault::ClientRefused(_)) => {
            Finding::Wrong(format!("{fault}. Check `client_id` and `client_secret`"))
        }
        Err(fault @ Fault::Unusable(_)) => Finding::Wrong(fault.to_string()),
    }
}

fn addresses(RelyingParty { settings, .. }: &RelyingParty, client: &Client<'_>) -> Finding {
    if settings.trusts_email() {
        return Finding::Fine("the directory's addresses in `allowed_domains` are trusted".into());
    }
    let claim = settings.email_verified_claim.as_deref().unwrap_or("email_verified");
    let is_offered = client.offered_claims.is_empty() || client.offered_claims.iter().any(|offered| offered == claim);
    let is_chosen = settings.email_verified_claim.is_some();
    let advice = settings.advice_on_unverified().map(|advice| format!("; {advice}")).unwrap_or_default();
    match settings.provider() {
        provider if provider.has_managed_addresses() && !is_chosen && !advice.is_empty() => Finding::Wrong(format!(
            "this provider leaves most addresses unverified, so those people cannot sign in{advice}"
        )),
        provider if provider.is_directory() || !is_offered => {
            Finding::Doubt(format!("only people whose `{claim}` is true can sign in{advice}"))
        }
        _ => Finding::Fine(format!("an address counts once `{claim}` is true")),
    }
}

fn refresh(RelyingParty { settings, .. }: &RelyingParty, client: &Client<'_>) -> Finding {
    let gives_one_anyway = [Provider::Cognito, Provider::Glewlwyd, Provider::Google].contains(&settings.provider());
    if gives_one_anyway || client.scopes().iter().any(|scope| scope == "offline_access") {
        return Finding::Fine("it is asked for a refresh token; allow the client that grant".into());
    }
    let period = humantime::format_duration(settings.recheck());
    Finding::Doubt(format!(
        "`offline_access` is not asked for, and without a refresh token people must sign in again every {period}. \
         Offer that scope at the provider, or add it to `scopes`"
    ))
}
