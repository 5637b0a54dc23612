//! Markdown boards. An input is a board's text and then a request, with a NUL before each of its parts.

mod edits;
mod exports;
mod request;

pub fn check(input: &str) {
    // One or the other, because each takes several readings of the text.
    match input.split_once('\0').unwrap_or((input, "x")) {
        (text, request) if request.starts_with('x') => exports::check(text, request),
        (text, request) => edits::check(text, request),
    }
}
