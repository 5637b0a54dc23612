//! Opens connections to one origin: directly or through a proxy, and behind the address guard if there is one.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Intercept;
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceExt, service_fn};
use url::Url;

use super::{CONNECT_TIMEOUT, Egress, Guard};

/// With these, a peer that has vanished is noticed within a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_RETRIES: u32 = 3;

#[derive(Clone)]
pub struct Connector(Arc<Route>);

struct Route {
    tls: Arc<ClientConfig>,
    guard: Option<Guard>,
    url: Url,
    proxy: Option<Intercept>,
}

trait Io: Read + Write + Connection + Send + Unpin {}
impl<T: Read + Write + Connection + Send + Unpin> Io for T {}

pub struct Stream {
    io: Box<dyn Io>,
    /// A proxy reads the requests, and so needs their whole URLs.
    is_proxied: bool,
}

impl Connector {
    pub fn new(
        url: &Url,
        guard: Option<&Guard>,
        proxy: Option<Intercept>,
        egress: &Egress,
    ) -> Result<Connector, rustls::Error> {
        let has_tls =
            url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
        let mut tls = egress.tls(has_tls)?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Connector(Arc::new(Route { tls: tls.into(), guard: guard.cloned(), url: url.clone(), proxy })))
    }
}

impl Route {
    async fn connect(self: Arc<Self>, origin: Uri) -> Result<Stream, BoxError> {
        match &self.guard {
            Some(guard) if self.proxy.is_some() => guard.check_for_proxy(&self.url).await?,
            // A literal address never meets the resolver.
            Some(guard) if let Some(refusal) = guard.refuses_literal(&self.url) => return Err(refusal.into()),
            _ => {}
        }
        // The proxy's own address is the admin's choice.
        let guard = self.guard.clone().filter(|_| self.proxy.is_none());
        let resolver = service_fn(move |name: Name| super::guard::resolve(guard.clone(), name.as_str().to_owned()));
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Shared among a name's addresses, so that a dead one leaves time for the next.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(KEEPALIVE_RETRIES));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(2 * KEEPALIVE));

        let Some(proxy) = &self.proxy else {
            let io = HttpsConnector::from((tcp, self.tls.clone())).oneshot(origin).await?;
            return Ok(Stream { io: Box::new(io), is_proxied: false });
        };
        let mut http1_only = ClientConfig::clone(&self.tls);
        http1_only.alpn_protocols.clear();
        let to_proxy = HttpsConnector::from((tcp, http1_only));
        if origin.scheme_str() == Some("http") {
            return Ok(Stream { io: Box::new(to_proxy.oneshot(proxy.uri().clone()).await?), is_proxied: true });
        }
        let tunnel =
            proxy.basic_auth().cloned().into_iter().fold(Tunnel::new(proxy.uri().clone(), to_proxy), Tunnel::with_auth);
        let io = HttpsConnector::from((tunnel, self.tls.clone())).oneshot(origin).await?;
        Ok(Stream { io: Box::new(io), is_proxied: false })
    }
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, origin: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.0.clone().connect(origin));
        Box::pin(async { connecting.await.map_err(|_| "operation timed out")? })
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.io.connected().proxy(self.is_proxied)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.io).poll_read(context, into)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.io).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.io).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.io).poll_shutdown(context)
    }
}
