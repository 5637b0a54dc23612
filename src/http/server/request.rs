//! What every request gets: an id, and the address of whoever really sent it.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use axum::extract::ConnectInfo;
use axum::response::Response;
use futures_util::FutureExt;
use http::{HeaderMap, HeaderName, HeaderValue, Request, header};
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tower::ServiceExt;

use super::connections::{ConnectionSlot, Phase};
use super::{Peer, Server};
use crate::crypto;
use crate::telemetry::{self, METRICS};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

impl Server {
    pub(super) async fn answer(
        &self,
        mut request: Request<Incoming>,
        Peer { address: peer, slot, stopping, was_refused }: &Peer,
    ) -> Result<Response, Infallible> {
        let given = request.headers().get(REQUEST_ID).filter(|_| self.trusts(peer.ip())).and_then(as_id);
        let id: Arc<str> = given.map_or_else(|| crypto::new_id().into(), Into::into);
        if slot.is_anonymous() {
            request.extensions_mut().insert(slot.clone());
        }
        let door = door(request.uri().path());
        let mut request = request.map(|body| axum::body::Body::new(WatchedBody { body, slot: slot.clone() }));

        slot.advance(&[Phase::Idle], Phase::Handling);
        let handling = match &self.fast_path {
            Some(fast) if fast.takes(request.method(), request.uri().path(), request.headers()) => fast.serve(request),
            _ => {
                let client = client_address(peer.ip(), request.headers(), |address| self.trusts(address));
                request.extensions_mut().insert(ConnectInfo(SocketAddr::new(client, peer.port())));
                self.router.clone().oneshot(request).map(|Ok(response)| response).boxed()
            }
        };
        let mut response = telemetry::in_request(Some(id.clone()), handling).await;
        slot.advance(&[Phase::Receiving, Phase::Handling], Phase::Idle);

        response.headers_mut().extend(id.parse().ok().map(|id: HeaderValue| (REQUEST_ID, id)));
        if stopping.is_cancelled() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        was_refused.store(response.status().as_u16() >= 400, Ordering::Relaxed);
        METRICS.requests.with_label_values(&[door, response.status().as_str()]).inc();
        Ok(response)
    }

    pub(super) fn trusts(&self, address: IpAddr) -> bool {
        self.config.trusted_proxies.iter().any(|proxy| proxy.has(address))
    }
}

/// Tells the connection's slot while Postern is waiting for the client.
struct WatchedBody {
    body: Incoming,
    slot: Arc<ConnectionSlot>,
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        if frame.is_pending() {
            self.slot.advance(&[Phase::Handling], Phase::Receiving);
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for WatchedBody {
    fn drop(&mut self) {
        self.slot.advance(&[Phase::Receiving], Phase::Handling);
    }
}

fn as_id(value: &HeaderValue) -> Option<&str> {
    let is_plain = value.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    value.to_str().ok().filter(|id| is_plain && (1..=64).contains(&id.len()))
}

/// Each proxy adds the address that it heard from, so the list is believed from its end, for as
/// long as a trusted proxy is speaking.
fn client_address(peer: IpAddr, headers: &HeaderMap, is_trusted: impl Fn(IpAddr) -> bool) -> IpAddr {
    let lines = headers.get_all(FORWARDED_FOR).into_iter().rev();
    let hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let mut hops = hops.map_while(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
    });
    let mut client = peer;
    while is_trusted(client)
        && let Some(hop) = hops.next()
    {
        client = hop;
    }
    client
}

fn door(path: &str) -> &'static str {
    match path.split('/').nth(1).unwrap_or_default() {
        "mcp" => "mcp",
        "api" => "api",
        ".well-known" | "jwks" | "register" | "authorize" | "token" | "revoke" => "oauth",
        "healthz" | "readyz" | "metrics" => "health",
        _ => "pages",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, lines: &[&str]) -> String {
        let headers = lines.iter().map(|line| (FORWARDED_FOR, line.parse().unwrap())).collect();
        client_address(peer.parse().unwrap(), &headers, |address| address.to_string().starts_with("10.")).to_string()
    }

    #[test]
    fn only_what_a_trusted_proxy_added_is_believed() {
        assert_eq!(client("192.0.2.1", &["198.51.100.7"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &[]), "10.0.0.1");
        assert_eq!(client("10.0.0.1", &["203.0.113.9, 198.51.100.7"]), "198.51.100.7");
        assert_eq!(client("10.0.0.1", &["203.0.113.9", "198.51.100.7:443, 10.0.0.2"]), "198.51.100.7");
        assert_eq!(client("10.0.0.1", &["[2001:db8::1]:443"]), "2001:db8::1");
        assert_eq!(client("10.0.0.1", &["203.0.113.9, unknown"]), "10.0.0.1");
    }
}
