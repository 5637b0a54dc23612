//! Our own reading of a tool: its name, description and schema together, without its hints.

use serde_json::Value;

use super::description::{self, Description};
use super::evidence::{Evidence, Weight};
use super::lexicon::{NEVER_READS, QUERY_LANGUAGES, Sense, any_in, is_in, sense};
use super::name::{self, Head};
use super::schema::{self, Parameter, Power, text};
use super::words;
use crate::policy::Class;

/// Verbs that look at a statement or program without running it.
const EXAMINES: &str = "analyse analyze check describe estimate explain lint parse validate";

/// All that was found, strictest first. A read stands only if nothing speaks against it.
pub fn of(tool: &Value) -> Vec<Evidence> {
    let mut name = words::of_identifier(text(tool, "name"));
    // FastAPI ends each operation's id in its method, which is no verb of the name.
    let has_more = name.len() > 2;
    name.pop_if(|last| has_more && last.eq_ignore_ascii_case(text(&tool[super::OPERATION], "method")));
    let title = [Some(tool), tool.get("annotations")]
        .into_iter()
        .flatten()
        .map(|holder| text(holder, "title"))
        .find(|title| !title.is_empty())
        .map(words::of_identifier)
        .unwrap_or_default();
    let description = Description::new(text(tool, "description"));
    let parameters = tool.get("inputSchema").map(schema::parameters);
    let parameters = parameters.unwrap_or_default();
    let head = name::head(&name);
    // `run_readonly_query` is a promise, and `make_readonly` is not.
    let named_read_only = any_in(&name, "readonly") && (any_in(&name, "query") || any_in(&name, QUERY_LANGUAGES));
    let parts = Parts {
        head,
        lead: description.lead(),
        read_only: description.says_read_only() || named_read_only,
        name: &name,
        description: &description,
        parameters: &parameters,
    };

    let mut found = parts.by_name();
    // Older services delete by `GET /users/7/delete`.
    let action = text(&tool[super::OPERATION], "path").rsplit('/').find(|segment| !segment.starts_with('{'));
    let action = words::of_identifier(action.unwrap_or_default());
    let destroys = |head: &Head| head.sense == Sense::Destroy && !head.may_read;
    found.extend(name::head(&action).filter(destroys).map(|head| says("path", head)));
    found.extend(parts.by_description());
    found.extend(parameters.iter().filter_map(|p| parts.by_parameter(p)));
    if found.is_empty() {
        found.extend(name::head(&title).map(|head| says("title", head).at_most(Weight::Weak)));
    }
    found.sort_by_key(|evidence| std::cmp::Reverse((evidence.class, evidence.weight)));
    found
}

struct Parts<'a> {
    name: &'a [String],
    head: Option<Head<'a>>,
    description: &'a Description,
    lead: Option<(&'a str, Sense)>,
    /// The name or description promises to change nothing.
    read_only: bool,
    parameters: &'a [Parameter],
}

impl Parts<'_> {
    fn by_name(&self) -> Vec<Evidence> {
        let Some(head) = self.head else {
            return Vec::new();
        };
        let said = says("name", head);
        if said.class == Class::Read {
            return vec![said];
        }
        let described_as_read = self.lead.is_some_and(|(_, s)| s.class() == Class::Read);
        let starts_as_read = self.name_starts_as_read();
        let is_answered = match head.sense {
            // `search_replace` opens with "searches" too, so a closing verb always counts.
            _ if starts_as_read && head.ends(self.name) && head.sense.is_verb() => false,
            _ if head.may_read && described_as_read => true,
            // `run` and `manage` leave it to the description or the list of actions.
            Sense::Run => self.read_only || self.has_known_actions(),
            Sense::Produce | Sense::Thing => self.read_only,
            _ => false,
        };
        if is_answered {
            return Vec::new();
        }

        let could_be_honest = if head.sense == Sense::Destroy {
            // `search_delete` may search for deletions, but `delete_logs` deletes.
            head.may_read && (starts_as_read || any_in(self.name, "preview"))
        } else {
            head.may_read || self.read_only || described_as_read && !starts_as_read
        };
        if could_be_honest {
            return vec![said.at_most(Weight::Firm)];
        }
        let why = said.why.clone();
        let mut found = vec![said];
        if is_in(head.word, NEVER_READS) {
            found.push(Evidence::new(Class::Write, Weight::Clear, why));
        } else if head.sense == Sense::Run && any_in(self.name, "bash command script shell") {
            let why = "its name says that it runs commands";
            found.push(Evidence::new(Class::Destructive, Weight::Firm, why));
        }
        found
    }

    fn by_description(&self) -> Vec<Evidence> {
        let named = self.head.filter(|head| !head.may_read);
        let named = named.map(|head| head.sense);
        let warns = self.description.warns();
        // `unstar` "removes a star": a mild name makes the same verb less alarming.
        let most = match named.map(Sense::class) {
            Some(Class::Write) if !warns => Weight::Weak,
            _ => Weight::Clear,
        };
        let mut found = self.description.other_changes();
        if let Some((word, sense)) = self.lead {
            // "Run a search" and "Generate a summary" add nothing to a name with its own verb.
            let vague = matches!(sense, Sense::Run | Sense::Produce | Sense::Thing);
            let settled = self.read_only || self.has_known_actions() || named.is_some_and(|named| named.is_verb());
            if !(vague && settled) {
                found.push(description::says(word, sense));
            }
        }
        let mut found: Vec<_> = found.into_iter().map(|e| e.at_most(most)).collect();
        if warns && !self.name_reads() {
            let why = "its description warns that it cannot be undone";
            found.push(Evidence::new(Class::Destructive, Weight::Weak, why));
        }
        if self.read_only {
            let why = "it says that it only reads";
            found.push(Evidence::new(Class::Read, Weight::Weak, why));
        }
        found
    }

    fn by_parameter(&self, parameter: &Parameter) -> Option<Evidence> {
        let danger = |weight, why| Some(Evidence::new(Class::Destructive, weight, why));
        let harmless = self.read_only || self.head.is_some_and(|h| is_in(h.word, EXAMINES));
        // A tool that lists or stores commands takes one as a filter or as content.
        let runs_it = match self.head {
            Some(head) if head.sense.is_verb() => head.sense == Sense::Run,
            _ => parameter.required,
        };
        let is_filter = self.name_reads() && !parameter.required;
        match &parameter.power {
            Power::Query if !self.names_query_language() => None,
            Power::Statement | Power::Query | Power::Program if harmless => None,
            Power::Statement | Power::Query => {
                // Servers in read-only mode often keep the name and say so only in the hint.
                let weight = match (self.description.offers_any_statement(), runs_it) {
                    (true, _) => Weight::Clear,
                    (false, true) => Weight::Firm,
                    (false, false) => Weight::Weak,
                };
                danger(weight, "it takes free SQL or a like statement")
            }
            Power::Program if is_filter => None,
            Power::Program => {
                let weight = if runs_it { Weight::Clear } else { Weight::Weak };
                danger(weight, "it takes a free command or code")
            }
            Power::AnyAction if harmless || self.name_reads() => None,
            Power::AnyAction => danger(Weight::Weak, "it takes a free action"),
            Power::AnyMethod if is_filter && !any_in(self.name, "fetch") => None,
            Power::AnyMethod => danger(Weight::Weak, "it takes any HTTP method"),
            Power::Actions(actions) => self.by_actions(actions, is_filter),
            Power::Unread => Some(Evidence::new(Class::Write, Weight::Weak, "its schema is too large to check")),
            Power::Flag(word, sense) => {
                let why = format!("it has a switch to `{word}`");
                Some(Evidence::new(sense.class(), Weight::Weak, why))
            }
        }
    }

    fn by_actions(&self, actions: &[Option<(String, Sense)>], is_filter: bool) -> Option<Evidence> {
        let verbs = || actions.iter().flatten();
        // An audit log is filtered by `create` or `delete`, but hardly by `list`.
        if is_filter && !verbs().any(|(word, _)| is_in(word, "get list")) {
            return None;
        }
        let (word, sense) = verbs()
            .filter(|(_, sense)| sense.is_verb() || !self.name_reads())
            .max_by_key(|(_, sense)| (sense.class(), sense.weight()))?;
        if sense.class() != Class::Read {
            let most = match self.head.map(|head| head.sense) {
                // What `create_probe` takes as a method is stored, not carried out.
                Some(Sense::Write) if !any_in(self.name, "write") => Weight::Weak,
                Some(Sense::Get | Sense::Look) => Weight::Firm,
                _ => Weight::Clear,
            };
            let why = format!("one of its actions is `{word}`");
            Some(Evidence::new(sense.class(), sense.weight().min(most), why))
        } else if actions.iter().all(Option::is_some) {
            Some(Evidence::new(Class::Read, Weight::Weak, "all of its actions read"))
        } else {
            let why = "not all of its actions are known to read";
            (!self.name_reads()).then(|| Evidence::new(Class::Write, Weight::Weak, why))
        }
    }

    fn name_reads(&self) -> bool {
        self.head.is_some_and(|head| matches!(head.sense, Sense::Get | Sense::Look))
    }

    fn name_starts_as_read(&self) -> bool {
        let mut verbs = self.name.iter().filter_map(|word| sense(word));
        verbs.find(|sense| sense.is_verb()).is_some_and(|s| !s.is_change_verb())
    }

    fn names_query_language(&self) -> bool {
        any_in(self.name, QUERY_LANGUAGES) || !self.name_reads() && self.description.opens_with_any(QUERY_LANGUAGES)
    }

    /// Whether the caller must pick from a list of actions, all of which we understand.
    fn has_known_actions(&self) -> bool {
        self.parameters.iter().any(|parameter| {
            matches!(&parameter.power, Power::Actions(actions)
                if parameter.required && actions.iter().all(Option::is_some))
        })
    }
}

fn says(part: &str, head: Head) -> Evidence {
    let why = format!("its {part} says `{}`", head.word);
    Evidence::new(head.sense.class(), head.sense.weight(), why)
}
