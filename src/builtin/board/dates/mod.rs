//! Dates as Notion, Jira, Linear and spreadsheets write them, in the languages that Notion offers.

mod clock;
mod day;

use jiff::civil::Date;
use unicode_normalization::UnicodeNormalization;

use super::{Moment, Value};
use clock::Clock;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
    /// Year first, as in 26/03/15
    Ymd,
}

pub const AMBIGUOUS: &str =
    "The date is ambiguous. Give `--date-order dmy` if the day comes first, `mdy` if the month does, or `ymd`.";
const LONGEST: usize = 300;

/// A date, a date with a time, or two of them with `→` between.
pub fn read(text: &str, order: DateOrder) -> Option<Value> {
    if text.len() > LONGEST || !text.contains(char::is_numeric) {
        return None;
    }
    let text: String = text.nfkc().filter_map(plain).collect();
    let (start, end) = ["→", "←", "->", "~"]
        .into_iter()
        .find_map(|arrow| text.split_once(arrow))
        .map_or((&*text, None), |(start, end)| (start, Some(end)));
    let start = Written::of(start, order)?;
    let Some(end) = end else { return Some(Value::Date { start: start.moment(&start)?, end: None }) };
    let end = Written::of(end, order)?;
    Some(Value::Date { start: start.moment(&end).filter(|_| start.day().is_some())?, end: Some(end.moment(&start)?) })
}

/// Whether the day or the month comes first, if some of these texts can be read in only one way, and all in the same.
pub fn order_of<'a>(texts: impl Iterator<Item = &'a str>) -> Option<DateOrder> {
    let mut shown = texts.filter_map(|text| match [DateOrder::Dmy, DateOrder::Mdy].map(|order| read(text, order)) {
        [Some(_), None] => Some(DateOrder::Dmy),
        [None, Some(_)] => Some(DateOrder::Mdy),
        _ => None,
    });
    shown.next().filter(|first| shown.all(|other| other == *first))
}

/// With Western digits, and without marks of direction.
fn plain(c: char) -> Option<char> {
    let zero = ['٠', '۰', '๐'].into_iter().map(u32::from).find(|zero| (*zero..zero + 10).contains(&c.into()));
    match zero {
        Some(zero) => char::from_digit(u32::from(c) - zero, 10),
        None => (!matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}')).then_some(c),
    }
}

/// One end of a range.
enum Written {
    Iso(Moment),
    Parts(Option<Date>, Option<Clock>),
}

impl Written {
    fn of(text: &str, order: DateOrder) -> Option<Written> {
        if let Some(iso) = Moment::parse(text).filter(|_| text.contains('-')) {
            return Some(Written::Iso(iso));
        }
        let text = text.trim().trim_start_matches('@').to_lowercase();
        match Clock::split(&text) {
            Some(("", clock)) => Some(Written::Parts(None, Some(clock))),
            Some((day, clock)) => Some(Written::Parts(Some(day::read(day, order)?), Some(clock))),
            None => Some(Written::Parts(Some(day::read(&text, order)?), None)),
        }
    }

    fn day(&self) -> Option<Date> {
        match self {
            Written::Iso(moment) => moment.date(),
            Written::Parts(day, _) => *day,
        }
    }

    /// A range says its zone once, and its day once if both ends are on the same.
    fn moment(&self, other: &Written) -> Option<Moment> {
        let others_offset = if let Written::Parts(_, Some(clock)) = other { clock.offset.as_deref() } else { None };
        match (self, self.day().or(other.day())?) {
            (Written::Iso(moment), _) => Some(moment.clone()),
            (Written::Parts(_, None), day) => Moment::parse(&day.to_string()),
            (Written::Parts(_, Some(Clock { time, offset })), day) => {
                let offset = offset.as_deref().or(others_offset).unwrap_or_default();
                Moment::parse(&format!("{}{offset}", day.to_datetime(*time)))
            }
        }
    }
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
            ("2024년 11월 29일 오후 1:00 (GMT+9) → 오후 3:00", "2024-11-29T04:00:00Z → 2024-11-29T06:00:00Z"),
            ("Tue May 14 2024 08:53:33 GMT+0200 (Central European Summer Time)", "2024-05-14T06:53:33Z"),
            ("May 14, 2024 8:00 AM (PDT)", "2024-05-14T15:00:00Z"),
            ("27/Feb/23 6:53 PM", "2023-02-27T18:53:00"),
            ("19/févr./26 7:31 PM", "2026-02-19T19:31:00"),
            ("07/10월/26 9:52 오후", "2026-10-07T21:52:00"),
            ("07/十月/26 9:52 下午", "2026-10-07T21:52:00"),
            ("30.04.23", "2023-04-30"),
            ("1er août 2023 à 21:08 (UTC+2)", "2023-08-01T19:08:00Z"),
            ("mar, 14 de octubre de 2025 10:06 p. m.", "2025-10-14T22:06:00"),
            ("13. März 2024 um 14:30 Uhr (MEZ)", "2024-03-13T13:30:00Z"),
            ("13. maaliskuuta 2024 klo 14.30", "2024-03-13T14:30:00"),
            ("2024年3月13日(水) 午後2:30 (JST)", "2024-03-13T05:30:00Z"),
        ] {
            assert_eq!(
                read(written, DateOrder::Dmy).map(|date| date.to_string()).as_deref(),
                Some(expected),
                "{written}"
            );
        }
        for written in [
            "13 mars 2024",
            "13 de marzo de 2024",
            "13 de março de 2024",
            "13 marzo 2024",
            "13 maart 2024",
            "13. marts 2024",
            "13 Maret 2024",
            "13 tháng 3, 2024",
            "ngày 13 tháng 3 năm 2024",
            "13 มีนาคม 2567",
            "13 มี.ค. 2024",
            "١٣ مارس ٢٠٢٤",
            "13 במרץ 2024",
            "2024년 3월 13일 수요일",
            "2024. 3. 13.",
            "13 марта 2024 г.",
            "Mittwoch, 13. Mär. 2024",
        ] {
            assert_eq!(
                read(written, DateOrder::Mdy).map(|date| date.to_string()).as_deref(),
                Some("2024-03-13"),
                "{written}"
            );
        }
        for other in ["February 30, 2026", "1.2.10", "20260903", "12:30", "May 2", "May 2, 2023 25:00", "2023/04/30 →"]
        {
            assert_eq!(read(other, DateOrder::Dmy), None, "{other}");
        }
    }
}
