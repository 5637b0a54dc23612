//! A memory that its author corrects or deletes. What colleagues merged into it stays theirs.

use super::task::Mode;
use super::{Lesson, Submission, write};
use crate::builtin::notes::Note;
use crate::builtin::notes::memory::Memory;
use crate::builtin::notes::store::Turn;
use crate::builtin::{Result, refused};
use crate::db::{self, sql};

/// The lesson with `memory` in place of what its author wrote. It must pass the check that a new one does.
pub async fn revised(mut lesson: Lesson, memory: Memory) -> Result<Lesson> {
    let task = lesson.first.task.clone();
    let submission =
        Submission { mode: Mode::Manual, source_run_key: None, scope: None, visibility: None, task, memory };
    submission.check()?;
    let reasons = write::judge(&submission).await?.reasons;
    if !reasons.is_empty() {
        return Err(refused(format!("{} Nothing was changed.", reasons.join(" "))));
    }
    lesson.first.memory = submission.memory;
    lesson.merged.retain(|report| report.author != lesson.first.author);
    Ok(lesson)
}

impl Lesson {
    /// One for each other person who wrote a part of it.
    pub fn of_colleagues(&self) -> Vec<Lesson> {
        let mut all: Vec<Lesson> = Vec::new();
        for report in self.merged.iter().filter(|report| report.author != self.first.author).cloned() {
            match all.iter_mut().find(|own| own.first.author == report.author) {
                Some(own) => own.merged.push(report),
                None => all.push(Lesson { project: self.project.clone(), first: report, merged: Vec::new() }),
            }
        }
        all
    }
}

/// For a memory that is being deleted: makes each colleague's lessons a memory of their own, and gives those.
pub async fn give_back(turn: &mut Turn<'_>, memory: &Note) -> db::Result<Vec<Note>> {
    let mut notes = Vec::new();
    for lesson in memory.lesson.iter().flat_map(Lesson::of_colleagues) {
        let (id, author) = (turn.next_id(), lesson.first.author.clone());
        for moved in [
            "UPDATE note_receipts SET note_id = $1 WHERE note_id = $2 AND author = $3",
            "UPDATE note_runs SET note_id = $1 WHERE note_id = $2 AND author = $3",
        ] {
            sql(moved).bind(id).bind(memory.item).bind(&author).run(&mut turn.tx).await?;
        }
        notes.push(lesson.into_note(Note {
            id,
            item: id,
            author,
            created: memory.created,
            version: 1,
            ..Note::default()
        }));
    }
    turn.put(&mut Vec::from_iter(&mut notes)).await?;
    // The author's receipt holds the words that go. Any other waits to be promoted again.
    for receipts in [
        "DELETE FROM note_receipts WHERE note_id = $1 AND author = $2",
        "UPDATE note_receipts SET note_id = NULL WHERE note_id = $1 AND author <> $2",
    ] {
        sql(receipts).bind(memory.item).bind(&memory.author).run(&mut turn.tx).await?;
    }
    Ok(notes)
}
