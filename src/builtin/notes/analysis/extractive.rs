//! A summary, conclusions and tags in a text's own words.

use std::collections::HashMap;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::Analysis;
use crate::builtin::notes::import;
use crate::builtin::notes::model;
use crate::search::terms::{Shape, Term, Token, Tokenizer};
use crate::util::text::pattern;
use crate::util::text::{one_line, shortened};

/// In bytes.
const SUMMARY: usize = 400;
const MAX_SENTENCES: usize = 3;
const MAX_CONCLUSIONS: usize = 5;
const MAX_TAGS: usize = 5;

static CONCLUDES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(conclusions?|takeaways?|tl;?dr|lessons?|therefore|in short|in summary|turn(s|ed) out|root cause|the fix|we decided|recommend\w*)\b|結論|结论|總結|总结|總之|总之|因此|所以|重點|重点|建議|建议|根因|教訓|教训",
    )
});

struct Sentence {
    text: String,
    concludes: bool,
}

impl Analysis {
    pub fn extracted(text: &str) -> Analysis {
        let (sentences, mut tokenizer) = (sentences(&import::body(text)), Tokenizer::default());
        let tokens = Vec::from_iter(sentences.iter().map(|sentence| tokenizer.telling(&sentence.text)));
        let mut counts = HashMap::new();
        tokens.iter().flatten().for_each(|token| *counts.entry(token.term).or_insert(0_usize) += 1);
        let conclusions = sentences.iter().filter(|sentence| sentence.concludes).take(MAX_CONCLUSIONS);
        Analysis {
            summary: summary(&sentences, &tokens, &counts),
            conclusions: conclusions.map(|sentence| shortened(&sentence.text, SUMMARY)).collect(),
            tags: tags(&sentences, &tokens, &counts),
            ..Analysis::default()
        }
    }
}

/// Those of its prose: no headings, code or bare links.
fn sentences(text: &str) -> Vec<Sentence> {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r#".+?(?:[.!?]["”)]?(?: |$)|[。！？][」』”）]?|$)"#));
    let (mut sentences, mut block) = (Vec::new(), String::new());
    let (mut is_code, mut is_under_conclusion) = (false, false);
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) if block.is_empty() => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(words) | Event::Code(words) if !is_code => block.push_str(&words),
            Event::SoftBreak | Event::HardBreak => block.push(' '),
            Event::End(TagEnd::Heading(_)) => is_under_conclusion = CONCLUDES.is_match(&std::mem::take(&mut block)),
            Event::End(TagEnd::Paragraph | TagEnd::Item) | Event::Start(Tag::List(_) | Tag::CodeBlock(_)) => {
                is_code = matches!(event, Event::Start(Tag::CodeBlock(_)));
                let line = one_line(&std::mem::take(&mut block));
                let is_prose = |text: &&str| {
                    text.split(' ').any(|word| !word.contains("://") && word.contains(char::is_alphabetic))
                };
                let found = SENTENCE.find_iter(&line).map(|found| found.as_str().trim()).filter(is_prose);
                sentences.extend(found.map(|text| Sentence {
                    concludes: is_under_conclusion || CONCLUDES.is_match(text),
                    text: text.into(),
                }));
            }
            _ => {}
        }
    }
    sentences
}

/// The opening, and the sentences that share the most with the rest, in their order.
fn summary(sentences: &[Sentence], tokens: &[Vec<Token>], counts: &HashMap<Term, usize>) -> Option<String> {
    let centrality = |place: &usize| {
        let shared: f32 = tokens[*place].iter().map(|token| (counts[&token.term] as f32).ln()).sum();
        shared / (tokens[*place].len() as f32 + 3.0)
    };
    let mut ranked = Vec::from_iter(1..sentences.len());
    ranked.sort_by_cached_key(|place| std::cmp::Reverse(centrality(place).to_bits()));
    let (mut chosen, mut length) = (vec![0], sentences.first()?.text.len());
    for place in ranked {
        let text = &sentences[place].text;
        if chosen.len() < MAX_SENTENCES
            && length + text.len() < SUMMARY
            && chosen.iter().all(|other| sentences[*other].text != *text)
        {
            chosen.push(place);
            length += text.len() + 1;
        }
    }
    chosen.sort_unstable();
    let joined = Vec::from_iter(chosen.into_iter().map(|place| &*sentences[place].text)).join(" ");
    Some(shortened(&joined.replace("。 ", "。"), SUMMARY))
}

/// What it says again and again. Pairs of characters that always come together are joined into a word.
fn tags(sentences: &[Sentence], tokens: &[Vec<Token>], counts: &HashMap<Term, usize>) -> Vec<String> {
    let mut candidates = Vec::new();
    for (sentence, tokens) in sentences.iter().zip(tokens) {
        let goes_on =
            |one: &Token, next: &Token| next.range.start < one.range.end && counts[&one.term] == counts[&next.term];
        for run in tokens.chunk_by(goes_on).filter(|run| counts[&run[0].term] > 1 && run.len() <= 4) {
            let word = &sentence.text[run[0].range.start..run[run.len() - 1].range.end];
            if run[0].shape == Shape::Pair || (3..=30).contains(&word.len()) && word.starts_with(char::is_alphabetic) {
                candidates.push((counts[&run[0].term], run[0].term, word));
            }
        }
    }
    candidates.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
    let mut tags: Vec<(Term, String)> = Vec::new();
    for (_, term, word) in candidates {
        // Two pairs with a character in common are mostly parts of one word.
        let overlaps = |tag: &str| !word.is_ascii() && word.contains(|c| tag.contains(c));
        if tags.len() < MAX_TAGS && tags.iter().all(|(other, tag)| *other != term && !overlaps(tag)) {
            tags.push((term, model::tag(word)));
        }
    }
    tags.into_iter().map(|(_, tag)| tag).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_headings_are_no_part_of_a_summary() {
        let text = "# Pools\n\nOur pool ran dry at noon. Lunch was late.\n\n```sh\nrm pool\n```\n\n## Takeaways\n\n- Size the pools by the `workers`";
        let found = Analysis::extracted(text);
        assert_eq!(found.summary.unwrap(), "Our pool ran dry at noon. Lunch was late. Size the pools by the workers");
        assert_eq!(
            (found.conclusions, found.tags),
            (vec!["Size the pools by the workers".into()], vec!["pool".into()])
        );
        assert_eq!(Analysis::extracted("https://example.com/a").summary, None);
    }

    #[test]
    fn a_chinese_word_that_recurs_is_a_tag() {
        let found = Analysis::extracted("連線池在中午用盡。加大連線池沒有幫助。因此要縮短交易。");
        assert_eq!((found.conclusions, found.tags), (vec!["因此要縮短交易。".into()], vec!["連線池".into()]));
    }
}
