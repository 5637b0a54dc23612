//! What a client can be asked for, what it wants to hear, and what a server lists.

use std::sync::LazyLock;

use serde_json::json;

use super::{Object, apps};

/// The client capabilities that Postern relays, as bits so that a session note can hold them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities(pub u8);

/// Each bit's capability, and its feature if it is one.
const BITS: [(&str, &str); 6] = [
    ("elicitation", "form"),
    ("elicitation", "url"),
    ("sampling", ""),
    ("sampling", "tools"),
    ("sampling", "context"),
    ("roots", ""),
];

impl Capabilities {
    pub const FORM: Capabilities = Capabilities(1);
    pub const URL: Capabilities = Capabilities(1 << 1);
    pub const SAMPLING: Capabilities = Capabilities(1 << 2);
    pub const ROOTS: Capabilities = Capabilities(1 << 5);
    /// It shows MCP Apps. This is an extension, and so not among [`BITS`].
    pub const APPS: Capabilities = Capabilities(1 << BITS.len());
    pub const QUESTIONS: Capabilities = Capabilities(0b111);
    /// What is declared for a listing, and for a session that outlasts any one client.
    pub const OWN: Capabilities = Capabilities(Capabilities::QUESTIONS.0 | Capabilities::APPS.0);

    pub fn declared(capabilities: &Object) -> Capabilities {
        let has = |(name, feature): (&str, &str)| {
            // An empty `elicitation` is from before there were modes, and means forms.
            capabilities.object(name).is_some_and(|features| {
                feature.is_empty()
                    || features.object(feature).is_some()
                    || (feature == "form" && features.object("url").is_none())
            })
        };
        let shows_apps = capabilities.object("extensions").is_some_and(|all| all.object(apps::EXTENSION).is_some());
        Capabilities(BITS.into_iter().rev().fold(shows_apps.into(), |bits: u8, bit| bits << 1 | u8::from(has(bit))))
    }

    /// What a server's request to a client takes; `None` for one that is not relayed.
    pub fn needed_for(method: &str, params: &Object) -> Option<Capabilities> {
        match method {
            "elicitation/create" if params.text("mode").as_deref() == Some("url") => Some(Capabilities::URL),
            "elicitation/create" => Some(Capabilities::FORM),
            "sampling/createMessage" => Some(Capabilities::SAMPLING),
            "roots/list" => Some(Capabilities::ROOTS),
            _ => None,
        }
    }

    pub fn has(self, any: Capabilities) -> bool {
        self.0 & any.0 != 0
    }

    pub fn without(self, other: Capabilities) -> Capabilities {
        Capabilities(self.0 & !other.0)
    }

    pub fn as_json(self) -> &'static str {
        static ALL: LazyLock<Vec<String>> =
            LazyLock::new(|| (0..2 << BITS.len()).map(|bits| Capabilities(bits).to_json()).collect());
        &ALL[usize::from(self.0) % ALL.len()]
    }

    fn to_json(self) -> String {
        let mut declared = json!({});
        for (_, (name, feature)) in BITS.into_iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 == 1) {
            *(if feature.is_empty() { &mut declared[name] } else { &mut declared[name][feature] }) = json!({});
        }
        if self.has(Capabilities::APPS) {
            declared["extensions"] = apps::capability();
        }
        declared.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(usize);

const LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

impl LogLevel {
    pub const INFO: LogLevel = LogLevel(1);

    pub fn named(name: &str) -> Option<LogLevel> {
        LEVELS.iter().position(|level| *level == name).map(LogLevel)
    }

    pub fn as_str(self) -> &'static str {
        LEVELS[self.0]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [List; 4] = [List::Tools, List::Prompts, List::Resources, List::Templates];

    pub fn method(self) -> &'static str {
        match self {
            List::Tools => "tools/list",
            List::Prompts => "prompts/list",
            List::Resources => "resources/list",
            List::Templates => "resources/templates/list",
        }
    }

    /// The key of the array in its result.
    pub fn key(self) -> &'static str {
        if self == List::Templates { "resourceTemplates" } else { self.capability() }
    }

    /// The server capability that offers it, and whose `list_changed` speaks of it.
    pub fn capability(self) -> &'static str {
        match self {
            List::Tools => "tools",
            List::Prompts => "prompts",
            List::Resources | List::Templates => "resources",
        }
    }

    /// The key that names an entry.
    pub fn entry_key(self) -> &'static str {
        match self {
            List::Tools | List::Prompts => "name",
            List::Resources => "uri",
            List::Templates => "uriTemplate",
        }
    }
}
