//! A memory's way in: the quality gate, and then a new note, a merge or a receipt.

use serde::Serialize;
use serde_json::json;

use super::{Clues, Lesson, Submission, receipts};
use crate::builtin::Result;
use crate::builtin::notes::index::{self, View};
use crate::builtin::notes::quality::{self, Verdict};
use crate::builtin::notes::store::{self, Turn};
use crate::builtin::notes::{Author, Note, Notes, Viewer, blocking};
use crate::db::{self, Source, sql};
use crate::search::terms::Tokenizer;

#[derive(Default, Serialize)]
pub struct Written {
    /// `created`, `merged` or `skipped`.
    pub decision: &'static str,
    pub id: Option<i64>,
    pub receipt_id: Option<i64>,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

impl Notes {
    pub async fn write_memory(&self, by: &Author, submission: Submission) -> Result<Written> {
        submission.check()?;
        let Verdict { reasons, warnings } = judge(&submission).await?;
        let _alone = self.remembering.lock().await;
        let lesson = Lesson::new(&by.name, &submission);
        let owner = by.viewer.owner(submission.visibility.unwrap_or_default())?;
        let twin = if reasons.is_empty() { self.twin_of(&lesson, &owner).await? } else { None };

        let mut turn = Turn::take(&self.db).await?;
        if let Some(repeat) = repeat(&mut turn.tx, &by.name, &submission).await? {
            return Ok(repeat);
        }
        let written = match reasons.is_empty() {
            true => keep(&mut turn, by, lesson, owner, twin).await?,
            false => {
                let receipt_id = Some(receipts::add(&mut turn, by, &owner, &submission, &reasons).await?);
                Written { decision: "skipped", receipt_id, reasons, ..Written::default() }
            }
        };
        if let Some(key) = submission.run_key() {
            let run = sql("INSERT INTO note_runs (author, run_key, note_id, receipt_id) VALUES ($1, $2, $3, $4)");
            run.bind(&by.name).bind(key).bind(written.id).bind(written.receipt_id).run(&mut turn.tx).await?;
        }
        self.commit(turn.end().await?, by, "notes.remembered", json!(written)).await?;
        Ok(Written { warnings, ..written })
    }

    /// What [`Notes::write_memory`] would make of it. This writes nothing.
    pub async fn validate_memory(&self, by: &Author, submission: Submission) -> Result<Verdict> {
        let (author, owner) = (&by.name, by.viewer.owner(submission.visibility.unwrap_or_default())?);
        if let Err(why) = submission.check() {
            return Ok(Verdict { reasons: vec![why.to_string()], warnings: Vec::new() });
        }
        let mut verdict = judge(&submission).await?;
        verdict
            .reasons
            .extend(repeat(&self.db, author, &submission).await?.into_iter().flat_map(|repeat| repeat.reasons));
        if verdict.reasons.is_empty() {
            let twin = self.twin_of(&Lesson::new(author, &submission), &owner).await?;
            verdict
                .warnings
                .extend(twin.map(|id| format!("It would be merged into note {id}, which says much the same.")));
        }
        Ok(verdict)
    }

    /// The stored memory of the same project and owner that says the same.
    pub(super) async fn twin_of(&self, lesson: &Lesson, owner: &Option<String>) -> db::Result<Option<i64>> {
        let (lesson, is_private) = (lesson.clone(), owner.is_some());
        let find = move |index: &View| {
            let mut tokenizer = Tokenizer::default();
            let terms = index::terms_of(&mut tokenizer, &lesson.clone().into_note(Note::default()));
            let own = Clues::of(&lesson, &terms, &mut tokenizer);
            let name = |clues: &Clues| clues.project.as_ref().map(|project| project.name().map(String::from));
            let peers = index.lessons().filter(|(id, clues)| {
                name(clues) == name(&own) && !clues.is_full && index.is_private(*id) == is_private
            });
            peers.filter_map(|(id, clues)| Some((clues.sameness(&own)?.to_bits(), id))).max().map(|(_, id)| id)
        };
        self.index.view(&self.db, &Viewer(owner.clone()), find).await
    }
}

pub(super) async fn judge(submission: &Submission) -> db::Result<Verdict> {
    // The task's errors are stored with the memory, so they count as its own.
    let mut memory = submission.memory.clone();
    memory.error_signatures.extend(submission.task.error_signatures.iter().cloned());
    let mut verdict = blocking(move || quality::judge(&memory)).await?;
    if let Some(project) = submission.project().filter(|project| !project.has_key()) {
        let filed = project
            .name()
            .map_or("recalled in every project".into(), |name| format!("filed under the folder {name:?}"));
        verdict.warnings.push(format!("There is no `project_key`, so this is {filed}."));
    }
    Ok(verdict)
}

/// Keys are each person's own, so that nobody's lesson is lost to another's "run-1".
async fn repeat<'s>(
    source: impl Into<Source<'s>>,
    author: &str,
    submission: &Submission,
) -> db::Result<Option<Written>> {
    let Some(key) = submission.run_key() else { return Ok(None) };
    let earlier =
        sql("SELECT note_id, receipt_id FROM note_runs WHERE author = $1 AND run_key = $2").bind(author).bind(key);
    Ok(earlier.optional(source).await?.map(|(id, receipt_id)| {
        let reasons = vec![
            "This `source_run_key` was used before, so nothing new is written. Another memory needs another key."
                .into(),
        ];
        Written { decision: "skipped", id, receipt_id, reasons, warnings: Vec::new() }
    }))
}

/// A merge only adds to a note, which stays its first author's.
pub(super) async fn keep(
    turn: &mut Turn<'_>,
    by: &Author,
    new: Lesson,
    owner: Option<String>,
    twin: Option<i64>,
) -> db::Result<Written> {
    let twin = match twin {
        Some(id) => store::note(&mut turn.tx, id).await?.filter(|twin| twin.owner == owner),
        None => None,
    };
    let (mut note, decision, reason) = match twin.and_then(|mut note| Some((note.lesson.take()?, note))) {
        Some((mut lesson, note)) => {
            if lesson.reports().all(|report| {
                report.author != new.first.author
                    || report.memory != new.first.memory
                    || report.task.error_signatures != new.first.task.error_signatures
            }) {
                lesson.merged.push(new.first);
            }
            (
                lesson.into_note(note),
                "merged",
                "A stored memory says much the same, and now also holds what is new in this one.",
            )
        }
        None => {
            let (id, author) = (turn.next_id(), new.first.author.clone());
            let blank = Note { id, item: id, author, created: by.now, owner, version: 1, ..Note::default() };
            (new.into_note(blank), "created", "It holds a lesson that the base did not have.")
        }
    };
    turn.put(&mut [&mut note]).await?;
    Ok(Written { decision, id: Some(note.id), reasons: vec![reason.into()], ..Written::default() })
}
