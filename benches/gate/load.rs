//! A closed-loop load generator. It writes ready-made bytes, so that it takes little of the machine.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Request {
    address: SocketAddr,
    bytes: String,
    /// What a right reply holds.
    expected: String,
}

pub struct Round {
    pub calls: usize,
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Request {
    /// A call with 100 bytes of arguments.
    pub fn new(address: SocketAddr, tool: &str, token: &str, modern: bool) -> Request {
        let arguments = json!({ "text": "x".repeat(89) });
        let mut params = json!({ "name": tool, "arguments": arguments });
        let mut era = "mcp-protocol-version: 2025-11-25".to_owned();
        if modern {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            era = format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {tool}");
        }
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let bytes = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n{era}\r\n\
             content-type: application/json\r\naccept: application/json, text/event-stream\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        Request { address, bytes, expected: format!(r#""structuredContent":{arguments}"#) }
    }
}

/// Fails on the first wrong reply.
pub fn round(request: &Request, connections: usize, length: Duration) -> Result<Round> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let started = Instant::now();
    let mut times =
        runtime.block_on(try_join_all((0..connections).map(|_| connection(request, started + length))))?.concat();
    let per_second = times.len() as f64 / started.elapsed().as_secs_f64();
    times.sort_unstable();
    let percentile =
        |percent: usize| times.get(times.len() * percent / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0);
    Ok(Round { calls: times.len(), per_second, p50_ms: percentile(50), p99_ms: percentile(99) })
}

async fn connection(request: &Request, until: Instant) -> Result<Vec<Duration>> {
    let mut stream = TcpStream::connect(request.address).await?;
    stream.set_nodelay(true)?;
    let (mut times, mut reply) = (Vec::new(), Vec::with_capacity(4096));
    while let sent = Instant::now()
        && sent < until
    {
        stream.write_all(request.bytes.as_bytes()).await?;
        reply.clear();
        while !is_whole(&reply) {
            ensure!(stream.read_buf(&mut reply).await? > 0, "the connection closed");
        }
        times.push(sent.elapsed());
        let reply = str::from_utf8(&reply)?;
        ensure!(reply.contains(&request.expected), "a wrong reply: {reply}");
    }
    Ok(times)
}

/// A reply without a length is a wrong one, and counts as whole so that it is reported.
fn is_whole(reply: &[u8]) -> bool {
    str::from_utf8(reply).ok().and_then(|reply| reply.split_once("\r\n\r\n")).is_some_and(|(head, body)| {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        body.len() >= length.unwrap_or(0)
    })
}
