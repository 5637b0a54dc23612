//! The time of day at the end of a date.

use std::sync::LazyLock;

use jiff::civil::Time;
use regex::Regex;

use crate::util::text::pattern;

const MORNING: &str = r"a\.?\ ?m\.?|上午|早上|凌晨|午前|오전|ص|sa";
const AFTERNOON: &str = r"p\.?\ ?m\.?|下午|晚上|午後|오후|م|ch";
/// As browsers shorten them, each with its hours. CST is Chicago's: China's is written GMT+8.
const ZONES: [(&str, i8); 12] = [
    ("z utc gmt wet", 0),
    ("cet mez bst west", 1),
    ("cest mesz eet", 2),
    ("eest", 3),
    ("wib ict", 7),
    ("jst kst", 9),
    ("brt", -3),
    ("edt", -4),
    ("est cdt", -5),
    ("cst mdt", -6),
    ("mst pdt", -7),
    ("pst", -8),
];

pub struct Clock {
    pub time: Time,
    /// As in ISO 8601.
    pub offset: Option<String>,
}

impl Clock {
    /// Also gives what comes before it. `text` is in lower case.
    pub fn split(text: &str) -> Option<(&str, Clock)> {
        static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
            let zones = Vec::from_iter(ZONES.iter().flat_map(|(names, _)| names.split(' '))).join("|");
            pattern(&format!(
                r"(?x) (?: (?:(?<am1>上午|早上|凌晨|午前|오전)|(?<pm1>下午|晚上|午後|오후)|(?<noon>中午)) \ ? | ^ | [\ ,日] )
                  (?<hour>[0-9]{{1,2}}) (?: [:.] (?<minute>[0-9]{{2}}) (?: : (?<second>[0-9]{{2}}) (?:\.[0-9]+)? )? )
                  \ ? (?:(?<am2>{MORNING})|(?<pm2>{AFTERNOON})|uhr|น\.)?
                  \ ? \(? (?<zone>{zones})? \ ? (?:(?<sign>[-+−]) (?<hours>[0-9]{{1,2}}) (?:[:.]? (?<minutes>[0-9]{{2}}))?)? \)?
                  (?<named>\ \([^()]*\))? $"
            ))
        });
        let found = CLOCK.captures(text)?;
        let part = |name: &str| found.name(name).map(|part| part.as_str());
        let number = |name: &str| part(name).and_then(|digits| digits.parse::<i8>().ok()).unwrap_or(0);
        let hour = match number("hour") {
            12 if part("am1").or(part("am2")).is_some() => 0,
            hour @ ..12 if part("pm1").or(part("pm2")).is_some() => hour + 12,
            hour @ ..3 if part("noon").is_some() => hour + 12,
            hour => hour,
        };
        let offset = match (part("sign"), part("zone")) {
            (Some(sign), _) => {
                Some(format!("{}{:02}:{:02}", sign.replace('−', "-"), number("hours"), number("minutes")))
            }
            (None, Some(zone)) => {
                let (_, hours) = ZONES.iter().find(|(names, _)| names.split(' ').any(|name| name == zone))?;
                Some(format!("{hours:+03}:00"))
            }
            // A zone that is only named must not be taken for UTC.
            (None, None) if part("named").is_some() => return None,
            (None, None) => None,
        };
        let time = Time::new(hour, number("minute"), number("second"), 0).ok()?;
        Some((text[..found.get(0)?.start()].trim(), Clock { time, offset }))
    }
}
