//! Names that every model's API takes, each used once.

use std::collections::HashSet;

use super::{Input, Source};
use crate::crypto::sha256_hex;
use crate::upstream::backend::openapi::operation::Place;

const LONGEST: usize = 64;

/// Where two come to one name, an id that needed no change keeps it, and otherwise the first does.
pub fn of_tools(sources: &[Source<'_>]) -> Vec<String> {
    let wanted = sources.iter().map(|Source { method, path, operation, .. }| {
        let id = operation["operationId"].text();
        let name = plain(&id, "_-").or_else(|| plain(&format!("{method}{}", path.replace('}', "")), "_-"));
        (id.into_owned(), name.unwrap_or_default())
    });
    distinct(wanted.collect(), |index, name| {
        let Source { method, path, .. } = &sources[index];
        format!("{name}_{:.6}", sha256_hex(format!("{method} {path}")))
    })
}

/// Where two come to one name, the later in the order of [`Place`] is called as in `query_id`.
pub fn of_arguments(inputs: &mut [Input<'_>]) {
    inputs.sort_by_key(|input| input.argument.place);
    let wanted = inputs.iter().map(|Input { argument, .. }| {
        (argument.name.clone(), plain(&argument.name, "_-.").unwrap_or_else(|| "argument".into()))
    });
    let names = distinct(wanted.collect(), |index, name| match inputs[index].argument.place {
        Place::Path => format!("path_{name}"),
        Place::Query => format!("query_{name}"),
        Place::Header => format!("header_{name}"),
        Place::Cookie => format!("cookie_{name}"),
        Place::Field => format!("body_{name}"),
        Place::Body => format!("request_{name}"),
    });
    for (Input { argument, description, .. }, name) in inputs.iter_mut().zip(names) {
        if name != argument.name {
            let own = std::mem::replace(&mut argument.name, name);
            if argument.place != Place::Body {
                *description = format!("{description} Sent as `{own:.100}`.").trim_start().into();
            }
            argument.sent_as = Some(own);
        }
    }
}

/// Each of `wanted` is a name as given and as made plain. Letter case tells none apart, as for a rule's condition.
fn distinct(wanted: Vec<(String, String)>, other: impl Fn(usize, &str) -> String) -> Vec<String> {
    let (mut names, mut taken) = (vec![None; wanted.len()], HashSet::new());
    for must_be_as_given in [true, false] {
        for ((given, plain), name) in wanted.iter().zip(&mut names).filter(|(_, name)| name.is_none()) {
            if (given == plain || !must_be_as_given) && taken.insert(plain.to_ascii_lowercase()) {
                *name = Some(plain.clone());
            }
        }
    }
    let named = names.into_iter().zip(&wanted).enumerate().map(|(index, (name, (_, plain)))| {
        name.unwrap_or_else(|| {
            let first = within_limit(other(index, plain));
            let is_free = taken.insert(first.to_ascii_lowercase());
            if is_free { first } else { within_limit(format!("{first}_{:.6}", sha256_hex(index.to_string()))) }
        })
    });
    named.collect()
}

/// With `_` for each run of other characters than ASCII letters, digits and `signs`.
fn plain(name: &str, signs: &str) -> Option<String> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !signs.contains(c)).filter(|word| !word.is_empty());
    Some(within_limit(Vec::from_iter(words).join("_")))
        .filter(|name| name.contains(|c: char| c.is_ascii_alphanumeric()))
}

fn within_limit(name: String) -> String {
    if name.len() <= LONGEST { name } else { format!("{}_{:.6}", &name[..LONGEST - 7], sha256_hex(&name)) }
}
