//! Finds the parameters that let a caller choose what a tool does.

use serde_json::Value;

use super::lexicon::{QUERY_LANGUAGES, Sense, any_in, is_in, sense};
use super::{name, words};

/// Schema nodes and actions read for one tool. This also ends `$ref` cycles.
pub const BUDGET: usize = 2000;
/// Levels of properties: the arguments, and those of a wrapper or batch item. Deeper is payload.
const LEVELS: usize = 2;
/// Enough of a parameter's description to say what it holds.
const ABOUT_CHARS: usize = 200;

const CODE: &str = "javascript python shell bash js script execute executed run evaluate";

/// What a parameter lets the caller do.
#[derive(Debug)]
pub enum Power {
    /// Send any statement to a database.
    Statement,
    /// Send a query in a language that the parameter does not name.
    Query,
    /// Run any command or program.
    Program,
    /// Name any HTTP method.
    AnyMethod,
    /// Name any action.
    AnyAction,
    /// Pick from these actions; `None` is one whose name says nothing.
    Actions(Vec<Option<(String, Sense)>>),
    /// Switch on a change, such as `delete_after`.
    Flag(String, Sense),
    /// Anything: the schema was too large to read to its end.
    Unread,
}

pub struct Parameter {
    pub power: Power,
    pub required: bool,
}

pub fn parameters(schema: &Value) -> Vec<Parameter> {
    let mut walk = Walk { root: schema, budget: BUDGET };
    let mut found = Vec::new();
    let mut level = walk.forms(schema);
    for _ in 0..LEVELS {
        let mut next = Vec::new();
        for object in level {
            let properties = object.get("properties").and_then(Value::as_object);
            for (key, property) in properties.into_iter().flatten().take(walk.budget) {
                let forms = walk.forms(property);
                if let Some(power) = power(key, &forms, &mut walk.budget) {
                    let required = items(object, "required").any(|entry| entry == key);
                    found.push(Parameter { power, required });
                }
                next.extend(forms);
            }
        }
        level = next;
    }
    if walk.budget == 0 {
        found.push(Parameter { power: Power::Unread, required: false });
    }
    found
}

pub struct Walk<'a> {
    pub root: &'a Value,
    pub budget: usize,
}

impl<'a> Walk<'a> {
    /// A schema, with all that it refers to, offers as an alternative or holds as items.
    pub fn forms(&mut self, schema: &'a Value) -> Vec<&'a Value> {
        let mut forms: Vec<&Value> = Vec::new();
        let mut pending = vec![schema];
        while self.budget > 0
            && let Some(form) = pending.pop()
        {
            self.budget -= 1;
            if forms.iter().any(|&seen| std::ptr::eq(seen, form)) {
                continue;
            }
            forms.push(form);
            let target = text(form, "$ref").strip_prefix('#');
            let target = target.filter(|pointer| pointer.len() < 512);
            pending.extend(target.and_then(|pointer| self.root.pointer(pointer)));
            pending.extend(form.get("items"));
            for key in ["anyOf", "oneOf", "allOf"] {
                pending.extend(items(form, key));
            }
        }
        forms
    }
}

fn power(key: &str, forms: &[&Value], budget: &mut usize) -> Option<Power> {
    let key = words::of_identifier(key);
    let (first, last) = (key.first()?, key.last()?);
    if has_type(forms, "boolean") {
        let sense = sense(first)?;
        let changes = is_in(first, "apply clear create delete fix mark overwrite purge save");
        return changes.then(|| Power::Flag(first.clone(), sense));
    }

    let mut choices =
        forms.iter().flat_map(|form| items(form, "enum").chain(form.get("const"))).filter_map(Value::as_str).peekable();
    let is_action = is_in(last, "action operation op method verb") && (key.len() == 1 || is_in(first, "http request"));
    if choices.peek().is_some() {
        let selects = is_action || key.len() == 1 && is_in(last, "command subcommand mode");
        return selects.then(|| {
            let actions: Vec<_> = choices.take(*budget).map(action).collect();
            *budget = budget.saturating_sub(actions.len());
            Power::Actions(actions)
        });
    }

    if !takes_text(forms) {
        return None;
    }
    let about = |list| {
        let mut texts = forms.iter().map(|form| text(form, "description"));
        let opening = texts.find(|text| !text.is_empty()).map(|text| words::of_prose(words::head(text, ABOUT_CHARS)));
        opening.is_some_and(|prose| prose.first().is_some_and(|words| any_in(words, list)))
    };
    let is_query = is_in(last, "query queries statement statements q");
    if is_in(last, QUERY_LANGUAGES) || is_query && (any_in(&key, QUERY_LANGUAGES) || about(QUERY_LANGUAGES)) {
        Some(Power::Statement)
    } else if is_query {
        Some(Power::Query)
    } else if is_in(last, "command commands cmd script argv")
        // `code` alone is as often a country's or a coupon's.
        || is_in(last, "code expression function") && (about(CODE) || any_in(&key, CODE))
    {
        Some(Power::Program)
    } else if is_action && (key.len() > 1 || about("http post")) {
        Some(Power::AnyMethod)
    } else {
        is_action.then_some(Power::AnyAction)
    }
}

fn action(choice: &str) -> Option<(String, Sense)> {
    // A caller who picks the HTTP method can send anything that the API takes.
    if is_in(choice, "POST PUT PATCH") {
        return Some((choice.to_owned(), Sense::Run));
    }
    let words = words::of_identifier(choice);
    name::head(&words).map(|head| (head.word.to_owned(), head.sense))
}

/// A parameter with no type takes text too.
pub fn takes_text(forms: &[&Value]) -> bool {
    has_type(forms, "string") || forms.iter().all(|form| form.get("type").is_none())
}

fn has_type(forms: &[&Value], wanted: &str) -> bool {
    forms.iter().any(|form| text(form, "type") == wanted || items(form, "type").any(|kind| kind == wanted))
}

fn items<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let list = value.get(key).and_then(Value::as_array);
    list.into_iter().flatten().take(BUDGET)
}

/// A string field, or nothing if it is missing or of another type.
pub fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}
