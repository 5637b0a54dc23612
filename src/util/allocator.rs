//! Makes glibc's allocator give large blocks back to the system.
//!
//! By default, once it has freed a large block, it keeps such blocks for reuse in every thread's arena. Memory then
//! grows with the number of cores, and stays after the load has gone.

use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::{env, fs};

use anyhow::Result;
use nix::sys::prctl;
use nix::unistd::execve;

/// In bytes: from what size a block is mapped alone, and how much free room an arena keeps.
const THRESHOLDS: [(&str, usize); 2] = [("MALLOC_MMAP_THRESHOLD_", 4 << 20), ("MALLOC_TRIM_THRESHOLD_", 4 << 20)];
/// Carries the process's name across. It also prevents a loop where glibc removes the thresholds, as it may for a
/// binary with file capabilities.
const PROCESS_NAME: &str = "MALLOC_TUNED_PROCESS_NAME";

/// Replaces this process with itself, once, so call it before any other work. glibc reads its variables only as a
/// program starts, and `mallopt` is unsafe. Thresholds that the operator has set stay.
pub fn tune() -> Result<()> {
    if let Some(name) = env::var_os(PROCESS_NAME) {
        return Ok(prctl::set_name(&CString::new(name.into_vec())?)?);
    }
    let unset = THRESHOLDS.into_iter().filter(|(variable, _)| env::var_os(variable).is_none());
    let mut added = Vec::from_iter(unset.map(|(variable, bytes)| (variable.into(), bytes.to_string().into())));
    if added.is_empty() {
        return Ok(());
    }
    added.push((PROCESS_NAME.into(), OsString::from_vec(prctl::get_name()?.into_bytes())));
    let variables = env::vars_os().chain(added).map(|(name, value)| [name.into_vec(), value.into_vec()].join(&b'='));
    let variables: Vec<CString> = variables.map(CString::new).collect::<Result<_, _>>()?;

    // Unlike `env::args`, this has the dynamic loader's arguments, if that is what was started.
    let line = fs::read("/proc/self/cmdline")?;
    let arguments = line.split_inclusive(|byte| *byte == 0).map(CStr::from_bytes_with_nul);
    let arguments: Vec<&CStr> = arguments.collect::<Result<_, _>>()?;
    // `Command::exec` would leave SIGPIPE fatal if it failed.
    match execve(c"/proc/self/exe", &arguments, &variables)? {}
}
