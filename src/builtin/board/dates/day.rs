//! A year, a month and a day, in any order and language.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;

use super::DateOrder;
use crate::builtin::board::vocabulary::key;
use crate::util::text::pattern;

/// They stand between a date's parts, or before its time.
const FILLERS: &str = "st nd rd th er o de del of at um a as la las alle om kl klo den pukul lúc ngày năm г \
                       年 日 號 号 년 일 เวลา พศ คศ في בשעה";
/// The number before the first two, or after the others, is the month.
const MONTH_MARKS: [&str; 4] = ["月", "월", "thang", "thg"];
/// Thailand counts its years from the Buddha.
const BUDDHIST_ERA: i16 = 543;

macro_rules! names {
    ($list:ident: $($locale:ident)*) => { [$(pure_rust_locales::$locale::LC_TIME::$list),*] };
    ($list:ident) => {
        names!($list: en_US fr_FR de_DE es_ES pt_BR it_IT nl_NL da_DK nb_NO sv_SE fi_FI id_ID th_TH ar_EG he_IL ru_RU pl_PL tr_TR zh_CN)
    };
}

static MONTHS: LazyLock<HashMap<String, i8>> = LazyLock::new(|| {
    let lists = names!(MON).into_iter().chain(names!(ABMON));
    // In reverse, so that the earlier language wins.
    lists.rev().flat_map(|list| list.iter().map(|name| key(name)).zip(1..)).collect()
});

enum Part {
    Number(String),
    Month(i8),
}

/// `text` is in lower case.
pub fn read(text: &str, order: DateOrder) -> Option<Date> {
    static PADDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]{2}\.[0-9]{2}\.[0-9]{2}$"));
    let (year, month, day) = match &parts(text)?[..] {
        [Part::Month(month), Part::Number(day), Part::Number(year)] => (year.clone(), *month, day.clone()),
        [Part::Number(year), Part::Month(month), Part::Number(day)] if year.len() == 4 => {
            (year.clone(), *month, day.clone())
        }
        [Part::Number(day), Part::Month(month), Part::Number(year)] => (year.clone(), *month, day.clone()),
        [Part::Number(first), Part::Number(second), Part::Number(third)] => match order {
            _ if first.len() == 4 => (first.clone(), second.parse().ok()?, third.clone()),
            // 1.2.10 is more likely a version, and 10-11-12 a part's number.
            _ if third.len() != 4 && !text.contains('/') && !PADDED.is_match(text) => return None,
            DateOrder::Ymd if third.len() == 4 => return None,
            DateOrder::Ymd => (first.clone(), second.parse().ok()?, third.clone()),
            DateOrder::Dmy => (third.clone(), second.parse().ok()?, first.clone()),
            DateOrder::Mdy => (third.clone(), first.parse().ok()?, second.clone()),
        },
        _ => return None,
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year @ 2500..2700) => year - BUDDHIST_ERA,
        (4, year @ 1000..) => year,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    Date::new(year, month, day.parse().ok()?).ok()
}

/// `None` if it has a word that no date has.
fn parts(text: &str) -> Option<Vec<Part>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+|\p{Thai}[\p{Thai}.]*|[\p{L}\p{M}]+|[^ ,،/.-]"));
    static WEEKDAY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\(?(星期|週|周)[一二三四五六日天]\)?|\(.\)|.曜日|.요일|-feira"));
    static IGNORED: LazyLock<HashSet<String>> = LazyLock::new(|| FILLERS.split_whitespace().map(key).collect());
    static WEEKDAYS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let names = names!(DAY).into_iter().chain(names!(ABDAY)).flatten();
        names.map(|name| key(name)).chain(["tues", "thur", "thurs"].map(String::from)).collect()
    });
    let text = WEEKDAY.replace(text, " ");
    let mut words =
        Vec::from_iter(WORD.find_iter(&text).map(|word| key(word.as_str())).filter(|word| !IGNORED.contains(word)));
    // "mar" is a month, or else a Tuesday.
    if words.len() > 3 && WEEKDAYS.contains(&words[0]) {
        words.remove(0);
    }
    let (mut parts, mut words) = (Vec::new(), words.into_iter());
    while let Some(word) = words.next().filter(|_| parts.len() <= 3) {
        let part = match MONTH_MARKS.iter().position(|mark| *mark == word) {
            Some(0 | 1) if let Part::Number(number) = parts.pop()? => Part::Month(number.parse().ok()?),
            Some(_) => Part::Month(words.next()?.parse().ok()?),
            None if word.starts_with(|c: char| c.is_ascii_digit()) => Part::Number(word),
            None => Part::Month(month(&word)?),
        };
        parts.push(part);
    }
    Some(parts)
}

fn month(word: &str) -> Option<i8> {
    // Finnish says "of March" with an ending, and Hebrew "in March" with a letter in front.
    let forms = [Some(word), word.strip_suffix("ta").filter(|stem| stem.ends_with("kuu")), word.strip_prefix('ב')];
    forms.into_iter().flatten().find_map(|form| MONTHS.get(form).copied()).or_else(|| {
        let mut begun = MONTHS.iter().filter(|(name, _)| word.chars().count() >= 3 && name.starts_with(word));
        begun.next().map(|(_, month)| *month).filter(|month| begun.all(|(_, other)| other == month))
    })
}
