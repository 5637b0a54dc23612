//! `postern token`.

use anyhow::Result;
use clap::Subcommand;

use crate::admin::{By, ListedGrant, Reach};
use crate::app::App;
use crate::config::Period;
use crate::identity::{grants, users};
use crate::policy::Class;
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Print a new token that acts as this person
    Create {
        email: String,
        /// The most that the token may do; the person's role still applies
        #[arg(long, default_value = "destructive")]
        scope: Class,
        /// For the admin API, in place of tools; the person must be an admin or an auditor
        #[arg(long, conflicts_with = "scope")]
        admin: bool,
        /// What to call it in lists and in the audit
        #[arg(long, default_value = "script")]
        name: String,
        /// How long it lasts, such as 12h or 30d [default: `lifetimes.script_token`]
        #[arg(long, value_name = "PERIOD")]
        expires: Option<Period>,
    },
    /// List live tokens
    List {
        /// Only this person's
        email: Option<String>,
        #[arg(long)]
        json: bool,
    },
    /// End a token
    Revoke {
        /// Its id from `token list`, or the token itself
        id: String,
    },
}

impl Command {
    pub async fn run(self, App { admin, db, .. }: &App) -> Result<()> {
        let by = &By::command_line(clock::now());
        match self {
            Command::Create { email, scope, admin: administers, name, expires } => {
                let reach = if administers { Reach::AdminApi } else { Reach::Tools(scope) };
                output::line(
                    admin.tokens.create_token(by, &email, &name, reach, expires.map(|period| period.0)).await?.expose(),
                )?
            }
            Command::Revoke { id } => {
                let grant = admin.tokens.revoke(by, &id.as_str().into()).await?;
                output::note(&format!("Revoked {} of {}.", grant.id, grant.email));
            }
            Command::List { email, json } => {
                let only = email.as_deref().map(users::normalize);
                let tokens = grants::of_scripts(db, by.now)
                    .await?
                    .into_iter()
                    .filter(|grant| only.as_ref().is_none_or(|only| *only == grant.email));
                let rows: Vec<ListedGrant> = tokens.map(|grant| (&grant).into()).collect();
                let cells = |row: &ListedGrant| {
                    [row.id.clone(), row.user.clone(), row.name.clone(), row.scope.to_string(), row.expires.to_string()]
                };
                output::list(&rows, json, ["ID", "USER", "NAME", "SCOPE", "EXPIRES"], cells)?;
            }
        }
        Ok(())
    }
}
