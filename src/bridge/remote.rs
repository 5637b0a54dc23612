//! HTTP to the server. Only a 401, which says that nothing ran, makes a request go again.

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{RequestBuilder, Response};
use url::Url;

use super::credentials::{Credentials, Refused};
use crate::net;

pub struct Remote {
    url: Url,
    client: reqwest::Client,
    credentials: Credentials,
}

#[derive(PartialEq)]
enum Browser {
    MayOpen,
    StaysShut,
}

impl Remote {
    pub fn new(url: Url, credentials: Credentials) -> Result<Remote> {
        Ok(Remote { client: super::client_for(&url).build()?, url, credentials })
    }

    pub async fn post(&self, headers: &HeaderMap, body: &Bytes) -> Result<Response> {
        let request = || {
            (self.client.post(self.url.clone()).headers(headers.clone()).body(body.clone()))
                .header(CONTENT_TYPE, "application/json")
                .header(ACCEPT, "application/json, text/event-stream")
        };
        self.send(request, Browser::MayOpen).await
    }

    /// Nobody asked for this stream, so it never opens a browser.
    pub async fn get(&self, headers: &HeaderMap) -> Result<Response> {
        let request = || self.client.get(self.url.clone()).headers(headers.clone()).header(ACCEPT, "text/event-stream");
        self.send(request, Browser::StaysShut).await
    }

    /// Sent on the way out, when a refresh could be cut short and its new token lost.
    pub async fn delete(&self, headers: &HeaderMap) -> Result<Response> {
        attempt(self.client.delete(self.url.clone()).headers(headers.clone()), self.credentials.current()).await
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder, browser: Browser) -> Result<Response> {
        let mut bearer = self.credentials.current();
        let mut response = attempt(request(), bearer.clone()).await?;
        if let Some(refused) = refusal(&response, &bearer)
            && let Some(fresh) = self.credentials.account()?.refresh(refused).await?
        {
            bearer = Some(fresh);
            response = attempt(request(), bearer.clone()).await?;
        }
        if let Some(refused) = refusal(&response, &bearer).filter(|_| browser == Browser::MayOpen) {
            bearer = self.credentials.account()?.sign_in(refused).await?;
            response = attempt(request(), bearer).await?;
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            bail!("the server refuses even a new token (HTTP 401)");
        }
        Ok(response)
    }
}

async fn attempt(request: RequestBuilder, bearer: Option<HeaderValue>) -> Result<Response> {
    let sent = request.headers(bearer.map(|bearer| (AUTHORIZATION, bearer)).into_iter().collect()).send().await;
    sent.map_err(|error| match error.is_connect() {
        true => anyhow!("the server cannot be reached: {}", net::cause(error)),
        false => anyhow!("the connection failed, and the request may have run: {}", net::cause(error)),
    })
}

fn refusal(response: &Response, bearer: &Option<HeaderValue>) -> Option<Refused> {
    let challenge = || Some(response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?.to_owned());
    (response.status() == StatusCode::UNAUTHORIZED).then(|| Refused { bearer: bearer.clone(), challenge: challenge() })
}
