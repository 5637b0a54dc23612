//! The real binary, in a folder of its own.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Postern {
    folder: TempDir,
    pub database_url: Option<String>,
    pub program: PathBuf,
}

/// Killed when dropped.
pub struct Process(pub Child);

pub struct Serving {
    pub process: Process,
    pub address: SocketAddr,
}

/// Beside the build, because the system's temporary folder may be in memory and sync nothing.
pub fn new_folder() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

impl Postern {
    pub fn new(database_url: Option<&str>) -> Result<Postern> {
        let program = std::env::var_os("POSTERN_BIN").map_or(env!("CARGO_BIN_EXE_postern").into(), PathBuf::from);
        Ok(Postern { program, folder: new_folder()?, database_url: database_url.map(Into::into) })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn serve(&self) -> Result<Serving> {
        let mut process = Process(self.command(&["serve"]).stderr(Stdio::null()).spawn()?);
        let output = process.0.stdout.take().context("no output")?;
        let first = BufReader::new(output).lines().next().context("it did not start")??;
        Ok(Serving { process, address: first.rsplit(' ').next().unwrap_or_default().parse()? })
    }

    pub fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let mut process = self.command(args).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        process.stdin.take().context("no input")?.write_all(input.as_bytes())?;
        let output = process.wait_with_output()?;
        ensure!(output.status.success(), "postern {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(&self.folder).env_clear().stdout(Stdio::piped());
        command.envs(self.database_url.iter().map(|url| ("POSTERN_DATABASE_URL", url)));
        command.env("POSTERN_LISTEN", "127.0.0.1:0");
        command
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
