//! `postern user`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use secrecy::SecretString;

use crate::admin::{By, Change, Grantee, SOON, Until};
use crate::app::App;
use crate::config::Period;
use crate::identity::ends::Ending;
use crate::identity::users;
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Add a person; without a password, print an invitation link
    Add {
        email: String,
        #[command(flatten)]
        given: Given,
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
        /// When they lose these roles [default: a role that they keep also keeps its end]
        #[arg(long, value_name = "DATE")]
        until: Option<Until>,
    },
    /// Replace a person's groups, other than those from the identity provider
    Groups {
        email: String,
        #[arg(value_name = "GROUP")]
        groups: Vec<String>,
        /// When they leave these groups [default: a group that they stay in keeps its end]
        #[arg(long, value_name = "DATE", requires = "groups")]
        until: Option<Until>,
    },
    /// Set when a person's access ends, or one of their roles or groups
    Until {
        email: String,
        /// A date, which means its start in UTC, a time in RFC 3339, or `never`
        #[arg(value_name = "DATE")]
        until: Until,
        /// Only this role ends; may be repeated
        #[arg(long = "role", value_name = "ROLE")]
        roles: Vec<String>,
        /// Only this group ends; may be repeated
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
    },
    /// List the access, roles, groups and tokens that end soon
    Ending {
        /// How far to look ahead [default: 14d]
        #[arg(long, value_name = "PERIOD")]
        within: Option<Period>,
        #[arg(long)]
        json: bool,
    },
    /// Delete a person, end all their access and revoke their upstream accounts; the audit stays
    Remove { email: String },
    /// Stop a person's sign-ins, editors and tokens
    Disable { email: String },
    /// Undo `disable`
    Enable { email: String },
    /// Replace a password, or print a link to set one; ends the person's sessions, editors, tokens and passkeys
    Reset {
        email: String,
        #[command(flatten)]
        password: Password,
    },
    /// Remove a person's passkeys, so that they can add new ones; ends their sessions and allowances
    ResetPasskeys { email: String },
}

#[derive(Args)]
pub struct Given {
    /// viewer, editor, admin, auditor or a role from the policy; may be repeated
    #[arg(long = "role", value_name = "ROLE", required_unless_present = "groups")]
    roles: Vec<String>,
    /// A group from the policy; may be repeated
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// When all access ends: a date, which means its start in UTC, or a time in RFC 3339
    #[arg(long, value_name = "DATE")]
    until: Option<Until>,
}

impl From<Given> for Grantee {
    fn from(Given { roles, groups, until }: Given) -> Grantee {
        Grantee { roles, groups, until: until.unwrap_or_default() }
    }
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
            Command::Add { email, given, password } => {
                (format!("Added {email}."), admin.people.add_user(by, &email, &given.into(), password.read()?).await?)
            }
            Command::Reset { email, password } => {
                (format!("Reset {email}."), admin.people.reset_user(by, &email, password.read()?, None).await?)
            }
            Command::ResetPasskeys { email } => {
                (format!("Removed the passkeys of {email}: {}.", admin.people.reset_passkeys(by, &email).await?), None)
            }
            Command::Roles { email, roles, until } => {
                let end = until.and_then(|until| until.0).map(|end| format!(", each until {end}")).unwrap_or_default();
                let (done, roles_until) = (format!("{email} now has: {}{end}.", roles.join(", ")), each(&roles, until));
                admin
                    .people
                    .change_user(by, &email, Change { roles: Some(roles), roles_until, ..Change::default() })
                    .await?;
                (done, None)
            }
            Command::Groups { email, groups, until } => {
                let change = Change { groups_until: each(&groups, until), groups: Some(groups), ..Change::default() };
                admin.people.change_user(by, &email, change).await?;
                (format!("Set the groups of {email}."), None)
            }
            Command::Until { email, until, roles, groups } => {
                let change = Change {
                    until: (roles.is_empty() && groups.is_empty()).then_some(until),
                    roles_until: each(&roles, Some(until)),
                    groups_until: each(&groups, Some(until)),
                    ..Change::default()
                };
                admin.people.change_user(by, &email, change).await?;
                (
                    until.0.map_or(format!("Removed the end for {email}."), |end| {
                        format!("It ends for {email} at {end}.")
                    }),
                    None,
                )
            }
            Command::Remove { email } => {
                admin.people.remove_user(by, &email, None).await?;
                (format!("Removed {email}."), None)
            }
            Command::Ending { within, json } => {
                let cells = |row: &Ending| {
                    [row.until.short(), row.user.clone(), row.kind.clone(), row.name.clone().unwrap_or_default()]
                };
                let endings = admin.ends.within(within.map_or(SOON, |period| period.0), by.now).await?;
                return Ok(output::list(&endings, json, ["UNTIL", "USER", "WHAT", "NAME"], cells)?);
            }
            Command::Disable { email } => {
                admin.people.change_user(by, &email, Change { disabled: Some(true), ..Change::default() }).await?;
                (format!("Disabled {email}."), None)
            }
            Command::Enable { email } => {
                let has_ended = admin.people.person(&email).await?.until.is_some_and(|end| end <= by.now);
                admin.people.change_user(by, &email, Change { disabled: Some(false), ..Change::default() }).await?;
                let end = if has_ended { " Their end had passed, and now they have none." } else { "" };
                (format!("Enabled {email}.{end}"), None)
            }
            Command::List { json } => {
                let cells = |user: &users::Person| {
                    [user.email.clone(), user.held_roles(), user.held_groups(), user.state_and_end()]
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

fn each(names: &[String], until: Option<Until>) -> BTreeMap<String, Until> {
    names.iter().filter_map(|name| Some((name.clone(), until?))).collect()
}

impl Password {
    fn read(&self) -> Result<Option<SecretString>> {
        let first_line = || std::io::stdin().lines().next().unwrap_or(Ok(String::new())).map(SecretString::from);
        self.password_stdin.then(first_line).transpose().context("cannot read the password")
    }
}
