//! `postern status`.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use crate::app::App;
use crate::upstream::Health;
use crate::util::output;

pub const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize)]
struct Row<'a> {
    name: String,
    #[serde(flatten)]
    health: Health,
    tools: usize,
    /// Tools that wait for `postern tools accept`.
    pending: usize,
    skipped: Vec<&'a str>,
    schema_warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connected_users: Option<usize>,
}

pub async fn run(App { upstreams, .. }: &App, json: bool) -> Result<()> {
    let states = upstreams.probe(|_| true, TIMEOUT).await;
    let catalog = upstreams.catalog();
    let (tools, skipped) = (catalog.all_definitions(), catalog.skipped());
    let rows = states.into_iter().map(|(name, health)| {
        let tools = tools.iter().filter(|tool| tool.upstream == name);
        Row {
            name: name.clone(),
            health,
            tools: tools.clone().filter(|tool| !tool.is_instructions()).count(),
            pending: tools.filter(|tool| tool.is_pending()).count(),
            skipped: skipped.iter().filter(|(upstream, _)| *upstream == name).map(|(_, fault)| *fault).collect(),
            schema_warnings: catalog.schema_warnings(&name),
            connected_users: upstreams.credentials(&name).map(|_| catalog.connected_users(&name)),
        }
    });
    Ok(output::list(&rows.collect::<Vec<_>>(), json, ["UPSTREAM", "STATE", "TOOLS", "NOTES"], cells)?)
}

fn cells(row: &Row<'_>) -> [String; 4] {
    let (state, cause) = match &row.health {
        Health::Up => ("up", None),
        Health::Connecting => ("connecting", None),
        Health::NeedsConnecting => ("needs connecting", None),
        Health::Down { cause, .. } => ("down", Some(cause.clone())),
    };
    let notes = (cause.into_iter())
        .chain(row.connected_users.map(|users| format!("{users} connected")))
        .chain((row.pending > 0).then(|| format!("{} waiting for `tools accept`", row.pending)))
        .chain(row.skipped.iter().map(|fault| format!("skipped {fault}")))
        .chain(row.schema_warnings.iter().map(|warning| format!("schema of {warning}")));
    [row.name.clone(), state.into(), row.tools.to_string(), notes.collect::<Vec<_>>().join("; ")]
}
