//! Fetches or reads a service's document, and keeps its tools for as long as it stays the same.

mod tree;
mod yaml;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use bytesize::ByteSize;
use http::header::{ACCEPT, ETAG, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub use tree::{MISSING, Node};

use super::convert::{Converted, Settings, convert};
use crate::crypto::sha256;
use crate::net::{self, OriginClient, SendError};

const LARGEST: ByteSize = ByteSize::mib(64);
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
/// Those who ask at about the same time share one fetch.
const FRESH: Duration = Duration::from_secs(1);

pub enum Source {
    File(std::path::PathBuf),
    Url(Box<OriginClient>),
}

pub struct Document {
    source: Source,
    settings: Arc<Settings>,
    last: Mutex<Option<Loaded>>,
}

struct Loaded {
    hash: [u8; 32],
    etag: Option<HeaderValue>,
    checked: Instant,
    outcome: Result<Arc<Converted>, String>,
}

impl Document {
    pub fn new(source: Source, settings: Settings) -> Document {
        Document { source, settings: Arc::new(settings), last: Mutex::default() }
    }

    /// `again` is for an admin who may just have changed it.
    pub async fn load(&self, again: bool) -> Result<Arc<Converted>, String> {
        let mut last = self.last.lock().await;
        if let Some(loaded) = last.as_ref().filter(|loaded| !again && loaded.checked.elapsed() < FRESH) {
            return loaded.outcome.clone();
        }
        let etag = last.as_ref().and_then(|loaded| loaded.etag.clone());
        let fetched = timeout(FETCH_TIMEOUT, self.source.read(etag.as_ref())).await;
        let (bytes, etag) = match fetched.map_err(|_| "it did not arrive in time")?? {
            Some((bytes, etag)) => (Some(bytes), etag),
            None => (None, etag),
        };
        let known = last.as_ref().map(|loaded| (loaded.hash, loaded.outcome.clone()));
        let settings = self.settings.clone();
        let converting = spawn_blocking(move || match (bytes.map(|bytes| (sha256(&bytes), bytes)), known) {
            (Some((hash, bytes)), known) if known.as_ref().is_none_or(|(known, _)| *known != hash) => {
                Some((hash, parse(&bytes, &settings).map(Arc::new)))
            }
            (_, known) => known,
        });
        let (hash, outcome) = converting.await.ok().flatten().ok_or("it could not be read")?;
        last.insert(Loaded { hash, etag, checked: Instant::now(), outcome }).outcome.clone()
    }
}

impl Source {
    /// The bytes and their tag. `None` if they are still those of `etag`.
    async fn read(&self, etag: Option<&HeaderValue>) -> Result<Option<(Bytes, Option<HeaderValue>)>, String> {
        let client = match self {
            Source::Url(client) => client,
            Source::File(path) => {
                let mut bytes = Vec::new();
                let read = async {
                    tokio::fs::File::open(path).await?.take(LARGEST.as_u64() + 1).read_to_end(&mut bytes).await
                };
                return match read.await.map_err(|error| format!("cannot read {}: {error}", path.display()))? {
                    length if length as u64 > LARGEST.as_u64() => Err(format!("it is larger than {LARGEST}")),
                    _ => Ok(Some((bytes.into(), None))),
                };
            }
        };
        let accept = HeaderValue::from_static("application/json, application/yaml, */*");
        let headers =
            HeaderMap::from_iter([(ACCEPT, accept)].into_iter().chain(etag.cloned().map(|tag| (IF_NONE_MATCH, tag))));
        let reply = client.send(Method::GET, &headers, Bytes::new()).await;
        let reply = reply.map_err(|(SendError::NotSent(cause) | SendError::MayHaveArrived(cause))| {
            format!("its server cannot be reached: {cause}")
        })?;
        match reply.status() {
            StatusCode::NOT_MODIFIED if etag.is_some() => Ok(None),
            StatusCode::OK => {
                // A copy, because the value would keep the connection's whole buffer.
                let etag = reply.headers().get(ETAG).and_then(|tag| HeaderValue::from_bytes(tag.as_bytes()).ok());
                Ok(Some((net::read(reply.into_body(), LARGEST).await.map_err(|error| error.to_string())?, etag)))
            }
            status => {
                let target = net::mask::redirect_target(client.url(), client.url(), reply.headers());
                let target = target.map(|target| format!(", which leads to {target}")).unwrap_or_default();
                Err(format!("its server answered HTTP {status}{target}"))
            }
        }
    }
}

fn parse(bytes: &[u8], settings: &Settings) -> Result<Converted, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    match text.trim_start().chars().next() {
        None => Err("it is empty".into()),
        Some('<') => Err("it is a web page; name the JSON or YAML file that the page shows".into()),
        Some('{') => convert(&Node::parse(&text)?, settings),
        Some(_) => convert(&Node::parse(&yaml::to_json(&text)?)?, settings),
    }
}
