//! Reads settings: the file with `${VAR}` expanded, then `POSTERN_<KEY>` variables, which win.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Config;
use super::document::{Document, Mistake, Written};

const DEFAULT_FILE: &str = "postern.toml";

// Other `POSTERN_` variables are left alone: Kubernetes, for one, sets its own.
const KEYS: [&str; 14] = [
    "listen",
    "public_url",
    "data_dir",
    "database_url",
    "allowed_origins",
    "trusted_proxies",
    "metrics_listen",
    "log_format",
    "otlp_endpoint",
    "builtin",
    "retry_wait",
    "refresh_grace",
    "local_passwords",
    "client_documents",
];
const TABLES: [&str; 5] = ["audit", "limits", "lifetimes", "network", "oidc"];

type Variables = BTreeMap<String, String>;

impl Config {
    pub fn load(file: Option<&Path>) -> Result<Config, Mistake> {
        let path = file.unwrap_or(Path::new(DEFAULT_FILE));
        let text = match std::fs::read_to_string(path) {
            Err(error) if file.is_none() && error.kind() == std::io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| Mistake(format!("cannot read {}: {error}", path.display())))?,
        };
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let mut config = Config::parse(&path.to_string_lossy(), &text, &variables)?;
        config.file = path.to_owned();
        Ok(config)
    }

    /// A file that has gone is a mistake, or it would take every upstream with it.
    pub fn read_again(&self) -> Result<Config, Mistake> {
        Config::load(Some(&self.file))
    }

    /// The keys, other than `upstreams`, that differ in `other`.
    pub fn differences<'a>(&'a self, other: &'a Config) -> Vec<&'a str> {
        let keys = BTreeSet::from_iter(self.written.keys().chain(other.written.keys()));
        keys.into_iter().filter(|key| self.written.get(*key) != other.written.get(*key)).map(String::as_str).collect()
    }

    fn parse(name: &str, text: &str, variables: &Variables) -> Result<Config, Mistake> {
        let mut document = Document::parse(name, text)?;
        for (variable, value) in variables {
            set_from_variable(&mut document, variable, value);
        }
        let from_file = 0..text.len();
        let expanded =
            (document.table.get_mut().iter_mut()).try_for_each(|(_, value)| expand(value, &from_file, variables));
        expanded.map_err(|(span, message)| document.mistake(span, &message))?;

        let mut config: Config = document.read()?;
        let mut written: toml::Table = document.read()?;
        let tables = written.remove("upstreams");
        for (name, upstream) in &mut config.upstreams {
            upstream.written = Written(tables.as_ref().and_then(|tables| tables.get(&name.0)).cloned());
        }
        config.written = written.into_iter().map(|(key, value)| (key, Written(Some(value)))).collect();
        config.master_key = variables.get("POSTERN_MASTER_KEY").map(|key| key.as_str().into());
        let previous = variables.get("POSTERN_PREVIOUS_MASTER_KEY").filter(|key| !key.is_empty());
        config.previous_master_key = previous.map(|key| key.as_str().into());
        if let Some(url) = &config.database_url {
            let url = secrecy::ExposeSecret::expose_secret(url);
            if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
                let message = "must start with postgres://; leave it out to use SQLite";
                return Err(document.mistake_at(&["database_url".into()], message));
            }
        }
        let no_proxy = variables.get("NO_PROXY").or(variables.get("no_proxy"));
        (config.network.load_egress(no_proxy))
            .map_err(|(key, why)| document.mistake_at(&["network".into(), key.into()], &why))?;
        super::board::check(&config.boards)
            .map_err(|(name, why)| document.mistake_at(&["boards".into(), name.into()], why))?;
        config
            .notes
            .check()
            .map_err(|([table, key], why)| document.mistake_at(&["notes".into(), table.into(), key.into()], why))?;
        match &config.oidc {
            Some(oidc) => oidc.check().map_err(|(key, why)| document.mistake_at(&["oidc".into(), key.into()], &why))?,
            None if config.local_passwords => {}
            None => {
                let message = "nobody could sign in; add an `[oidc]` table first";
                return Err(document.mistake_at(&["local_passwords".into()], message));
            }
        }
        Ok(config)
    }
}

fn expand(
    value: &mut Spanned<DeValue<'_>>,
    from_file: &Range<usize>,
    variables: &Variables,
) -> Result<(), (Range<usize>, String)> {
    let span = value.span();
    match value.get_mut() {
        DeValue::String(text) if from_file.contains(&span.start) => {
            *text = expand_text(text, variables).map_err(|message| (span, message))?.into();
            Ok(())
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand(item, from_file, variables)),
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, item)| expand(item, from_file, variables)),
        _ => Ok(()),
    }
}

fn expand_text(mut text: &str, variables: &Variables) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        let (name, after) = rest.split_once('}').ok_or("`${` has no closing `}`")?;
        let value = variables.get(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
        expanded.extend([before, value]);
        text = after;
    }
    Ok(expanded + text)
}

fn set_from_variable<'a>(document: &mut Document<'a>, variable: &'a str, text: &'a str) {
    let Some(name) = variable.strip_prefix("POSTERN_").map(str::to_lowercase) else {
        return;
    };
    let (table, key) = match name.split_once('_') {
        Some((table, key)) if TABLES.contains(&table) => (Some(table), key),
        _ if KEYS.contains(&name.as_str()) => (None, name.as_str()),
        _ => return,
    };
    let span = document.span_for(variable);
    let place = |value| Spanned::new(span.clone(), value);
    let is_list = table == Some("network") && !["proxy", "ca_file"].contains(&key)
        || ["allowed_origins", "trusted_proxies", "builtin", "allowed_domains", "scopes"].contains(&key)
        || key.contains("_per_");
    let value = match DeValue::parse(text).map(Spanned::into_inner) {
        Ok(DeValue::Array(items)) if is_list => {
            DeValue::Array(items.into_iter().map(|item| place(item.into_inner())).collect())
        }
        _ if is_list => {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            DeValue::Array(items.map(|item| place(DeValue::String(item.into()))).collect())
        }
        Ok(number @ DeValue::Integer(_)) if table == Some("limits") => number,
        Ok(flag @ DeValue::Boolean(_)) if table.is_none() || ["trust_email", "enterprise"].contains(&key) => flag,
        _ => DeValue::String(text.into()),
    };

    let key_of = |key: &str| Spanned::new(span.clone(), key.to_owned().into());
    let mut target = document.table.get_mut();
    if let Some(table) = table {
        match target.entry(key_of(table)).or_insert_with(|| place(DeValue::Table(DeTable::new()))).get_mut() {
            DeValue::Table(table) => target = table,
            // The file has something else under that name, which is reported when it is read.
            _ => return,
        }
    }
    target.insert(key_of(key), place(value));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Config::parse("postern.toml", text, &variables).map_err(|mistake| mistake.0)
    }

    #[test]
    fn variables_win_over_the_file_and_are_not_expanded() {
        let text = "listen = \"${UNSET}\"\n[limits]\njson_depth = 5\ncalls_in_flight = 7";
        let variables = [
            ("POSTERN_LISTEN", "0.0.0.0:9"),
            ("POSTERN_DATA_DIR", "${HOME}"),
            ("POSTERN_LIMITS_JSON_DEPTH", "9"),
            ("POSTERN_ALLOWED_ORIGINS", "https://A.example:443/, http://b.example"),
            ("POSTERN_PORT", "tcp://left.alone"),
        ];
        let config = parse(text, &variables).unwrap();
        assert_eq!(config.public_url(), "http://127.0.0.1:9");
        assert_eq!(config.data_dir, Path::new("${HOME}"));
        assert_eq!((config.limits.json_depth, config.limits.calls_in_flight), (9, 7));
        assert_eq!(config.allowed_origins[0].0, "https://a.example");
    }

    #[test]
    fn a_mistake_names_its_key_and_line() {
        let upstream = "\u{feff}# settings\r\n[upstreams.tracker]\r\nurl = \"https://t.example/mcp\"\r\n";
        for (rest, expected) in [
            ("timeout = \"soon\"", "line 4: upstreams.tracker.timeout: \"soon\" is not a period"),
            ("timeot = \"5s\"", "line 4: upstreams.tracker.timeot: unknown key"),
            ("headers = { A = \"${NOPE}\" }", "line 4: upstreams.tracker.headers.A: the environment variable NOPE"),
            ("[upstreams.Board]\nurl = \"http://b.example\"", "line 4: upstreams.Board: a name is"),
            ("[upstreams.other]", "line 4: upstreams.other: needs either a `url`"),
            ("oops", "line 4"),
        ] {
            let message = parse(&format!("{upstream}{rest}"), &[]).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
        let message = parse("", &[("POSTERN_RETRY_WAIT", "x")]).unwrap_err();
        assert!(message.starts_with("POSTERN_RETRY_WAIT: "), "{message}");
    }

    #[test]
    fn a_mistake_about_the_provider_names_its_key_and_line() {
        let oidc = "[oidc]\nclient_id = \"postern\"\nissuer = \"https://id.example.com\"\n";
        for (text, expected) in [
            (format!("{oidc}recheck = \"13h\""), "line 4: oidc.recheck: must be from"),
            (format!("{oidc}client_secret = \"\""), "line 4: oidc.client_secret: must not be empty"),
            (format!("{oidc}allowed_domains = [\"@example.com\"]"), "line 4: oidc.allowed_domains: "),
            (format!("{oidc}allowed_domains = [\"*.example.com\"]"), "line 4: oidc.allowed_domains: "),
            (format!("{oidc}scopes = [\"email groups\"]"), "line 4: oidc.scopes: give each"),
            (format!("{oidc}parameters = {{ state = \"x\" }}"), "line 4: oidc.parameters: Postern sets `state`"),
            (format!("{oidc}group_claim = \"groups\""), "line 4: oidc.group_claim: unknown key"),
            (oidc.replace("https", "http"), "line 3: oidc.issuer: must be an https"),
            (oidc.replace(".com", ".com/.well-known/openid-configuration"), "line 3: oidc.issuer: must be the issuer"),
            ("\nlocal_passwords = false".into(), "line 2: local_passwords: nobody could sign in"),
        ] {
            let message = parse(&text, &[]).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn the_provider_can_be_set_by_variables_alone() {
        let variables = [
            ("POSTERN_LOCAL_PASSWORDS", "false"),
            ("POSTERN_OIDC_ISSUER", "https://id.example.com"),
            ("POSTERN_OIDC_CLIENT_ID", "1234"),
            ("POSTERN_OIDC_ALLOWED_DOMAINS", "Example.com, example.org"),
        ];
        let Config { local_passwords, oidc, .. } = parse("", &variables).unwrap();
        let oidc = oidc.unwrap();
        assert_eq!((local_passwords, oidc.client_id.as_str(), oidc.name()), (false, "1234", "id.example.com"));
        assert!(oidc.allows("ann@example.com") && !oidc.allows("ann@notexample.com"));
    }

    #[test]
    fn a_mistake_never_quotes_a_secret() {
        for line in ["headers = \"${TOKEN}\"", "headers = { A = \"${TOKEN}\\n.\" }"] {
            let text = format!("[upstreams.a]\nurl = \"http://a.example\"\n{line}");
            let message = parse(&text, &[("TOKEN", "hunter2")]).unwrap_err();
            assert!(message.contains("line 3") && !message.contains("hunter2"), "{message}");
        }
    }
}
