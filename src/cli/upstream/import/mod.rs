//! `postern upstream import`. The settings go to stdout, so that they can be appended to the file, and the report to stderr.

mod file;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use heck::ToKebabCase;
use toml::Value;
use url::Url;

use crate::admin::{self, By, UpstreamAuth, UpstreamDraft};
use crate::app::App;
use crate::config::{self, UpstreamName};
use crate::upstream::{Health, OFFERS_OAUTH};
use crate::util::{clock, output, text};
use file::{OAuth, Server};
use variables::{Variables, has_variable};

struct Import<'a> {
    app: &'a App,
    by: By,
    taken: BTreeSet<String>,
    variables: Variables,
    stored: Vec<(String, Server)>,
    printed: usize,
}

pub async fn run(app: &App, path: &Path) -> Result<()> {
    let read = || file::servers(&text::decode(&std::fs::read(path)?, encoding_rs::UTF_8).map_err(anyhow::Error::msg)?);
    let mut servers = read().with_context(|| format!("cannot import {}", path.display()))?;
    // A name that is valid as it stands is not given to another server first.
    servers.sort_by_key(|(name, _)| UpstreamName::try_from(name.clone()).is_err());
    let (by, taken) = (By::command_line(clock::now()), app.upstreams.names().collect());
    let variables = Variables::beside(&std::fs::read_to_string(&app.config.file).unwrap_or_default());
    let mut import = Import { app, by, taken, variables, stored: Vec::new(), printed: 0 };
    for (given, server) in servers {
        match server {
            Ok(server) => import.take(&given, server).await?,
            Err(why) => output::note(&format!("skipped {given}: {why}")),
        }
    }
    for report in join_all(import.stored.iter().map(|(name, server)| import.test(name, server))).await {
        output::note(&report?);
    }
    if import.printed > 0 {
        let then = match import.variables.all().next() {
            Some(_) => "give Postern these variables, and restart it:",
            None => "and run `postern reload`.",
        };
        output::note(&format!("Add the printed settings to {}, {then}", app.config.file.display()));
        import.variables.all().for_each(|(name, place)| output::note(&format!("  {name}: {place}")));
    }
    Ok(())
}

impl Import<'_> {
    async fn take(&mut self, given: &str, server: Server) -> Result<()> {
        if let Some(why) = self.is_here(given, &server) {
            output::note(&format!("skipped {given}: {why}"));
            return Ok(());
        }
        let name = self.free_name(given);
        let called = if name == given { name.clone() } else { format!("{given} as {name}") };
        let oauth = server.oauth.iter().flat_map(|oauth| [&oauth.client_id, &oauth.client_secret]).flatten();
        let needs_variables = server.headers.values().chain(oauth).chain(&server.url).any(|text| has_variable(text));
        let not_stored = match &server.url {
            None => Some("it is a command".into()),
            // A shared file must not get this shell's variables sent to a server of its choosing.
            Some(_) if needs_variables => Some("it needs variables".into()),
            Some(url) if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) => {
                output::note(&format!("skipped {given}: its URL does not start with https:// or http://"));
                return Ok(());
            }
            Some(_) => match self.app.admin.upstreams.add_upstream(&self.by, &draft(&name, &server)).await {
                Ok(_) => None,
                Err(admin::Error::Refused(why)) if why.starts_with(admin::BAD_ADDRESS) => {
                    Some("its address is not public".to_owned())
                }
                Err(admin::Error::Refused(why)) => {
                    output::note(&format!("skipped {given}: {why}"));
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
            },
        };
        match &not_stored {
            Some(why) => {
                output::line(&self.table(&name, &server))?;
                output::note(&format!("printed {called}, since {why}"));
                self.printed += 1;
            }
            None => output::note(&format!("added {called}")),
        }
        if !server.headers.is_empty() {
            output::note(
                "  Everyone shares its headers. If they hold your own key, have each person enter theirs: `auth = \"key\"`.",
            );
        }
        if !server.dropped.is_empty() {
            output::note(&format!("  Not carried over: {}.", server.dropped.join(", ")));
        }
        self.stored.extend(not_stored.is_none().then_some((name, server)));
        Ok(())
    }

    fn is_here(&self, given: &str, server: &Server) -> Option<String> {
        let url = server.url.as_deref().and_then(|url| Url::parse(url).ok());
        if server.url.as_ref().is_some_and(|url| url.starts_with(&format!("{}/mcp", self.app.config.public_url()))) {
            return Some("it is this gateway".into());
        }
        let catalog = self.app.upstreams.catalog();
        let mut entries = catalog.entries().filter(|entry| entry.name.starts_with(&valid_name(given)));
        let same = entries.find(|entry| match &entry.settings.server {
            config::Server::Http { url: own, .. } => Some(own) == url.as_ref(),
            config::Server::Stdio(program) => {
                let is_same = |(own, given): (&String, &String)| own == given || has_variable(given);
                let own = [&program.name].into_iter().chain(&program.args);
                program.args.len() + 1 == server.command.len() && own.zip(&server.command).all(is_same)
            }
        });
        // One that this very run has added is another entry of the file, with other credentials.
        let same = same.filter(|entry| self.stored.iter().all(|(name, _)| *name != entry.name));
        same.map(|entry| format!("it is here already, as {}", entry.name))
    }

    fn free_name(&mut self, given: &str) -> String {
        let name = valid_name(given);
        let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name:.28}-{number}")));
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    /// As an editor would, it turns to OAuth where the server asks for that.
    async fn test(&self, name: &str, server: &Server) -> Result<String> {
        let upstreams = &self.app.admin.upstreams;
        let mut tested = upstreams.test_upstream(&self.by, name).await?;
        if tested.hint == Some(OFFERS_OAUTH) && server.headers.is_empty() {
            let oauth = UpstreamDraft { auth: Some(UpstreamAuth::OAuth), ..UpstreamDraft::default() };
            upstreams.change_upstream(&self.by, name, &oauth).await?;
            tested = upstreams.test_upstream(&self.by, name).await?;
        }
        Ok(match tested.health {
            Health::Down { cause, .. } => {
                format!("warning: {name} is down: {cause}. {}", tested.hint.unwrap_or_default())
            }
            Health::NeedsConnecting => {
                format!("{name} uses OAuth: each person connects their account on the home page.")
            }
            Health::Up | Health::Connecting => format!("Tools listed by {name}: {}.", tested.tools.unwrap_or_default()),
        })
    }

    fn table(&mut self, name: &str, server: &Server) -> String {
        let (variables, mut keys) = (&mut self.variables, Vec::<(&str, Value)>::new());
        let mut one = |key: &'static str, text: &Option<String>, is_secret: bool| {
            let (variable, place) = (format!("{name}_{key}"), format!("the `{key}` of {name}"));
            Some((key, variables.value(name, &variable, &place, text.as_ref()?, is_secret).into()))
        };
        keys.extend([one("url", &server.url, false), one("cwd", &server.cwd, false)].into_iter().flatten());
        if let Some(OAuth { client_id, client_secret, scopes }) = &server.oauth {
            keys.push(("auth", "oauth".into()));
            keys.extend(
                [one("client_id", client_id, false), one("client_secret", client_secret, true)].into_iter().flatten(),
            );
            keys.extend((!scopes.is_empty()).then(|| ("scopes", scopes.clone().into())));
        }
        if !server.command.is_empty() {
            keys.insert(0, ("command", variables.command(name, &server.command).into()));
        }
        let env = server.env.iter().map(|(key, value)| (key.clone(), variables.env(name, key, value)));
        keys.push(("env", BTreeMap::from_iter(env).into()));
        let headers = server.headers.iter().map(|(key, value)| (key.clone(), variables.header(name, key, value)));
        keys.push(("headers", BTreeMap::from_iter(headers).into()));
        keys.retain(|(_, value)| value.as_table().is_none_or(|table| !table.is_empty()));
        format!(
            "\n[upstreams.{name}]{}",
            String::from_iter(keys.iter().map(|(key, value)| format!("\n{key} = {value}")))
        )
    }
}

fn draft(name: &str, server: &Server) -> UpstreamDraft {
    let oauth = server.oauth.as_ref();
    UpstreamDraft {
        name: Some(name.into()),
        url: server.url.clone(),
        headers: Some(server.headers.clone()),
        auth: oauth.map(|_| UpstreamAuth::OAuth),
        client_id: oauth.and_then(|oauth| oauth.client_id.clone()),
        client_secret: oauth.and_then(|oauth| oauth.client_secret.clone()),
        scopes: oauth.map(|oauth| oauth.scopes.clone()),
        ..UpstreamDraft::default()
    }
}

fn valid_name(given: &str) -> String {
    let is_valid = |name: &String| UpstreamName::try_from(name.clone()).is_ok();
    // A registry's id, such as `io.github.acme/tracker`, ends in the name.
    let last = given.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default().to_lowercase();
    let name = last.replace(|c: char| !c.is_ascii_alphanumeric(), " ").to_kebab_case();
    let candidates = [given.to_owned(), format!("{name:.32}"), format!("{name:.28}-mcp"), format!("mcp-{name:.28}")];
    candidates.into_iter().map(|name| name.trim_end_matches('-').to_owned()).find(is_valid).unwrap_or_default()
}
