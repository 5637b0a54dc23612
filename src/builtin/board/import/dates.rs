//! Dates as Notion and spreadsheets write them, in English or Chinese.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::builtin::board::{Moment, Value};
use crate::util::text::pattern;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

const MONTHS: &str = "january february march april may june july august september october november december";
const LONGEST: usize = 200;

static WEEKDAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |\(?(星期|週|周)[一二三四五六日天]\)?|\([一二三四五六日]\)")
});
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (?:(?<before>上午|早上|凌晨|中午|下午|晚上)\ ?)?
          (?<hour>[0-9]{1,2}) : (?<minute>[0-9]{2}) (?: : (?<second>[0-9]{2}))? \ ? (?:(?<after>[ap])\.?m\.?)?
          \ ? \(? (?<zone>utc|gmt|z)? (?:(?<sign>[+-]) (?<hours>[0-9]{1,2}) :? (?<minutes>[0-9]{2})?)? \)? $",
    )
});

/// A date, a date with a time, or two of them with `→` between.
pub fn read(text: &str, order: DateOrder) -> Option<Value> {
    if text.len() > LONGEST {
        return None;
    }
    let text: String = text.nfkc().collect();
    let (start, end) = ["→", "->", "~"]
        .into_iter()
        .find_map(|arrow| text.split_once(arrow))
        .map_or((&*text, None), |(start, end)| (start, Some(end)));
    let (day, start) = moment(start, order, None)?;
    let end = match end {
        Some(end) => Some(moment(end, order, Some(day))?.1),
        None => None,
    };
    Some(Value::Date { start, end })
}

/// Also gives the day as it was written, since the end of a range on the same day is only a time.
fn moment(text: &str, order: DateOrder, same_day: Option<Date>) -> Option<(Date, Moment)> {
    if let Some(iso) = Moment::parse(text).filter(|_| text.contains('-')) {
        return Some((iso.date()?, iso));
    }
    let text = text.trim().trim_start_matches('@').to_lowercase();
    let text = WEEKDAY.replace(&text, "");
    let Some(clock) = CLOCK.captures(&text) else {
        let day = day(&text, order)?;
        return Some((day, Moment::parse(&day.to_string())?));
    };
    let written = text[..clock.get(0)?.start()].trim_end().trim_end_matches(" at");
    let day = if written.is_empty() { same_day? } else { day(written, order)? };
    let part = |name: &str| clock.name(name).map(|found| found.as_str());
    let number = |name: &str| part(name).and_then(|digits| digits.parse::<i8>().ok()).unwrap_or(0);
    let hour = match (part("before").or(part("after")), number("hour")) {
        (Some("a" | "上午" | "早上" | "凌晨"), 12) => 0,
        (Some("p" | "下午" | "晚上"), hour @ ..12) | (Some("中午"), hour @ ..3) => hour + 12,
        (_, hour) => hour,
    };
    let offset = match (part("sign"), part("zone")) {
        (Some(sign), _) => format!("{sign}{:02}:{:02}", number("hours"), number("minutes")),
        (None, Some(_)) => "Z".into(),
        (None, None) => String::new(),
    };
    let time = Time::new(hour, number("minute"), number("second"), 0).ok()?;
    Some((day, Moment::parse(&format!("{}{offset}", day.to_datetime(time)))?))
}

fn day(text: &str, order: DateOrder) -> Option<Date> {
    let parts = text.split([' ', ',', '/', '-', '.', '年', '月', '日', '號', '号']).filter(|part| !part.is_empty());
    let [first, second, third] = Vec::from_iter(parts)[..] else { return None };
    let named = |word: &str| MONTHS.split(' ').zip(1..).find(|(month, _)| word.len() >= 3 && month.starts_with(word));
    let (year, month, day) = match (named(first), named(second), order) {
        (Some((_, month)), ..) => (third, month, second),
        (_, Some((_, month)), _) if first.len() == 4 && first.parse::<i16>().is_ok() => (first, month, third),
        (_, Some((_, month)), _) => (third, month, first),
        _ if first.len() == 4 => (first, second.parse().ok()?, third),
        // 1.2.10 is more likely a version, and 10-11-12 a part's number.
        _ if third.len() != 4 && !text.contains('/') => return None,
        (.., DateOrder::Dmy) => (third, second.parse().ok()?, first),
        (.., DateOrder::Mdy) => (third, first.parse().ok()?, second),
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].into_iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    Date::new(year, month, day.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_as_people_write_them() {
        for (written, expected) in [
            ("May 2, 2023", "2023-05-02"),
            ("Tuesday, May 2nd, 2023 at 12:05 am", "2023-05-02T00:05:00"),
            ("2 Sept 2023 1:52\u{202f}PM", "2023-09-02T13:52:00"),
            ("2-May-23", "2023-05-02"),
            ("2023/04/30", "2023-04-30"),
            ("30.4.2023 9:05:07", "2023-04-30T09:05:07"),
            ("2023-04-30 9:05", "2023-04-30T09:05:00"),
            ("2022年11月21日 12:03", "2022-11-21T12:03:00"),
            ("２０２２年１１月２１日 星期一 下午3：04", "2022-11-21T15:04:00"),
            ("2022/11/21 上午 12:03:00", "2022-11-21T00:03:00"),
            ("May 2, 2023 7:00 AM (GMT+8)", "2023-05-01T23:00:00Z"),
            ("May 19, 2026 → May 24, 2026", "2026-05-19 → 2026-05-24"),
            ("May 19, 2026 1:00 PM → 3:30 PM", "2026-05-19T13:00:00 → 2026-05-19T15:30:00"),
        ] {
            assert_eq!(
                read(written, DateOrder::Dmy).map(|date| date.to_string()).as_deref(),
                Some(expected),
                "{written}"
            );
        }
        for other in ["February 30, 2026", "1.2.10", "20260903", "12:30", "May 2", "May 2, 2023 25:00", "2023/04/30 →"]
        {
            assert_eq!(read(other, DateOrder::Dmy), None, "{other}");
        }
    }
}
