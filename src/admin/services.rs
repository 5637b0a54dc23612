//! Adding services, and their secrets. Their roles, ends and removal are as a person's.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::commit::Committer;
use super::people::{self, Grantee};
use super::{By, Error, Result, refused};
use crate::crypto::Token;
use crate::db::Db;
use crate::identity::users::{self, Person, State};
use crate::identity::{grants, services};
use crate::upstream::Upstreams;
use crate::util::clock::Time;

#[derive(Serialize, ToSchema)]
pub struct Service {
    pub name: String,
    pub client_id: String,
    pub roles: Vec<String>,
    pub groups: Vec<String>,
    pub state: State,
    pub created: Time,
    pub until: Option<Time>,
}

/// For the `client_credentials` grant. The secret is not shown again.
#[derive(Serialize, ToSchema)]
pub struct ServiceCredentials {
    pub name: String,
    pub client_id: String,
    pub client_secret: String,
}

impl From<Person> for Service {
    fn from(Person { id, email, roles, groups, state, created, until, .. }: Person) -> Service {
        Service { name: email, client_id: id, roles, groups, state, created, until }
    }
}

pub struct Services {
    pub(super) committer: Arc<Committer>,
    pub(super) db: Db,
    pub(super) upstreams: Arc<Upstreams>,
}

impl Services {
    pub async fn list(&self) -> Result<Vec<Person>> {
        Ok(users::all(&self.db).await?.into_iter().filter(|one| one.is_service).collect())
    }

    pub async fn service(&self, name: &str) -> Result<Person> {
        let found = self.list().await?.into_iter().find(|service| service.email == users::normalize(name));
        found.ok_or_else(|| Error::Missing(format!("there is no service {name:?}")))
    }

    pub async fn add(&self, by: &By, name: &str, given: &Grantee) -> Result<ServiceCredentials> {
        let name = users::normalize(name);
        if !services::is_name(&name) {
            return Err(refused("a service's name has up to 64 letters, digits, `-`, `_` and `.`, such as ci-bot"));
        }
        let (mut tx, _) = self.committer.begin_access_change().await?;
        let service = users::insert(&mut tx, &name, by.now).await?;
        let service = service.ok_or_else(|| refused(format!("there is already a service named {name}")))?;
        let secret = services::new_secret(&mut tx, &service).await?;
        let detail = given.give(&mut tx, &service, by.now).await?;
        self.committer.commit(tx, by.event("service.added", detail)).await?;
        Ok(ServiceCredentials { name, client_id: service.id, client_secret: secret.expose().into() })
    }

    /// The old secret ends at once, and every token of the service with it.
    pub async fn rotate(&self, by: &By, name: &str, digest: Option<&str>) -> Result<ServiceCredentials> {
        let service = self.service(name).await?.user();
        let (mut tx, _) = self.committer.begin_access_change().await?;
        people::check_unchanged(&mut tx, &service, digest).await?;
        let secret = services::new_secret(&mut tx, &service).await?;
        let revoked = grants::revoke_all(&mut tx, &service, by.now).await?;
        let detail = json!({ "user": service.email, "before": { "grants": revoked }, "after": { "grants": 0 } });
        self.committer.commit(tx, by.event("service.rotated", detail)).await?;
        Ok(ServiceCredentials { name: service.email, client_id: service.id, client_secret: secret.expose().into() })
    }

    /// A service has no home page on which to enter its own API key. `None` removes the key.
    pub async fn set_key(&self, by: &By, name: &str, upstream: &str, key: Option<&Token>) -> Result<()> {
        let service = self.service(name).await?.user();
        if !self.upstreams.takes_key(upstream) {
            return Err(refused(format!("there is no upstream {upstream:?} with `auth = \"key\"`")));
        }
        let event = |name| by.event(name, json!({ "upstream": upstream, "user": service.email }));
        match key {
            Some(key) => Ok(self.upstreams.set_key(upstream, &service, key, event("upstream.connected")).await?),
            None => Ok(self.upstreams.disconnect(upstream, &service, event("upstream.disconnected")).await?),
        }
    }
}
