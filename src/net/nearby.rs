//! HTTP/1.1 connections to a server that is reached with no TLS and no proxy. Each is polled by the task of the
//! request that has it. hyper-util gives each a task of its own, and to a server this near, those hand-offs
//! show in a call's time.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Once, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::http1;
use parking_lot::Mutex;
use tower::ServiceExt;

use super::connector::{Connector, Stream};
use super::wake::Repoller;
use super::{SendError, root_cause};

pub struct NearbyPool {
    connector: Connector,
    origin: Uri,
    max_idle: Duration,
    idle: Arc<Idle>,
    sweeper: Once,
}

/// Each with when it expires. The last to come back is the first to be used.
type Idle = Mutex<Vec<(Box<Connection>, Instant)>>;

struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once it has closed.
    io: Option<http1::Connection<Stream, Full<Bytes>>>,
    repoller: Repoller,
}

/// A reply's body, which has its connection until it is dropped.
pub struct Reply {
    /// Dropped first, so that the connection knows that nobody reads on.
    body: Incoming,
    lease: Lease,
}

struct Lease {
    connection: Option<Box<Connection>>,
    idle: Weak<Idle>,
    max_idle: Duration,
}

impl NearbyPool {
    pub fn new(connector: Connector, origin: Uri, max_idle: Duration) -> NearbyPool {
        NearbyPool { connector, origin, max_idle, idle: Arc::default(), sweeper: Once::new() }
    }

    /// Dropping this closes the connection.
    pub async fn send(&self, mut request: Request<Full<Bytes>>) -> Result<Response<Reply>, SendError> {
        loop {
            let kept = self.idle.lock().pop().filter(|(_, expiry)| Instant::now() < *expiry);
            let (mut connection, is_new) = match kept {
                Some((connection, _)) => (connection, false),
                None => (Box::pin(self.connect()).await?, true),
            };
            let mut sent = pin!(connection.sender.try_send_request(request));
            match poll_fn(|context| connection.poll_with(context, |context| sent.as_mut().poll(context))).await {
                Ok(response) => {
                    let (idle, max_idle) = (Arc::downgrade(&self.idle), self.max_idle);
                    let lease = Lease { connection: Some(connection), idle, max_idle };
                    return Ok(response.map(|body| Reply { body, lease }));
                }
                // hyper gives a request back only if it wrote none of it.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if !is_new => request = unsent,
                    Some(_) => return Err(SendError::NotSent(root_cause(error.error()))),
                    None => return Err(SendError::MayHaveArrived(root_cause(error.error()))),
                },
            }
        }
    }

    async fn connect(&self) -> Result<Box<Connection>, SendError> {
        self.sweeper.call_once(|| drop(tokio::spawn(close_expired(Arc::downgrade(&self.idle), self.max_idle / 4))));
        let connected = self.connector.clone().oneshot(self.origin.clone()).await;
        let stream = connected.map_err(|error| SendError::NotSent(root_cause(&*error)))?;
        let (sender, io) = http1::handshake(stream).await.map_err(|error| SendError::NotSent(root_cause(&error)))?;
        Ok(Box::new(Connection { sender, io: Some(io), repoller: Repoller::default() }))
    }
}

async fn close_expired(pool: Weak<Idle>, pause: Duration) {
    while let Some(idle) = pool.upgrade() {
        let now = Instant::now();
        idle.lock().retain(|(_, expiry)| now < *expiry);
        drop(idle);
        tokio::time::sleep(pause).await;
    }
}

impl Connection {
    /// Reads and writes what it can, and then polls what waits for that. An error reaches the waiter.
    fn poll_with<T>(&mut self, context: &Context<'_>, mut waiter: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.repoller.poll(context, |context| {
            self.io.take_if(|io| Pin::new(io).poll(context).is_ready());
            waiter(context)
        })
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Reply { body, lease } = self.get_mut();
        let Some(connection) = &mut lease.connection else { return Poll::Ready(None) };
        connection.poll_with(context, |context| Pin::new(&mut *body).poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((mut connection, idle)) = self.connection.take().zip(self.idle.upgrade()) else { return };
        if !connection.sender.is_ready() {
            // The end of the body may have come already, and hyper then skips it.
            let _ = connection.poll_with(&Context::from_waker(Waker::noop()), |_| Poll::Ready(()));
        }
        if connection.sender.is_ready() {
            idle.lock().push((connection, Instant::now() + self.max_idle));
        }
    }
}
