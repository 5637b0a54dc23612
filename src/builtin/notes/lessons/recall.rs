//! The memories that bear on a task. One needs evidence of its own to be recalled, and not only a rank.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Clues;
use super::signature::{SAME_FROM, Signature};
use super::task::{Project, Task, folders};
use crate::builtin::notes::index::View;
use crate::builtin::notes::memory::Outcome;
use crate::builtin::notes::search::{Meaning, rounded};
use crate::builtin::notes::{Note, Notes, Relation, Viewer, store};
use crate::builtin::{Result, refused};
use crate::search::kinds;
use crate::search::terms::{Shape, Token, Tokenizer};
use crate::util::text::shortened;

const MAX_RECALLED: usize = 20;
/// Nearly every goal has some of these.
const OF_ANY_TASK: &str = "add bug change check code create debug error fail failure feature file find fix implement improve \
    investigate issue problem project refactor support update work 修復 修复 修正 新增 添加 問題 问题 錯誤 错误 失敗 失败 實作 实现 功能 調查 排查";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recall {
    /// `task` by default. `debug` favours the same errors, and fixes.
    mode: Option<Mode>,
    task: Task,
    options: Option<Options>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Mode {
    Task,
    Debug,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Options {
    /// 5 by default.
    project_limit: Option<usize>,
    /// 3 by default.
    global_limit: Option<usize>,
    /// True by default.
    include_relations: Option<bool>,
}

pub struct Recalled {
    pub project: Vec<Match>,
    pub global: Vec<Match>,
    pub searches: Vec<&'static str>,
    pub notice: Option<String>,
}

pub struct Match {
    pub note: Note,
    pub score: f64,
    pub why: Vec<String>,
    pub relations: Option<Vec<Relation>>,
}

/// A task as it is compared with each memory.
struct Wanted {
    is_debugging: bool,
    /// Its goal and its errors, each with its telling words.
    texts: Vec<(String, Vec<Token>)>,
    signatures: Vec<Signature>,
    files: Vec<Vec<String>>,
    meaning: Option<Meaning>,
}

type Evidence = (i64, f32, Vec<String>);

impl Notes {
    pub async fn recall(
        self: &Arc<Notes>,
        viewer: &Viewer,
        Recall { mode, task, options }: Recall,
    ) -> Result<Recalled> {
        task.check()?;
        let Options { project_limit, global_limit, include_relations } = options.unwrap_or_default();
        let limits = [project_limit.unwrap_or(5), global_limit.unwrap_or(3)];
        if limits.iter().any(|limit| *limit > MAX_RECALLED) {
            return Err(refused(format!("A limit can be {MAX_RECALLED} at most.")));
        }
        let (meaning, notice) =
            if task.goal.trim().is_empty() { (None, None) } else { self.meaning_of(viewer, &task.goal).await? };
        let searches = kinds(meaning.is_some());
        let find = move |index: &View| {
            let (wanted, is_own) =
                (Wanted::new(index, &task, mode == Some(Mode::Debug), meaning), Project::test_for(&task));
            let mut found = [Vec::new(), Vec::new()];
            for (id, clues) in index.lessons().filter(|(_, clues)| clues.project.as_ref().is_none_or(&is_own)) {
                found[usize::from(clues.project.is_none())].extend(wanted.evidence(index, id, clues));
            }
            for (found, limit) in found.iter_mut().zip(limits) {
                found.sort_by(|one, other| other.1.total_cmp(&one.1).then(other.0.cmp(&one.0)));
                found.truncate(limit);
            }
            found
        };
        let ([project, global], with_relations) =
            (self.index.view(&self.db, viewer, find).await?, include_relations.unwrap_or(true));
        let (project, global) =
            (self.matches(viewer, project, with_relations).await?, self.matches(viewer, global, with_relations).await?);
        Ok(Recalled { project, global, searches, notice })
    }

    async fn matches(&self, viewer: &Viewer, found: Vec<Evidence>, with_relations: bool) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        for (id, score, why) in found {
            let Some(note) = store::note(&self.db, id).await?.filter(|note| viewer.sees(&note.owner)) else { continue };
            let relations = if with_relations { Some(self.relations_of(viewer, &note, &[]).await?) } else { None };
            matches.push(Match { note, score: rounded(score), why, relations });
        }
        Ok(matches)
    }
}

impl Wanted {
    fn new(index: &View, task: &Task, is_debugging: bool, meaning: Option<Meaning>) -> Wanted {
        let mut tokenizer = Tokenizer::default();
        let (of_any_task, all) = (tokenizer.terms(OF_ANY_TASK), index.keywords.len());
        let said = Vec::from_iter([&task.goal].into_iter().chain(&task.error_signatures));
        let texts = said.iter().map(|text| {
            let (text, mut seen) = (shortened(text, 1000), std::collections::HashSet::new());
            let mut words = tokenizer.telling(&text);
            let is_everywhere = |token: &Token| all >= 50 && index.keywords.frequency(&[token.term]) * 2 > all;
            words
                .retain(|token| !of_any_task.contains(&token.term) && !is_everywhere(token) && seen.insert(token.term));
            (text, words)
        });
        Wanted {
            texts: texts.collect(),
            signatures: task.error_signatures.iter().filter_map(|text| Signature::of(text, &mut tokenizer)).collect(),
            files: task.files_touched.iter().chain(&task.related_files).map(|path| folders(path)).collect(),
            is_debugging,
            meaning,
        }
    }

    /// `None` if the memory does not bear on the task.
    fn evidence(&self, index: &View, id: i64, clues: &Clues) -> Option<Evidence> {
        let mut found = Vec::new();
        if let Some((likeness, text)) = clues.nearest_error(&self.signatures) {
            let which = if likeness >= SAME_FROM { "the same" } else { "a similar" };
            found.push((likeness * if self.is_debugging { 10.0 } else { 5.0 }, format!("{which} error: {text}")));
        }
        let shared = self.texts.iter().filter_map(|(text, words)| shared_words(text, words, clues));
        if let Some((share, words)) = shared.max_by(|one, other| one.0.total_cmp(&other.0)) {
            found.push((share, format!("the words {}", words.join(", "))));
        }
        if let files @ [_, ..] = &clues.same_files(&self.files)[..] {
            let named = &files[..files.len().min(3)];
            found.push((0.2 * named.len() as f32, format!("the same files: {}", named.join(", "))));
        }
        if let Some(Meaning { vector, threshold, .. }) = &self.meaning
            && let Some(cosine) = index.nearness(id, vector).filter(|cosine| cosine >= threshold)
        {
            found.push((cosine / 2.0, format!("a like meaning ({cosine:.2})")));
        }
        let favour = match clues.outcome {
            Outcome::Fix if self.is_debugging => 1.5,
            Outcome::Pitfall if self.is_debugging => 1.2,
            _ => 1.0,
        };
        let score = favour * found.iter().map(|(score, _)| score).sum::<f32>();
        (!found.is_empty()).then(|| (id, score, found.into_iter().map(|(_, why)| why).collect()))
    }
}

/// The share of the text's words that the memory has, and those words, if they are too many to be chance.
fn shared_words<'t>(text: &'t str, words: &[Token], clues: &Clues) -> Option<(f32, Vec<&'t str>)> {
    let shared = Vec::from_iter(words.iter().filter(|token| clues.weight(token.term) > 0.0));
    let runs = Vec::from_iter(shared.chunk_by(|one, next| next.range.start < one.range.end));
    // About every other pair of characters is a word.
    let count: f32 = runs.iter().flat_map(|run| run.iter().step_by(2)).map(|token| clues.weight(token.term)).sum();
    let asked: f32 = words.iter().map(|token| if token.shape == Shape::Pair { 0.5 } else { 1.0 }).sum();
    let share = (count / asked.max(1.0)).min(1.0);
    let is_enough = matches!((count, share), (_, 0.5..) | (2.0.., 0.25..) | (3.0.., 0.15..));
    is_enough.then(|| {
        (share, runs.iter().take(8).map(|run| &text[run[0].range.start..run[run.len() - 1].range.end]).collect())
    })
}
