//! Undoes a reply's `Content-Encoding` while it is read, so that limits count what it expands to.

use std::convert::Infallible;
use std::future::ready;
use std::io;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Request;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either};
use hyper::body::Incoming;
use tower::{Service, service_fn};
use tower_http::decompression::Decompression;

use super::nearby;

pub type Received = Either<nearby::Reply, Incoming>;
pub type Response = http::Response<Either<Received, UnsyncBoxBody<Bytes, io::Error>>>;

pub async fn decoded(response: http::Response<Received>) -> Response {
    match response.headers().contains_key(http::header::CONTENT_ENCODING) {
        true => decode(response).await,
        false => response.map(Either::Left),
    }
}

fn decode(mut response: http::Response<Received>) -> BoxFuture<'static, Response> {
    // RFC 9110 §8.4.1: letter case does not count, and `x-gzip` is `gzip`.
    if let Some(coding) = response.headers_mut().get_mut(http::header::CONTENT_ENCODING)
        && let Ok(plain) = coding.to_str().unwrap_or_default().to_ascii_lowercase().trim_start_matches("x-").parse()
    {
        *coding = plain;
    }
    // tower-http decodes only as a layer around a service, so this one has the answer ready.
    let mut response = Some(response);
    let answer = service_fn(move |_| {
        ready(Ok::<_, Infallible>(response.take().map_or_else(Default::default, |it| it.map(BodyExt::boxed_unsync))))
    });
    let decoding = Decompression::new(answer).call(Request::new(()));
    Box::pin(
        decoding.map(|Ok(response)| response.map(|body| Either::Right(body.map_err(io::Error::other).boxed_unsync()))),
    )
}
