//! Finds the verb that governs a name, wherever it stands.

use super::evidence::Weight;
use super::lexicon::{Sense, any_in, is_in, sense};
use crate::policy::Class;

/// The word that says what a name does.
#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    pub word: &'a str,
    pub sense: Sense,
    /// The name also parses as a read, as `update_status` and `list_add_requests` do.
    pub may_read: bool,
}

impl<'a> Head<'a> {
    fn new(word: &'a str, sense: Sense) -> Self {
        Self { word, sense, may_read: false }
    }

    fn doubtful(self) -> Self {
        Self { may_read: true, ..self }
    }

    pub fn ends(&self, words: &[String]) -> bool {
        words.last().is_some_and(|last| last == self.word)
    }
}

/// The strictest head among a name's clauses: `find_and_delete` has two.
pub fn head(words: &[String]) -> Option<Head<'_>> {
    let dragged = any_in(words, "drag");
    let mut clauses = words.split(|word| is_in(word, "and or then"));
    let first = clauses.next().and_then(clause_head);
    // A later clause may be only a second object: `get_issue_and_comment`.
    let later = clauses
        .filter_map(clause_head)
        .filter(|head| !(dragged && head.word == "drop"))
        .map(|head| Head { may_read: head.sense == Sense::Thing, ..head });
    first.into_iter().chain(later).max_by_key(|head| (head.sense.class(), head.sense.weight(), !head.may_read))
}

fn clause_head(words: &[String]) -> Option<Head<'_>> {
    if let [question, _, ..] = words
        && is_in(question, "is has can")
    {
        return Some(Head::new(question, Sense::Get));
    }
    let known: Vec<Head> = words.iter().filter_map(|word| Some(Head::new(word, sense(word)?))).collect();
    let Some(at) = known.iter().position(|head| head.sense.is_verb()) else {
        return verbless(words, &known);
    };
    let (before, from_verb) = known.split_at_checked(at)?;
    let (&verb, after) = from_verb.split_first()?;
    Some(match verb.sense {
        // `get_update` has an object, but `find_replace` has a second verb.
        Sense::Get => after
            .last()
            .filter(|head| head.ends(words))
            .filter(|head| head.sense == Sense::Destroy || head.word == "replace")
            .map_or(verb, |head| head.doubtful()),
        Sense::Look => around_look(words, before, verb, after),
        _ => after_change(words, verb, after),
    })
}

/// Decides whether a word such as `list` or `export` is the verb or only a noun.
fn around_look<'a>(words: &[String], before: &[Head<'a>], refresh: Head<'a>, after: &[Head<'a>]) -> Head<'a> {
    let leads = words.first().is_some_and(|word| word == refresh.word);
    let acts = |head: &&Head| match head.sense {
        Sense::Write | Sense::Destroy => true,
        // After a leading read, `list_deploy_keys` is all object.
        Sense::Change | Sense::Disrupt | Sense::Run => {
            !is_in(head.word, "type set run") && (head.ends(words) || !leads)
        }
        _ => false,
    };
    if let Some(change) = after.iter().find(acts) {
        return change.doubtful();
    }
    // `list_run` is a read, but in `view_set_name` the subject comes first.
    if let Some(&set) = after.iter().find(|head| head.word == "set" && !head.ends(words))
        && !(leads && is_in(refresh.word, "list search read"))
    {
        return set.doubtful();
    }
    match before.iter().rfind(|head| head.sense == Sense::Thing) {
        // As an HTTP method, `post` promises nothing, whatever follows it.
        Some(&post) if post.word == "post" => post,
        // `order_list` lists, but `schedule_export` schedules.
        Some(thing) if !is_in(refresh.word, "count diff list lookup ls read search view") => thing.doubtful(),
        _ if is_in(refresh.word, "download export") && any_in(words, "to") => Head::new(refresh.word, Sense::Produce),
        _ => refresh,
    }
}

fn after_change<'a>(words: &[String], verb: Head<'a>, after: &[Head<'a>]) -> Head<'a> {
    let find = |sense| after.iter().copied().find(|head| head.sense == sense);
    match (find(Sense::Destroy), find(Sense::Get)) {
        // `force_delete` deletes, but `create_delete_marker` may not.
        (Some(loss), _) if verb.sense != Sense::Write || loss.ends(words) => loss,
        // In `deploy_get_status` the first word only names the subject.
        (_, Some(get)) if get.word == "get" && verb.sense.weight() == Weight::Weak && verb.sense != Sense::Run => get,
        (_, get) => {
            let reads = |last: &Head| last.ends(words) && last.sense.class() == Class::Read;
            Head { may_read: get.is_some() || after.last().is_some_and(reads), ..verb }
        }
    }
}

/// A name of nouns: `build_status` reads, and `issue_comment` probably writes.
fn verbless<'a>(words: &'a [String], known: &[Head<'a>]) -> Option<Head<'a>> {
    let (last, rest) = words.split_last()?;
    let thing = known.iter().find(|head| head.sense == Sense::Thing);
    // `log` is a noun after its subject, and a verb before its object.
    let is_report = last == "log" && !rest.is_empty() || sense(last) == Some(Sense::Report);
    let has_verb = any_in(rest, "log post record report")
        // `tag_version` and `flag_messages` act, but nobody builds a status.
        || thing.is_some() && !is_in(last, "details health history info log logs stats status");
    if is_report && !has_verb { Some(Head::new(last, Sense::Report)) } else { thing.map(|head| head.doubtful()) }
}
