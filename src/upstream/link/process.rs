//! A child process: what it is given, and how its whole group is stopped.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, User};
use secrecy::ExposeSecret;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

use crate::config::Program;

/// How long a child gets to leave after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

pub struct Process {
    pub child: Child,
    group: Pid,
    /// A shell in the child's group that kills the group when this pipe closes, as it does even
    /// when Postern is killed. It also keeps the group's id from being reused.
    watchdog: Option<(Child, Option<ChildStdin>)>,
}

impl Process {
    pub fn start(program: &Program) -> io::Result<Process> {
        let mut command = Command::new(&program.name);
        command.args(&program.args).env_clear().process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        if let Some(name) = &program.user {
            let user = User::from_name(name)?.ok_or_else(|| io::Error::other(format!("there is no user {name:?}")))?;
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).env("HOME", user.dir);
        }
        command.envs(program.env.iter().map(|(name, value)| (name, value.expose_secret())));
        if let Some(folder) = &program.cwd {
            // Starting would fail as if the program were missing.
            if !folder.is_dir() {
                return Err(io::Error::other("its `cwd` is not a folder"));
            }
            command.current_dir(folder);
        }
        let child = command.spawn().map_err(|error| match program.user {
            Some(_) if error.raw_os_error() == Some(nix::libc::EPERM) => {
                io::Error::other("Postern may not switch to its `user`; that takes root")
            }
            _ => error,
        })?;
        let group = child.id().and_then(|id| i32::try_from(id).ok()).ok_or_else(|| io::Error::other("it has no id"))?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", "trap '' TERM HUP INT; read -r _; kill -KILL 0"]).env_clear().process_group(group);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        // An image without a shell goes without this second line of defence.
        let watchdog = watchdog.ok().map(|mut shell| {
            let pipe = shell.stdin.take();
            (shell, pipe)
        });
        Ok(Process { child, group: Pid::from_raw(group), watchdog })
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
        self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}
