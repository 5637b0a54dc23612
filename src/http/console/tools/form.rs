//! What the buttons of the tools pages do.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::admin::{By, Error, Seen, Selection, ToolAdmin};
use crate::http::html::text::count;
use crate::policy::Class;

#[derive(Deserialize)]
pub struct ToolsForm {
    action: Action,
    /// The ticked names.
    #[serde(default)]
    pub tool: Vec<String>,
    /// `NAME DIGEST` for each tool that the page showed, and then `settled` if it was not waiting.
    #[serde(default)]
    shown: Vec<String>,
    /// A class, or `auto` for no override.
    #[serde(default)]
    class: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Accept,
    AcceptShown,
    Override,
}

impl ToolsForm {
    /// Returns what to tell the admin.
    pub async fn apply(&self, admin: &ToolAdmin, by: &By) -> Result<String, Error> {
        if self.tool.is_empty() && self.action != Action::AcceptShown {
            return Err(Error::Refused("tick at least one tool first".into()));
        }
        match self.action {
            Action::Accept | Action::AcceptShown => self.accept(admin, by).await,
            Action::Override => self.set_class(admin, by).await,
        }
    }

    /// The tools that the pressed button is for, as the page showed them.
    fn chosen(&self) -> Vec<Seen> {
        let chosen = self.shown.iter().filter_map(|shown| {
            let mut words = shown.split(' ').map(String::from);
            let (name, digest, was_waiting) = (words.next()?, words.next()?, words.next().is_none());
            let is_chosen = match self.action {
                Action::AcceptShown => was_waiting,
                Action::Accept => was_waiting && self.tool.contains(&name),
                Action::Override => self.tool.contains(&name),
            };
            is_chosen.then_some(Seen { name, digest })
        });
        chosen.collect()
    }

    async fn accept(&self, admin: &ToolAdmin, by: &By) -> Result<String, Error> {
        let accepted = admin.accept_tools(by, &Selection::Seen(self.chosen())).await?;
        Ok(match BTreeSet::from_iter(accepted.iter().map(|tool| &tool.name)).len() {
            0 => "None of those was waiting to be accepted.".into(),
            accepted => format!("Accepted {}.", count(accepted, "tool")),
        })
    }

    async fn set_class(&self, admin: &ToolAdmin, by: &By) -> Result<String, Error> {
        let (class, tools) = (Class::named(&self.class), count(self.tool.len(), "tool"));
        if class.is_none() && self.class != "auto" {
            return Err(Error::Refused("choose a class first".into()));
        }
        admin.override_tools(by, &self.tool, class, &self.chosen()).await?;
        Ok(class.map_or(format!("Postern decides the class of {tools}."), |class| format!("Set {tools} to {class}.")))
    }
}
