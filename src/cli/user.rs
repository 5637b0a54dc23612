//! `postern user`.

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use secrecy::SecretString;

use crate::admin::{By, Change};
use crate::app::App;
use crate::identity::users;
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Add a person; without a password, print an invitation link
    Add {
        email: String,
        /// viewer, editor, admin or a role from the policy; may be repeated
        #[arg(long = "role", value_name = "ROLE", required_unless_present = "groups")]
        roles: Vec<String>,
        /// A group from the policy; may be repeated
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        #[command(flatten)]
        password: Password,
    },
    /// List people
    List {
        #[arg(long)]
        json: bool,
    },
    /// Replace a person's roles
    Roles {
        email: String,
        #[arg(value_name = "ROLE", required = true)]
        roles: Vec<String>,
    },
    /// Replace a person's groups, other than those from the identity provider
    Groups {
        email: String,
        #[arg(value_name = "GROUP")]
        groups: Vec<String>,
    },
    /// Stop a person's sign-ins, editors and tokens
    Disable { email: String },
    /// Undo `disable`
    Enable { email: String },
    /// Replace a password, or print a link to set one; ends the person's sessions, editors and tokens
    Reset {
        email: String,
        #[command(flatten)]
        password: Password,
    },
}

#[derive(Args)]
pub struct Password {
    /// Read the password from the first line of standard input
    #[arg(long)]
    password_stdin: bool,
}

impl Command {
    pub async fn run(self, App { admin, db, .. }: &App) -> Result<()> {
        let by = &By::command_line(clock::now());
        let (done, link) = match self {
            Command::Add { email, roles, groups, password } => {
                (format!("Added {email}."), admin.people.add_user(by, &email, &roles, &groups, password.read()?).await?)
            }
            Command::Reset { email, password } => {
                (format!("Reset {email}."), admin.people.reset_user(by, &email, password.read()?, None).await?)
            }
            Command::Roles { email, roles } => {
                admin
                    .people
                    .change_user(by, &email, Change { roles: Some(roles.clone()), ..Change::default() })
                    .await?;
                (format!("{email} now has: {}.", roles.join(", ")), None)
            }
            Command::Groups { email, groups } => {
                admin.people.change_user(by, &email, Change { groups: Some(groups), ..Change::default() }).await?;
                (format!("Set the groups of {email}."), None)
            }
            Command::Disable { email } => {
                admin.people.change_user(by, &email, Change { disabled: Some(true), ..Change::default() }).await?;
                (format!("Disabled {email}."), None)
            }
            Command::Enable { email } => {
                admin.people.change_user(by, &email, Change { disabled: Some(false), ..Change::default() }).await?;
                (format!("Enabled {email}."), None)
            }
            Command::List { json } => {
                let cells = |user: &users::Person| {
                    [
                        user.email.clone(),
                        user.roles.join(", "),
                        user.member().groups.join(", "),
                        user.state.as_str().into(),
                    ]
                };
                return Ok(output::list(&users::list(db).await?, json, ["EMAIL", "ROLES", "GROUPS", "STATE"], cells)?);
            }
        };
        output::note(&format!(
            "{done}{}",
            if link.is_some() { " They set their password with this one-time link:" } else { "" }
        ));
        Ok(link.map_or(Ok(()), |link| output::line(&link))?)
    }
}

impl Password {
    fn read(&self) -> Result<Option<SecretString>> {
        let first_line = || std::io::stdin().lines().next().unwrap_or(Ok(String::new())).map(SecretString::from);
        self.password_stdin.then(first_line).transpose().context("cannot read the password")
    }
}
