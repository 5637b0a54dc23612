//! Memory at rest and for idle streams, and the time to start.

use std::io::{ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;

use crate::call::{self, Call, Era};
use crate::gateway::Gateway;
use crate::programs::free_address;
use crate::wrk::Figures;

const STREAMS: usize = 5000;
/// Long enough for each stream to have been sent a keep-alive.
const REST: Duration = Duration::from_secs(16);

pub async fn measure(echo: SocketAddr) -> Result<()> {
    let (_, max_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, max_files, max_files)?;
    println!("| Measure | Figure |\n|---|---|");
    for era in [Era::Modern, Era::Legacy] {
        // One user holds them all, which the default forbids.
        let mut gateway = Gateway::start(echo, 97, None, &format!("limits.open_streams = {STREAMS}")).await?;
        gateway.server.stop();
        gateway.server.serve()?;
        let (call, door) = (Call::new(era, "read", 100), gateway.door(era));
        gateway.ask(&call.request(&door), &call.expected(&door))?;
        tokio::time::sleep(Duration::from_secs(2)).await;
        let idle = gateway.memory("VmRSS")?;

        let listen =
            door.request(era, "subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
        let listen = match era {
            Era::Modern => call::written(listen),
            Era::Legacy => format!("{}\r\n\r\n", listen.0.replacen("POST", "GET", 1)),
        };
        let streams = (0..STREAMS).map(|_| gateway.ask(&listen, "text/event-stream")).collect::<Result<Vec<_>>>()?;
        tokio::time::sleep(REST).await;
        let each = (gateway.memory("VmRSS")? - idle) * 1000.0 / streams.len() as f64;
        streams.iter().try_for_each(|(stream, _)| ensure_open(stream))?;
        println!("| Idle after one call, {} | {idle:.1} MB |", era.name());
        println!("| Each of {STREAMS} idle streams, {} | {each:.1} KB |", era.name());
    }

    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    for (how, down) in [("refuses connections", free_address()?), ("never answers", silent.local_addr()?)] {
        let mut gateway = Gateway::start(echo, 97, None, "").await?;
        let settings = gateway.server.postern.folder().join("postern.toml");
        let more = format!("{}[upstreams.down]\nurl = \"http://{down}/mcp\"\n", std::fs::read_to_string(&settings)?);
        std::fs::write(settings, more)?;
        let (call, door) = (Call::new(Era::Modern, "read", 100), gateway.door(Era::Modern));
        let start = |_| {
            gateway.server.stop();
            let started = Instant::now();
            gateway.server.serve()?;
            gateway.ask(&call.request(&door), &call.expected(&door))?;
            Ok(started.elapsed().as_secs_f64() * 1000.0)
        };
        let times = Figures((0..5).map(start).collect::<Result<_>>()?);
        println!("| From start to the first answer, while an upstream {how} | {times} ms |");
    }
    Ok(())
}

fn ensure_open(mut stream: &TcpStream) -> Result<()> {
    let mut sent = Vec::new();
    stream.set_nonblocking(true)?;
    let has_more = stream.read_to_end(&mut sent).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    ensure!(has_more && !sent.ends_with(b"0\r\n\r\n"), "a stream has ended");
    Ok(())
}
