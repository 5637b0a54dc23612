//! What a launcher such as `npx` runs. Any other argument may be a secret.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::Program;
use crate::util::text::pattern;

static LAUNCHER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(npx|pnpx|pnpm|yarn|bunx?|node|deno|uvx?|pipx|python[\d.]*|docker|podman)$"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[@/.\w][\w@/.=^~\[\]-]*(:[\w.-]+)?$"));
const SUBCOMMANDS: [&str; 5] = ["run", "dlx", "exec", "tool", "x"];
/// What follows one of these is no value of its own, or is the package.
const BEFORE_PACKAGE: [&str; 12] =
    ["-y", "--yes", "-q", "--quiet", "-i", "-t", "-u", "--rm", "--init", "-m", "--from", "--package"];

impl Program {
    /// The package, script or image.
    pub fn package(&self) -> Option<&str> {
        Path::new(&self.name).file_name()?.to_str().filter(|name| LAUNCHER.is_match(name))?;
        let before = std::iter::once("").chain(self.args.iter().map(String::as_str));
        let is_value =
            |before: &str| before.starts_with('-') && !before.contains('=') && !BEFORE_PACKAGE.contains(&before);
        let (_, first) = before
            .zip(&self.args)
            .find(|(before, arg)| !arg.starts_with('-') && !SUBCOMMANDS.contains(&arg.as_str()) && !is_value(before))?;
        // After a script that is given inline, or a flag that is not known here, it may be the server's own argument.
        let is_docker = self.name.ends_with("docker") || self.name.ends_with("podman");
        let skips_value = self.args.iter().take_while(|arg| *arg != first).any(|arg| is_value(arg));
        Some(first.as_str()).filter(|first| NAME.is_match(first) && (is_docker && first.contains('/') || !skips_value))
    }
}
