//! `postern token`.

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;

use super::{Parts, output};
use crate::clock::{self, Time};
use crate::identity::{grants, users};
use crate::policy::Class;

#[derive(Subcommand)]
pub enum Command {
    /// Print a new token that acts as this person
    Create {
        email: String,
        /// The most that the token may do; the person's role still applies
        #[arg(long, default_value = "destructive")]
        scope: Class,
        /// What to call it in lists and in the audit
        #[arg(long, default_value = "script")]
        name: String,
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

#[derive(Serialize)]
struct Row {
    id: String,
    user: String,
    name: String,
    scope: Class,
    created: Time,
    expires: Time,
}

impl Command {
    pub async fn run(self, Parts { admin, db, .. }: &Parts) -> Result<()> {
        let now = clock::now();
        match self {
            Command::Create { email, scope, name } => {
                output::line(admin.create_token(&email, &name, scope, now).await?.expose())?
            }
            Command::Revoke { id } => {
                let grant = admin.revoke_token(&id.as_str().into(), now).await?;
                output::note(&format!("Revoked {} of {}.", grant.id, grant.email));
            }
            Command::List { email, json } => {
                let only = email.as_deref().map(users::normalize);
                let tokens = grants::of_scripts(db, now)
                    .await?
                    .into_iter()
                    .filter(|grant| only.as_ref().is_none_or(|only| *only == grant.email));
                let rows: Vec<Row> = tokens
                    .map(|grant| Row {
                        id: grant.id,
                        user: grant.email,
                        name: grant.name,
                        scope: grant.scope,
                        created: grant.created_at,
                        expires: grant.expires_at,
                    })
                    .collect();
                let cells = |row: &Row| {
                    [row.id.clone(), row.user.clone(), row.name.clone(), row.scope.to_string(), row.expires.to_string()]
                };
                output::list(&rows, json, ["ID", "USER", "NAME", "SCOPE", "EXPIRES"], cells)?;
            }
        }
        Ok(())
    }
}
