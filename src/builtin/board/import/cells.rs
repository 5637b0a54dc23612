//! One cell as a number, a tick or a list.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Number;
use unicode_normalization::UnicodeNormalization;

use crate::util::text::pattern;

/// As many as a double, and so every client and spreadsheet, keeps exactly.
const MAX_DIGITS: usize = 15;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^-?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][+-][0-9]{1,2})?$"));

/// `None` where a number would lose something, as of `007`, `+8869…` or a card's sixteen digits.
pub fn number(cell: &str, has_decimal_comma: bool) -> Option<Number> {
    let swap = |c: char| match c {
        ',' if has_decimal_comma => '.',
        '.' if has_decimal_comma => ',',
        '−' => '-',
        '！'..='～' => c.nfkc().next().unwrap_or(c),
        _ => c,
    };
    let text = Some(String::from_iter(cell.chars().map(swap))).filter(|text| NUMBER.is_match(text))?;
    let digits = text.split(['e', 'E']).next()?.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0');
    let value: f64 = text.replace(',', "").parse().ok().filter(|_| digits.count() <= MAX_DIGITS)?;
    if value.fract() == 0.0 && value.abs() < 1e15 { Some((value as i64).into()) } else { Number::from_f64(value) }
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
    match &*cell.to_lowercase() {
        "yes" | "true" | "checked" | "__yes__" | "是" | "✓" | "✔" | "☑" | "✅" => Some(true),
        "no" | "false" | "unchecked" | "__no__" | "否" | "☐" => Some(false),
        _ => None,
    }
}

/// Items with commas between them, or a JSON array where they have commas of their own.
pub fn list(cell: &str) -> Vec<String> {
    let items: Vec<String> = serde_json::from_str(cell).unwrap_or_else(|_| cell.split(',').map(String::from).collect());
    items.iter().map(|item| super::names::one_line(item)).filter(|item| !item.is_empty()).collect()
}
