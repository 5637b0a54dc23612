//! Token revocation (RFC 7009). Revoking either token ends the whole grant.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use http::HeaderMap;

use super::OAuth;
use super::clients::Presented;
use super::error::Error;
use crate::util::clock;

pub async fn revoke(
    State(oauth): State<Arc<OAuth>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<(), Error> {
    let params = oauth.read_form(&headers, body).await?;
    let now = clock::now();
    // §2.2: a token that is no good already is not an error.
    let Some(grant) = oauth.identity.grant_of(&params.required("token")?.into(), now).await? else {
        return Ok(());
    };
    let presented = Presented::read(&headers, &params, grant.client_id.as_deref())?;
    let client_id = match grant.is_of_service() {
        true => oauth.service(presented, peer.ip(), now).await?.0.id,
        false => oauth.authenticate(presented, now).await?,
    };
    if Some(client_id) != grant.client_id {
        return Err(Error::invalid_grant("the token was issued to another client"));
    }
    Ok(oauth.identity.revoke(&grant, Some(&grant.email), "revoked by the client", now).await?)
}
