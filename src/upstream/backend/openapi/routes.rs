//! Paths with `{name}` in them, and whether a filled one could be taken for another operation's.

use percent_encoding::percent_decode_str;

/// Every operation of a document, also those that `include` leaves out.
#[derive(Default)]
pub struct Routes(Vec<(String, String)>);

impl Routes {
    pub fn new<'a>(operations: impl Iterator<Item = (&'a str, &'a str)>) -> Routes {
        Routes(operations.map(|(method, path)| (method.to_ascii_uppercase(), path.to_owned())).collect())
    }

    /// Another path that `filled` fits at least as well as its own. Some servers decode `%2F` before they route.
    pub fn rival(&self, method: &str, own: &str, filled: &str) -> Option<&str> {
        let decoded = percent_decode_str(filled).decode_utf8_lossy();
        let (own, filled) =
            (Vec::from_iter(shape(own)), Vec::from_iter(decoded.split('/').filter(|it| !it.is_empty())));
        let fixed = |shape: &[Option<&str>]| shape.iter().flatten().count();
        let fits = |other: &&str| {
            let is_fit =
                |(fixed, given): (Option<&str>, &&str)| fixed.is_none_or(|own| own.eq_ignore_ascii_case(given));
            shape(other).zip(&filled).all(is_fit) && {
                let other = Vec::from_iter(shape(other));
                other.len() == filled.len() && fixed(&other) >= fixed(&own) && !is_same(&other, &own)
            }
        };
        self.0.iter().filter(|(other, _)| other == method).map(|(_, path)| path.as_str()).find(fits)
    }
}

/// Its segments, with `None` for one that is wholly a parameter.
fn shape(path: &str) -> impl Iterator<Item = Option<&str>> {
    let is_parameter = |segment: &str| variables(segment).next().is_some_and(|name| name.len() + 2 == segment.len());
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .map(move |segment| Some(segment).filter(|it| !is_parameter(it)))
}

fn is_same(one: &[Option<&str>], other: &[Option<&str>]) -> bool {
    one.iter().map(|it| it.map(str::to_ascii_lowercase)).eq(other.iter().map(|it| it.map(str::to_ascii_lowercase)))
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
