//! Puts `${VAR}` in place of each secret, and of each variable of an editor's own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use heck::ToShoutySnakeCase;
use regex::{Captures, Regex};
use url::Url;

use crate::crypto;
use crate::util::text::pattern;

/// `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${input:name}`, and Gemini CLI's `$NAME`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{(?:env:|input:)?([^}]*?)(?::-[^}]*)?\}|\$([A-Z][A-Z0-9_]+)\b"));
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)key|token|secret|pass|pwd|credential|auth|cookie|session|signature|private|dsn|webhook|(^|[^a-z])(pat|pin|sig)($|[^a-z])",
    )
});
/// Sixteen or more letters and digits in one run, as keys have and names seldom do.
static LONG_RUN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+=]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}"));
/// Connection strings of ODBC and of Go's MySQL driver, and a header's value.
static WITH_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:pwd|password) ?=[^;]|^\w+:\S+@\w*\(|^(?:bearer|basic) \S"));
static PLAIN_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[0-9.]{0,6}|[a-zA-Z_,-]{0,15}|[a-z]+(?:-[a-z]+)+-[0-9])$"));

/// By name, what each must be set to.
pub struct Variables {
    named: BTreeMap<String, Origin>,
    /// Those that the settings already use, for another server's secrets.
    taken: BTreeSet<String>,
}

struct Origin {
    /// Where the file has the value.
    place: String,
    secret: Option<String>,
}

pub fn has_variable(text: &str) -> bool {
    VARIABLE.is_match(text)
}

impl Variables {
    pub fn beside(settings: &str) -> Variables {
        let taken = VARIABLE.captures_iter(settings).filter_map(|found| Some(found.get(1)?.as_str().into()));
        Variables { named: BTreeMap::new(), taken: taken.collect() }
    }

    /// Each name, and where its value is.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.named.iter().map(|(name, origin)| (name.as_str(), origin.place.as_str()))
    }

    /// A variable's value is taken for a secret unless it is plainly none.
    pub fn env(&mut self, server: &str, name: &str, value: &str) -> String {
        let is_path = value.starts_with(['/', '~', '.']) || value.starts_with("${") || value.contains("://");
        let is_flag = ["", "true", "false"].contains(&value);
        let is_plain = is_flag || !SECRET_NAME.is_match(name) && (is_path || PLAIN_VALUE.is_match(value));
        self.value(server, name, &format!("`{name}` in the `env` of {server}"), value, !is_plain)
    }

    pub fn header(&mut self, server: &str, name: &str, value: &str) -> String {
        let (scheme, rest) =
            value.split_once(' ').filter(|(scheme, _)| PLAIN_VALUE.is_match(scheme)).unwrap_or(("", value));
        let is_plain = !SECRET_NAME.is_match(name) && PLAIN_VALUE.is_match(rest);
        let after = if scheme.is_empty() { String::new() } else { format!(", after `{scheme}`") };
        let place = format!("the header {name} of {server}{after}");
        format!("{scheme} {}", self.value(server, &format!("{server}_{name}"), &place, rest, !is_plain))
            .trim_start()
            .into()
    }

    pub fn command(&mut self, server: &str, words: &[String]) -> Vec<String> {
        let shown = words.iter().enumerate().map(|(index, word)| {
            let place = format!("argument {index} of {server}");
            let flag = index
                .checked_sub(1)
                .map(|before| &words[before])
                .filter(|own| own.starts_with('-') && !own.contains('='));
            let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            match (word.split_once('='), flag.filter(|_| !word.starts_with('-'))) {
                (_, Some(flag))
                    if SECRET_NAME.is_match(flag)
                        || ["--header", "-p"].contains(&flag.as_str()) && word.parse::<u16>().is_err() =>
                {
                    self.value(server, &format!("{server}_{flag}"), &place, word, true)
                }
                (Some((name, value)), _) if is_name(name) && name.len() < 48 && !value.trim_matches('=').is_empty() => {
                    let (variable, place) = (format!("{server}_{name}"), format!("`{name}` in {place}"));
                    format!("{name}={}", self.value(server, &variable, &place, value, SECRET_NAME.is_match(name)))
                }
                _ => self.value(server, &format!("{server}_arg_{index}"), &place, word, false),
            }
        });
        shown.collect()
    }

    /// The text for the settings. `name` is what to call a variable for it, should it need one.
    pub fn value(&mut self, server: &str, name: &str, place: &str, text: &str, is_secret: bool) -> String {
        let literal = VARIABLE.replace_all(text, "");
        let is_only_variables = !literal.contains(char::is_alphanumeric) && has_variable(text);
        if is_only_variables || !(is_secret || looks_secret(&literal) || literal.contains("${")) {
            return VARIABLE.replace_all(text, |found: &Captures<'_>| self.editors_own(server, found)).into();
        }
        let candidates = [name.to_owned(), format!("{server}_{name}")]
            .into_iter()
            .chain((2..).map(|n| format!("{server}_{name}_{n}")));
        let is_free = |name: &String| {
            !self.taken.contains(name)
                && self.named.get(name).is_none_or(|origin| origin.secret.as_deref() == Some(text))
        };
        let name = candidates.map(|name| variable_name(&name)).find(is_free).unwrap_or_default();
        self.named.entry(name.clone()).or_insert(Origin { place: place.into(), secret: Some(text.into()) });
        format!("${{{name}}}")
    }

    fn editors_own(&mut self, server: &str, found: &Captures<'_>) -> String {
        let name = match found.get(1).or(found.get(2)).map_or("", |name| name.as_str()) {
            "/" | "pathSeparator" => return "/".into(),
            "userHome" | "HOME" => return "${HOME}".into(),
            name => variable_name(name),
        };
        let default = if found[0].contains(":-") { ", where the file also has a default" } else { "" };
        let place = format!("what the editor filled in for {server}{default}");
        self.named.entry(name.clone()).or_insert(Origin { place, secret: None });
        format!("${{{name}}}")
    }
}

fn variable_name(name: &str) -> String {
    let is_as_given =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let name = if is_as_given { name.into() } else { name.to_shouty_snake_case().replace(|c: char| !c.is_ascii(), "") };
    // Postern would take its own prefix for a setting, or hand over its master key.
    if name.starts_with(char::is_alphabetic) && !name.starts_with("POSTERN_") { name } else { format!("MCP_{name}") }
}

fn looks_secret(text: &str) -> bool {
    let has_key_in_url = Url::parse(text).is_ok_and(|url| {
        url.password().is_some()
            || url.query_pairs().any(|(name, value)| SECRET_NAME.is_match(&name) && !value.is_empty())
    });
    let is_mixed = |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    has_key_in_url
        || WITH_PASSWORD.is_match(text)
        || crypto::masked(text).1 > 0
        || LONG_RUN.find_iter(text).any(|run| is_mixed(run.as_str()))
}
