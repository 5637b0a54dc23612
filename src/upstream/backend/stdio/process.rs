//! A child process, and how its whole group is stopped.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

use crate::crypto::Token;
use crate::upstream::sandbox::{Owner, Sandbox};

/// How long a child gets to leave after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

pub struct Process {
    pub child: Child,
    group: Pid,
    /// A shell in the child's group that kills the group when this pipe closes, as it does even
    /// when Postern is killed. It also keeps the group's id from being reused.
    watchdog: Option<(Child, Option<ChildStdin>)>,
    temporary: TempDir,
}

impl Process {
    /// This blocks while it prepares the child's folders.
    pub fn start(sandbox: &Sandbox, owner: Owner<'_>, key: Option<&Token>) -> io::Result<Process> {
        let (mut command, temporary) = sandbox.prepare(owner)?;
        command.envs(sandbox.key_variable.as_ref().zip(key.map(Token::expose)));
        let child = command.stderr(Stdio::piped()).spawn()?;
        let group = child.id().and_then(|id| i32::try_from(id).ok()).ok_or_else(|| io::Error::other("it has no id"))?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", "trap '' TERM HUP INT; read -r _; kill -KILL 0"]).env_clear().process_group(group);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        // An image without a shell goes without this second line of defence.
        let watchdog = watchdog.ok().map(|mut shell| {
            let pipe = shell.stdin.take();
            (shell, pipe)
        });
        Ok(Process { child, group: Pid::from_raw(group), watchdog, temporary })
    }

    /// The child's input has been closed. Returns how it ended, once all is reaped.
    pub async fn stop(mut self) -> String {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            let _ = killpg(self.group, Signal::SIGTERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        // Whatever the child started goes too, even if the child itself has left.
        let _ = killpg(self.group, Signal::SIGKILL);
        let _ = self.child.start_kill();
        if let Some((mut shell, pipe)) = self.watchdog {
            drop(pipe);
            let _ = shell.wait().await;
        }
        let ending = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        let _ = tokio::task::spawn_blocking(|| self.temporary.close()).await;
        ending
    }
}
