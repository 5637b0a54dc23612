//! Discovery, registration, PKCE and refresh, all by rmcp.

use std::time::Duration;

use anyhow::{Context, Result};
use rmcp::transport::auth::{AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig};
use url::Url;

use super::callback::Callback;
use super::token_file::Saved;
use super::{browser, client_for, safe_url};
use crate::net;
use crate::util::output;

/// What the consent page and the audit call this client.
const CLIENT_NAME: &str = "Postern bridge";

pub async fn sign_in(url: &Url, challenge: Option<&str>) -> Result<Saved> {
    let (mut manager, store) = discover(url, challenge).await?;
    let callback = Callback::bind().await.context("cannot listen for the browser")?;
    let scopes = manager.select_scopes(None, &[]);
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    let client = manager.register_client(CLIENT_NAME, &callback.url, &scopes).await?;
    let link = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
    let (_, state) = link.query_pairs().filter(|(name, _)| name == "state").last().context("the link has no state")?;

    output::note(&format!("To sign in, open {link}"));
    browser::open(&link);
    let granted = callback.wait(&state).await?;
    manager.exchange_code_for_token_with_issuer(&granted.code, &state, granted.issuer.as_deref()).await?;
    let credentials = store.load().await?.context("the server gave no token")?;
    output::note("Signed in.");
    Ok(Saved { client_secret: client.client_secret, credentials })
}

/// `None` when the server gives no new token, as for a grant or a client that it no longer knows.
pub async fn refresh(url: &Url, challenge: Option<&str>, saved: Saved) -> Result<Option<Saved>> {
    let Saved { client_secret, credentials } = saved;
    let (mut manager, store) = discover(url, challenge).await?;
    // A refresh has no redirect, but rmcp wants one.
    let mut client = OAuthClientConfig::new(&credentials.client_id, url.as_str());
    client.client_secret = client_secret.clone();
    manager.configure_client(client)?;
    store.save(credentials).await?;
    if let Err(error) = manager.refresh_token().await {
        tracing::debug!(%error, "the token was not refreshed");
        return Ok(None);
    }
    Ok(store.load().await?.map(|credentials| Saved { client_secret, credentials }))
}

async fn discover(url: &Url, challenge: Option<&str>) -> Result<(AuthorizationManager, InMemoryCredentialStore)> {
    // A team's gateway often has a private address.
    let mut manager = AuthorizationManager::new_allowing_private_addresses(url.clone()).await?;
    if net::is_loopback(url) {
        manager.with_client(client_for(url).timeout(Duration::from_secs(30)).build()?)?;
    }
    let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    for endpoint in endpoints.into_iter().chain(&metadata.registration_endpoint) {
        safe_url(endpoint).with_context(|| format!("cannot use the server's endpoint {endpoint:.200}"))?;
    }
    let store = InMemoryCredentialStore::new();
    manager.set_metadata(metadata);
    manager.set_credential_store(store.clone());
    Ok((manager, store))
}
