//! Token revocation (RFC 7009). Revoking either token ends the whole grant.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use http::HeaderMap;

use super::OAuth;
use super::error::Error;
use crate::util::clock;

pub async fn revoke(State(oauth): State<Arc<OAuth>>, headers: HeaderMap, body: Body) -> Result<(), Error> {
    let params = oauth.read_form(&headers, body).await?;
    let now = clock::now();
    // §2.2: a token that is no good already is not an error.
    let Some(grant) = oauth.identity.grant_of(&params.required("token")?.into(), now).await? else {
        return Ok(());
    };
    if Some(oauth.authenticate(&headers, &params, grant.client_id.as_deref(), now).await?) != grant.client_id {
        return Err(Error::invalid_grant("the token was issued to another client"));
    }
    Ok(oauth.identity.revoke(&grant, Some(&grant.email), "revoked by the client", now).await?)
}
