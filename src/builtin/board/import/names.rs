//! Names from a file, as a board can have them.

/// A name that Postern can keep: on one line, with no space at either end.
pub fn one_line(name: &str) -> String {
    name.replace(char::is_control, " ").trim().into()
}

/// Adds a number to a name that is taken.
pub fn unused(name: &str, taken: &mut std::collections::HashSet<String>) -> String {
    let numbered = (2..).map(|n| format!("{name} ({n})"));
    let mut choices = std::iter::once(name.to_owned()).chain(numbered);
    choices.find(|choice| taken.insert(crate::util::text::folded(choice))).unwrap_or_default()
}
