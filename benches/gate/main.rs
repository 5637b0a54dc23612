//! Calls a second and added latency through the whole gate, beside direct calls: `cargo bench`.
//!
//! `docs/performance.md` explains the method.

mod echo;
mod load;

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use load::{Request, Round};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(2);
const USER: &str = "bench@example.com";
/// The quota is checked and charged on every call, but is too large to run out.
const POLICY: &str = "[roles.bench]\nread = \"allow\"\nwrite = \"allow\"\nquota = [\"1000000/s\"]\n";

/// The tool, whether the client is of the modern era, and the number of connections.
const CASES: [(&str, bool, usize); 6] = [
    ("read", true, 1),
    ("read", false, 1),
    ("write", true, 1),
    ("read", true, 32),
    ("read", false, 32),
    ("write", true, 32),
];

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn main() -> Result<()> {
    let upstream = echo::start()?;
    // Beside the build, because the system's temporary folder may be in memory and sync nothing.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let folder = folder.path();
    let settings = format!("listen = \"127.0.0.1:0\"\n[upstreams.echo]\nurl = \"http://{upstream}/mcp\"\n");
    std::fs::write(folder.join("postern.toml"), settings)?;
    std::fs::write(folder.join("policy.toml"), POLICY)?;
    run(folder, &["policy", "apply", "policy.toml"])?;
    run(folder, &["user", "add", USER, "--role", "bench"])?;
    run(folder, &["tools", "list"])?;
    let token = run(folder, &["token", "create", USER])?;
    let (_server, gateway) = serve(folder)?;

    println!(
        "| Call | Era | Connections | Direct, calls/s | Postern, calls/s (range) | Direct p50 | Added p50 | Added p99 |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut answered = 0;
    for (tool, modern, connections) in CASES {
        let direct = Request::new(upstream, tool, token.trim(), modern);
        let gated = Request::new(gateway, &format!("echo_{tool}"), token.trim(), modern);
        let (mut directs, mut gateds) = (Vec::new(), Vec::new());
        // Alternating, so that a busy spell on the machine falls on both.
        for _ in 0..ROUNDS {
            directs.push(load::round(&direct, connections, ROUND)?);
            gateds.push(load::round(&gated, connections, ROUND)?);
        }
        answered += gateds.iter().map(|round| round.calls).sum::<usize>();
        println!(
            "| {tool} | {} | {connections} | {} |",
            if modern { "2026-07-28" } else { "2025-11-25" },
            figures(&directs, &gateds)
        );
    }

    let recorded = count_recorded(folder)?;
    ensure!(recorded == answered, "{answered} calls were answered, and {recorded} are in the audit");
    run(folder, &["audit", "verify"])?;
    println!("\nAll {answered} calls are in the audit, and it verifies.");
    Ok(())
}

fn figures(direct: &[Round], gated: &[Round]) -> String {
    // The least, the median and the greatest.
    let spread = |rounds: &[Round], figure: fn(&Round) -> f64| {
        let mut values: Vec<f64> = rounds.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        [values[0], values[ROUNDS / 2], values[ROUNDS - 1]]
    };
    let added = |figure: fn(&Round) -> f64| spread(gated, figure)[1] - spread(direct, figure)[1];
    let [least, median, greatest] = spread(gated, |round| round.per_second);
    format!(
        "{:.0} | {median:.0} ({least:.0}–{greatest:.0}) | {:.2} ms | {:.2} ms | {:.2} ms",
        spread(direct, |round| round.per_second)[1],
        spread(direct, |round| round.p50_ms)[1],
        added(|round| round.p50_ms),
        added(|round| round.p99_ms),
    )
}

fn postern(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_postern"));
    command.args(args).current_dir(folder).env_clear().stdout(Stdio::piped());
    command
}

fn run(folder: &Path, args: &[&str]) -> Result<String> {
    let output = postern(folder, args).output()?;
    ensure!(output.status.success(), "postern {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn serve(folder: &Path) -> Result<(Server, SocketAddr)> {
    let mut server = Server(postern(folder, &["serve"]).stderr(Stdio::null()).spawn()?);
    let first =
        BufReader::new(server.0.stdout.take().context("no output")?).lines().next().context("it did not start")??;
    Ok((server, first.rsplit(' ').next().unwrap_or_default().parse()?))
}

fn count_recorded(folder: &Path) -> Result<usize> {
    let mut export = Server(postern(folder, &["audit", "export"]).spawn()?);
    let lines = BufReader::new(export.0.stdout.take().context("no output")?).lines();
    Ok(lines.map_while(Result::ok).filter(|line| line.contains(r#""outcome":"ok""#)).count())
}
