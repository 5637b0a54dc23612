//! `postern_read`, `postern_write` and `postern_destructive`, which stand for the call inside them.
//!
//! There is one for each class, so that an editor's own prompts still go by a true one.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{FIND_TOOLS, Next, Offer, OwnTool, OwnTools};
use crate::gate::admit::Admitted;
use crate::gate::{CallContext, CallError};
use crate::mcp::{Object, json};
use crate::policy::Class;

macro_rules! for_class {
    ($class:expr) => {
        OwnTool {
            name: caller_of($class),
            is_for_search: true,
            definition: |offer| definition($class, offer),
            run: |own, call, context| Box::pin(unwrap($class, own, call, context)),
        }
    };
}

pub const READ: OwnTool = for_class!(Class::Read);
pub const WRITE: OwnTool = for_class!(Class::Write);
pub const DESTRUCTIVE: OwnTool = for_class!(Class::Destructive);

/// The one of the three that takes a call of this class.
pub const fn caller_of(class: Class) -> &'static str {
    match class {
        Class::Read => "postern_read",
        Class::Write => "postern_write",
        Class::Destructive => "postern_destructive",
    }
}

fn definition(class: Class, offer: &Offer<'_>) -> Option<Value> {
    (Some(class) <= offer.widest_class).then(|| {
        json!({
            "name": caller_of(class),
            "title": format!("Call a {class} tool"),
            "description": format!("Call a tool that {FIND_TOOLS} gave with the class `{class}`, and return its result."),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "tool": { "type": "string", "description": "Its name." },
                    "arguments": { "type": "object", "additionalProperties": true, "description": "As its inputSchema says." },
                },
                "required": ["tool"],
            },
            "annotations": { "readOnlyHint": class == Class::Read, "destructiveHint": class == Class::Destructive },
        })
    })
}

async fn unwrap<'a>(
    class: Class,
    own: &'a OwnTools,
    call: Admitted,
    context: &mut CallContext<'a>,
) -> Result<Next, CallError> {
    let (name, arguments) = inner_call(context.call.arguments(), own.json_depth).map_err(CallError::BadArguments)?;
    context.max_class = Some(class);
    context.record.note("via", caller_of(class));
    context.record.tool = format!("{name:.200}");
    let inner = Arc::make_mut(&mut context.call);
    inner.set_arguments(&arguments);
    inner.name = name;
    context.record_arguments();
    Ok(Next::Call(own.admission.readmit(call, None, context).await?))
}

fn inner_call(outer: &str, max_depth: u16) -> Result<(String, String), String> {
    let outer = Object::open(outer).unwrap_or_default();
    // Dropping such a key would run the tool without it.
    if let Some((key, _)) = outer.iter().find(|(key, _)| !["tool", "arguments"].contains(key)) {
        return Err(format!("`{key:.80}` is not known here. Put the tool's own arguments inside `arguments`."));
    }
    let name = outer.text("tool").ok_or("`tool` must be the name of a tool.")?.into_owned();
    let given = outer.get("arguments").filter(|given| *given != "null").unwrap_or("{}");
    let arguments = match json::unquote(given) {
        // Models sometimes send an object as a string. The request's own checks did not look inside it.
        Some(text) if Object::parse(&text).is_some() => {
            json::check(&text, max_depth).map_err(|fault| format!("In `arguments`, {fault}."))?;
            json::on_one_line(text.trim()).into()
        }
        _ if given.starts_with('{') => given.to_owned(),
        _ => return Err("`arguments` must be an object.".into()),
    };
    Ok((name, arguments))
}
