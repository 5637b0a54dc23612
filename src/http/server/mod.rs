//! Accepts connections and winds them down. `axum::serve` limits neither their number nor their time.

mod connections;
mod health;
mod request;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::serve::Listener;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use connections::{Connections, mark_authenticated};
pub use health::{Health, unless_stale};

use crate::config::Config;
use connections::ConnectionSlot;

const BACKLOG: u32 = 4096;
const LARGEST_HEAD: usize = 64 << 10;
/// How long an idle connection stays open after the signal to stop. A request may be on its way
/// over it, and a proxy cannot send a call again.
const LINGER: Duration = Duration::from_millis(100);
const PROXY_LINGER: Duration = Duration::from_secs(3);
/// How long a new connection may say nothing, and still be sure of an answer.
const SILENCE: Duration = Duration::from_secs(3);
/// How long the rest of a refused request is read and thrown away.
const DISCARD: Duration = Duration::from_secs(2);
const FULL: &str = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\
    content-type: application/json\r\n\r\n\
    {\"error\":{\"code\":\"unavailable\",\"message\":\"Postern has too many connections. Try again in 1 s.\"}}";

/// Serves some requests ahead of the router, whose matching and extractors would be a cost on every call.
pub trait FastPath: Send + Sync {
    fn takes(&self, method: &Method, path: &str, headers: &HeaderMap) -> bool;
    fn serve(&self, request: Request) -> BoxFuture<'_, Response>;
}

pub struct Server {
    pub config: Arc<Config>,
    pub fast_path: Option<Arc<dyn FastPath>>,
    pub router: Router,
    pub connections: Arc<Connections>,
    pub stopping: CancellationToken,
}

/// The other end of one connection.
struct Peer {
    address: SocketAddr,
    slot: Arc<ConnectionSlot>,
    stopping: CancellationToken,
    /// Its last request got an error, and so may not have been read to its end.
    was_refused: AtomicBool,
}

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}"))
}

impl Server {
    /// Returns once `stopping` is cancelled and every open request has been answered.
    pub async fn run(mut self, mut listener: TcpListener) {
        // Done once here, a handler is not rebuilt into a service for each request.
        self.router = self.router.with_state(());
        let (server, tasks) = (Arc::new(self), TaskTracker::new());
        let take = async |stream: TcpStream, peer: SocketAddr| match server.connections.admit().await {
            Some(slot) => drop(tasks.spawn(server.clone().serve(stream, peer, slot))),
            None => turn_away(stream).await,
        };
        while let Some((stream, peer)) = server.stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
            take(stream, peer).await;
        }
        for (stream, peer) in close(listener) {
            take(stream, peer).await;
        }
        tasks.close();
        tasks.wait().await;
    }

    async fn serve(self: Arc<Self>, mut stream: TcpStream, address: SocketAddr, slot: Arc<ConnectionSlot>) {
        let _ = stream.set_nodelay(true);
        // Ends a client that has stopped reading its reply.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(self.config.limits.body_timeout.0));

        let Some(slot) = self.await_first_bytes(&stream, slot).await else { return };
        let peer = Peer { address, slot, stopping: self.stopping.child_token(), was_refused: AtomicBool::new(false) };
        let served = async {
            self.converse(&mut stream, &peer).await;
            // Closing over unread input resets the connection, and the reset can overtake the refusal.
            if peer.was_refused.load(Ordering::Relaxed) {
                let _ = stream.shutdown().await;
                let _ = tokio::time::timeout(DISCARD, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
            }
        };
        tokio::select! { biased; () = served => {}, () = peer.slot.evicted() => {} }
    }

    /// A busy client can be slow to send on a connection that it has just opened. Until it does, the
    /// connection costs next to nothing. So one that is evicted this early is admitted again if it speaks.
    async fn await_first_bytes(&self, stream: &TcpStream, slot: Arc<ConnectionSlot>) -> Option<Arc<ConnectionSlot>> {
        let mut first = [0];
        let mut spoken = pin!(tokio::time::timeout(SILENCE, stream.peek(&mut first)));
        tokio::select! {
            biased;
            _ = &mut spoken => return Some(slot),
            () = self.stopping.cancelled() => return Some(slot),
            () = slot.evicted() => drop(slot),
        }
        let _waiting = self.connections.silent.try_acquire().ok()?;
        spoken.await.ok()?.ok()?;
        self.connections.admit().await
    }

    async fn converse(&self, stream: &mut TcpStream, peer: &Peer) {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.config.limits.header_timeout.0);
        http.max_header_size(LARGEST_HEAD).max_buf_size(LARGEST_HEAD);
        let service = service_fn(|request| self.answer(request, peer));
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        let lingered = async {
            peer.stopping.cancelled().await;
            tokio::time::sleep(if self.trusts(peer.address.ip()) { PROXY_LINGER } else { LINGER }).await;
        };
        let ended = tokio::select! {
            biased;
            ended = &mut connection => ended,
            () = lingered => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        peer.was_refused.fetch_or(ended.is_err_and(|error| error.is_parse()), Ordering::Relaxed);
    }
}

/// Gives the connections that the system has already accepted, which closing would reset.
fn close(listener: TcpListener) -> Vec<(TcpStream, SocketAddr)> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let accept = || -> io::Result<_> {
        let (stream, peer) = listener.accept()?;
        stream.set_nonblocking(true)?;
        Ok((TcpStream::from_std(stream)?, peer))
    };
    std::iter::from_fn(|| accept().ok()).take(BACKLOG as usize).collect()
}

async fn turn_away(mut stream: TcpStream) {
    // It fits a new connection's buffer, so this does not wait on the client.
    let _ = stream.write_all(FULL.as_bytes()).await;
    let _ = stream.shutdown().await;
    // Closing over an unread request would reset the connection, and the reply could be lost.
    let _ = stream.try_read(&mut [0; 8192]);
}
