//! The headers that repeat a modern request's body, which stdio has no place for.

use std::collections::HashMap;

use http::HeaderMap;
use parking_lot::Mutex;

use super::outgoing::Outgoing;
use crate::mcp::headers::{self, Mirrored};
use crate::mcp::{Object, json};

/// By tool, from the lists that have passed through.
#[derive(Default)]
pub struct Mirror(Mutex<HashMap<String, Mirrored>>);

impl Mirror {
    pub fn learn(&self, list: &Object) {
        let tools = list.get("tools").and_then(json::elements).unwrap_or_default();
        for tool in tools.into_iter().filter_map(Object::parse) {
            let schema = tool.get("inputSchema").and_then(|schema| serde_json::from_str(schema).ok());
            if let Some(name) = tool.text("name") {
                self.0.lock().insert(name.into(), Mirrored::of(&schema.unwrap_or_default()).unwrap_or_default());
            }
        }
    }

    pub fn headers(&self, version: &str, message: &Outgoing) -> HeaderMap {
        let (method, params) = (message.method.as_deref(), &message.params);
        let name = match method {
            Some("tools/call" | "prompts/get") => params.text("name"),
            Some("resources/read") => params.text("uri"),
            _ => None,
        };
        let standard = [(headers::VERSION, Some(version)), (headers::METHOD, method), (headers::NAME, name.as_deref())];
        let mut all: HeaderMap =
            standard.into_iter().filter_map(|(header, text)| Some((header, headers::encode(text?)?))).collect();
        if message.is("tools/call")
            && let Some((name, arguments)) = name.zip(params.get("arguments"))
            && let Some(mirrored) = self.0.lock().get(&*name)
        {
            mirrored.write(arguments, &mut all);
        }
        all
    }
}
