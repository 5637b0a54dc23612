//! How the API reads JSON, and how it says no.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};
use utoipa::{IntoParams, ToSchema};

use crate::identity::Unconfirmed;
use crate::{admin, db};

pub struct Failure(StatusCode, Refusal);

pub type Reply<T> = Result<Json<T>, Failure>;

#[derive(Serialize, ToSchema)]
pub struct Refusal {
    #[schema(inline)]
    error: Cause,
}

#[derive(Serialize, ToSchema)]
struct Cause {
    /// `unauthorized`, `forbidden`, `not_found`, `invalid` or `unavailable`.
    code: &'static str,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Failure {
        Failure(status, Refusal { error: Cause { code, message: message.into() } })
    }

    pub fn invalid(message: impl ToString) -> Failure {
        Failure::new(StatusCode::BAD_REQUEST, "invalid", message.to_string())
    }

    pub fn missing(message: impl Into<String>) -> Failure {
        Failure::new(StatusCode::NOT_FOUND, "not_found", message)
    }
}

impl From<db::Error> for Failure {
    fn from(error: db::Error) -> Failure {
        tracing::error!(%error, "the database failed during an API request");
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", "Postern cannot reach its database")
    }
}

impl From<Unconfirmed> for Failure {
    fn from(why: Unconfirmed) -> Failure {
        match why {
            Unconfirmed::SignInAgain(_) => Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", why.to_string()),
            Unconfirmed::Unreachable => Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why.to_string()),
            Unconfirmed::Db(error) => error.into(),
        }
    }
}

impl From<admin::Error> for Failure {
    fn from(error: admin::Error) -> Failure {
        match error {
            admin::Error::Refused(why) => Failure::invalid(why),
            admin::Error::Missing(what) => Failure::missing(what),
            admin::Error::Db(error) => error.into(),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let challenge = (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(self.1)).into_response()
    }
}

/// A JSON body, whose mistakes are named with their field.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Body<T>, Failure> {
        let bytes = Bytes::from_request(request, state).await.map_err(Failure::invalid)?;
        Json::from_bytes(&bytes).map(|Json(body)| Body(body)).map_err(|error| Failure::invalid(error.body_text()))
    }
}

/// For a change that has no body.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Unchanged {
    /// Send back the one that you read, and the change is refused if someone else has made one since.
    pub digest: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Unchanged {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Unchanged, Failure> {
        Query::try_from_uri(&parts.uri).map(|Query(query)| query).map_err(|error| Failure::invalid(error.body_text()))
    }
}

/// Every route can fail in this one shape.
pub fn describe_failures(document: &mut OpenApi) {
    let content = Content::new(Some(Ref::from_schema_name(Refusal::name())));
    let failure =
        ResponseBuilder::new().description("Why nothing was done").content("application/json", content).build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
}
