//! Writes the common rules from a server's tools, so that an admin need not know their arguments or CEL.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use heck::ToSnakeCase;
use regex::Regex;
use serde_json::{Value, json};

use super::{Result, refused};
use crate::policy::{Class, Decision, Patterns, Role, Rule};
use crate::upstream::{Catalog, Tool};
use crate::util::text::pattern;

/// In snake case, the names of arguments that hold a path.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|_)((file)?paths?|file_?names?|files?|dirs?|directory|directories|folders?|source|destination|src|dst|dest|cwd|root)$",
    )
});
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z_][A-Za-z0-9_]*$"));
static REPOSITORY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)+$"));
/// Arguments that name a repository in full.
const WHOLE_NAMES: [&str; 5] = ["repo", "repository", "repo_full_name", "project_id", "project"];

pub enum Recipe<'a> {
    ReadOnly,
    /// Changes go to this `OWNER/NAME` alone. Reads stay as they are.
    Repository(&'a str),
    Folder {
        path: &'a str,
        may_change: bool,
    },
}

impl Recipe<'_> {
    /// Each recipe names the calls that may go on and denies the rest, so a tool that comes later is denied too.
    /// It takes the place of an earlier use of itself on that upstream.
    pub fn add_to(&self, role: &mut Role, upstream: &str, catalog: &Catalog) -> Result<()> {
        let (mut rules, denied) = self.opening_rules(role, upstream, catalog)?;
        let rest = rule(Patterns(vec![format!("{upstream}_*")]), denied, None, Decision::Deny);
        let is_replaced = |old: &Rule| *old == rest || self.has_written(old, upstream);
        let is_kept_here = |old: &&Rule| covers(old, upstream) && !is_replaced(old);
        // Denials at the top stay there, and any other rule comes after the new ones.
        let mut overridden = role.rules.iter().filter(is_kept_here).skip_while(|old| old.decision == Decision::Deny);
        let is_restriction = |old: &&Rule| old.decision != Decision::Allow || !old.quota.is_empty();
        if let Some(old) = overridden.find(is_restriction).filter(|_| !rules.is_empty()) {
            return Err(refused(format!(
                "this would override the rule for {}, which is stricter; remove that rule first, or write both by hand",
                old.tools
            )));
        }
        role.rules.retain(|old| !is_replaced(old));
        let place = role.rules.iter().position(|old| covers(old, upstream) && old.decision != Decision::Deny);
        let place = place.unwrap_or(role.rules.len());
        rules.push(rest);
        role.rules.splice(place..place, rules);
        if let Some(reached) = role.upstreams.as_mut().filter(|reached| !reached.iter().any(|name| name == upstream)) {
            reached.push(upstream.into());
        }
        Ok(())
    }

    /// With the classes to deny for all other calls, where `None` is all.
    fn opening_rules(&self, role: &Role, upstream: &str, catalog: &Catalog) -> Result<(Vec<Rule>, Option<Vec<Class>>)> {
        let mut tools = catalog.all_tools();
        tools.retain(|tool| tool.upstream == upstream);
        let changes = Some(vec![Class::Write, Class::Destructive]);
        match *self {
            Recipe::ReadOnly if role.read != Decision::Deny || role.rules.iter().any(|old| covers(old, upstream)) => {
                Ok((Vec::new(), changes))
            }
            Recipe::ReadOnly => {
                let everything = Patterns(vec![format!("{upstream}_*")]);
                Ok((vec![rule(everything, Some(vec![Class::Read]), None, Decision::Allow)], changes))
            }
            Recipe::Repository(name) if !REPOSITORY.is_match(name) => {
                Err(refused("write the repository with its owner, as in acme/website"))
            }
            Recipe::Repository(name) => {
                let lack = format!("no tool of {upstream} names a repository by its owner and name");
                let classes = if role.destructive == Decision::Deny { &[Class::Write] } else { &Class::ALL[1..] };
                Ok((opening(role, &tools, classes, |tool| in_repository(tool, name), lack)?, changes))
            }
            Recipe::Folder { path, .. } if !path.starts_with('/') || path.contains(char::is_control) => {
                Err(refused("write the folder in full, as the server knows it, such as /srv/projects/site"))
            }
            Recipe::Folder { path, may_change } => {
                let lack = format!("no tool of {upstream} takes a path");
                let classes = if may_change { &Class::ALL[..] } else { &[Class::Read] };
                Ok((opening(role, &tools, classes, |tool| in_folder(tool, path), lack)?, None))
            }
        }
    }

    /// Whether the rule has the form that this recipe gives its own.
    fn has_written(&self, old: &Rule, upstream: &str) -> bool {
        let mark = match self {
            Recipe::ReadOnly => return false,
            Recipe::Repository(_) => ".lowerAscii() == ",
            Recipe::Folder { .. } => "within(",
        };
        let is_here = |name: &String| name.starts_with(&format!("{upstream}_")) && !name.contains(['*', '?']);
        old.decision != Decision::Deny
            && old.quota.is_empty()
            && old.tools.0.iter().all(is_here)
            && old.when.as_ref().is_some_and(|when| when.contains(mark))
    }
}

/// Whether the rule may match a tool of the upstream.
fn covers(rule: &Rule, upstream: &str) -> bool {
    let prefix = format!("{upstream}_");
    let mut starts = rule.tools.0.iter().filter_map(|name| name.split(['*', '?']).next());
    starts.any(|start| start.starts_with(&prefix) || prefix.starts_with(start))
}

fn rule(tools: Patterns, classes: Option<Vec<Class>>, when: Option<String>, decision: Decision) -> Rule {
    Rule { tools, classes, when, decision, waive_approval: false, quota: Vec::new() }
}

/// A rule for each set of tools that share a condition. An approval that the role asks for is kept.
fn opening(
    role: &Role,
    tools: &[&Arc<Tool>],
    classes: &[Class],
    condition: impl Fn(&Tool) -> Option<String>,
    lack: String,
) -> Result<Vec<Rule>> {
    let mut by_condition: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for variants in tools.chunk_by(|one, other| one.name == other.name) {
        let first =
            condition(variants[0]).filter(|first| variants.iter().all(|tool| condition(tool).as_ref() == Some(first)));
        first.into_iter().for_each(|when| by_condition.entry(when).or_default().push(variants[0].name.clone()));
    }
    if by_condition.is_empty() {
        return Err(refused(if tools.is_empty() { "that upstream has listed no tools yet".into() } else { lack }));
    }
    let mut by_decision: BTreeMap<Decision, Vec<Class>> = BTreeMap::new();
    for &class in classes {
        // For a destructive tool, `allow` means `confirm`.
        let is_open =
            role.of(class) == Decision::Deny || (class, role.of(class)) == (Class::Destructive, Decision::Confirm);
        by_decision.entry(if is_open { Decision::Allow } else { role.of(class) }).or_default().push(class);
    }
    let rules = by_condition.iter().flat_map(|(when, names)| {
        by_decision.iter().map(|(decision, classes)| {
            let classes = Some(classes.clone()).filter(|classes| *classes != Class::ALL);
            rule(Patterns(names.clone()), classes, Some(when.clone()), *decision)
        })
    });
    Ok(rules.collect())
}

fn input_schema(tool: &Tool) -> Value {
    serde_json::from_str::<Value>(&tool.definition).unwrap_or_default()["inputSchema"].clone()
}

/// `None` for a tool that takes no path, or one in a form that cannot be checked.
fn in_folder(tool: &Tool, folder: &str) -> Option<String> {
    let (schema, folder) = (input_schema(tool), json!(folder));
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let is_path = |(name, form): &(&String, &Value)| {
        PATH.is_match(&name.to_snake_case()) && !matches!(form["type"].as_str(), Some("boolean" | "integer" | "number"))
    };
    let paths = BTreeMap::from_iter(schema["properties"].as_object()?.iter().filter(is_path));
    // With every path left out, the server would pick a folder.
    let has_required = paths.keys().any(|name| is_required(name));
    let test = |(name, form): (&&String, &&Value)| {
        let test = match (form["type"].as_str(), form["items"]["type"].as_str()) {
            _ if !IDENTIFIER.is_match(name) => return None,
            (Some("array"), Some("string")) => {
                format!("size(args.{name}) > 0 && args.{name}.all(p, within(p, {folder}))")
            }
            (Some("array" | "object"), _) => return None,
            _ => format!("within(args.{name}, {folder})"),
        };
        Some(if is_required(name) || !has_required { test } else { format!("(!has(args.{name}) || {test})") })
    };
    let tests: Vec<String> = paths.iter().map(test).collect::<Option<_>>()?;
    Some(tests.join(" && ")).filter(|all| !all.is_empty())
}

/// `None` for a tool that names no repository, or that also writes to another.
fn in_repository(tool: &Tool, repository: &str) -> Option<String> {
    let (schema, repository) = (input_schema(tool), repository.to_ascii_lowercase());
    let (owner, name) = repository.rsplit_once('/')?;
    let has = |argument: &&str| !schema["properties"][*argument].is_null();
    let is = |argument: &str, value: &str| format!("args.{argument}.lowerAscii() == {}", json!(value));
    if ["fork", "transfer"].iter().any(|word| tool.own_name.to_lowercase().contains(word)) {
        return None;
    }
    match (["owner", "workspace"].into_iter().find(has), ["repo", "repository", "repo_slug"].into_iter().find(has)) {
        (Some(first), Some(second)) => Some(format!("{} && {}", is(first, owner), is(second, name))),
        _ => WHOLE_NAMES.into_iter().find(has).map(|whole| is(whole, &repository)),
    }
}
