//! The quality gate: whether a memory is worth recalling, and what to write if it is not.

mod cues;
mod evidence;
mod noise;
mod script;
mod terms;
#[cfg(test)]
mod tests;
mod vocabulary;

use self::evidence::Evidence;
use self::noise::{Noise, PLACEHOLDER};
use self::terms::Terms;

use super::memory::{Memory, Outcome};

/// A memory is accepted when there are no reasons.
#[derive(Debug)]
pub struct Verdict {
    pub reasons: Vec<String>,
    /// How an accepted memory could be better.
    pub warnings: Vec<String>,
}

pub fn judge(memory: &Memory) -> Verdict {
    let evidence = Evidence::of(memory);
    let title = given(&memory.title).map(lower);
    let is_vague = title.is_some_and(|title| PLACEHOLDER.is_match(&title) || Terms::of(&title).detail() < 1.0);
    let mut reasons = Vec::new();
    if is_vague {
        reasons.push("The title could head any memory; name the component and the symptom or rule instead.");
    }
    if PLACEHOLDER.is_match(&lower(&memory.summary)) {
        reasons.push("The summary is empty or a placeholder; say what went wrong or was found, and what to do.");
    } else if !evidence.has_lesson() {
        reasons.push(lack(&evidence));
    }
    let warnings = if reasons.is_empty() { warnings(memory, &evidence) } else { Vec::new() };
    Verdict { reasons: reasons.into_iter().map(String::from).collect(), warnings }
}

fn lack(evidence: &Evidence) -> &'static str {
    match evidence.main_noise() {
        Some(Noise::Narration) => "This is a progress log; write what you found out and what to do about it instead.",
        Some(Noise::Change) => "This lists edits; write the problem that called for them and why they cure it.",
        Some(Noise::Unresolved) => "This is an open question; write it up once you know the cause or a way round it.",
        Some(Noise::Status) => "This is a status report; write what caused the trouble and what cured it instead.",
        Some(Noise::Version) => "This is a version check; write what breaks on which version, and the way round it.",
        Some(Noise::Plan) => "This is a plan; do the work first, then write what it taught you.",
        Some(Noise::Task) => "This restates the task; write what you learned that the task did not tell you.",
        Some(Noise::Platitude) => "This is general advice; name the system, when it goes wrong and the exact remedy.",
        None if evidence.has_detail() => "This holds no reusable lesson; say when it applies, why, and what to do.",
        None => "This says too little to act on; name the tool, setting or error, the cause and the exact remedy.",
    }
}

fn warnings(memory: &Memory, evidence: &Evidence) -> Vec<String> {
    let is_fix = memory.outcome_type == Outcome::Fix;
    let checks = [
        (given(&memory.title).is_none(), "There is no title, so the start of the summary will be used."),
        (is_fix && given(&memory.root_cause).is_none(), "Add root_cause, so that others can tell if the fix applies."),
        (is_fix && given(&memory.resolution).is_none(), "Add resolution, so that others can repeat the fix."),
        (
            is_fix && memory.error_signatures.is_empty(),
            "Add error_signatures, if an error was printed, so that a search for it finds this fix.",
        ),
        (evidence.noise_share() >= 0.4, "Much of this is progress, status or general advice; keep only the lesson."),
    ];
    checks.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.trim().is_empty())
}

fn lower(text: &str) -> String {
    script::plain(text).to_lowercase()
}
