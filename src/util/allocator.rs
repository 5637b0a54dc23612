//! Makes glibc's allocator give large blocks back to the system.
//!
//! By default, once it has freed a large block, it keeps such blocks for reuse in every thread's arena. Memory then
//! grows with the number of cores, and stays after the load has gone.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// In bytes: from what size a block is mapped alone, and how much free room an arena keeps.
const THRESHOLDS: [(&str, usize); 2] = [("MALLOC_MMAP_THRESHOLD_", 4 << 20), ("MALLOC_TRIM_THRESHOLD_", 4 << 20)];
/// The thresholds cannot tell that it is done, since glibc removes them for a binary with file capabilities.
const DONE: &str = "MALLOC_TUNED_BY_POSTERN";

/// Replaces this process with itself, once, so call it before any other work. glibc reads its variables only as a
/// program starts, and `mallopt` is unsafe. Thresholds that the operator has set stay.
pub fn tune() {
    if !cfg!(all(target_os = "linux", target_env = "gnu")) || env::var_os(DONE).is_some() {
        return;
    }
    let mut arguments = env::args_os();
    let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) else { return };
    let unset = THRESHOLDS.into_iter().filter(|(variable, _)| env::var_os(variable).is_none());
    let variables = unset.map(|(variable, bytes)| (variable, bytes.to_string()));
    let error = Command::new(program).arg0(name).args(arguments).envs(variables).env(DONE, "1").exec();
    super::output::note(&format!("warning: the allocator keeps its defaults: {error}"));
}
