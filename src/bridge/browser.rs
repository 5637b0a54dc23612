//! Opens a link in the person's browser.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use url::Url;

use crate::util::output;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// A failure is only noted, since the link can be opened by hand.
pub fn open(link: &Url) {
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    // A path may have spaces in it. Anything else is a program and its arguments.
    let words = if Path::new(&chosen).is_file() { vec![chosen.as_str()] } else { chosen.split_whitespace().collect() };
    let (program, arguments) = words.split_first().unwrap_or((&OPENER, &[]));
    let mut command = Command::new(program);
    command.args(arguments.iter().filter(|argument| **argument != "%s")).arg(link.as_str());
    // Our stdin and stdout are the protocol's, and the browser should outlive our process group.
    match command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn() {
        Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
        Err(error) => output::note(&format!("Open the link yourself: {program} did not start: {error}")),
    }
}
