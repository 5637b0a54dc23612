//! Postern as shipped, in front of the echo upstream.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::call::{self, Call, Door, Era};
use crate::common::database::Database;
use crate::common::postern::{Postern, Serving};
use crate::common::server::Server;
use crate::wrk::{Load, Rounds};

/// The quota does not run out, yet refills so slowly that each charge must be stored.
pub const POLICY: &str = r#"
[roles.admin]
read = "allow"
write = "allow"
quota = ["5000000/day"]

[[roles.admin.rules]]
tools = "modern_read0"
when = 'size(args.text) < 1000 && args.text.startsWith("The order")'
decision = "allow"

[[roles.admin.rules]]
tools = "modern_read0"
decision = "deny"
"#;
/// The tool that only the condition lets through.
pub const RULED: &str = "read0";

pub struct Gateway {
    pub server: Server,
    pub database: Database,
    token: String,
    session: String,
    /// The last record that has been accounted for.
    counted: i64,
}

impl Gateway {
    /// The modern upstream has `tools` numbered tools. `settings` come first in the file.
    pub async fn start(echo: SocketAddr, tools: usize, database_url: Option<&str>, settings: &str) -> Result<Gateway> {
        Gateway::of(Postern::new(database_url)?, echo, tools, settings).await
    }

    pub async fn of(postern: Postern, echo: SocketAddr, tools: usize, settings: &str) -> Result<Gateway> {
        let settings = format!(
            "public_url = \"http://127.0.0.1\"\n{settings}\n\
             [upstreams.modern]\nurl = \"http://{echo}/modern/{tools}\"\n\
             [upstreams.legacy]\nurl = \"http://{echo}/legacy/0\"\n"
        );
        std::fs::write(postern.folder().join("postern.toml"), settings)?;
        std::fs::write(postern.folder().join("policy.toml"), POLICY)?;
        postern.run(&["policy", "apply", "policy.toml"], "")?;
        postern.run(&["tools", "list"], "")?;
        let server = Server::start(postern).await?;
        let (token, database) = (server.editor_token().await?, Database::open(&server.postern).await?);
        let mut gateway = Gateway { server, database, token, session: String::new(), counted: 0 };

        let client = json!({ "name": "bench", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        let hello = call::written(gateway.door(Era::Legacy).request(Era::Legacy, "initialize", hello));
        let (_, reply) = gateway.ask(&hello, "serverInfo")?;
        let session = reply.lines().find_map(|line| line.strip_prefix("mcp-session-id: "));
        gateway.session = session.context("no session")?.into();
        Ok(gateway)
    }

    pub fn serving(&self) -> Result<&Serving> {
        self.server.serving.as_ref().context("it is stopped")
    }

    pub fn door(&self, era: Era) -> Door {
        let (token, session) = (self.token.clone(), self.session.clone());
        Door { path: "/mcp".into(), prefix: format!("{}_", era.name()), token, session }
    }

    pub fn load(&self, call: &Call) -> Result<Load> {
        Load::one(self.serving()?.address, call, &self.door(call.era))
    }

    /// Reads until the reply holds `expected`, and leaves the connection open.
    pub fn ask(&self, request: &str, expected: &str) -> Result<(TcpStream, String)> {
        let (mut stream, mut reply) = (TcpStream::connect(self.serving()?.address)?, String::new());
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(request.as_bytes())?;
        let mut unsearched = 0;
        while !reply[unsearched..].contains(expected) {
            unsearched = reply.floor_char_boundary(reply.len().saturating_sub(expected.len()));
            let mut buffer = [0; 64 << 10];
            let length = stream.read(&mut buffer).unwrap_or(0);
            ensure!(length > 0, "a wrong reply: {reply}");
            reply += str::from_utf8(&buffer[..length])?;
        }
        Ok((stream, reply))
    }

    /// Starts the count of records anew.
    pub async fn skip_records(&mut self) -> Result<()> {
        self.counted = self.database.number("SELECT MAX(seq) FROM audit").await?;
        Ok(())
    }

    /// Fails unless each answered call has left a record since the last time.
    pub async fn account_for(&mut self, Rounds { answered, abandoned, .. }: &Rounds) -> Result<()> {
        // The calls that wrk left behind end first.
        tokio::time::sleep(Duration::from_millis(500)).await;
        let count = format!("SELECT COUNT(*) FROM audit WHERE seq > {} AND outcome = 'ok'", self.counted);
        let recorded = self.database.number(&count).await?.cast_unsigned();
        ensure!(
            (*answered..=answered + abandoned).contains(&recorded),
            "{answered} calls were answered, and {recorded} are in the audit"
        );
        self.skip_records().await
    }

    pub fn verify(&self) -> Result<()> {
        self.server.postern.run(&["audit", "verify"], "").map(drop)
    }

    /// In MB. `field` is `VmRSS` for now, or `VmHWM` for the most so far.
    pub fn memory(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.serving()?.process.0.id()))?;
        let line = status.lines().find(|line| line.starts_with(field)).unwrap_or_default();
        Ok(line.split_whitespace().nth(1).context("no such figure")?.parse::<f64>()? * 1024.0 / 1e6)
    }
}
