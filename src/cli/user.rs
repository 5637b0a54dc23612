//! `postern user`.

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use secrecy::SecretString;

use super::{Parts, output};
use crate::clock;
use crate::identity::users;

#[derive(Subcommand)]
pub enum Command {
    /// Add a person; without a password, print an invitation link
    Add {
        email: String,
        /// viewer, editor, admin or a role from the policy; may be repeated
        #[arg(long = "role", value_name = "ROLE", required = true)]
        roles: Vec<String>,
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
    /// Stop a person's sign-ins, editors and tokens
    Disable { email: String },
    /// Undo `disable`
    Enable { email: String },
    /// Replace a password, or print a link to set one; signs out the person's browsers and editors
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
    pub async fn run(self, Parts { admin, db, .. }: &Parts) -> Result<()> {
        let now = clock::now();
        let (done, link) = match self {
            Command::Add { email, roles, password } => {
                (format!("Added {email}."), admin.add_user(&email, &roles, password.read()?, now).await?)
            }
            Command::Reset { email, password } => {
                (format!("Reset {email}."), admin.reset_user(&email, password.read()?, now).await?)
            }
            Command::Roles { email, roles } => {
                admin.set_roles(&email, &roles, now).await?;
                (format!("{email} now has: {}.", roles.join(", ")), None)
            }
            Command::Disable { email } => {
                admin.set_disabled(&email, true, now).await?;
                (format!("Disabled {email}."), None)
            }
            Command::Enable { email } => {
                admin.set_disabled(&email, false, now).await?;
                (format!("Enabled {email}."), None)
            }
            Command::List { json } => {
                let cells = |user: &users::Listed| [user.email.clone(), user.roles.join(", "), user.state.into()];
                return Ok(output::list(&users::list(db).await?, json, ["EMAIL", "ROLES", "STATE"], cells)?);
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
