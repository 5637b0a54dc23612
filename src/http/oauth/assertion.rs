//! The JWT bearer grant (RFC 7523), for the identity provider's assertions.

use std::net::IpAddr;

use super::error::Error;
use super::params::Params;
use super::token::narrowed_scope;
use super::{OAuth, clients};
use crate::identity::Unconfirmed;
use crate::identity::grants::Grant;
use crate::identity::provider::{AssertionError, Failure};
use crate::mcp::Endpoint;
use crate::quota::ThrottleError;
use crate::util::clock::Time;

impl OAuth {
    pub(super) async fn for_assertion(
        &self,
        params: &Params,
        client_id: &str,
        from: IpAddr,
        now: Time,
    ) -> Result<Grant, Error> {
        let asserted = self.identity.read_assertion(&params.required("assertion")?.into(), client_id, now).await?;
        let (scope, endpoint) =
            (narrowed_scope(params, asserted.scope)?, self.endpoint_among(&asserted.resources, params)?);
        let name = match self.enterprise_secret(client_id) {
            Some(_) => client_id.to_owned(),
            None => self.client(client_id, from, now).await?.name,
        };
        let grant = self.identity.asserted_grant(&asserted, client_id, name, now).await?;
        if grant.created_at == now {
            let mut tx = self.db.begin().await?;
            clients::keep(&mut tx, client_id).await?;
            tx.commit().await?;
        }
        Ok(Grant { scope, endpoint, ..grant })
    }

    /// The endpoint that is asked for, which the assertion must cover if it names any.
    fn endpoint_among(&self, asserted: &[String], params: &Params) -> Result<Endpoint, Error> {
        let asked = self.resource(params)?;
        let allowed = Vec::from_iter(asserted.iter().filter_map(|resource| self.endpoint_named(resource)));
        match allowed.first() {
            _ if asserted.is_empty() || allowed.iter().any(|named| named.covers(&asked)) => Ok(asked),
            None => Err(Error::invalid_grant("the assertion is refused: its `resource` is not this gateway")),
            Some(first) if params.all("resource").is_empty() => Ok(first.clone()),
            Some(_) => Err(Error::new("invalid_target", "`resource` is not one that the assertion names")),
        }
    }
}

impl From<AssertionError> for Error {
    fn from(error: AssertionError) -> Error {
        let refused = |why: &str| Error::invalid_grant(&format!("the assertion is refused: {why}"));
        match error {
            AssertionError::Invalid(why) => refused(why),
            AssertionError::Unconfirmed(why) => why.into(),
            AssertionError::SignIn(Failure::Refused(why)) => refused(&why),
            AssertionError::SignIn(Failure::Throttled(wait)) => ThrottleError::Exceeded(wait).into(),
            AssertionError::SignIn(Failure::Db(error)) => error.into(),
            AssertionError::SignIn(Failure::NotSetUp | Failure::Stale | Failure::Unreachable) => {
                Unconfirmed::Unreachable.into()
            }
        }
    }
}
