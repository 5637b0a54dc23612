//! A pooled client for one URL. Calls go through this; reqwest, which does more per request, fetches the rest.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, LOCATION, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::{Either, Full};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::connector::Connector;
use super::decode::{Received, Response, decoded};
use super::nearby::NearbyPool;
use super::{AGENT, Egress, Guard, root_cause};

const MAX_REDIRECTS: usize = 3;
const MAX_REFUSED_STREAMS: usize = 2;

pub struct OriginClient {
    pool: Arc<Pool>,
    url: Url,
    uri: Uri,
    /// For each request that has none of the same name.
    headers: HeaderMap,
}

enum Pool {
    Nearby(NearbyPool),
    /// Through TLS or a proxy.
    Distant(Box<Client<Connector, Full<Bytes>>>),
}

/// Neither holds the URL, which may hold a secret.
#[derive(Debug)]
pub enum SendError {
    NotSent(String),
    MayHaveArrived(String),
}

impl OriginClient {
    pub fn new(
        url: &Url,
        mut headers: HeaderMap,
        guard: Option<&Guard>,
        egress: &Egress,
    ) -> anyhow::Result<OriginClient> {
        let uri = uri_of(url)?;
        let proxy = egress.proxy_for(url, guard.is_some());
        let is_plain = url.scheme() == "http";
        if is_plain {
            headers.entry(HOST).or_insert(url[Position::BeforeHost..Position::AfterPort].try_into()?);
            headers.extend(proxy.as_ref().and_then(|proxy| Some((PROXY_AUTHORIZATION, proxy.basic_auth()?.clone()))));
        }
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        headers.extend(basic_auth(url).map(|value| (AUTHORIZATION, value)));

        // A write that meets a closing connection has an unknown outcome, so idle ones are dropped
        // first: before the 5 s of most application servers, or the 60 s of most TLS proxies.
        let idle = Duration::from_secs(if is_plain { 4 } else { 50 });
        let (is_nearby, connector) = (is_plain && proxy.is_none(), Connector::new(url, guard, proxy, egress)?);
        let pool = if is_nearby {
            Pool::Nearby(NearbyPool::new(connector, uri.clone(), idle))
        } else {
            let mut pool = Client::builder(TokioExecutor::new());
            pool.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(idle);
            Pool::Distant(Box::new(pool.build(connector)))
        };
        Ok(OriginClient { pool: pool.into(), url: url.clone(), uri, headers })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The same connections and headers, for a URL relative to this one. `None` if that leaves the origin.
    pub fn at(&self, relative: &str) -> Option<OriginClient> {
        let url = self.url.join(relative).ok().filter(|url| url.origin() == self.url.origin())?;
        Some(OriginClient { pool: self.pool.clone(), uri: uri_of(&url).ok()?, url, headers: self.headers.clone() })
    }

    pub fn header(&self, name: &HeaderName) -> Option<&HeaderValue> {
        self.headers.get(name)
    }

    /// It is sent again only where the server has said that it did not handle it.
    pub async fn send(&self, method: Method, headers: &HeaderMap, body: Bytes) -> Result<Response, SendError> {
        let (mut redirects, mut moved) = (0..MAX_REDIRECTS, None::<Box<(Url, Uri)>>);
        loop {
            let (url, uri) = moved.as_deref().map_or((&self.url, &self.uri), |(url, uri)| (url, uri));
            let response = self.exchange(&method, uri, headers, &body).await?;
            match redirect(url, &response).filter(|_| redirects.next().is_some()) {
                Some(target) => moved = Some(Box::new(target)),
                None => return Ok(decoded(response).await),
            }
        }
    }

    /// `target` is a path and query of this origin. It is sent as it is, and no redirect is followed.
    pub async fn send_to(
        &self,
        target: &str,
        method: Method,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response, SendError> {
        let uri = http::uri::Builder::from(self.uri.clone()).path_and_query(target).build();
        let uri = uri.map_err(|error| SendError::NotSent(error.to_string()))?;
        let response = self.exchange(&method, &uri, headers, &body).await?;
        Ok(if method == Method::HEAD { response.map(Either::Left) } else { decoded(response).await })
    }

    async fn exchange(
        &self,
        method: &Method,
        uri: &Uri,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<http::Response<Received>, SendError> {
        let pool = match &*self.pool {
            Pool::Nearby(pool) => {
                let path = uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
                return Ok(pool.send(self.request(method, path, headers, body)).await?.map(Either::Left));
            }
            Pool::Distant(pool) => pool,
        };
        let mut refusals = 0..MAX_REFUSED_STREAMS;
        loop {
            match pool.request(self.request(method, uri.clone(), headers, body)).await {
                Ok(response) => return Ok(response.map(Either::Right)),
                Err(error) if error.is_connect() => return Err(SendError::NotSent(root_cause(&error))),
                Err(error) if is_refused_stream(&error) && refusals.next().is_some() => {}
                Err(error) => return Err(SendError::MayHaveArrived(root_cause(&error))),
            }
        }
    }

    fn request(&self, method: &Method, uri: Uri, headers: &HeaderMap, body: &Bytes) -> Request<Full<Bytes>> {
        let mut request = Request::new(Full::new(body.clone()));
        (*request.method_mut(), *request.uri_mut()) = (method.clone(), uri);
        let all = request.headers_mut();
        all.reserve(self.headers.len() + headers.len() + 1);
        for (name, value) in self.headers.iter().filter(|(name, _)| !headers.contains_key(*name)).chain(headers) {
            all.append(name, value.clone());
        }
        request
    }
}

fn uri_of(url: &Url) -> Result<Uri, http::uri::InvalidUri> {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]).parse()
}

fn basic_auth(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = (pair != ":").then(|| BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))?;
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Servers often redirect `/mcp` to `/mcp/`. Credentials never leave the origin.
fn redirect<B>(from: &Url, response: &http::Response<B>) -> Option<(Url, Uri)> {
    let keeps_method = matches!(response.status().as_u16(), 307 | 308);
    let location = keeps_method.then(|| response.headers().get(LOCATION))??.to_str().ok()?;
    let to = from.join(location).ok().filter(|to| to.origin() == from.origin() && to != from)?;
    uri_of(&to).ok().map(|uri| (to, uri))
}

/// RFC 9113 §8.7: the two ways in which an HTTP/2 server says that it has not processed a request.
fn is_refused_stream(error: &legacy::Error) -> bool {
    let cause = error.source().and_then(Error::source).and_then(|cause| cause.downcast_ref::<h2::Error>());
    cause.filter(|cause| cause.is_remote()).is_some_and(|cause| match cause.reason() {
        Some(h2::Reason::NO_ERROR) => cause.is_go_away(),
        Some(h2::Reason::REFUSED_STREAM) => cause.is_reset(),
        _ => false,
    })
}
