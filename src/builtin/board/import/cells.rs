//! One cell as a number, a tick or a list.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Number;
use unicode_normalization::UnicodeNormalization;

use crate::builtin::board::value::check_exact;
use crate::util::text::pattern;

/// As many as a double, and so every client and spreadsheet, keeps exactly.
const MAX_DIGITS: usize = 15;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^-?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][+-][0-9]{1,2})?$"));

/// A currency or a percent sign, on either side.
static UNIT: LazyLock<Regex> = LazyLock::new(|| {
    let unit = r"[A-Z]{0,3}\p{Sc}|%|kr\.?|Rp|zł|円|元|원|USD|EUR|GBP|CHF|JPY|CNY|TWD|KRW|DKK|NOK|SEK|PLN|CAD|AUD|BRL|INR|IDR|THB";
    pattern(&format!(r"^(?<sign>-?)(?:(?<before>{unit}) ?)?(?<number>-?[0-9][0-9., '’eE+-]*?)(?: ?(?<after>{unit}))?$"))
});

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The number and its unit. `None` where a number would lose something, as of `007`, `+8869…` or a card's sixteen digits.
pub fn amount(cell: &str, mark: DecimalMark) -> Option<(Number, String)> {
    static SPACED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?[0-9]{1,3}([ '’][0-9]{3})+([.,][0-9]+)?$"));
    if cell.len() > 60 {
        return None;
    }
    let plain = |c: char| match c {
        '−' => '-',
        '！'..='～' | '￥' | '\u{a0}' | '\u{202f}' => c.nfkc().next().unwrap_or(c),
        _ => c,
    };
    let text = String::from_iter(cell.chars().map(plain));
    let found = UNIT.captures(&text)?;
    let unit = found.name("before").or(found.name("after")).map_or("", |unit| unit.as_str());
    // These have no decimals, so their point is a thousands mark.
    let mark = if matches!(unit, "Rp" | "₫") && !found["number"].contains(',') { DecimalMark::Comma } else { mark };
    let swap = |c: char| match c {
        ',' if mark == DecimalMark::Comma => '.',
        '.' if mark == DecimalMark::Comma => ',',
        // With plain spaces and nothing else, it may be a phone number.
        ' ' | '\'' | '’'
            if SPACED.is_match(&found["number"]) && !cell.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b' ')) =>
        {
            ','
        }
        _ => c,
    };
    let text = String::from_iter(found["sign"].chars().chain(found["number"].chars().map(swap)));
    let text = Some(text).filter(|text| NUMBER.is_match(text))?.replace(',', "");
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let exponent = exponent.parse::<i32>().ok()? - if unit == "%" { 2 } else { 0 };
    let value: f64 = format!("{mantissa}e{exponent}").parse().ok()?;
    let digits = mantissa.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0');
    // Programs write a fraction such as two thirds with all the digits that a double has.
    if digits.count() > MAX_DIGITS && (value.fract() == 0.0 || check_exact("", &text).is_err()) {
        return None;
    }
    let number =
        if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { Number::from_f64(value)? };
    Some((number, unit.into()))
}

/// Whether it can be read only with one, or has a currency after it as languages with one do.
pub fn shows_decimal_comma(cell: &str) -> bool {
    cell.contains([',', '€', 'k'])
        && amount(cell, DecimalMark::Comma).is_some()
        && (amount(cell, DecimalMark::Point).is_none() || cell.trim_end_matches('.').ends_with(['€', 'r']))
}

/// A number as an export wrote it, to its last digit.
pub fn exported_number(cell: &str) -> Option<Number> {
    let number = match cell.contains(['.', 'e']) {
        true => Number::from_f64(cell.parse().ok()?)?,
        false => cell.parse().ok()?,
    };
    (number.to_string() == cell).then_some(number)
}

pub fn tick(cell: &str) -> Option<bool> {
    const YES: &str = "yes y true checked __yes__ ✓ ✔ ☑ ✅ 是 はい 예 네 oui vrai ja wahr sí sì verdadero sim verdadeiro kyllä ya có ใช่ نعم כן";
    const NO: &str = "no n false unchecked __no__ ☐ 否 いいえ 아니요 아니오 non faux nein falsch falso não nee nej nei ei tidak không ไม่ ไม่ใช่ لا לא";
    let word = Some(cell.trim_end_matches('\u{fe0f}')).filter(|word| word.len() < 20)?.to_lowercase();
    [(YES, true), (NO, false)]
        .into_iter()
        .find(|(words, _)| words.split(' ').any(|own| own == word))
        .map(|(_, is_ticked)| is_ticked)
}

/// Items with commas between them, or a JSON array where they have commas of their own.
pub fn list(cell: &str) -> Vec<String> {
    let items: Vec<String> = serde_json::from_str(cell).unwrap_or_else(|_| cell.split(',').map(String::from).collect());
    items.iter().map(|item| super::names::one_line(item)).filter(|item| !item.is_empty()).collect()
}
