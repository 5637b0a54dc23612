//! Makes a call's arguments into a request. No argument can leave its place.

mod body;
mod style;

use std::borrow::Cow;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::operation::{Argument, Operation, Place, Style};
use super::reserved::{Reserved, is_alike};
use super::routes::has_dot_segment;
use crate::mcp::Object;
use style::encode;

/// What a document's own path may have, and a URL may not.
const NOT_IN_PATHS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');
const USUAL_ACCEPT: &str = "application/json, */*;q=0.5";

pub struct Request {
    pub method: Method,
    /// Below the base URL.
    pub path: String,
    /// Each is `name=value`, encoded.
    pub query: Vec<String>,
    pub cookies: Vec<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// An argument, and the JSON that the call has for it.
type Given<'a> = (Cow<'a, Argument>, &'a str);

impl From<Argument> for Cow<'_, Argument> {
    fn from(argument: Argument) -> Self {
        Cow::Owned(argument)
    }
}

impl Request {
    /// The error tells the model what to mend.
    pub fn new(operation: &Operation, arguments: &Object, reserved: &Reserved) -> Result<Request, String> {
        let given = match_up(operation, arguments)?;
        let (mut query, mut cookies, mut headers) = (Vec::new(), Vec::new(), HeaderMap::new());
        let accept = operation.accept.as_deref().unwrap_or(USUAL_ACCEPT);
        headers.extend(HeaderValue::try_from(accept).ok().map(|accept| (ACCEPT, accept)));
        for (argument, json) in given.iter().filter(|(_, json)| *json != "null") {
            // The settings may have gained a header since the tool was listed.
            if reserved.has(argument.place, argument.wire_name()) {
                return Err(format!("`{}` is set by Postern.", argument.name));
            }
            match argument.place {
                Place::Query | Place::Cookie => {
                    check_keys(operation, argument, json, reserved)?;
                    let pairs = style::pairs(argument, json, encode)?
                        .into_iter()
                        .map(|(name, value)| format!("{name}={value}"));
                    if argument.place == Place::Query { &mut query } else { &mut cookies }.extend(pairs);
                }
                Place::Header => {
                    let value = HeaderValue::try_from(style::inline(argument, json, str::to_owned)?).ok();
                    let header = HeaderName::try_from(argument.wire_name()).ok().zip(value);
                    let unfit = || {
                        format!(
                            "`{}` is a header, and cannot have a line break or a character outside ASCII.",
                            argument.name
                        )
                    };
                    headers.extend([header.ok_or_else(unfit)?]);
                }
                Place::Path | Place::Field | Place::Body => {}
            }
        }
        let method = Method::try_from(operation.method.as_str()).map_err(|error| error.to_string())?;
        let body = operation.body.as_ref().map(|body| body::write(operation, body, &given)).transpose()?.flatten();
        let (media_type, body) = body.unzip();
        headers.extend(media_type.and_then(|name| Some((CONTENT_TYPE, name.try_into().ok()?))));
        let body = Bytes::from(body.unwrap_or_default());
        // Some servers answer 411 without it.
        if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        Ok(Request { method, path: path(operation, &given)?, query, cookies, headers, body })
    }
}

/// In the order of the call.
fn match_up<'a>(operation: &'a Operation, arguments: &'a Object) -> Result<Vec<Given<'a>>, String> {
    let is_open = operation.body.as_ref().is_some_and(|body| body.is_open);
    let is_taken =
        |name: &str| operation.arguments.iter().any(|own| is_alike(&own.name, name) || is_alike(own.wire_name(), name));
    let given = arguments.iter().map(|(name, json)| match operation.arguments.iter().find(|own| own.name == name) {
        Some(argument) => Ok((Cow::Borrowed(argument), json)),
        None if is_open && !is_taken(name) => Ok((body::unnamed_field(name)?.into(), json)),
        None => {
            let known = Vec::from_iter(operation.arguments.iter().map(|own| own.name.as_str())).join(", ");
            Err(format!(
                "This tool has no argument `{name:.80}`. It takes: {}.",
                if known.is_empty() { "none" } else { &known }
            ))
        }
    });
    let given = Result::<Vec<Given<'a>>, _>::from_iter(given)?;
    // In a body, null is a value.
    let is_given =
        |own: &Argument| arguments.get(&own.name).is_some_and(|json| json != "null" || own.place >= Place::Field);
    match operation.arguments.iter().find(|own| own.required && !is_given(own)) {
        Some(missing) => Err(format!("`{}` is required.", missing.name)),
        None => Ok(given),
    }
}

/// An exploded object's keys are sent as parameters, so none may be another's name or a credential's.
fn check_keys(operation: &Operation, argument: &Argument, json: &str, reserved: &Reserved) -> Result<(), String> {
    let is_exploded = argument.explode && !matches!(argument.style, Style::DeepObject | Style::Json);
    let others = operation.arguments.iter().filter(|other| other.name != argument.name).map(Argument::wire_name);
    let others = Vec::from_iter(others.chain(operation.reserved.iter().map(String::as_str)));
    let object = is_exploded.then(|| Object::open(json)).flatten().unwrap_or_default();
    let is_taken = |key: &&str| reserved.has(argument.place, key) || others.iter().any(|other| is_alike(other, key));
    match object.iter().map(|(key, _)| key).find(is_taken) {
        Some(key) => Err(format!("`{}` cannot have the key `{key:.80}`, which is another parameter.", argument.name)),
        None => Ok(()),
    }
}

fn path(operation: &Operation, given: &[Given<'_>]) -> Result<String, String> {
    let mut parts = operation.path.split('{');
    let mut path = utf8_percent_encode(parts.next().unwrap_or_default(), NOT_IN_PATHS).to_string();
    for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
        let own = given.iter().find(|(own, _)| own.place == Place::Path && own.wire_name() == name);
        let (argument, json) = own.ok_or_else(|| format!("`{name}` is required."))?;
        let value = style::inline(argument, json, encode)?;
        // Without it, `DELETE /items/{id}` would be `DELETE /items/`.
        if value.replace("%2F", "").replace("%20", "").is_empty() {
            return Err(format!("`{}` is a part of the path, and cannot be empty.", argument.name));
        }
        path.extend([value, utf8_percent_encode(rest, NOT_IN_PATHS).to_string()]);
    }
    match has_dot_segment(&path) {
        true => Err("An argument in the path cannot be `.` or `..`, or have such a segment.".into()),
        false => Ok(path),
    }
}
