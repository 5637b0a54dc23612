//! Postern as a child of itself, for work that may have to be killed.

use std::io;
use std::process::Stdio;

use tokio::process::Command;

/// With pipes in and out, and none of our environment. Dropping the child kills it.
pub fn own_program(hidden_command: &str) -> io::Result<Command> {
    // This is the running program even after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("postern").arg(hidden_command).env_clear().process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    Ok(command)
}
