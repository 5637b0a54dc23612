//! The discovery documents. Every URL in them comes from `public_url`, never from the request.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use serde_json::{Value, json};

use super::OAuth;
use super::clients::AUTH_METHODS;
use crate::policy::Class;
use crate::util::clock;

/// RFC 9728.
pub async fn resource(State(oauth): State<Arc<OAuth>>, path: Option<Path<String>>) -> Result<Json<Value>, StatusCode> {
    let endpoint = oauth.endpoint_at(path.as_ref().map_or("", |path| &path.0)).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({
        "resource": endpoint.url(&oauth.base),
        "resource_name": "Postern",
        "authorization_servers": [oauth.base],
        "scopes_supported": Class::ALL,
        "bearer_methods_supported": ["header"],
    })))
}

/// RFC 8414.
pub async fn server(State(oauth): State<Arc<OAuth>>) -> Json<Value> {
    let base = &oauth.base;
    let mut metadata = json!({
        "issuer": base,
        "authorization_endpoint": format!("{base}/authorize"),
        "token_endpoint": format!("{base}/token"),
        "registration_endpoint": format!("{base}/register"),
        "revocation_endpoint": format!("{base}/revoke"),
        "jwks_uri": format!("{base}/jwks"),
        "scopes_supported": Class::ALL,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": oauth.grant_types(),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "client_id_metadata_document_supported": oauth.config.client_documents,
        "authorization_response_iss_parameter_supported": true,
    });
    if oauth.takes_assertions() {
        metadata["authorization_grant_profiles_supported"] = json!(["urn:ietf:params:oauth:grant-profile:id-jag"]);
    }
    Json(metadata)
}

pub async fn jwks(State(oauth): State<Arc<OAuth>>) -> Json<Value> {
    Json(json!(oauth.identity.jwks(clock::now())))
}
