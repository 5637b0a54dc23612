//! One upstream's tools, prompts and resources, read from the text that it sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::pins::Pins;
use super::{Entry, Tool};
use crate::mcp::{List, Object, json};
use crate::policy::Subject;

#[derive(Default)]
pub struct Listing {
    pub upstream: String,
    /// The name of each tool that cannot be served, with the cause.
    pub skipped: Vec<String>,
    /// By the name on `/mcp`, which is also the order of listing.
    pub(super) tools: BTreeMap<String, Arc<Tool>>,
    /// By the name on the upstream's own endpoint.
    pub(super) local: HashMap<String, Arc<Tool>>,
    pub(super) instructions: Option<Arc<Tool>>,
    /// The other lists, each entry with the name or URI that the upstream gave it.
    entries: [Vec<(String, Object)>; 4],
}

impl Listing {
    /// `pins` is absent for a built-in server, whose tools change only with Postern itself.
    pub(super) fn parse(upstream: &str, document: &str, pins: Option<(&Pins, &Entry)>) -> Listing {
        let document = Object::parse(document).unwrap_or_default();
        let definitions = |list: List| document.get(list.key()).and_then(json::elements).unwrap_or_default();
        let mut listing = Listing { upstream: upstream.to_owned(), ..Listing::default() };
        let pinned = |mut tool: Tool| {
            if let Some((pins, entry)) = pins {
                pins.apply(&mut tool, entry.settings.pin);
                tool.source = Some(entry.source.clone());
            }
            tool
        };
        for definition in definitions(List::Tools) {
            match Tool::new(upstream, definition) {
                Ok(tool) => listing.add(pinned(tool)),
                Err(fault) => listing.skipped.push(fault),
            }
        }
        let unconverted = document.get("skipped").and_then(json::elements).unwrap_or_default();
        listing.skipped.extend(unconverted.into_iter().filter_map(json::unquote).map(String::from));
        let instructions = document.text("instructions").filter(|text| !text.trim().is_empty());
        listing.instructions = instructions.map(|text| Arc::new(pinned(Tool::instructions(upstream, &text))));
        for list in [List::Prompts, List::Resources, List::Templates] {
            let entries =
                definitions(list).into_iter().filter_map(Object::parse).filter(|entry| entry.text("name").is_some());
            let named: BTreeMap<String, Object> =
                entries.filter_map(|entry| Some((entry.text(list.entry_key())?.into_owned(), entry))).collect();
            listing.entries[list as usize] = named.into_iter().collect();
        }
        listing
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.values()
    }

    /// All that is pinned: the tools, and the instructions.
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools().chain(&self.instructions)
    }

    pub(super) fn entries(&self, list: List) -> &[(String, Object)] {
        &self.entries[list as usize]
    }

    fn add(&mut self, tool: Tool) {
        if let Some(first) = self.tools.get(&tool.name) {
            if first.digest != tool.digest {
                self.skipped.push(format!("{}: a second tool has this name", tool.name));
            }
            // Which of the two would run is the upstream's choice, so the stricter one stands.
            if first.own_name != tool.own_name || first.class() >= tool.class() {
                return;
            }
        }
        let tool = Arc::new(tool);
        self.local.insert(tool.local_name().to_owned(), tool.clone());
        self.tools.insert(tool.name.clone(), tool);
    }
}
