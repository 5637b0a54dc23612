//! HTTP to the server. Only a 401, which says that nothing ran, makes a request go again.

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::TryFutureExt;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::credentials::{Credentials, Refused};
use crate::net::{Egress, Response, SendError};
use crate::upstream::mcp_client::{Bounds, McpClient, Position};

/// A message may be well above what a gateway lets through by default, and a stream may last for days.
pub const BOUNDS: Bounds = Bounds { each_message: ByteSize::mib(256), in_all: ByteSize(u64::MAX), memory: None };

pub struct Remote {
    client: McpClient,
    credentials: Credentials,
}

#[derive(PartialEq)]
enum Browser {
    MayOpen,
    StaysShut,
}

impl Remote {
    pub fn new(url: Url, credentials: Credentials) -> Result<Remote> {
        Ok(Remote { client: McpClient::new(&url, HeaderMap::new(), None, &Egress::default())?, credentials })
    }

    pub async fn post(&self, headers: &HeaderMap, body: &Bytes) -> Result<Response> {
        self.send(headers, |headers| self.client.post(headers, body.clone()), Browser::MayOpen).await
    }

    /// Nobody asked for this stream, so it never opens a browser.
    pub async fn listen(&self, headers: &HeaderMap, position: &Position) -> Result<Response> {
        self.send(headers, |headers| self.client.listen(headers, position), Browser::StaysShut).await
    }

    /// Sent on the way out, when a refresh could be cut short and its new token lost.
    pub async fn delete(&self, headers: &HeaderMap) -> Result<Response> {
        self.client.end_session(with_bearer(headers, self.credentials.current())).await.map_err(failed)
    }

    async fn send<F>(&self, headers: &HeaderMap, request: impl Fn(HeaderMap) -> F, browser: Browser) -> Result<Response>
    where
        F: Future<Output = Result<Response, SendError>>,
    {
        let attempt = |bearer| request(with_bearer(headers, bearer)).map_err(failed);
        let mut bearer = self.credentials.current();
        let mut response = attempt(bearer.clone()).await?;
        if let Some(refused) = refusal(&response, &bearer)
            && let Some(fresh) = self.credentials.account()?.refresh(refused).await?
        {
            bearer = Some(fresh);
            response = attempt(bearer.clone()).await?;
        }
        if let Some(refused) = refusal(&response, &bearer).filter(|_| browser == Browser::MayOpen) {
            bearer = self.credentials.account()?.sign_in(refused).await?;
            response = attempt(bearer).await?;
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            bail!("the server refuses even a new token (HTTP 401)");
        }
        Ok(response)
    }
}

fn with_bearer(headers: &HeaderMap, bearer: Option<HeaderValue>) -> HeaderMap {
    let mut headers = headers.clone();
    headers.extend(bearer.map(|bearer| (AUTHORIZATION, bearer)));
    headers
}

fn failed(error: SendError) -> anyhow::Error {
    match error {
        SendError::NotSent(cause) => anyhow!("the server cannot be reached: {cause}"),
        SendError::MayHaveArrived(cause) => anyhow!("the connection failed, and the request may have run: {cause}"),
    }
}

fn refusal(response: &Response, bearer: &Option<HeaderValue>) -> Option<Refused> {
    let challenge = || Some(response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?.to_owned());
    (response.status() == StatusCode::UNAUTHORIZED).then(|| Refused { bearer: bearer.clone(), challenge: challenge() })
}
