//! How a tool's arguments become a request. It is kept in the tool's definition, so a call is sent as the tool
//! that the gate decided on, and a changed path or parameter is a changed tool.

use std::ops::Not;

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Operation {
    pub method: String,
    /// With `{name}` for each parameter.
    pub path: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<Argument>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
    /// For one that does not answer in plain JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept: Option<String>,
    /// Those that the document declares, in lower case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reply_headers: Vec<String>,
    /// Parameters that carry credentials, where an object's keys could spell them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reserved: Vec<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Argument {
    pub name: String,
    /// The service's name for it, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_as: Option<String>,
    #[serde(rename = "in")]
    pub place: Place,
    #[serde(skip_serializing_if = "is_default")]
    pub style: Style,
    #[serde(skip_serializing_if = "Not::not")]
    pub explode: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub required: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub takes_list: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub takes_object: bool,
}

/// Where two have one name, the earlier keeps it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Path,
    Query,
    Header,
    Cookie,
    /// One member of the body.
    #[default]
    Field,
    Body,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    /// OpenAPI's `simple` or `form`, whichever its place has.
    #[default]
    Plain,
    Label,
    Matrix,
    SpaceDelimited,
    PipeDelimited,
    TabDelimited,
    DeepObject,
    Json,
    File,
}

#[derive(Deserialize, Serialize)]
pub struct Body {
    pub media_type: String,
    pub format: Format,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub required: bool,
    /// It takes members that the document does not name.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_open: bool,
}

/// From the most preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Form,
    Multipart,
    Text,
    File,
}

impl Argument {
    pub fn wire_name(&self) -> &str {
        self.sent_as.as_deref().unwrap_or(&self.name)
    }
}

impl Format {
    pub fn of(media_type: &str) -> Format {
        match essence(media_type).as_str() {
            "*/*" | "application/*" => Format::Json,
            "application/x-www-form-urlencoded" => Format::Form,
            "multipart/form-data" => Format::Multipart,
            name if name.ends_with("/json") || name.ends_with("+json") => Format::Json,
            name if name.starts_with("text/") || ["xml", "yaml", "ndjson"].iter().any(|end| name.ends_with(end)) => {
                Format::Text
            }
            _ => Format::File,
        }
    }
}

/// A media type in lower case, without its parameters.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn is_default(style: &Style) -> bool {
    *style == Style::default()
}
