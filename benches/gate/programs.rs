//! The other servers: nginx, PostgreSQL and FastMCP.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;

/// Asked to stop when dropped, so that it takes its children along.
pub struct Program {
    pub address: SocketAddr,
    child: Child,
    _folder: TempDir,
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// A plain reverse proxy, round robin. Its buffers hold the largest payload, so it writes no file.
pub fn nginx(upstreams: &[SocketAddr]) -> Result<Program> {
    let (folder, address) = (tempfile::tempdir()?, free_address()?);
    let servers = String::from_iter(upstreams.iter().map(|upstream| format!("server {upstream};")));
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let settings = format!(
        "daemon off; worker_processes 2; pid pid; error_log stderr crit; events {{}}
         http {{
           access_log off; keepalive_requests 1000000000; {}
           client_max_body_size 8m; client_body_buffer_size 8m; proxy_buffers 64 128k; proxy_max_temp_file_size 0;
           upstream behind {{ {servers} keepalive 64; keepalive_requests 1000000000; }}
           server {{
             listen {address} reuseport;
             location / {{ proxy_pass http://behind; proxy_http_version 1.1; proxy_set_header Connection \"\"; }}
           }}
         }}",
        paths.concat()
    );
    std::fs::write(folder.path().join("nginx.conf"), settings)?;
    let mut nginx = Command::new("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
    Program::start(nginx, address, folder)
}

/// With its default settings, so that every commit is synced. Gives its URL too.
pub fn postgres() -> Result<(Program, String)> {
    // On disk, and where the user postgres can enter.
    let (folder, address) = (tempfile::tempdir_in("/var/tmp")?, free_address()?);
    let versions = std::fs::read_dir("/usr/lib/postgresql").context("PostgreSQL is not installed")?;
    let programs = versions.flatten().map(|version| version.path().join("bin")).max().unwrap_or_default();
    // It refuses to run as root.
    let user = Uid::effective().is_root().then(|| User::from_name("postgres")).transpose()?.flatten();
    std::os::unix::fs::chown(&folder, user.as_ref().map(|user| user.uid.as_raw()), None)?;
    let command = |name: &str| {
        let mut command = Command::new(programs.join(name));
        user.iter().for_each(|user| _ = command.uid(user.uid.as_raw()).gid(user.gid.as_raw()));
        command.current_dir(&folder).args(["-D", "data"]).stderr(Stdio::null());
        command
    };
    let made = command("initdb").args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8"]).output()?;
    ensure!(made.status.success(), "initdb failed");
    let mut server = command("postgres");
    server.args(["-h", "127.0.0.1", "-k", "", "-p", &address.port().to_string()]);
    let program = Program::start(server, address, folder)?;
    // It listens a moment before it takes connections.
    std::thread::sleep(Duration::from_secs(1));
    Ok((program, format!("postgres://postgres@{address}/postgres")))
}

pub fn fastmcp(program: &Path, upstream: &str) -> Result<Program> {
    let (mut proxy, address) = (Command::new(program), free_address()?);
    proxy.args(["run", upstream, "--transport", "http", "--no-banner", "--log-level", "ERROR"]);
    proxy.args(["--port", &address.port().to_string()]).env("FASTMCP_JSON_RESPONSE", "true").stderr(Stdio::null());
    Program::start(proxy, address, tempfile::tempdir()?)
}

impl Program {
    fn start(mut command: Command, address: SocketAddr, folder: TempDir) -> Result<Program> {
        let name = command.get_program().display().to_string();
        let child = command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {name}"))?;
        let (mut program, started) = (Program { address, child, _folder: folder }, Instant::now());
        while TcpStream::connect(address).is_err() {
            ensure!(program.child.try_wait()?.is_none() && started.elapsed().as_secs() < 60, "{name} did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(program)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGINT);
        let _ = self.child.wait();
    }
}
