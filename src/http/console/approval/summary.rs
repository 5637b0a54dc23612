//! A call on one line of a list: the arguments that say what it is about, and those that tell it from its neighbours.

use bytesize::ByteSize;

use super::call::fields::{Field, fields};
use crate::approval::Approval;
use crate::http::console::state::ApprovalPages;
use crate::{audit, db};

/// The last words of the arguments that name what a call acts on.
const NAMING: [&str; 25] = [
    "path",
    "paths",
    "file",
    "filename",
    "id",
    "ids",
    "name",
    "names",
    "number",
    "url",
    "uri",
    "title",
    "key",
    "owner",
    "repo",
    "branch",
    "table",
    "board",
    "source",
    "destination",
    "element",
    "to",
    "command",
    "sql",
    "query",
];
/// In characters.
const WIDTH: usize = 60;
const USUAL_PARTS: usize = 3;
const MAX_PARTS: usize = 6;
/// A list reads only so many calls, each of at most so many bytes.
const MAX_READ: usize = 100;
const LARGEST_READ: i64 = 1 << 20;

pub struct Row {
    pub approval: Approval,
    /// Names and values.
    pub summary: Vec<(String, String)>,
}

impl ApprovalPages {
    pub(in crate::http::console) async fn rows(&self, approvals: Vec<Approval>) -> db::Result<Vec<Row>> {
        let mut calls = Vec::new();
        for approval in approvals.iter().take(MAX_READ) {
            let stored =
                if approval.size <= LARGEST_READ { Some(self.approvals.stored_call(approval).await?) } else { None };
            // As the audit keeps them: a list is often in view, and shows no secret.
            calls.push(stored.and_then(|stored| fields(&audit::redact(&stored.arguments, false))));
        }
        let mut summaries = tell_apart(&calls).into_iter();
        let mut rows = Vec::new();
        for approval in approvals {
            let size = || vec![("arguments".into(), ByteSize(approval.size.unsigned_abs()).to_string())];
            let mut summary = summaries.next().flatten().unwrap_or_else(size);
            if approval.state.is_open()
                && approval.loss.is_some()
                && let Some(loss) = self.coverage.loss(&approval).await?
            {
                summary.push(("loses".into(), shortened(loss.text.lines().next().unwrap_or_default())));
            }
            rows.push(Row { approval, summary });
        }
        Ok(rows)
    }
}

fn tell_apart(calls: &[Option<Vec<Field>>]) -> Vec<Option<Vec<(String, String)>>> {
    let usual = Vec::from_iter(calls.iter().map(|call| call.as_deref().map(telling)));
    let summaries = calls.iter().zip(&usual).map(|(call, summary)| {
        let (call, mut told) = (call.as_ref()?, summary.clone()?);
        let twins =
            calls.iter().zip(&usual).filter(|(_, other)| *other == summary).filter_map(|(twin, _)| twin.as_ref());
        for part in twins.filter_map(|twin| difference(call, twin)) {
            if told.len() < MAX_PARTS && !told.contains(&part) {
                told.push(part);
            }
        }
        Some(told)
    });
    summaries.collect()
}

/// Names first, then other short values. A long text is shown only where there is nothing else.
fn telling(call: &[Field]) -> Vec<(String, String)> {
    let is_naming = |field: &&Field| field.words().last().is_some_and(|word| NAMING.contains(&word.as_str()));
    let is_short = |field: &&Field| field.value.len() <= WIDTH && !field.value.contains('\n');
    let (naming, others): (Vec<_>, Vec<_>) = call.iter().partition(is_naming);
    let chosen = naming.into_iter().chain(others.into_iter().filter(is_short)).take(USUAL_PARTS);
    let parts = Vec::from_iter(chosen.map(|field| (shortened(&field.path), shortened(&field.value))));
    if parts.is_empty() { Vec::from_iter(difference(call, &[])) } else { parts }
}

/// The first field that `twin` lacks or has otherwise, from just before where it differs.
fn difference(call: &[Field], twin: &[Field]) -> Option<(String, String)> {
    let field = call.iter().find(|field| !twin.contains(field))?;
    let other = twin.iter().find(|other| other.path == field.path).map_or("", |other| &other.value);
    let same = field.value.chars().zip(other.chars()).take_while(|(own, other)| own == other).count();
    let skipped = same.saturating_sub(WIDTH / 4);
    let mut rest = field.value.chars().skip(skipped);
    let excerpt = String::from_iter(rest.by_ref().take(WIDTH - 2));
    let [before, after] = [skipped > 0, rest.next().is_some()].map(|is_cut| if is_cut { "…" } else { "" });
    Some((shortened(&field.path), shortened(&format!("{before}{excerpt}{after}"))))
}

/// On one line, and without its middle, since a path says most at its end.
pub fn shortened(text: &str) -> String {
    let length = text.chars().count();
    let shown = match length > WIDTH {
        true => text.chars().take(WIDTH / 3).chain(['…']).chain(text.chars().skip(length - 2 * WIDTH / 3)).collect(),
        false => text.to_owned(),
    };
    shown.replace('\n', "↵")
}
