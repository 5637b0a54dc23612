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
        package_in(&self.name, &self.args)
    }
}

fn package_in<'a>(name: &str, args: &'a [String]) -> Option<&'a str> {
    Path::new(name).file_name()?.to_str().filter(|name| LAUNCHER.is_match(name))?;
    let before = std::iter::once("").chain(args.iter().map(String::as_str));
    let is_value = |before: &str| before.starts_with('-') && !before.contains('=') && !BEFORE_PACKAGE.contains(&before);
    let (_, first) = before
        .zip(args)
        .find(|(before, arg)| !arg.starts_with('-') && !SUBCOMMANDS.contains(&arg.as_str()) && !is_value(before))?;
    // After a script that is given inline, or a flag that is not known here, it may be the server's own argument.
    let is_docker = name.ends_with("docker") || name.ends_with("podman");
    let skips_value = args.iter().take_while(|arg| *arg != first).any(|arg| is_value(arg));
    Some(first.as_str()).filter(|first| NAME.is_match(first) && (is_docker && first.contains('/') || !skips_value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_package_is_named_and_no_other_argument_is() {
        for (command, package) in [
            ("npx -y @acme/server@1.2 /srv", Some("@acme/server@1.2")),
            ("/usr/bin/uvx mcp-server-git --repository /srv", Some("mcp-server-git")),
            ("python3.12 -m acme.server", Some("acme.server")),
            ("docker run -i --rm -e TOKEN ghcr.io/acme/server:1", Some("ghcr.io/acme/server:1")),
            ("node -e code s3cret", None),
            ("npx --token s3cret server", None),
            ("acme-server s3cret", None),
        ] {
            let words = Vec::from_iter(command.split(' ').map(String::from));
            assert_eq!(package_in(&words[0], &words[1..]), package, "{command}");
        }
    }
}
