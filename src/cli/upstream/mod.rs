//! `postern upstream`.

mod import;

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::admin::{By, UpstreamAuth, UpstreamDraft, UpstreamView};
use crate::app::App;
use crate::upstream::{Health, Tested};
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Store an upstream, and test it
    Add(Box<Add>),
    /// Store the servers of an editor's mcpServers file, and print the settings for those that cannot be stored
    Import { file: PathBuf },
    /// List the upstreams, without asking them; `postern status` asks
    List {
        #[arg(long)]
        json: bool,
    },
    /// Remove a stored upstream, with its accepted classes, approvals and connected accounts
    Remove { name: String },
}

#[derive(Args)]
pub struct Add {
    name: String,
    url: String,
    /// It is a REST API with this document, and URL stands before its paths
    #[arg(long, value_name = "FILE_OR_URL")]
    openapi: Option<String>,
    /// Take only these operations or tags; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "openapi")]
    include: Vec<String>,
    /// Read headers from stdin, one `Name: value` a line
    #[arg(long)]
    headers_stdin: bool,
    /// Each person connects their own account
    #[arg(long)]
    oauth: bool,
    /// For a server that does not register clients
    #[arg(long, value_name = "ID", requires = "oauth")]
    client_id: Option<String>,
    /// Read that client's secret from stdin
    #[arg(long, requires = "client_id", conflicts_with = "headers_stdin")]
    client_secret_stdin: bool,
    /// Add this to the authorization request; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "oauth")]
    parameter: Vec<String>,
    /// Accept this issuer in its authorization server's metadata
    #[arg(long, value_name = "URL", requires = "oauth")]
    issuer: Option<String>,
    /// Its authorization server checks PKCE without saying so
    #[arg(long, requires = "oauth")]
    assume_pkce: bool,
    /// Each person enters their own API key
    #[arg(long, conflicts_with_all = ["oauth", "shared"])]
    key: bool,
    /// The header that carries the key [default: Authorization]
    #[arg(long, value_name = "NAME", requires = "key")]
    key_header: Option<String>,
    /// What stands before the key [default: Bearer, in Authorization only]
    #[arg(long, value_name = "TEXT", requires = "key")]
    key_prefix: Option<String>,
    /// Keep what its calls return in the audit
    #[arg(long)]
    record_results: bool,
    /// For one call [default: 120s]
    #[arg(long, value_name = "PERIOD")]
    timeout: Option<String>,
    /// Withhold new and changed tools until they are accepted
    #[arg(long)]
    pin: bool,
    /// Let people share one session, for a server that keeps no state
    #[arg(long)]
    shared: bool,
}

impl Command {
    pub async fn run(self, app: &App) -> Result<()> {
        match self {
            Command::Add(add) => add.run(app).await,
            Command::Import { file } => import::run(app, &file).await,
            Command::List { json } => {
                let cells = |upstream: &UpstreamView| {
                    let hides = if upstream.shadows_stored { ", over a stored one" } else { "" };
                    let from = format!("{}{hides}", upstream.defined_in.label());
                    [upstream.name.clone(), from, upstream.tools.to_string(), upstream.address()]
                };
                let mut upstreams = app.admin.upstream_views.list_upstreams();
                upstreams.iter_mut().for_each(|upstream| upstream.health = None);
                Ok(output::list(&upstreams, json, ["UPSTREAM", "FROM", "TOOLS", "ADDRESS"], cells)?)
            }
            Command::Remove { name } => {
                app.admin.upstreams.remove_upstream(&By::command_line(clock::now()), &name, None).await?;
                Ok(output::line(&format!("removed {name}"))?)
            }
        }
    }
}

impl Add {
    async fn run(self, app: &App) -> Result<()> {
        let stdin = |is_wanted: bool| is_wanted.then(|| io::read_to_string(io::stdin())).transpose();
        let headers = stdin(self.headers_stdin)?.as_deref().map(UpstreamDraft::parse_headers).transpose();
        let draft = UpstreamDraft {
            name: Some(self.name),
            url: Some(self.url),
            openapi: self.openapi,
            include: Some(self.include),
            may_name_file: true,
            headers: headers.map_err(anyhow::Error::msg)?,
            auth: self.oauth.then_some(UpstreamAuth::OAuth).or(self.key.then_some(UpstreamAuth::Key)),
            key_header: self.key_header,
            key_prefix: self.key_prefix,
            record_results: Some(self.record_results),
            client_id: self.client_id,
            client_secret: stdin(self.client_secret_stdin)?,
            parameters: Some(
                UpstreamDraft::parse_parameters(self.parameter.iter().map(String::as_str))
                    .map_err(anyhow::Error::msg)?,
            ),
            issuer: self.issuer,
            assume_pkce: Some(self.assume_pkce),
            timeout: self.timeout,
            pin: Some(self.pin),
            shared: Some(self.shared),
            ..UpstreamDraft::default()
        };
        let by = By::command_line(clock::now());
        let name = app.admin.upstreams.add_upstream(&by, &draft).await?;
        output::line(&format!("added {name}"))?;
        let Tested { health, tools, hint } = app.admin.upstreams.test_upstream(&by, &name).await?;
        output::note(&match health {
            Health::Down { cause, .. } => format!("warning: {name} is down: {cause}. {}", hint.unwrap_or_default()),
            Health::NeedsConnecting => "Each person can now connect their account on the home page.".into(),
            Health::Up | Health::Connecting => format!("Tools listed: {}.", tools.unwrap_or_default()),
        });
        for skipped in app.admin.upstream_views.upstream(&name)?.skipped {
            output::note(&format!("skipped {skipped}"));
        }
        Ok(())
    }
}
