//! `postern_find_tools`.

use serde_json::{Value, json};

use super::{Next, Offer, OwnTool, OwnTools, caller_of};
use crate::gate::{CallContext, CallError, Refusal, Viewer};
use crate::mcp::{CallResult, Object, json};
use crate::policy::{Class, Policy};
use crate::upstream::{Answer, Found, Tool};
use crate::util::clock;
use crate::util::text::shortened;

pub const FIND_TOOLS: &str = "postern_find_tools";
const USUAL_LIMIT: usize = 5;
const MAX_LIMIT: usize = 50;
/// In bytes. The rest of a longer one is not read.
const LONGEST_QUERY: usize = 4000;
/// Of the upstreams' names in its description, in bytes.
const LONGEST_NAMES: usize = 600;

pub const TOOL: OwnTool = OwnTool {
    name: FIND_TOOLS,
    is_for_search: true,
    definition: |offer| Some(definition(offer)),
    run: |own, _, context| Box::pin(find(own, context)),
};

fn definition(offer: &Offer<'_>) -> Value {
    let names = Vec::from_iter(offer.searched.iter().flatten().copied()).join(", ");
    let servers = if names.is_empty() { names } else { format!(" Servers: {}", shortened(&names, LONGEST_NAMES)) };
    json!({
        "name": FIND_TOOLS,
        "title": "Find tools",
        "description": format!(
            "Search the team's tools, which are not listed. Returns the best ones with their schemas and classes, and \
             which tool to call each with. Search for one step of a task at a time. Costs no quota.{servers}"
        ),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": { "type": "string", "description": "What to do, such as `create an issue`, or a tool's name." },
                "limit": { "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": USUAL_LIMIT },
            },
            "required": ["query"],
        },
        "annotations": { "readOnlyHint": true, "destructiveHint": false, "openWorldHint": false },
    })
}

async fn find(own: &OwnTools, context: &mut CallContext<'_>) -> Result<Next, CallError> {
    context.record.class = Some(Class::Read.as_str());
    // Like a list it costs none of the user's quota, but each answer has a record, so it has a rate of its own.
    let too_often = |wait| Refusal::rate_limited("search", "You have searched for tools too often.", Some(wait));
    context.usage.throttle(FIND_TOOLS, clock::now()).map_err(too_often)?;
    let (query, limit) = arguments(context.call.arguments()).map_err(CallError::BadArguments)?;

    let (viewer, endpoint) = (Viewer::from(&**context.caller), context.endpoint);
    own.upstreams.refresh_for(viewer.user_id);
    let (policy, catalog) = (own.policies.get(), own.upstreams.catalog());
    let shown = |name: &str, digest: &str| {
        let tool = catalog.view(viewer.user_id, None).tool(name).filter(|tool| tool.digest == digest)?;
        viewer.sees(tool, endpoint, &policy).map(|_| tool.clone())
    };
    let set = endpoint.set().unwrap_or_default();
    let Found { tools, searches, notice } =
        own.upstreams.tool_search.find(set, (&policy, &catalog), &query, limit, shown).await?;

    let tools = json::array(tools.iter().map(|tool| describe(tool, &policy)));
    let found = Object::default().with(&[
        ("tools", Some(&tools)),
        ("searches", Some(&json!(searches).to_string())),
        ("notice", notice.as_deref().map(json::quote).as_deref()),
    ]);
    Ok(Next::Answer(Answer::Result(CallResult::own(&json::on_one_line(&found), false))))
}

fn arguments(given: &str) -> Result<(String, usize), String> {
    let given = Object::open(given).unwrap_or_default();
    let query = given.text("query").filter(|query| !query.trim().is_empty()).ok_or("`query` must be some words.")?;
    let limit = match given.get("limit").filter(|limit| *limit != "null") {
        Some(limit) => limit.trim_matches('"').parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit)),
        None => Some(USUAL_LIMIT),
    };
    Ok((
        shortened(query.trim(), LONGEST_QUERY),
        limit.ok_or_else(|| format!("`limit` must be from 1 to {MAX_LIMIT}."))?,
    ))
}

fn describe(tool: &Tool, policy: &Policy) -> String {
    let class = policy.class_of(tool);
    Object::default().with(&[
        ("name", Some(&json::quote(&tool.name))),
        ("class", Some(&json::quote(class.as_str()))),
        ("call_with", Some(&json::quote(caller_of(class)))),
        ("description", Some(&json::quote(&tool.description(policy)))),
        ("inputSchema", Some(tool.listed_input())),
    ])
}
