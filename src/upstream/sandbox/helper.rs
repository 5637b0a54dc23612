//! The hidden command that confines itself and becomes a child's program.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use super::{Plan, home};

pub const COMMAND: &str = "confine";
/// Begins the one line on stderr that says why the program was not started.
pub const FAILED: &str = "postern confine: ";

/// Takes the plan, and then the program's arguments. It returns only if it fails.
pub fn serve(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let Err(error) = start(arguments);
    eprintln!("{FAILED}{error:#}");
    ExitCode::from(126)
}

fn start(mut arguments: impl Iterator<Item = OsString>) -> Result<Infallible> {
    let plan: Plan = serde_json::from_slice(arguments.next().unwrap_or_default().as_encoded_bytes())?;
    #[cfg(target_os = "linux")]
    let is_confined = {
        plan.rules.iter().try_for_each(super::linux::confine).context("it cannot be confined")?;
        super::linux::can_confine()
    };
    #[cfg(not(target_os = "linux"))]
    let is_confined = false;
    ensure!(
        is_confined || plan.rules.is_none() || plan.is_another_user,
        "this system cannot confine a child, which takes Landlock and Linux 6.2; set its `user`, or `sandbox = false`"
    );
    // Only now, because an earlier child may have left links in the folder that lead anywhere.
    home::furnish(&plan);
    Err(Command::new(&plan.program).args(arguments).exec()).context("its `command` cannot be started")
}
