//! Bar charts, as SVG. Positions are percentages, so a chart fills any width and its text keeps its size.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;

/// Where the top of the scale and the baseline are.
const TOP: f64 = 13.0;
const BASE: f64 = 86.0;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    /// For those who cannot see it.
    summary: String,
    tone: &'static str,
    bars: Vec<Bar>,
    /// Height and label.
    grid: Vec<(f64, String)>,
    /// Position, anchor and label.
    ticks: Vec<(f64, &'static str, String)>,
    width: f64,
}

impl HtmlSafe for Chart {}

pub struct Column {
    pub label: String,
    pub whole: i64,
    /// Drawn over the whole, in a stronger colour.
    pub part: i64,
    /// The values in words.
    pub reading: String,
}

struct Bar {
    x: f64,
    /// Class and height.
    layers: [(&'static str, f64); 2],
    title: String,
}

impl Chart {
    pub fn new(name: &str, tone: &'static str, columns: &[Column], unit: fn(i64) -> String) -> Chart {
        let highest = columns.iter().filter(|column| column.whole > 0).max_by_key(|column| column.whole);
        let summary = match highest {
            Some(Column { label, reading, .. }) => format!("{name} over time. Highest at {label}: {reading}."),
            None => format!("{name} over time: none."),
        };
        let top = round_up(highest.map_or(0, |column| column.whole));
        // The smallest value must still show beside the largest.
        let height = |value: i64| if value > 0 { (value as f64 / top as f64 * (BASE - TOP)).max(1.0) } else { 0.0 };
        let width = 100.0 / columns.len().max(1) as f64;
        let bars = columns.iter().enumerate().map(|(index, column)| Bar {
            x: index as f64 * width,
            layers: [("whole", height(column.whole)), ("part", height(column.part))],
            title: format!("{}: {}", column.label, column.reading),
        });
        let (middle, last) = (columns.len() / 2, columns.len().saturating_sub(1));
        let ticks = [(0, 0.0, "start"), (middle, (middle as f64 + 0.5) * width, "middle"), (last, 100.0, "end")];
        let ticks =
            ticks.into_iter().filter_map(|(index, x, anchor)| Some((x, anchor, columns.get(index)?.label.clone())));
        let grid = vec![(TOP, unit(top)), (f64::midpoint(TOP, BASE), unit(top / 2))];
        Chart { summary, tone, bars: bars.collect(), grid, ticks: ticks.collect(), width }
    }
}

fn place(percent: impl Display) -> String {
    format!("{percent:.2}")
}

/// A round number whose half is whole.
fn round_up(value: i64) -> i64 {
    let power = 10_i64.pow(value.max(1).ilog10());
    let steps = [1, 2, 3, 4, 6, 8, 10].into_iter().map(|step| power.saturating_mul(step));
    steps.filter(|top| top % 2 == 0).find(|top| *top >= value).unwrap_or(value)
}

/// "1,234,567".
pub fn count(number: i64) -> String {
    let digits = number.max(0).to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "40 ms" or "1.5 s".
pub fn duration(millis: i64) -> String {
    match millis {
        ..1 => "<1 ms".into(),
        1..1000 => format!("{millis} ms"),
        _ => format!("{} s", (millis / 100) as f64 / 10.0),
    }
}
