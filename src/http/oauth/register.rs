//! Dynamic client registration (RFC 7591).

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::response::Response;
use http::StatusCode;
use serde_json::json;
use url::Url;

use super::clients::{self, AUTH_METHODS, Metadata};
use super::error::{Error, private};
use super::{OAuth, redirect};
use crate::crypto::{self, Token};
use crate::http::html::SessionCookie;
use crate::identity::grants::JWT_BEARER;
use crate::net;
use crate::quota::Throttle;
use crate::util::clock;

pub async fn register(
    State(oauth): State<Arc<OAuth>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Body,
) -> Result<(StatusCode, Response), Error> {
    let now = clock::now();
    oauth.throttles.take(&[(&oauth.new_clients, &Throttle::key_of(peer.ip()))]).await?;
    let metadata =
        Metadata::parse(&net::read_request(body, net::SMALL_BODY, oauth.config.limits.body_timeout.0).await?)?;
    if metadata.only_asserts() && !oauth.takes_assertions() {
        return Err(Error::new("invalid_client_metadata", "only the authorization code flow is supported"));
    }
    let client = metadata.to_client(crypto::new_id())?;
    for url in client.redirect_uris.iter().flat_map(|uri| redirect::parse(uri)) {
        check_gets_no_cookie(&url, oauth.session_cookie)?;
    }
    // §3.2.1 lets the server answer with values of its own.
    let method =
        metadata.token_endpoint_auth_method.as_deref().filter(|method| AUTH_METHODS.contains(method)).unwrap_or("none");
    let secret = (method != "none").then(|| Token::generate("psc_"));

    oauth.throttles.take(&[(&oauth.registrations, "")]).await?;
    let mut tx = oauth.db.begin().await?;
    clients::insert(&mut tx, &client, secret.as_ref(), now, now + oauth.config.lifetimes.unused_registration.0).await?;
    tx.commit().await?;

    let by_consent = ["authorization_code", "refresh_token"].into_iter().filter(|_| !metadata.only_asserts());
    let grant_types =
        Vec::from_iter(by_consent.chain((metadata.asserts() && oauth.takes_assertions()).then_some(JWT_BEARER)));
    let mut registered = json!({
        "client_id": client.id,
        "client_id_issued_at": now.seconds(),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": grant_types,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if let Some(secret) = secret {
        registered["client_secret"] = secret.expose().into();
        registered["client_secret_expires_at"] = 0.into();
    }
    Ok((StatusCode::CREATED, private(registered)))
}

/// The browser must not hand the person's session to the client along with the code.
pub fn check_gets_no_cookie(url: &Url, cookie: SessionCookie) -> Result<(), Error> {
    if cookie.reaches(url) {
        let fault = "the redirect URI is on loopback under the path of one of Postern's pages, so the browser would \
                     send it the session cookie; use a path such as /callback";
        return Err(Error::new("invalid_redirect_uri", fault));
    }
    Ok(())
}
