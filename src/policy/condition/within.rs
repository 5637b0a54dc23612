//! `within(PATH, FOLDER)`. It goes by the text alone: the files, and any links among them, are the server's.

use cel::ExecutionError;

use super::strict::{DOT_DOT, WITHOUT_DOT_DOT};

pub const NAME: &str = "within";

struct Normal<'a> {
    /// `/`, a home such as `~`, a URL's scheme and host, or nothing for a relative path.
    root: &'a str,
    /// `..` stands only at the start, where it leads out of a home or the working folder.
    segments: Vec<&'a str>,
}

pub fn within(path: &str, folder: &str) -> Result<bool, ExecutionError> {
    if folder.is_empty() {
        return Err(ExecutionError::function_error(NAME, "the folder is empty"));
    }
    let (path, folder) = (normal(path)?, normal(folder)?);
    let rest = path.segments.strip_prefix(&folder.segments[..]);
    Ok(path.root == folder.root && rest.is_some_and(|rest| !rest.contains(&"..")))
}

fn normal(text: &str) -> Result<Normal<'_>, ExecutionError> {
    let (root, rest) = text.split_at(root_length(text));
    let mut segments = Vec::new();
    for segment in rest.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            ".." if root == "/" => {}
            ".." => segments.push(segment),
            _ if is_ambiguous(segment) => {
                return Err(ExecutionError::function_error(WITHOUT_DOT_DOT, "it may be `..`"));
            }
            _ => segments.push(segment),
        }
    }
    Ok(Normal { root, segments })
}

fn root_length(text: &str) -> usize {
    let end_of_segment = |from: usize| text[from..].find('/').map_or(text.len(), |length| from + length);
    match text.find("://").filter(|at| !text[..*at].contains('/')) {
        Some(at) => end_of_segment(at + "://".len()),
        None if text.starts_with('/') => 1,
        // A home, a variable, a drive or a share is not under the working folder, nor is one in quotes.
        None if text.starts_with(['~', '$', '%', '\\', '"', '\'']) || text.starts_with(char::is_whitespace) => {
            end_of_segment(0)
        }
        None if text.get(1..2) == Some(":") => end_of_segment(0),
        None => 0,
    }
}

/// Servers decode percent signs, split at backslashes, strip quotes and spaces, or stop at a NUL.
fn is_ambiguous(segment: &str) -> bool {
    let bare = segment.trim_matches(|c: char| c.is_whitespace() || "\"'\u{feff}".contains(c));
    DOT_DOT.is_match(bare) || segment.contains('\0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_segments_are_compared_once_both_are_normalised() {
        for (path, folder, is_within) in [
            ("/srv/docs", "/srv/docs/", true),
            ("/srv//docs/./a/../b..c", "/srv/x/../docs", true),
            ("/../srv/docs/a", "/srv/docs", true),
            ("docs/a", "./docs", true),
            ("a", ".", true),
            ("/etc", "/", true),
            ("s3://bucket/docs/a", "s3://bucket/docs", true),
            ("/srv/docs-old/a", "/srv/docs", false),
            ("/srv/docs/../secret", "/srv/docs", false),
            ("/srv", "/srv/docs", false),
            ("srv/docs/a", "/srv/docs", false),
            ("/docs/a", "docs", false),
            ("../a", ".", false),
            ("../../a", "..", false),
            ("~/a", ".", false),
            (" /etc", ".", false),
            ("C:/a", ".", false),
            ("", "/", false),
            ("s3://other/../bucket/docs/a", "s3://bucket/docs", false),
        ] {
            assert_eq!(within(path, folder).ok(), Some(is_within), "{path} in {folder}");
        }
    }

    #[test]
    fn what_a_server_might_read_as_a_step_up_cannot_be_told() {
        for step in ["%2e%2e", "%2e%2e/..", r"..\x", r"a\..\..", ".. ", "..\"", "..%2fx", "a\0"] {
            assert!(within(&format!("/srv/docs/{step}"), "/srv/docs").is_err(), "{step}");
        }
        assert!(within("a", "").is_err());
    }
}
