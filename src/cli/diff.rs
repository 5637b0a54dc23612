//! `postern tools diff`: how tools differ from what was first seen or last accepted.

use anyhow::Result;
use serde::Serialize;

use crate::app::App;
use crate::policy::Class;
use crate::upstream::{Difference, Novelty, differences, mark_shown};
use crate::util::output;

#[derive(Serialize)]
struct Changed<'a> {
    name: &'a str,
    change: Novelty,
    withheld: bool,
    is_instructions: bool,
    class: Class,
    class_if_accepted: Class,
    fields: Vec<Difference>,
}

pub async fn run(App { upstreams, policies, db, .. }: &App, json: bool) -> Result<()> {
    let (catalog, policy) = (upstreams.catalog(), policies.get());
    let mut changed = Vec::new();
    let tools = Vec::from_iter(catalog.all_definitions().into_iter().filter(|tool| tool.novelty.is_some()));
    mark_shown(db, &tools).await?;
    for (tool, change) in tools.into_iter().filter_map(|tool| Some((tool, tool.novelty?))) {
        changed.push(Changed {
            name: &tool.name,
            change,
            withheld: tool.is_withheld,
            is_instructions: tool.is_instructions(),
            class: policy.class_of(&**tool),
            class_if_accepted: tool.class_if_accepted(&policy),
            fields: differences(db, tool).await?,
        });
    }
    if json {
        return Ok(output::line(&serde_json::to_string_pretty(&changed)?)?);
    }
    if changed.is_empty() {
        output::note("No tool is waiting with a change.");
    }
    Ok(changed.iter().flat_map(lines).try_for_each(|line| output::line(&output::printable(&line)))?)
}

fn lines(tool: &Changed<'_>) -> Vec<String> {
    let change = if tool.change == Novelty::New { "new" } else { "changed" };
    let now = if tool.withheld { "withheld" } else { tool.class.as_str() };
    let mut lines = vec![match tool.is_instructions {
        true => format!("{}: {change}; now {}", tool.name, if tool.withheld { "withheld" } else { "passed on" }),
        false => format!("{}: {change}; now {now}, and {} once accepted", tool.name, tool.class_if_accepted),
    }];
    for Difference { path, before, after } in &tool.fields {
        lines.extend(
            [('-', before), ('+', after)]
                .into_iter()
                .filter_map(|(sign, value)| Some(format!("  {sign} {path}: {}", value.as_ref()?))),
        );
    }
    lines
}
