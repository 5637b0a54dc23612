//! A request's body, from the arguments that belong in it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::style::{self, encode, text_of};
use super::{Given, check_keys};
use crate::crypto;
use crate::mcp::{Object, json};
use crate::upstream::backend::openapi::operation::{Argument, Body, Format, Operation, Place, Style};
use crate::upstream::backend::openapi::reserved::Reserved;

/// Its media type and bytes. `None` if the call has nothing for a body that is optional.
pub fn write(operation: &Operation, body: &Body, given: &[Given<'_>]) -> Result<Option<(String, Vec<u8>)>, String> {
    let whole = given.iter().find(|(argument, _)| argument.place == Place::Body).map(|(_, json)| *json);
    let mut fields = Vec::from_iter(given.iter().filter(|(argument, _)| argument.place == Place::Field).cloned());
    if whole.is_none() && fields.is_empty() && !body.required {
        return Ok(None);
    }
    let members = whole.filter(|_| matches!(body.format, Format::Form | Format::Multipart)).map(Object::open);
    let members = members.map(|object| object.ok_or("`body` must be an object.")).transpose()?.unwrap_or_default();
    for (name, json) in members.iter() {
        fields.push((unnamed_field(name)?.into(), json));
    }
    let mut media_type = body.media_type.clone();
    let bytes = match (body.format, whole) {
        (Format::Json, Some(json)) => json.into(),
        (Format::Json, None) => json::object(fields.iter().map(|(argument, json)| (argument.wire_name(), json))).into(),
        (Format::Text, _) => whole.and_then(json::unquote).ok_or("The body must be a string.")?.into_owned().into(),
        (Format::File, _) => File::of("body", whole.unwrap_or_default())?.bytes,
        (Format::Form, _) => {
            let pairs = fields.iter().map(|(argument, json)| form_pairs(operation, argument, json, encode));
            let pairs = Result::<Vec<_>, _>::from_iter(pairs)?.concat();
            Vec::from_iter(pairs.iter().map(|(name, value)| format!("{name}={value}"))).join("&").into()
        }
        (Format::Multipart, _) => {
            // Random, so that no value can hold it.
            let boundary = format!("postern-{}", crypto::new_id());
            media_type = format!("multipart/form-data; boundary={boundary}");
            multipart(operation, &fields, &boundary)?
        }
    };
    Ok(Some((media_type, bytes)))
}

/// One that the document does not describe.
pub fn unnamed_field(name: &str) -> Result<Argument, String> {
    match Reserved::default().has(Place::Field, name) {
        true => Err(format!("`{name:.80}` cannot be sent.")),
        false => Ok(Argument { name: name.into(), explode: true, takes_list: true, ..Argument::default() }),
    }
}

fn form_pairs(
    operation: &Operation,
    argument: &Argument,
    json: &str,
    escape: style::Escape,
) -> Result<Vec<(String, String)>, String> {
    match json {
        "null" => Ok(Vec::new()),
        _ if is_plain_object(argument, json) => Ok(vec![(escape(argument.wire_name()), escape(json))]),
        _ => {
            check_keys(operation, argument, json, &Reserved::default())?;
            style::pairs(argument, json, escape)
        }
    }
}

fn is_plain_object(argument: &Argument, json: &str) -> bool {
    json.starts_with('{') && !argument.takes_object && argument.style == Style::Plain
}

/// RFC 7578.
fn multipart(operation: &Operation, fields: &[Given<'_>], boundary: &str) -> Result<Vec<u8>, String> {
    let quoted =
        |name: &str| format!("\"{}\"", name.replace('"', "%22").replace('\\', "%5C").replace(char::is_control, " "));
    let mut bytes = Vec::new();
    let mut part = |name: &str, headers: String, content: &[u8]| {
        let start = format!("--{boundary}\r\nContent-Disposition: form-data; name={}{headers}\r\n\r\n", quoted(name));
        bytes.extend([start.as_bytes(), content, b"\r\n"].concat());
    };
    for (argument, json) in fields.iter().filter(|(_, json)| *json != "null") {
        if argument.style == Style::File {
            for file in json::elements(json).unwrap_or(vec![json]) {
                let File { name, media_type, bytes } = File::of(&argument.name, file)?;
                let name = quoted(name.as_deref().unwrap_or(argument.wire_name()));
                part(argument.wire_name(), format!("; filename={name}\r\nContent-Type: {media_type}"), &bytes);
            }
            continue;
        }
        let is_json = argument.style == Style::Json || is_plain_object(argument, json);
        let headers = if is_json { "\r\nContent-Type: application/json" } else { "" };
        for (name, value) in form_pairs(operation, argument, json, str::to_owned)? {
            part(&name, headers.into(), value.as_bytes());
        }
    }
    bytes.extend(format!("--{boundary}--\r\n").as_bytes());
    Ok(bytes)
}

struct File {
    name: Option<String>,
    media_type: String,
    bytes: Vec<u8>,
}

impl File {
    /// From its text, or a `data:` URL in base64 (RFC 2397), which may have a `name`.
    fn of(argument: &str, json: &str) -> Result<File, String> {
        if !json.starts_with('"') {
            return Err(format!("`{argument}` must be a file's text, or a `data:` URL."));
        }
        let text = text_of(json);
        let url = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let Some((about, content)) = url.filter(|(about, _)| !about.contains(char::is_control)) else {
            return Ok(File { name: None, media_type: "text/plain".into(), bytes: text.into_owned().into() });
        };
        let media_type = about.split(';').next().filter(|own| own.contains('/') && own.is_ascii());
        let name = about.split(';').find_map(|parameter| parameter.strip_prefix("name="));
        Ok(File {
            name: name.map(|name| percent_decode_str(name).decode_utf8_lossy().into()),
            media_type: media_type.unwrap_or("application/octet-stream").into(),
            bytes: BASE64_STANDARD.decode(content.trim()).map_err(|_| format!("`{argument}` is not valid base64."))?,
        })
    }
}
