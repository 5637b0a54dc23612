//! The `postern` command.

mod audit;
mod board;
mod bridge;
mod diff;
mod listen;
mod notes;
mod open;
mod output;
mod policy;
mod serve;
mod status;
mod token;
mod tools;
mod upkeep;
mod upstream;
mod user;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::config::Config;
use crate::db::Db;
use open::Parts;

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
    /// Class the tools in a saved {"tools": [...]}
    Classify(tools::Classify),
    /// Connect an editor that only speaks stdio to a gateway
    Bridge(bridge::Bridge),
    #[command(name = crate::board::sql::COMMAND, hide = true)]
    SqlWorker,
    #[command(name = crate::notes::page::COMMAND, hide = true)]
    PageReader,
}

/// These work whether or not the server runs.
#[derive(Subcommand)]
enum OnDatabase {
    /// Add and manage people
    #[command(subcommand)]
    User(user::Command),
    /// Tokens for scripts
    #[command(subcommand)]
    Token(token::Command),
    /// Roles, rules and quotas, as a file
    #[command(subcommand)]
    Policy(policy::Command),
    /// Add and remove MCP servers by URL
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
    /// Ask each upstream how it is doing
    Status {
        #[arg(long)]
        json: bool,
    },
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
    start_log(if matches!(cli.command, Command::Serve) { "warn,postern=info" } else { "error" });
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

async fn execute(cli: Cli) -> anyhow::Result<()> {
    let config = || Config::load(cli.config.as_deref());
    let command = match cli.command {
        Command::Serve => return serve::serve(config()?).await,
        Command::Classify(classify) => return classify.run(),
        Command::Bridge(bridge) => return bridge.run().await,
        Command::SqlWorker => return Ok(crate::board::sql::serve()?),
        Command::PageReader => return Ok(crate::notes::page::serve()?),
        Command::OnDatabase(command) => command,
    };
    let config = config()?;
    // An empty record verifies, and a check that runs in the wrong folder must not pass.
    let needs_record = matches!(command, OnDatabase::Audit(_));
    anyhow::ensure!(
        !(needs_record && Db::is_missing(&config)),
        "there is no database in {}",
        config.data_dir.display()
    );
    let parts = Parts::open(config).await?;
    let outcome = match command {
        OnDatabase::User(command) => command.run(&parts).await,
        OnDatabase::Token(command) => command.run(&parts).await,
        OnDatabase::Policy(command) => command.run(&parts).await,
        OnDatabase::Upstream(command) => command.run(&parts).await,
        OnDatabase::Tools(command) => command.run(&parts).await,
        OnDatabase::Board(command) => command.run(&parts).await,
        OnDatabase::Notes(command) => command.run(&parts).await,
        OnDatabase::Audit(command) => command.run(&parts).await,
        OnDatabase::Status { json } => status::run(&parts, json).await,
    };
    parts.upstreams.stop().await;
    parts.db.close().await;
    outcome
}

fn start_log(default: &str) {
    let wanted = std::env::var("RUST_LOG").unwrap_or_else(|_| default.to_owned());
    // At their finer levels these crates log URLs and tool arguments, which may hold secrets.
    let filter = EnvFilter::new(format!("{wanted},rmcp=off,reqwest=warn,hyper_util=warn,h2=warn"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    log.with_writer(io::stderr).with_ansi(io::stderr().is_terminal()).init();
}
