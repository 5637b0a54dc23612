//! An upstream that does as little as it can: each tool answers with its arguments.
//!
//! `/ERA/COUNT` speaks the `modern` or the `legacy` era, and lists COUNT numbered tools besides its three.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

type Events = StreamBody<stream::Iter<std::vec::IntoIter<Result<Frame<Bytes>, Infallible>>>>;
type Reply = Response<Either<Full<Bytes>, Events>>;
/// Each is made once, by its count.
type Lists = parking_lot::Mutex<std::collections::HashMap<usize, String>>;

#[derive(Deserialize)]
struct Message<'a> {
    id: u64,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

/// Serves on a thread of its own until the process ends.
pub fn start() -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::spawn(move || runtime.block_on(serve(listener)));
    Ok(address)
}

async fn serve(listener: TcpListener) -> std::io::Result<()> {
    let (listener, lists) = (tokio::net::TcpListener::from_std(listener)?, &*Box::leak(Box::default()));
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let service = hyper::service::service_fn(move |request: Request<Incoming>| async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            Ok::<_, hyper::Error>(answer(head.uri.path(), &body, lists).unwrap_or_else(|| {
                let mut reply = Response::new(Either::Left(Full::default()));
                *reply.status_mut() =
                    if body.is_empty() { StatusCode::METHOD_NOT_ALLOWED } else { StatusCode::ACCEPTED };
                reply
            }))
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

fn answer(path: &str, body: &[u8], lists: &Lists) -> Option<Reply> {
    let Message { id, method, params } = serde_json::from_slice(body).ok()?;
    let (era, count) = path.strip_prefix('/')?.split_once('/')?;
    let kind = match (era, method) {
        ("modern", "tools/call") => r#""resultType":"complete","#,
        ("modern", _) => r#""resultType":"complete","ttlMs":3600000,"cacheScope":"public","#,
        _ => "",
    };
    let members = match method {
        "tools/call" => [r#""content":[],"structuredContent":"#, params.arguments?.get()].concat(),
        "tools/list" => lists.lock().entry(count.parse().ok()?).or_insert_with_key(|count| tools(*count)).clone(),
        "server/discover" if era == "modern" => {
            r#""supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}"#.into()
        }
        _ => r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}}"#.into(),
    };
    let message = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{kind}{members}}}}}"#);
    let (kind, body) = if params.name.is_some_and(|name| name.ends_with("stream")) {
        let progress = |step: u8| {
            let params = format!(r#"{{"progressToken":{id},"progress":{step}}}"#);
            format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#)
        };
        let event = |message: String| Ok(Frame::data(format!("event: message\ndata: {message}\n\n").into()));
        let events = Vec::from_iter((1..=3).map(progress).chain([message]).map(event));
        ("text/event-stream", Either::Right(StreamBody::new(stream::iter(events))))
    } else {
        ("application/json", Either::Left(message.into()))
    };
    let mut reply = Response::new(body);
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    Some(reply)
}

fn tools(count: usize) -> String {
    let tool = |name: String| {
        json!({
            "name": name,
            "description": "Gives back the text that it was sent, unchanged, so that a caller can compare the two.",
            "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } },
            "annotations": { "readOnlyHint": name != "write", "destructiveHint": false },
        })
    };
    let names = ["read", "write", "stream"].map(String::from).into_iter().chain((0..count).map(|n| format!("read{n}")));
    format!(r#""tools":{}"#, serde_json::Value::from_iter(names.map(tool)))
}
