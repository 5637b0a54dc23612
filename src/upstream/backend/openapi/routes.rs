//! Paths with `{name}` in them, and whether a filled one could be taken for another operation's.

use percent_encoding::percent_decode_str;
use wildmatch::WildMatch;

/// The pattern of a parameter.
const ANY: &str = "?*";

/// Every operation of a document, also those that `include` leaves out.
#[derive(Default)]
pub struct Routes(Vec<Route>);

struct Route {
    method: String,
    path: String,
    shape: Vec<String>,
}

impl Routes {
    pub fn new<'a>(operations: impl Iterator<Item = (&'a str, &'a str)>) -> Routes {
        Routes(
            operations
                .map(|(method, path)| Route {
                    method: method.to_ascii_uppercase(),
                    path: path.into(),
                    shape: shape(path),
                })
                .collect(),
        )
    }

    /// Another path that `filled` fits at least as well as its own. Some servers decode `%2F` before they route, and
    /// let a last parameter take any number of segments.
    pub fn rival(&self, method: &str, own: &str, filled: &str) -> Option<&str> {
        let decoded = percent_decode_str(filled).decode_utf8_lossy().to_lowercase();
        let (own, filled) = (shape(own), Vec::from_iter(decoded.split('/').filter(|it| !it.is_empty())));
        let fits = |other: &[String]| {
            let takes_rest = other.len() < filled.len() && other.last().is_some_and(|last| last == ANY);
            (other.len() == filled.len() && fixed(other) >= fixed(&own) || takes_rest && fixed(other) > fixed(&own))
                && other != own
                && other
                    .iter()
                    .zip(&filled)
                    .all(|(pattern, given)| pattern == ANY || WildMatch::new(pattern).matches(given))
        };
        self.0.iter().find(|route| route.method == method && fits(&route.shape)).map(|route| route.path.as_str())
    }
}

/// Its segments in lower case, as patterns.
fn shape(path: &str) -> Vec<String> {
    let pattern = |segment: &str| {
        let parts = segment.split('{').map(|part| part.split_once('}').map_or(part, |(_, fixed)| fixed));
        Vec::from_iter(parts).join(ANY).to_lowercase()
    };
    path.split('/').filter(|segment| !segment.is_empty()).map(pattern).collect()
}

/// How many of its segments are wholly fixed, and how many in part, as `{id}:purge` is.
fn fixed(shape: &[String]) -> (usize, usize) {
    let open = || shape.iter().filter(|segment| segment.contains(ANY));
    (shape.len() - open().count(), open().map(|segment| segment.len() - ANY.len()).sum())
}

pub fn variables(path: &str) -> impl Iterator<Item = &str> {
    path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

pub fn check_template(path: &str) -> Result<(), String> {
    match () {
        () if !path.starts_with('/') || path.starts_with("//") => Err("its path does not start with one `/`".into()),
        () if path.contains('?') => Err("its path has a query".into()),
        () if has_dot_segment(path) => Err("its path has a `.` or `..` in it".into()),
        () if variables(path).count() != path.matches('{').count() => Err("its path has a `{` with no `}`".into()),
        () => Ok(()),
    }
}

/// As any server might read it: with either slash, decoded once or more, and without what follows a `;`.
pub fn has_dot_segment(path: &str) -> bool {
    let mut path = path.to_owned();
    for _ in 0..3 {
        path = percent_decode_str(&path).decode_utf8_lossy().into_owned();
    }
    let mut segments = path.split(['/', '\\']).map(|segment| segment.split([';', '\0']).next().unwrap_or_default());
    segments.any(|segment| matches!(segment.trim(), "." | ".."))
}
