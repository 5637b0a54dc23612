//! An operation's body. An object's members become arguments of their own, and anything else the argument `body`.

use http::HeaderValue;

use super::parameters::style_of;
use super::schema::Flat;
use super::{Input, Source};
use crate::upstream::backend::openapi::document::Node;
use crate::upstream::backend::openapi::operation::{Argument, Body, Format, Place, Style, essence};
use crate::upstream::backend::openapi::reserved::Reserved;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

impl<'d> Source<'d> {
    /// Adds its arguments to `inputs`.
    pub(super) fn body(&self, declared: &[&'d Node<'d>], inputs: &mut Vec<Input<'d>>) -> Result<Option<Body>, String> {
        let is_in = |place: &'static str| declared.iter().copied().filter(move |own| own["in"].text() == place);
        let consumes = Vec::from_iter(self.swagger_types("consumes"));
        let body = if let Some(request) = self.operation.get("requestBody") {
            let request = self.document.resolve(request)?;
            let best = request["content"].members().min_by_key(|(name, _)| preference(name));
            let Some((media_type, media)) = best else { return Ok(None) };
            self.described_body(request, media_type, media, inputs)?
        } else if let Some(parameter) = is_in("body").next() {
            let offered = consumes.iter().filter(|name| Format::of(name) != Format::Multipart);
            let media_type = offered.min_by_key(|name| preference(name)).map_or(JSON, String::as_str);
            self.described_body(parameter, media_type, parameter, inputs)?
        } else if is_in("formData").next().is_some() {
            let fields = is_in("formData").map(|field| self.parameter(field, Place::Field));
            let fields = Result::<Vec<_>, _>::from_iter(fields)?;
            let takes = |format| consumes.iter().any(|name| Format::of(name) == format);
            let has_file = fields.iter().any(|field| field.argument.style == Style::File);
            let media_type =
                if has_file || takes(Format::Multipart) && !takes(Format::Form) { MULTIPART } else { FORM };
            inputs.extend(fields);
            Body { media_type: media_type.into(), format: Format::of(media_type), required: false, is_open: false }
        } else {
            return Ok(None);
        };
        HeaderValue::try_from(&body.media_type).map_err(|_| "its body's media type is not one")?;
        let is_override = |own: &Argument| own.place == Place::Field && Reserved::default().has(own.place, &own.name);
        inputs.retain(|input| !is_override(&input.argument));
        Ok(Some(body))
    }

    /// `request` says whether it is required, and `media` has its schema.
    fn described_body(
        &self,
        request: &'d Node<'d>,
        media_type: &str,
        media: &'d Node<'d>,
        inputs: &mut Vec<Input<'d>>,
    ) -> Result<Body, String> {
        let (flat, required) = (Flat::of(self.document, &[&media["schema"]], &[])?, request["required"].is_true());
        let (format, media_type) = match (Format::of(media_type), media_type.contains('*')) {
            (Format::Json, true) if !flat.is_binary() => (Format::Json, JSON),
            (Format::Text, true) => (Format::Text, "text/plain"),
            (_, true) => (Format::File, "application/octet-stream"),
            (Format::File, _) if media_type.starts_with("multipart/") => {
                return Err(format!("its body is {media_type:.80}, which Postern cannot write"));
            }
            (format, false) => (format, media_type),
        };
        let mut body = Body { media_type: media_type.into(), format, required, is_open: false };
        let is_structured = format <= Format::Multipart;
        if !is_structured || flat.properties.is_empty() || flat.has_alternatives() && format == Format::Json {
            let style = if format == Format::File { Style::File } else { Style::Plain };
            let about = Some(request["description"].text()).filter(|own| !own.is_empty());
            let mut description = about.unwrap_or_else(|| flat.description()).into_owned();
            if format == Format::Text {
                description = format!("{description} The text of the body, as {media_type}.").trim_start().into();
            }
            inputs.push(Input {
                argument: Argument { name: "body".into(), place: Place::Body, style, required, ..Argument::default() },
                schemas: Vec::from_iter(is_structured.then_some(&media["schema"])),
                description,
            });
            return Ok(body);
        }
        body.is_open = flat.is_open();
        for (name, schemas) in &flat.properties {
            let own = Flat::of(self.document, schemas, &[])?;
            if own.is_read_only() {
                continue;
            }
            let mut argument = match format {
                Format::Json => Argument::default(),
                _ => self.form_field(&own, format, &media["encoding"][name])?,
            };
            (argument.name, argument.required) = ((*name).into(), required && flat.requires(name));
            let remark =
                if flat.requires(name) && !required { " Required with any other part of the body." } else { "" };
            let description = format!("{}{remark}", own.description()).trim_start().into();
            inputs.push(Input { argument, schemas: schemas.clone(), description });
        }
        Ok(body)
    }

    fn form_field(&self, schema: &Flat<'d>, format: Format, encoding: &Node<'_>) -> Result<Argument, String> {
        let is_file = |own: &Flat<'d>| {
            own.is_binary()
                || Flat::of(self.document, &[own.keyword("items")], &[]).is_ok_and(|items| items.is_binary())
        };
        // An optional file is a file or null.
        let mut alternatives = schema.alternatives.iter().filter_map(|own| Flat::of(self.document, &[own], &[]).ok());
        let takes_file = is_file(schema) || alternatives.any(|own| is_file(&own));
        let is_styled = encoding.get("style").or(encoding.get("explode")).is_some();
        let (style, explode) = match () {
            () if format == Format::Multipart && takes_file => (Style::File, true),
            () if is_styled => style_of(encoding, Place::Field)?,
            () if essence(&encoding["contentType"].text()).ends_with("json") => (Style::Json, false),
            () => (Style::Plain, true),
        };
        let takes_list = schema.takes(self.document, "array");
        // Without a style, an object is sent as JSON.
        Ok(Argument { style, explode, takes_list, takes_object: is_styled, ..Argument::default() })
    }
}

fn preference(media_type: &str) -> (Format, bool) {
    (Format::of(media_type), essence(media_type) != JSON)
}
