//! An HTTP service that an OpenAPI document describes. Each operation is a tool, and each call one request.

mod convert;
mod document;
mod operation;
mod reply;
mod request;
mod reserved;
mod routes;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT, COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::http::{HttpServer, Rejection, challenge, client, retry_after};
use super::{Backend, Dispatch, Fault, SharedReply};
use crate::config::{Location, OpenApi};
use crate::crypto::{Token, secrets_in};
use crate::mcp::{CallResult, Kind, Object, Reply, RpcError};
use crate::net::{Egress, Guard, OriginClient};
use crate::upstream::Failure;
use crate::upstream::classify::OPERATION;
use crate::util::clock;
use convert::{Converted, Settings};
use document::{Document, Source};
use operation::{Operation, Place};
use request::Request;
use reserved::Reserved;

const FIRST_LOAD: Duration = Duration::from_secs(5);
/// A shorter value would be found in replies by chance.
const SHORTEST_SECRET: usize = 8;

pub struct ApiServer {
    pub http: HttpServer,
    document: Document,
    /// The last one that could be read.
    converted: ArcSwapOption<Converted>,
    reserved: Reserved,
    /// The team's credentials.
    secrets: Vec<String>,
    /// A call could not connect, or an admin asks. The next listing then tries the service, and not only its document.
    is_in_doubt: AtomicBool,
}

impl ApiServer {
    /// `guard` is for the document's URL.
    pub fn new(
        http: HttpServer,
        OpenApi { document, include }: &OpenApi,
        headers: &HeaderMap,
        guard: Option<&Guard>,
        egress: &Egress,
    ) -> anyhow::Result<ApiServer> {
        let base = http.origin().url();
        let source = match document {
            Location::File(path) => Source::File(path.clone()),
            Location::Url(url) => {
                let headers = if url.origin() == base.origin() { headers.clone() } else { HeaderMap::new() };
                Source::Url(Box::new(OriginClient::new(url, headers, guard, egress)?))
            }
        };
        let reserved = credentials(base, headers, &http);
        Ok(ApiServer {
            document: Document::new(source, Settings { include: include.clone(), reserved: reserved.clone() }),
            secrets: secrets(base, headers),
            converted: ArcSwapOption::empty(),
            is_in_doubt: AtomicBool::new(false),
            reserved,
            http,
        })
    }

    pub fn doubt(&self) {
        self.is_in_doubt.store(true, Ordering::Relaxed);
    }

    async fn listing(&self) -> Result<Object, Failure> {
        let is_in_doubt = self.is_in_doubt.swap(false, Ordering::Relaxed);
        let loaded = self.document.load(is_in_doubt).await;
        let converted = loaded.map_err(|cause| Failure::NotRun(format!("its document cannot be used: {cause}")))?;
        self.converted.store(Some(converted.clone()));
        if is_in_doubt && let Err(failure @ Failure::NotRun(_)) = self.http.challenge().await {
            self.doubt();
            return Err(failure);
        }
        Ok(converted.listing.clone())
    }

    /// The error tells the model what to mend.
    fn request(&self, operation: &Operation, arguments: &Object) -> Result<Request, String> {
        let request = Request::new(operation, arguments, &self.reserved)?;
        match self.converted.load().as_ref() {
            Some(converted) => match converted.routes.rival(&operation.method, &operation.path, &request.path) {
                Some(other) => Err(format!("These arguments spell the path of another operation, {other}.")),
                None => Ok(request),
            },
            None if request.path.contains("%2F") => {
                Err("An argument in the path cannot have a `/` while the service's document cannot be read.".into())
            }
            None => Ok(request),
        }
    }

    async fn run(
        &self,
        dispatch: Dispatch<'_>,
        token: Option<&Token>,
        time_left: Duration,
    ) -> Result<SharedReply, Fault> {
        let Dispatch { permit, call, channel, .. } = dispatch;
        if call.kind != Kind::Tool {
            return Ok(Reply::Error(
                serde_json::json!(RpcError::method_not_found(call.kind.method())).to_string().into(),
            ));
        }
        let definition = Object::open(permit.tool().definition.as_str()).unwrap_or_default();
        let operation = definition.get(OPERATION).and_then(|json| serde_json::from_str::<Operation>(json).ok());
        let operation = operation.ok_or_else(|| Failure::NotRun("the tool is none of its operations".into()))?;
        // After a start, the stored tools are known before the document is.
        if self.converted.load().is_none() {
            let _ = tokio::time::timeout(FIRST_LOAD, self.listing()).await;
        }
        let mut request = match self.request(&operation, &Object::open(call.shared_arguments()).unwrap_or_default()) {
            Ok(request) => request,
            Err(mistake) => {
                return Ok(Reply::Result(CallResult::mistake(&format!("Nothing was sent. {mistake}")).as_str().into()));
            }
        };
        call.write_trace(&mut request.headers);
        if channel.cancelled.is_cancelled() {
            return Err(Failure::CancelledUnsent.into());
        }
        dispatch.may_send.check().await?;
        let had_left = dispatch.has_left.swap(true, Ordering::Relaxed);
        let exchange = tokio::time::timeout(time_left, self.exchange(&operation, request, token, dispatch));
        let reply = channel.cancelled.run_until_cancelled(exchange).await.ok_or(Failure::Cancelled)?;
        let reply = reply.map_err(|_| Failure::MayHaveRun("it did not answer in time".into()))?;
        if let Err(Fault::Failed(Failure::NotRun(_))) = reply {
            dispatch.has_left.store(had_left, Ordering::Relaxed);
            self.doubt();
        }
        reply
    }

    async fn exchange(
        &self,
        operation: &Operation,
        request: Request,
        token: Option<&Token>,
        dispatch: Dispatch<'_>,
    ) -> Result<SharedReply, Fault> {
        let Request { method, path, query, cookies, mut headers, body } = request;
        let (origin, base) = (self.http.origin(), self.http.origin().url());
        if origin.header(&ACCEPT).is_some() {
            headers.remove(ACCEPT);
        }
        headers.extend(token.and_then(|token| self.http.credential_header(token)));
        if !cookies.is_empty() {
            let own = headers.get(COOKIE).or(origin.header(&COOKIE)).and_then(|own| own.to_str().ok());
            let all = Vec::from_iter(own.map(String::from).into_iter().chain(cookies)).join("; ");
            headers.extend(HeaderValue::try_from(all).ok().map(|all| (COOKIE, all)));
        }
        let query = Vec::from_iter(base.query().map(String::from).into_iter().chain(query)).join("&");
        let target =
            format!("{}{path}{}{query}", base.path().trim_end_matches('/'), if query.is_empty() { "" } else { "?" });
        let reply = origin.send_to(&target, method, &headers, body).await.map_err(Failure::from)?;

        dispatch.detail.lock().insert("http_status".into(), reply.status().as_u16().into());
        let lacks_scope = challenge(reply.headers()).contains("insufficient_scope");
        match reply.status() {
            StatusCode::TOO_MANY_REQUESTS => {
                return Err(Failure::RateLimited(retry_after(reply.headers(), clock::now())).into());
            }
            // The person's account must be renewed or connected again.
            status if token.is_some() && (status == 401 || status == 403 && lacks_scope) => {
                return Err(Fault::Rejected(Rejection::read(base, reply).await));
            }
            _ => {}
        }
        let (parts, body) = reply.into_parts();
        let bounds = self.http.bounds(&dispatch.channel.memory);
        let body = client::read_whole(http::Response::new(body), &bounds).await;
        let body = body.map_err(|cause| Failure::MayHaveRun(format!("its reply could not be read: {cause}")))?;
        let secrets = Vec::from_iter(
            self.secrets
                .iter()
                .map(String::as_str)
                .chain(token.map(Token::expose).filter(|it| it.len() >= SHORTEST_SECRET)),
        );
        Ok(Reply::Result(reply::result(operation, &parts, &body, &secrets).to_string().into()))
    }
}

impl Backend for Arc<ApiServer> {
    /// The tools are the same for everyone, so a person's own account lists none.
    fn list<'a>(&'a self, _: &'a Object, token: Option<&'a Token>) -> BoxFuture<'a, Result<Object, Fault>> {
        Box::pin(async move { Ok(if token.is_some() { Object::default() } else { self.listing().await? }) })
    }

    fn call<'a>(
        &'a self,
        dispatch: Dispatch<'a>,
        token: Option<&'a Token>,
        time_left: Duration,
    ) -> BoxFuture<'a, Result<SharedReply, Fault>> {
        Box::pin(self.run(dispatch, token, time_left))
    }
}

/// A tenant's name or a version is none, and masking it would spoil replies.
fn secrets(base: &Url, headers: &HeaderMap) -> Vec<String> {
    let in_headers = headers
        .iter()
        .filter_map(|(name, value)| Some((name.as_str().into(), value.to_str().ok()?.rsplit(' ').next()?.into())));
    let is_secret = |(name, value): &(Cow<'_, str>, Cow<'_, str>)| {
        let is_named = ["auth", "cookie", "credential", "key", "pass", "secret", "sig", "token"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        value.len() >= SHORTEST_SECRET && (is_named || !secrets_in(value, "secret").is_empty())
    };
    in_headers.chain(base.query_pairs()).filter(is_secret).map(|(_, value)| value.into_owned()).collect()
}

/// The names under which the settings send anything.
fn credentials(base: &Url, headers: &HeaderMap, http: &HttpServer) -> Reserved {
    let (mut reserved, (key_header, key_prefix)) = (Reserved::default(), http.credential());
    headers.keys().chain([key_header]).for_each(|name| reserved.add(Place::Header, name.as_str()));
    base.query_pairs().for_each(|(name, _)| reserved.add(Place::Query, &name));
    let cookies =
        headers.get(COOKIE).and_then(|own| own.to_str().ok()).or((key_header == COOKIE).then_some(key_prefix));
    for (name, _) in cookies.unwrap_or_default().split(';').filter_map(|cookie| cookie.split_once('=')) {
        reserved.add(Place::Cookie, name.trim());
    }
    reserved
}
