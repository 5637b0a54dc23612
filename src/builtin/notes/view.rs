//! Notes as the tools and the command line show them.

use serde_json::{Value, json};

use crate::builtin::notes::lessons::Match;
use crate::builtin::notes::{Kind, Note, Notes, Saved, Status, Version};

/// In bytes, of the memories that one recall gives in full.
const LARGEST_RECALL: usize = 1 << 20;

fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

pub fn brief(note: &Note) -> Value {
    json!({
        "id": note.id, "title": note.title, "type": note.kind, "url": note.url, "summary": note.analysis.summary,
        "tags": note.tags(), "author": note.author, "created": note.created,
        "visibility": note.visibility(), "version": note.version,
    })
}

/// What was really stored. A key that does not apply is left out.
fn states(parts: &[Note]) -> Value {
    let mut states = json!({ "page_read": parts.iter().all(|part| part.kind == Kind::Url && part.unread.is_none()) });
    states["has_summary"] = parts.iter().any(|part| part.analysis.summary.is_some()).into();
    if let Some(first) = parts.iter().find(|part| part.analysis.summary.is_some()) {
        let own = if first.kind == Kind::Memory { "author" } else { "extractive" };
        states["summary_by"] = first.analysis.model.as_deref().unwrap_or(own).into();
    }
    if parts.iter().any(|part| part.is_waiting) {
        states["summary_pending"] = true.into();
    }
    if let Some(why) = parts.iter().find_map(|part| part.analysis.problem.as_deref()) {
        states["summary_error"] = why.into();
        states["hint"] = "It is saved, with a summary in its own words. Add it again to ask the model again.".into();
    }
    if let Some(why) = parts.iter().find_map(|part| part.unread.as_deref()) {
        states["fetch_error"] = why.into();
        states["hint"] =
            "Only the link is saved: the page was not read. Add it again to retry, or add its text.".into();
    }
    if matches!(parts, [only] if only.is_bare_link()) {
        states["hint"] =
            "This URL is saved as text, so the page was not read. To read it, add it with the type `url`.".into();
    }
    states
}

pub fn saved(notes: &Notes, Saved { status, parts, was_retried }: &Saved) -> Value {
    let (first, ids) = (&parts[0], Vec::from_iter(parts.iter().map(|part| part.id)));
    let mut saved = json!({ "status": status, "ids": ids, "note_url": notes.url(first.id) });
    if *status == Status::Duplicate {
        saved["retried"] = (*was_retried).into();
        saved["message"] = "It was saved before, and keeps the title and tags that it had.".into();
    }
    merged(merged(brief(first), saved), states(parts))
}

pub fn item(notes: &Notes, note: &Note, parts: &[i64], history: &[Version]) -> Value {
    let mut item = json!({ "content": note.content, "ids": parts, "note_url": notes.url(note.id) });
    if let Some((by, at)) = &note.edited {
        item = merged(item, json!({ "updated_by": by, "updated": at, "history": history }));
    }
    merged(merged(brief(note), item), states(std::slice::from_ref(note)))
}

pub fn note(notes: &Notes, note: &Note, parts: &[i64]) -> Value {
    merged(merged(brief(note), lesson(note)), json!({ "ids": parts, "note_url": notes.url(note.id) }))
}

/// The lists, best first. Once the reply is full, a memory is only named, with `truncated`.
pub fn recalled(lists: [&[Match]; 2]) -> [Value; 2] {
    let mut room = LARGEST_RECALL;
    let mut fitted = |found: &Match| {
        let whole = in_full(found);
        let Some(left) = room.checked_sub(whole.to_string().len()) else {
            return json!({ "id": found.note.id, "title": found.note.title, "score": found.score, "truncated": true });
        };
        room = left;
        whole
    };
    lists.map(|list| list.iter().map(&mut fitted).collect())
}

fn in_full(Match { note, score, why, relations }: &Match) -> Value {
    let mut shown = merged(
        merged(brief(note), lesson(note)),
        json!({ "score": score, "why": format!("It has {}.", why.join("; ")) }),
    );
    if let Some(relations) = relations {
        shown["relations"] = json!(relations);
    }
    shown
}

fn lesson(note: &Note) -> Value {
    let any = json!({ "key_conclusions": note.analysis.conclusions, "code_snippets": note.code_snippets() });
    let Some(lesson) = &note.lesson else { return any };
    let joined = |texts: Vec<&String>| {
        Some(Vec::from_iter(texts.into_iter().map(String::as_str)).join("\n")).filter(|text| !text.is_empty())
    };
    let own = json!({
        "outcome_type": lesson.first.memory.outcome_type,
        "scope": if lesson.project.is_some() { "project" } else { "global" },
        "project": lesson.project.as_ref().and_then(|project| project.name()),
        "root_cause": joined(lesson.all(|memory| &memory.root_cause)),
        "resolution": joined(lesson.all(|memory| &memory.resolution)),
        "pitfalls": lesson.all(|memory| &memory.pitfalls),
        "reusable_patterns": lesson.all(|memory| &memory.reusable_patterns),
        "decisions": lesson.all(|memory| &memory.decisions),
        "error_signatures": lesson.signatures(),
        "files_touched": lesson.files(),
        "merged": Value::from_iter(lesson.merged.iter().map(|report| json!({ "author": report.author, "summary": report.memory.summary }))),
    });
    merged(any, own)
}
