//! An old and a new text, line by line. No line is left out, and within a changed line the change is marked.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use crate::util::text::{EMOJI, pattern};

/// Past this, the diff is still right, but may mark more than it must.
const TIME_LIMIT: Duration = Duration::from_millis(250);
/// In bytes, of what differs in one run of lines.
const LONGEST_COMPARED: usize = 20_000;
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{EMOJI}|\w+| +|(?s:.)")));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    None,
    Removed,
    Added,
}

impl Change {
    /// The element that shows such a line.
    pub fn tag(self) -> &'static str {
        match self {
            Change::None => "span",
            Change::Removed => "del",
            Change::Added => "ins",
        }
    }
}

/// One changed line, or a run of unchanged ones.
pub struct Line<'a> {
    pub change: Change,
    /// Each with whether it is marked.
    pub pieces: Vec<(&'a str, bool)>,
}

pub struct Diff<'a> {
    pub lines: Vec<Line<'a>>,
}

impl<'a> Diff<'a> {
    pub fn of(old: &'a str, new: &'a str) -> Diff<'a> {
        let (deadline, mut lines) = (Instant::now() + TIME_LIMIT, Vec::new());
        let split = |text: &'a str| Vec::from_iter(text.split_inclusive('\n'));
        for (tag, old, new) in compare((old, &split(old)), (new, &split(new)), deadline) {
            if tag == DiffTag::Equal {
                lines.push(Line { change: Change::None, pieces: vec![(old, false)] });
                continue;
            }
            let (removed, added) = marked(old, new, deadline);
            lines.extend(by_line(Change::Removed, removed).into_iter().chain(by_line(Change::Added, added)));
        }
        Diff { lines }
    }

    pub fn count(&self, change: Change) -> usize {
        self.lines.iter().filter(|line| line.change == change).count()
    }

    /// Where the first change is, as an index into `lines`, if a screenful comes before it.
    pub fn far_change(&self) -> Option<usize> {
        let [Line { change: Change::None, pieces }, _, ..] = &self.lines[..] else { return None };
        pieces.iter().any(|(same, _)| same.len() > 2000 || same.lines().count() > 25).then_some(1)
    }
}

/// Runs that are equal or differ, as slices of the two texts, each of which comes with its parts.
fn compare<'a>(
    old: (&'a str, &[&str]),
    new: (&'a str, &[&str]),
    deadline: Instant,
) -> Vec<(DiffTag, &'a str, &'a str)> {
    let (mut old_rest, mut new_rest) = (old.0, new.0);
    let take = |rest: &mut &'a str, parts: &[&str]| {
        let taken;
        (taken, *rest) = rest.split_at(parts.iter().map(|part| part.len()).sum());
        taken
    };
    let runs = capture_diff_slices_deadline(Algorithm::Myers, old.1, new.1, Some(deadline));
    let runs = runs.iter().map(DiffOp::as_tag_tuple);
    runs.map(|(tag, from, to)| (tag, take(&mut old_rest, &old.1[from]), take(&mut new_rest, &new.1[to]))).collect()
}

type Pieces<'a> = Vec<(&'a str, bool)>;

fn marked<'a>(old: &'a str, new: &'a str, deadline: Instant) -> (Pieces<'a>, Pieces<'a>) {
    let (start, end) = common_ends(old, new);
    let [old_middle, new_middle] = [old, new].map(|text| &text[start..text.len() - end]);
    let words = |text: &'a str| Vec::from_iter(WORD.find_iter(text).map(|word| word.as_str()));
    let mut runs = vec![(DiffTag::Equal, &old[..start], &new[..start])];
    match old_middle.len() + new_middle.len() <= LONGEST_COMPARED {
        true => runs.extend(compare((old_middle, &words(old_middle)), (new_middle, &words(new_middle)), deadline)),
        false => runs.push((DiffTag::Replace, old_middle, new_middle)),
    }
    runs.push((DiffTag::Equal, &old[old.len() - end..], &new[new.len() - end..]));
    // Between lines that have little in common, marks would only be noise.
    let same: usize = runs.iter().filter(|(tag, ..)| *tag == DiffTag::Equal).map(|(_, same, _)| same.len()).sum();
    let looks_the_same = old.split_whitespace().eq(new.split_whitespace());
    if !looks_the_same && (same * 2 < old.len().min(new.len()) || same == 0) {
        return (vec![(old, false)], vec![(new, false)]);
    }
    runs.into_iter().map(|(tag, old, new)| ((old, tag != DiffTag::Equal), (new, tag != DiffTag::Equal))).unzip()
}

/// In bytes, how much of their start and of their end two long texts share. The part of a word next to the
/// difference stays with it, so that no emoji is cut in two.
fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let shared = |pairs: &mut dyn Iterator<Item = (u8, u8)>| pairs.take_while(|(old, new)| old == new).count();
    let start = old.floor_char_boundary(shared(&mut old.bytes().zip(new.bytes())).saturating_sub(64));
    let end = shared(&mut old[start..].bytes().rev().zip(new[start..].bytes().rev())).saturating_sub(64);
    (start, old.len() - old.ceil_char_boundary(old.len() - end))
}

fn by_line(change: Change, pieces: Pieces<'_>) -> Vec<Line<'_>> {
    let (mut lines, mut is_ended) = (Vec::<Line<'_>>::new(), true);
    for (text, is_marked) in pieces {
        for part in text.split_inclusive('\n') {
            match lines.last_mut().filter(|_| !is_ended) {
                Some(line) => line.pieces.push((part, is_marked)),
                None => lines.push(Line { change, pieces: vec![(part, is_marked)] }),
            }
            is_ended = part.ends_with('\n');
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn text(diff: &Diff<'_>, without: Change, only_marked: bool) -> String {
        let pieces = diff.lines.iter().filter(|line| line.change != without).flat_map(|line| &line.pieces);
        pieces.filter(|(_, is_marked)| *is_marked || !only_marked).map(|(text, _)| *text).collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn both_texts_can_be_read_back_whole(around in "[aé世]{0,90}", old in "[ab世😀 \r\n]{0,40}", new in "[ab丗😁 \r\n]{0,40}") {
            let [old, new] = [old, new].map(|middle| format!("{around}{middle}{around}"));
            let diff = Diff::of(&old, &new);
            prop_assert_eq!([text(&diff, Change::Added, false), text(&diff, Change::Removed, false)], [old.as_str(), &new]);
        }
    }

    #[test]
    fn a_change_of_spacing_alone_is_marked() {
        let diff = Diff::of("\treturn 1  \n", "    return 1\n");
        assert_eq!([text(&diff, Change::Added, true), text(&diff, Change::Removed, true)], ["\t  ", "    "]);
    }

    #[test]
    fn a_change_at_the_end_of_a_long_line_is_all_that_is_marked() {
        let old = "word ".repeat(100_000);
        assert_eq!(text(&Diff::of(&old, &format!("{old}; rm")), Change::Removed, true), "; rm");
    }
}
