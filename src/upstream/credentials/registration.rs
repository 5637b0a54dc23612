//! How Postern becomes known at an authorization server.

use oauth2::AsyncHttpClient;
use serde_json::{Value, json};

use super::client::Client;
use super::discovery::{AuthServer, lists};
use super::{ConnectError, OAuth, union};
use crate::db::{self, Tx, sql};
use crate::net::TokenError;
use crate::util::clock::Time;

enum Unregistered {
    Refused(String),
    Unreachable(String),
}

impl OAuth {
    /// The configured client, or a registration, or else a metadata document. A document comes
    /// last because it works only if the authorization server can reach Postern.
    pub(super) async fn client_at(
        &self,
        server: &AuthServer,
        scopes: &[String],
        now: Time,
    ) -> Result<Client, ConnectError> {
        let issuer = server.identity();
        if let Some(id) = &self.settings.id {
            self.bind_to_issuer(id, &issuer).await?;
            return Ok(Client { client_id: id.clone(), ..Client::default() });
        }
        let (redirect_uri, place) = (self.redirect_uri(), format!("client {} {issuer}", self.store.upstream));
        let known = sql("SELECT sealed FROM upstream_clients WHERE issuer = $1 AND redirect_uri = $2")
            .bind(&issuer)
            .bind(&redirect_uri);
        let mut scopes = scopes.to_vec();
        if let Some((sealed,)) = known.optional::<(String,)>(&self.store.db).await? {
            let client: Client = self.store.unseal(&place, &sealed)?;
            let is_alive =
                client.client_secret_expires_at.is_none_or(|expires| expires == 0 || expires > now.seconds());
            if is_alive && scopes.iter().all(|scope| client.registered_scopes.contains(scope)) {
                return Ok(client);
            }
            scopes = union(scopes, client.registered_scopes);
        }
        let client = match self.register(server, scopes).await {
            Ok(client) => client,
            Err(Unregistered::Refused(_)) if server.client_id_metadata_document_supported == Some(true) => {
                return Ok(Client { client_id: self.document_url(), ..Client::default() });
            }
            Err(Unregistered::Refused(cause) | Unregistered::Unreachable(cause)) => {
                return Err(ConnectError::Upstream(cause));
            }
        };
        let mut tx = self.store.db.begin().await?;
        sql("INSERT INTO upstream_clients (issuer, redirect_uri, sealed) VALUES ($1, $2, $3)
             ON CONFLICT (issuer, redirect_uri) DO UPDATE SET sealed = excluded.sealed")
        .bind(&issuer)
        .bind(&redirect_uri)
        .bind(&self.store.seal(&place, &client))
        .run(&mut tx)
        .await?;
        tx.commit().await?;
        Ok(client)
    }

    /// A configured client belongs to the first authorization server that it was used with. Its
    /// secret must not follow the upstream's metadata to another.
    async fn bind_to_issuer(&self, id: &str, issuer: &str) -> Result<(), ConnectError> {
        let client = format!("{} {id}", self.store.source);
        let mut tx = self.store.db.begin().await?;
        let bind = "INSERT INTO client_issuers (client, issuer) VALUES ($1, $2)
                    ON CONFLICT (client) DO UPDATE SET client = excluded.client RETURNING issuer";
        let (bound,): (String,) = sql(bind).bind(&client).bind(issuer).one(&mut tx).await?;
        tx.commit().await?;
        let moved = || {
            ConnectError::Upstream(format!(
                "its `client_id` is for {bound}, and it now names another authorization server"
            ))
        };
        (bound == issuer).then_some(()).ok_or_else(moved)
    }

    /// The server may have forgotten the registration, so the next connection makes a new one.
    pub(super) async fn forget_client(&self, tx: &mut Tx) -> db::Result<()> {
        sql("DELETE FROM upstream_clients WHERE redirect_uri = $1").bind(&self.redirect_uri()).run(tx).await?;
        Ok(())
    }

    /// Postern's client ID metadata document for this upstream.
    pub fn client_document(&self) -> Value {
        let mut document = self.metadata("none");
        document["client_id"] = self.document_url().into();
        document
    }

    fn document_url(&self) -> String {
        format!("{}/client.json", self.base)
    }

    fn metadata(&self, method: &str) -> Value {
        json!({
            "client_name": "Postern",
            "application_type": if self.base.starts_with("https:") { "web" } else { "native" },
            "redirect_uris": [self.redirect_uri()],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        })
    }

    async fn register(&self, server: &AuthServer, scopes: Vec<String>) -> Result<Client, Unregistered> {
        let endpoint = server.registration_endpoint.as_ref().ok_or_else(|| {
            Unregistered::Refused("it does not register clients; an admin should set `client_id`".into())
        })?;
        let offered = |method: &&str| lists(&server.token_endpoint_auth_methods_supported, method);
        let method = ["none", "client_secret_post", "client_secret_basic"].into_iter().find(offered).unwrap_or("none");
        let mut metadata = self.metadata(method);
        if !scopes.is_empty() {
            metadata["scope"] = scopes.join(" ").into();
        }
        let request = http::Request::post(endpoint.as_str()).header(http::header::CONTENT_TYPE, "application/json");
        let request = request
            .body(metadata.to_string().into_bytes())
            .map_err(|error| Unregistered::Refused(error.to_string()))?;
        let response =
            self.http.call(request).await.map_err(|fault| {
                Unregistered::Unreachable(format!("its registration endpoint cannot be used: {fault}"))
            })?;
        let client = serde_json::from_slice(response.body()).ok().filter(|_| response.status().is_success());
        let client = client.ok_or_else(|| {
            let refusal = TokenError::of(&response, &[]);
            Unregistered::Refused(format!("it refused to register Postern: {refusal}; an admin can set `client_id`"))
        })?;
        Ok(Client { registered_scopes: scopes, ..client })
    }
}
