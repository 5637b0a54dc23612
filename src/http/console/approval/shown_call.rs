//! A stored call as its approver reads it. All of it is shown, at a size in proportion to its own.

use std::fmt::{self, Write};

use askama::filters::HtmlSafe;

use crate::approval::StoredCall;
use crate::http::html::Visible;
use crate::mcp::{Object, json};
use crate::util::text::INVISIBLE;

const MAX_LAID_OUT: usize = 500;
/// What marks and indentation may add to a page, beyond doubling the call.
const ALLOWANCE: usize = 256 << 10;

pub enum ShownCall<'a> {
    /// Argument by argument, with text as text.
    Laid {
        arguments: Vec<Argument>,
        extras: Option<String>,
    },
    Compact {
        arguments: &'a str,
        extras: Option<&'a str>,
    },
}

pub struct Argument {
    pub name: String,
    /// So that the text `5` is not taken for the number.
    pub is_text: bool,
    pub value: String,
}

/// JSON as the content of an element, with its invisible characters as JSON escapes them.
pub struct Compact<'a>(pub &'a str);

impl ShownCall<'_> {
    /// `None` if an argument's name is not text.
    pub fn of(call: &StoredCall) -> Option<ShownCall<'_>> {
        let extras = Some(call.extras.as_str()).filter(|extras| *extras != "{}");
        let compact = ShownCall::Compact { arguments: &call.arguments, extras };
        if json::members(&call.arguments)?.nth(MAX_LAID_OUT).is_some() {
            return Some(compact);
        }
        let arguments = Vec::from_iter(Object::parse(&call.arguments)?.iter().map(argument));
        let extras = extras.map(json::indent);
        let mut left = BytesLeft(2 * (call.arguments.len() + call.extras.len()) + ALLOWANCE);
        let texts = arguments.iter().flat_map(|argument| [&argument.name, &argument.value]).chain(&extras);
        let fits = texts.into_iter().all(|text| write!(left, "{}", Visible(text)).is_ok());
        Some(if fits { ShownCall::Laid { arguments, extras } } else { compact })
    }
}

fn argument((name, value): (&str, &str)) -> Argument {
    match serde_json::from_str(value) {
        Ok(text) => Argument { name: name.into(), is_text: true, value: text },
        Err(_) => Argument { name: name.into(), is_text: false, value: json::indent(value) },
    }
}

/// Takes only so much, and keeps nothing.
struct BytesLeft(usize);

impl Write for BytesLeft {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = self.0.checked_sub(text.len()).ok_or(fmt::Error)?;
        Ok(())
    }
}

impl HtmlSafe for Compact<'_> {}

impl fmt::Display for Compact<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = self.0.replace('&', "&amp;").replace('<', "&lt;");
        let mut shown = 0;
        // Tabs and line breaks can only stand between JSON's tokens.
        for found in INVISIBLE.find_iter(&escaped).filter(|found| !found.as_str().trim_ascii().is_empty()) {
            f.write_str(&escaped[shown..found.start()])?;
            found.as_str().encode_utf16().try_for_each(|unit| write!(f, "\\u{unit:04x}"))?;
            shown = found.end();
        }
        f.write_str(&escaped[shown..])
    }
}
