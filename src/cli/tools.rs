//! `postern tools` and `postern classify`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::Value;

use super::diff;
use super::status::TIMEOUT;
use crate::admin::{By, Selection};
use crate::app::App;
use crate::policy::Class;
use crate::upstream::{Health, Novelty, Upstreams, classify};
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Ask the upstreams for their tools, and list each with its class in force
    List {
        #[arg(long)]
        json: bool,
    },
    /// Show how tools differ from what was first seen or last accepted
    Diff {
        #[arg(long)]
        json: bool,
    },
    /// Accept guessed reads, and new or changed tools
    Accept(Accept),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Accept {
    /// Names as on /mcp
    #[arg(value_name = "TOOL")]
    tools: Vec<String>,
    /// All that wait on one upstream
    #[arg(long, value_name = "NAME")]
    upstream: Option<String>,
    /// All that wait
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Classify {
    file: PathBuf,
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Classed {
    name: String,
    class: Class,
    guessed: bool,
    reason: String,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    tool: Classed,
    upstream: String,
    /// It waits for `accept`.
    pending: bool,
    change: Option<Novelty>,
    withheld: bool,
    /// What in its words may be an attack on the model.
    flags: Vec<String>,
}

impl Listed {
    fn remark(&self) -> &'static str {
        match self {
            Listed { withheld: true, .. } => " (withheld)",
            Listed { change: Some(_), .. } => " (changed)",
            Listed { pending: true, .. } => " (guessed read)",
            _ => "",
        }
    }
}

impl Command {
    pub async fn run(self, app: &App) -> Result<()> {
        match self {
            Command::List { json } => list(app, json).await,
            Command::Diff { json } => {
                look(&app.upstreams).await;
                diff::run(app, json).await
            }
            Command::Accept(Accept { tools, upstream, all }) => {
                // What is accepted is the stored definition. Only an upstream that has none is asked.
                let upstreams = &app.upstreams;
                let catalog = upstreams.catalog();
                upstreams.probe(|name| catalog.all_tools().iter().all(|tool| tool.upstream != name), TIMEOUT).await;
                let selection =
                    if all { Selection::All } else { upstream.map_or(Selection::Named(tools), Selection::Upstream) };
                let accepted = app.admin.tools.accept_tools(&By::command_line(clock::now()), &selection).await?;
                if accepted.is_empty() {
                    output::note("Nothing here was waiting to be accepted.");
                }
                let policy = app.policies.get();
                for tool in accepted {
                    let class = if tool.is_instructions() {
                        String::new()
                    } else {
                        format!(" as {}", tool.class_if_accepted(&policy))
                    };
                    output::line(&format!("accepted {}{class}", tool.name))?;
                }
                Ok(())
            }
        }
    }
}

async fn list(App { upstreams, policies, .. }: &App, json: bool) -> Result<()> {
    look(upstreams).await;
    let (policy, catalog) = (policies.get(), upstreams.catalog());
    let names = catalog.tool_names();
    let shown =
        catalog.all_definitions().into_iter().filter(|it| !it.is_instructions() || !it.flags(&names).is_empty());
    let rows = shown.map(|tool| {
        let is_overridden = policy.override_of(&**tool).is_some();
        let guessed = tool.verdict.guessed && !tool.accepted && !is_overridden;
        let classed =
            Classed { name: tool.name.clone(), class: policy.class_of(&**tool), guessed, reason: tool.reason(&policy) };
        Listed {
            tool: classed,
            upstream: tool.upstream.clone(),
            pending: tool.waits(&policy),
            change: tool.novelty,
            withheld: tool.is_withheld,
            flags: tool.flags(&names),
        }
    });
    let rows: Vec<Listed> = rows.collect();
    output::list(&rows, json, ["TOOL", "CLASS", "REASON"], |row| {
        let [name, class, reason] = cells(&row.tool, row.remark());
        [name, class, String::from_iter(row.flags.iter().map(|flag| format!("FLAGGED: it {flag}. "))) + &reason]
    })?;
    Ok(())
}

/// Asks every upstream for its tools, and says which could not be seen afresh.
async fn look(upstreams: &Upstreams) {
    for (name, health) in upstreams.probe(|_| true, TIMEOUT).await {
        if let Health::Down { cause, .. } = health {
            output::note(&format!("warning: {name} is shown as last seen: {cause}"));
        }
    }
    for (upstream, fault) in upstreams.catalog().skipped() {
        output::note(&format!("warning: {upstream} has a tool that is skipped: {fault}"));
    }
}

fn cells(tool: &Classed, remark: &str) -> [String; 3] {
    [tool.name.clone(), format!("{}{remark}", tool.class), tool.reason.clone()]
}

impl Classify {
    pub fn run(self) -> Result<()> {
        let rows = self.read().with_context(|| self.file.display().to_string())?;
        Ok(output::list(&rows, self.json, ["TOOL", "CLASS", "REASON"], |row| {
            cells(row, if row.guessed { " (guessed)" } else { "" })
        })?)
    }

    fn read(&self) -> Result<Vec<Classed>> {
        let saved: Value = serde_json::from_str(std::fs::read_to_string(&self.file)?.trim_start_matches('\u{feff}'))?;
        // People also save the whole JSON-RPC reply, or the bare array.
        let tools = [&saved["tools"], &saved["result"]["tools"], &saved].into_iter().find_map(Value::as_array);
        let tools = tools.context("expected an object with a `tools` array")?.iter().enumerate();
        tools
            .map(|(index, tool)| {
                let name =
                    tool["name"].as_str().with_context(|| format!("tool {} has no `name`", index + 1))?.to_owned();
                let verdict = classify(tool);
                Ok(Classed { name, class: verdict.class, guessed: verdict.guessed, reason: verdict.reason })
            })
            .collect()
    }
}
