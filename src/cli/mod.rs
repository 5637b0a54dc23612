//! The `postern` command.

mod audit;
mod backup;
mod board;
mod diff;
mod health;
mod keys;
mod notes;
mod oidc;
mod policy;
mod reload;
mod service;
mod status;
mod token;
mod tools;
mod upstream;
mod user;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use crate::app::{self, App, draft};
use crate::config::Config;
use crate::util::output;
use crate::{bridge, telemetry};

/// An MCP gateway: sign-in, roles, quotas, approval and audit in front of your tools.
#[derive(Parser)]
#[command(name = "postern", version)]
struct Cli {
    /// The settings file [default: ./postern.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve,
    #[command(flatten)]
    OnDatabase(OnDatabase),
    /// Succeed if the gateway on this machine is ready for calls
    Health,
    /// The team's identity provider
    #[command(subcommand)]
    Oidc(oidc::Command),
    /// Write a consistent copy of the database, while it is in use or not
    Backup {
        /// A new file, or a folder for one [default: ./postern-backup-TIME.db]
        file: Option<PathBuf>,
    },
    /// Fill an empty database from a backup
    Restore { file: PathBuf },
    /// Class the tools in a saved {"tools": [...]}
    Classify(tools::Classify),
    /// Connect an editor that only speaks stdio to a gateway
    Bridge(bridge::Bridge),
    #[command(name = crate::builtin::board::sql::COMMAND, hide = true)]
    SqlWorker,
    #[command(name = crate::builtin::notes::page::COMMAND, hide = true)]
    PageReader,
    #[command(name = draft::CLEANER, hide = true)]
    DraftCleaner { folder: PathBuf },
}

/// These work whether or not the server runs.
#[derive(Subcommand)]
enum OnDatabase {
    /// Add and manage people
    #[command(subcommand)]
    User(user::Command),
    /// Accounts for bots and other programs
    #[command(subcommand)]
    Service(service::Command),
    /// Tokens for scripts
    #[command(subcommand)]
    Token(token::Command),
    /// Roles, rules and quotas, as a file
    #[command(subcommand)]
    Policy(policy::Command),
    /// Add, import and remove servers
    #[command(subcommand)]
    Upstream(upstream::Command),
    /// The upstreams' tools and their classes
    #[command(subcommand)]
    Tools(tools::Command),
    /// Boards in and out
    #[command(subcommand)]
    Board(board::Command),
    /// The knowledge base
    #[command(subcommand)]
    Notes(notes::Command),
    /// The record of calls and changes
    #[command(subcommand)]
    Audit(audit::Command),
    /// List and rotate the signing keys and the master key
    #[command(subcommand)]
    Keys(keys::Command),
    /// Have the running gateway apply the upstreams of its settings file again
    Reload,
    /// Ask each upstream how it is doing
    Status {
        #[arg(long)]
        json: bool,
    },
}

impl OnDatabase {
    /// Whether it may be the first command in a new folder.
    fn sets_up(&self, config: &Config) -> bool {
        match self {
            OnDatabase::User(user::Command::Add { .. })
            | OnDatabase::Service(service::Command::Add { .. })
            | OnDatabase::Policy(policy::Command::Apply { dry_run: false, .. })
            | OnDatabase::Upstream(upstream::Command::Add { .. } | upstream::Command::Import { .. })
            | OnDatabase::Board(board::Command::Import { .. })
            | OnDatabase::Notes(notes::Command::Add { .. } | notes::Command::Import { .. }) => true,
            // These try out the settings, which show that the folder is the right one.
            OnDatabase::Tools(_) | OnDatabase::Status { .. } => !config.upstreams.is_empty(),
            OnDatabase::Notes(notes::Command::Check) => config.file.exists(),
            _ => false,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(misuse) => {
            output::note(&output::misuse_in_one_line(&misuse));
            return ExitCode::from(2);
        }
    };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if matches!(cli.command, Command::Serve)
        && let Err(error) = crate::util::allocator::tune()
    {
        output::note(&format!("warning: the allocator could not be tuned: {error}"));
    }
    if !matches!(cli.command, Command::Serve) {
        telemetry::start_command_log();
    }
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(execute(cli));
        // A stuck name lookup must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // As under `| head`.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::note(&format!("error: {}", output::one_line(&error)));
            ExitCode::FAILURE
        }
    }
}

async fn serve_and_flush(config: Config) -> anyhow::Result<()> {
    let folder = config.data_dir.clone();
    let outcome = app::serve(config).await;
    if !telemetry::finish_log(&folder) && outcome.is_err() {
        // Nobody reads stderr, and printing the error there would never end.
        std::process::exit(1);
    }
    outcome
}

async fn execute(cli: Cli) -> anyhow::Result<()> {
    let config = || Config::load(cli.config.as_deref());
    let command = match cli.command {
        Command::Serve => return serve_and_flush(config()?).await,
        Command::Health => return health::run(&config()?).await,
        Command::Oidc(oidc::Command::Check) => return oidc::check(&config()?).await,
        Command::Backup { file } => return backup::backup(&config()?, file).await,
        Command::Restore { file } => return backup::restore(config()?, &file).await,
        Command::Classify(classify) => return classify.run(),
        Command::Bridge(bridge) => return bridge.run().await,
        Command::SqlWorker => return Ok(crate::builtin::board::sql::serve()?),
        Command::PageReader => return Ok(crate::builtin::notes::page::serve()?),
        Command::DraftCleaner { folder } => return draft::remove_after_parent(&folder),
        Command::OnDatabase(command) => command,
    };
    let config = config()?;
    let app = if command.sets_up(&config) { App::open(config).await? } else { App::open_existing(config).await? };
    let outcome = match command {
        OnDatabase::User(command) => command.run(&app).await,
        OnDatabase::Service(command) => command.run(&app).await,
        OnDatabase::Token(command) => command.run(&app).await,
        OnDatabase::Policy(command) => command.run(&app).await,
        OnDatabase::Upstream(command) => command.run(&app).await,
        OnDatabase::Tools(command) => command.run(&app).await,
        OnDatabase::Board(command) => command.run(&app).await,
        OnDatabase::Notes(command) => command.run(&app).await,
        OnDatabase::Audit(command) => command.run(&app).await,
        OnDatabase::Keys(command) => command.run(&app).await,
        OnDatabase::Reload => reload::run(&app).await,
        OnDatabase::Status { json } => status::run(&app, json).await,
    };
    app.close().await;
    outcome
}
