//! The real binary, in a folder of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::database::Database;
use super::{Browser, Editor, Era};

pub const PASSWORD: &str = "a long enough password";

pub struct Gateway {
    /// `http://127.0.0.1:PORT`, where it really listens.
    pub url: String,
    /// As printed, while there was no admin.
    pub setup_link: Option<String>,
    /// As printed, if `metrics_listen` is set.
    pub metrics_url: Option<String>,
    server: Option<Child>,
    pub database: Arc<Database>,
    folder: Arc<TempDir>,
}

pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

/// `TEST_POSTERN` names another build, to see that a new test fails on it.
pub fn binary() -> PathBuf {
    std::env::var_os("TEST_POSTERN").map_or(env!("CARGO_BIN_EXE_postern").into(), PathBuf::from)
}

impl Gateway {
    /// `settings` is the whole of `postern.toml`.
    pub async fn start(settings: &str) -> Gateway {
        let mut gateway = Gateway::stopped(settings).await;
        gateway.serve().await;
        gateway
    }

    pub async fn stopped(settings: &str) -> Gateway {
        let folder = Arc::new(TempDir::new().unwrap());
        let database = Arc::new(Database::create(folder.path()).await);
        let gateway = Gateway {
            url: "http://127.0.0.1:0".into(),
            setup_link: None,
            metrics_url: None,
            server: None,
            database,
            folder,
        };
        gateway.write("postern.toml", settings);
        gateway
    }

    /// On a free port the first time, and on the same one after that.
    pub async fn serve(&mut self) {
        self.serve_with(&[]).await;
    }

    pub async fn serve_with(&mut self, variables: &[(&str, &str)]) {
        let log = File::options().create(true).append(true).open(self.path("server.log")).unwrap();
        let mut command = self.command(&["serve"]);
        let mut server = command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        self.setup_link = None;
        loop {
            let line = lines.next_line().await.unwrap().unwrap_or_else(|| panic!("did not start: {}", self.log()));
            if let Some(address) = line.strip_prefix("Postern is listening on ") {
                self.url = format!("http://{address}");
            } else if let Some(url) = line.strip_prefix("Metrics: ") {
                self.metrics_url = Some(url.into());
            } else if line.contains("/setup/") {
                self.setup_link = Some(line.trim().to_owned());
                break;
            } else if line.starts_with("Sign in at ") {
                break;
            }
        }
        self.server = Some(server);
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().unwrap().id().unwrap()
    }

    /// The most memory that the server has had.
    #[cfg(target_os = "linux")]
    pub fn peak_mib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
    }

    /// A second server on the same folder and database.
    pub async fn replica(&self) -> Gateway {
        let mut replica = Gateway {
            url: "http://127.0.0.1:0".into(),
            setup_link: None,
            metrics_url: None,
            server: None,
            database: self.database.clone(),
            folder: self.folder.clone(),
        };
        replica.serve_with(&[("POSTERN_PUBLIC_URL", &self.url)]).await;
        replica
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.server.take().unwrap().kill().await.unwrap();
    }

    /// SIGTERM, after which it must end in good order.
    pub async fn shut_down(&mut self) {
        self.signal().await;
        self.ends_well().await;
    }

    /// SIGTERM.
    pub async fn signal(&self) {
        self.send_signal("TERM").await;
    }

    pub async fn send_signal(&self, name: &str) {
        let signal = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &signal]).status().await.unwrap().success());
    }

    pub async fn ends_well(&mut self) {
        assert!(self.server.take().unwrap().wait().await.unwrap().success(), "{}", self.log());
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(args).current_dir(self.folder.path()).env_clear().kill_on_drop(true);
        command.env("POSTERN_LISTEN", self.url.trim_start_matches("http://"));
        command.envs(self.database.url().map(|url| ("POSTERN_DATABASE_URL", url)));
        command
    }

    pub async fn try_run(&self, args: &[&str], stdin: &str) -> Ran {
        let mut command = self.command(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes()).await;
        let output = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { success: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command that must succeed, and gives what it printed.
    pub async fn run(&self, args: &[&str]) -> String {
        let ran = self.try_run(args, "").await;
        assert!(ran.success, "postern {args:?}: {}", ran.stderr);
        ran.stdout.trim_end().to_owned()
    }

    /// Runs a command that must fail, and gives its complaint.
    pub async fn fails(&self, args: &[&str]) -> String {
        let ran = self.try_run(args, "").await;
        assert!(!ran.success, "postern {args:?}: {}", ran.stdout);
        ran.stderr
    }

    pub async fn add_user(&self, email: &str, role: &str) {
        let ran = self.try_run(&["user", "add", email, "--role", role, "--password-stdin"], PASSWORD).await;
        assert!(ran.success, "{}", ran.stderr);
    }

    /// Adds a person, and gives a modern client that holds a script token of theirs.
    pub async fn editor(&self, email: &str, role: &str) -> Editor {
        self.add_user(email, role).await;
        self.editor_with(&self.run(&["token", "create", email]).await)
    }

    pub fn editor_with(&self, token: &str) -> Editor {
        Editor::new(format!("{}/mcp", self.url), token, Era::Modern)
    }

    /// Signed in as a person who has been added.
    pub async fn browser(&self, email: &str) -> Browser {
        let mut browser = Browser::new(&self.url);
        let page = browser.get("/sign-in").await;
        let home = browser.submit(&page, "/sign-in", &[("email", email), ("password", PASSWORD)]).await;
        assert!(home.is_home(), "{}", home.html);
        browser
    }

    /// A running server takes up to a second to follow; a stopped one starts with it.
    pub async fn apply_policy(&self, policy: &str) {
        self.write("policy.toml", policy);
        self.run(&["policy", "apply", "policy.toml"]).await;
    }

    pub async fn audit(&self) -> Vec<Value> {
        self.run(&["audit", "export"]).await.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The audit's lines for one tool.
    pub async fn calls(&self, tool: &str) -> Vec<Value> {
        self.audit().await.into_iter().filter(|line| line["tool"] == tool).collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("server.log")).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }
}
