//! A stdio MCP server that records what it is sent and answers as a test says.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

type Handler = Arc<dyn Fn(&Heard) + Send + Sync>;

#[derive(Clone)]
pub struct Program(Arc<Mutex<State>>);

struct State {
    folder: TempDir,
    era: Era,
    handlers: Vec<(String, Handler)>,
    heard: Vec<Heard>,
    children: Vec<Arc<Child>>,
    most_at_once: usize,
    is_stubborn: bool,
}

/// One run of the program.
pub struct Child {
    pub pid: i32,
    era: Era,
    folder: PathBuf,
    stdout: Mutex<Option<File>>,
    stderr: File,
    is_gone: AtomicBool,
}

/// One message that reached a child.
#[derive(Clone)]
pub struct Heard {
    pub child: Arc<Child>,
    pub json: Value,
}

impl Program {
    /// Has `get_item` and `add_item`. Every call succeeds, with its arguments as `structuredContent`.
    pub fn new(era: Era) -> Program {
        let folder = TempDir::new().unwrap();
        let path = folder.path().to_owned();
        fs::write(path.join("child.sh"), include_str!("child.sh")).unwrap();
        let (handlers, heard, children) = Default::default();
        let state = State { folder, era, handlers, heard, children, most_at_once: 0, is_stubborn: false };
        let program = Program(Arc::new(state.into()));
        let (weak, mut known) = (Arc::downgrade(&program.0), HashSet::new());
        thread::spawn(move || {
            while let Some(program) = weak.upgrade().map(Program) {
                let folders = fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path());
                for folder in folders.filter(|folder| folder.join("ready").exists() && known.insert(folder.clone())) {
                    let program = program.clone();
                    thread::spawn(move || program.drive(folder));
                }
                thread::sleep(Duration::from_millis(10));
            }
        });
        program
    }

    /// Its table for `postern.toml`, as the upstream `local`. More keys may follow.
    pub fn table(&self) -> String {
        let folder = self.0.lock().folder.path().display().to_string();
        format!("[upstreams.local]\ncommand = ['/bin/sh', '{folder}/child.sh', '{folder}']\n")
    }

    /// The usual cast, once this program's tools are known too. `keys` are added to its table.
    pub async fn team(&self, keys: &str) -> Team {
        let team = Team::with(&(self.table() + keys), "").await;
        becomes(&team.ann, "local", "up").await;
        team
    }

    /// Answers a method, or calls of one tool, in another way. The latest handler wins.
    pub fn on(&self, name: &str, handler: impl Fn(&Heard) + Send + Sync + 'static) {
        self.0.lock().handlers.push((name.into(), Arc::new(handler)));
    }

    pub fn behave(&self) {
        self.0.lock().handlers.clear();
    }

    /// Its children stay when their input closes. They never heed SIGTERM.
    pub fn be_stubborn(&self) {
        self.0.lock().is_stubborn = true;
    }

    /// The messages of one method, or the calls of one tool.
    pub fn heard(&self, name: &str) -> Vec<Heard> {
        self.0.lock().heard.iter().filter(|heard| heard.is(name)).cloned().collect()
    }

    /// Waits for the `count`th of them.
    pub async fn hears(&self, name: &str, count: usize) -> Heard {
        eventually(&format!("{count} of {name} in a child"), async || self.heard(name).len() >= count).await;
        self.heard(name).swap_remove(count - 1)
    }

    pub fn children(&self) -> Vec<Arc<Child>> {
        self.0.lock().children.clone()
    }

    pub fn most_at_once(&self) -> usize {
        self.0.lock().most_at_once
    }

    pub async fn all_gone(&self) {
        eventually("no child or grandchild is left", async || self.children().iter().all(|child| child.is_gone()))
            .await;
    }

    pub fn all_reaped(&self) -> bool {
        self.children().iter().all(|child| child.is_reaped())
    }

    fn drive(self, folder: PathBuf) -> io::Result<()> {
        let writer = |name| File::options().write(true).open(folder.join(name));
        let (mut alive, input) = (File::open(folder.join("alive"))?, File::open(folder.join("in"))?);
        let (stderr, stdout) = (writer("err")?, Some(writer("out")?).into());
        let pid = folder.file_name().unwrap().to_str().unwrap().parse().unwrap();
        let child = Arc::new(Child { pid, era: self.0.lock().era, folder, stdout, stderr, is_gone: false.into() });
        {
            let mut state = self.0.lock();
            state.children.push(child.clone());
            let running = state.children.iter().filter(|child| !child.is_reaped()).count();
            state.most_at_once = state.most_at_once.max(running);
        }
        for line in BufReader::new(input).lines().map_while(Result::ok) {
            if child.stdout.lock().is_some() {
                self.answer(&Heard { child: child.clone(), json: serde_json::from_str(&line)? });
            }
        }
        if !self.0.lock().is_stubborn {
            child.quit();
        }
        io::copy(&mut alive, &mut io::sink())?;
        child.is_gone.store(true, Ordering::SeqCst);
        Ok(())
    }

    fn answer(&self, heard: &Heard) {
        let handler = {
            let mut state = self.0.lock();
            state.heard.push(heard.clone());
            state.handlers.iter().rfind(|(name, _)| heard.is(name)).map(|(_, handler)| handler.clone())
        };
        match handler {
            Some(handler) => handler(heard),
            None => heard.answer_as_usual(),
        }
    }
}

impl Child {
    /// Writes to its stdout, if it still has one.
    pub fn print(&self, bytes: impl AsRef<[u8]>) {
        let _ = self.stdout.lock().as_mut().map(|stdout| stdout.write_all(bytes.as_ref()));
    }

    pub fn say(&self, line: impl Display) {
        self.print(format!("{line}\n"));
    }

    pub fn complain(&self, bytes: impl AsRef<[u8]>) {
        (&self.stderr).write_all(bytes.as_ref()).unwrap();
    }

    /// The child exits, and leaves its own children running.
    pub fn quit(&self) {
        self.stdout.lock().take();
    }

    /// What a shell command prints when the child runs it. `None` if it fails.
    pub async fn run(&self, command: &str) -> Option<String> {
        tokio::fs::write(self.folder.join("run"), format!("({command}) </dev/null; echo \" $?\"")).await.unwrap();
        let output = String::from_utf8_lossy(&tokio::fs::read(self.folder.join("ran")).await.unwrap()).into_owned();
        output.strip_suffix(" 0\n").map(|printed| printed.trim_end().into())
    }

    /// `env` or `cwd`, as it found them.
    pub fn noted(&self, what: &str) -> String {
        fs::read_to_string(self.folder.join(what)).unwrap().trim_end().to_owned()
    }

    /// It has ended, and so has all that it started.
    pub fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::SeqCst)
    }

    /// Not even a zombie is left.
    pub fn is_reaped(&self) -> bool {
        kill(Pid::from_raw(self.pid), None).is_err()
    }
}

impl Heard {
    /// The empty name stands for every message, and `answer` for responses.
    fn is(&self, name: &str) -> bool {
        name.is_empty()
            || self.json["method"].as_str().unwrap_or("answer") == name
            || self.json["params"]["name"] == name
    }

    pub fn arguments(&self) -> &Value {
        &self.json["params"]["arguments"]
    }

    pub fn reply(&self, result: impl Display) {
        self.child.say(format_args!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.json["id"]));
    }

    pub fn answer_as_usual(&self) {
        let (era, capabilities) = (self.child.era, json!({ "tools": {} }));
        match (self.json["method"].as_str(), era) {
            (Some("server/discover"), Era::Modern) => {
                self.reply(json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities }))
            }
            (Some("initialize"), Era::Legacy) => {
                self.reply(json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }))
            }
            (Some("tools/list"), _) => {
                self.reply(json!({ "tools": [tool("get_item", "read"), tool("add_item", "write")] }))
            }
            (Some("tools/call"), _) => self.succeed(),
            (Some(_), _) if self.json.get("id").is_some() => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                self.child.say(json!({ "jsonrpc": "2.0", "id": self.json["id"], "error": error }));
            }
            _ => {}
        }
    }

    pub fn succeed(&self) {
        self.reply(json!({ "content": [], "structuredContent": self.arguments() }));
    }
}

/// Waits until `postern_status` shows the upstream in `state`, and gives its entry.
pub async fn becomes(editor: &Editor, upstream: &str, state: &str) -> Value {
    let mut entry = Value::Null;
    eventually(&format!("{upstream} is {state}"), async || {
        // Slow enough to stay within the rate at which one may ask.
        tokio::time::sleep(Duration::from_millis(50)).await;
        let status = editor.own_status().await;
        entry = status["upstreams"].as_array().unwrap().iter().find(|one| one["name"] == upstream).unwrap().clone();
        entry["state"] == state
    })
    .await;
    entry
}

/// Repeats a call until it succeeds, slowly enough to stay within the quota.
pub async fn recovers(editor: &Editor, tool: &str) {
    eventually(&format!("{tool} works"), async || {
        tokio::time::sleep(Duration::from_millis(250)).await;
        editor.call(tool, "{}").await.outcome() == "ok"
    })
    .await;
}
