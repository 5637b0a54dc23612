//! CSV that is safe to open in a spreadsheet.

/// Keeps a spreadsheet from running the cell as a formula. [`unguarded`] undoes it.
pub fn guarded(cell: &str) -> String {
    if needs_guard(cell) { format!("'{cell}") } else { cell.into() }
}

pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(cell)
}

/// A cell that only looks guarded needs a guard too, or it would come back shorter.
fn needs_guard(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    // A reader would take the last of these for the file's byte-order mark.
    cell.starts_with(['\t', '\r', '\n', '\u{feff}'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

pub fn line(cells: &[String]) -> anyhow::Result<Vec<u8>> {
    // A cell with a semicolon or tab is quoted too, for spreadsheets that split on those.
    let style = match cells.iter().any(|cell| cell.contains([';', '\t'])) {
        true => csv::QuoteStyle::Always,
        false => csv::QuoteStyle::Necessary,
    };
    let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(writer.into_inner()?)
}
