//! The way of the oauth2 and openidconnect crates onto the guarded client.

use futures_util::future::BoxFuture;
use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};

use super::{Guarded, SMALL_BODY, cause, read_reply};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

impl<'c> AsyncHttpClient<'c> for Guarded {
    type Error = Unreachable;
    type Future = BoxFuture<'c, Result<HttpResponse, Unreachable>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let request = reqwest::Request::try_from(request).map_err(|error| Unreachable(cause(error)))?;
            let response = self.send(request).await.map_err(Unreachable)?;
            let mut reply = HttpResponse::default();
            (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
            let body = read_reply(response, SMALL_BODY).await;
            *reply.body_mut() = body.map_err(|error| Unreachable(error.to_string()))?.into();
            Ok(reply)
        })
    }
}
