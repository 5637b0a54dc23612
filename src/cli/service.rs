//! `postern service`.

use std::io;

use anyhow::{Context, Result};
use clap::Subcommand;

use super::user::Given;
use crate::admin::{By, Service, ServiceCredentials};
use crate::app::App;
use crate::crypto::Token;
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Add a service, and print its client ID and secret
    Add {
        name: String,
        #[command(flatten)]
        given: Given,
        #[arg(long)]
        json: bool,
    },
    /// List services
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print a new secret; the old one and all the service's tokens end at once
    Rotate {
        name: String,
        #[arg(long)]
        json: bool,
    },
    /// Read a service's API key for an upstream from stdin, test it and store it
    Key {
        name: String,
        upstream: String,
        /// Forget the key instead
        #[arg(long)]
        remove: bool,
    },
    /// Delete a service and end all its access; the audit stays
    Remove { name: String },
}

impl Command {
    pub async fn run(self, App { admin, .. }: &App) -> Result<()> {
        let (by, services) = (&By::command_line(clock::now()), &admin.services);
        match self {
            Command::Add { name, given, json } => show(&services.add(by, &name, &given.into()).await?, json)?,
            Command::Rotate { name, json } => show(&services.rotate(by, &name, None).await?, json)?,
            Command::List { json } => {
                let rows = Vec::from_iter(services.list().await?.into_iter().map(Service::from));
                output::list(&rows, json, ["NAME", "CLIENT ID", "ROLES", "GROUPS", "STATE", "UNTIL"], |row| {
                    let (roles, groups, until) =
                        (row.roles.join(", "), row.groups.join(", "), row.until.map(|end| end.short()));
                    [
                        row.name.clone(),
                        row.client_id.clone(),
                        roles,
                        groups,
                        row.state.as_str().into(),
                        until.unwrap_or_default(),
                    ]
                })?
            }
            Command::Key { name, upstream, remove } => {
                let read = || io::read_to_string(io::stdin()).map(|key| Token::from(key.as_str()));
                let key = (!remove).then(read).transpose().context("cannot read the key")?;
                services.set_key(by, &name, &upstream, key.as_ref()).await?;
                output::note(&format!(
                    "{} the key of {name} for {upstream}.",
                    if remove { "Removed" } else { "Stored" }
                ));
            }
            Command::Remove { name } => {
                admin.people.remove_user(by, &services.service(&name).await?.email, None).await?;
                output::note(&format!("Removed {name}."));
            }
        }
        Ok(())
    }
}

fn show(credentials: &ServiceCredentials, json: bool) -> io::Result<()> {
    if json {
        return output::line(&serde_json::to_string_pretty(credentials)?);
    }
    output::note("For the client_credentials grant. The secret is not shown again.");
    output::line(&format!("client_id: {}\nclient_secret: {}", credentials.client_id, credentials.client_secret))
}
