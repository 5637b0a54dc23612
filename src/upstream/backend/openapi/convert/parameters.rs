//! An operation's parameters in the path, the query, the headers and the cookies.

use std::collections::HashMap;

use http::HeaderName;

use super::schema::Flat;
use super::{Input, Source};
use crate::upstream::backend::openapi::document::Node;
use crate::upstream::backend::openapi::operation::{Argument, Format, Place, Style};
use crate::upstream::backend::openapi::reserved::Reserved;
use crate::upstream::backend::openapi::routes;

pub fn place(name: &str) -> Option<Place> {
    match name {
        "path" => Some(Place::Path),
        "query" => Some(Place::Query),
        "header" => Some(Place::Header),
        "cookie" => Some(Place::Cookie),
        _ => None,
    }
}

impl<'d> Source<'d> {
    /// The path's, and the operation's own, which replace those of the same name and place.
    pub(super) fn declared_parameters(&self) -> Result<Vec<&'d Node<'d>>, String> {
        let (mut declared, mut places) = (Vec::new(), HashMap::new());
        for parameter in self.item["parameters"].items().iter().chain(self.operation["parameters"].items()) {
            let parameter = self.document.resolve(parameter)?;
            let (place, name) = (parameter["in"].text(), parameter["name"].text());
            let name = if place == "header" { name.to_ascii_lowercase().into() } else { name };
            match *places.entry((place, name)).or_insert(declared.len()) {
                new if new == declared.len() => declared.push(parameter),
                known => declared[known] = parameter,
            }
        }
        Ok(declared)
    }

    /// Without those that carry credentials, which are Postern's to send.
    pub(super) fn parameters(&self, declared: &[&'d Node<'d>], reserved: &Reserved) -> Result<Vec<Input<'d>>, String> {
        let (mut inputs, mut in_path) = (Vec::new(), Vec::from_iter(routes::variables(self.path)));
        for parameter in declared.iter().filter(|parameter| !["body", "formData"].contains(&&*parameter["in"].text())) {
            let (place, name) = (parameter["in"].text(), parameter["name"].text());
            let place = self::place(&place).filter(|_| !name.is_empty());
            let place =
                place.ok_or_else(|| format!("its parameter `{name:.80}` has no name, or is in no known place"))?;
            if place == Place::Header && HeaderName::try_from(&*name).is_err() {
                return Err(format!("`{name:.80}` is not a header's name"));
            }
            if place == Place::Path && in_path.extract_if(.., |variable| *variable == name).count() == 0 {
                continue;
            }
            if !reserved.has(place, &name) {
                inputs.push(self.parameter(parameter, place)?);
            }
        }
        // Many documents forget to declare these.
        in_path.sort_unstable();
        in_path.dedup();
        inputs.extend(in_path.into_iter().map(|name| Input {
            argument: Argument { name: name.into(), place: Place::Path, required: true, ..Argument::default() },
            schemas: Vec::new(),
            description: String::new(),
        }));
        Ok(inputs)
    }

    pub(super) fn parameter(&self, parameter: &'d Node<'d>, place: Place) -> Result<Input<'d>, String> {
        let content = parameter["content"].members().next();
        // In Swagger 2.0, a parameter is its own schema.
        let schema = content.map(|(_, media)| &media["schema"]).or(parameter.get("schema")).unwrap_or(parameter);
        let flat = Flat::of(self.document, &[schema], &[])?;
        let (style, explode) = match content {
            Some((media_type, _)) if Format::of(media_type) == Format::Json => (Style::Json, false),
            _ if parameter["type"].text() == "file" => (Style::File, true),
            _ if self.document.get("swagger").is_some() => collection_format(&parameter["collectionFormat"].text()),
            _ => style_of(parameter, place)?,
        };
        let (takes_list, takes_object) = (flat.takes(self.document, "array"), flat.takes(self.document, "object"));
        let argument = Argument {
            name: parameter["name"].text().into(),
            required: place == Place::Path || parameter["required"].is_true(),
            explode: explode && (takes_list || takes_object),
            sent_as: None,
            place,
            style,
            takes_list,
            takes_object,
        };
        let description = Some(parameter["description"].text()).filter(|own| !own.is_empty());
        Ok(Input {
            argument,
            schemas: vec![schema],
            description: description.unwrap_or_else(|| flat.description()).into(),
        })
    }
}

/// Of a parameter, or of a form field's `encoding`. The second is `explode`.
pub fn style_of(parameter: &Node<'_>, place: Place) -> Result<(Style, bool), String> {
    let (name, is_form) = (parameter["style"].text(), !matches!(place, Place::Path | Place::Header));
    let style = match &*name {
        "" | "form" | "simple" | "cookie" => Style::Plain,
        "label" if place == Place::Path => Style::Label,
        "matrix" if place == Place::Path => Style::Matrix,
        "spaceDelimited" if is_form => Style::SpaceDelimited,
        "pipeDelimited" if is_form => Style::PipeDelimited,
        "deepObject" if is_form => Style::DeepObject,
        _ => return Err(format!("a parameter cannot have the style `{name:.40}` where it is")),
    };
    Ok((style, parameter.get("explode").map_or(is_form && style == Style::Plain, Node::is_true)))
}

fn collection_format(name: &str) -> (Style, bool) {
    match name {
        "ssv" => (Style::SpaceDelimited, false),
        "tsv" => (Style::TabDelimited, false),
        "pipes" => (Style::PipeDelimited, false),
        _ => (Style::Plain, name == "multi"),
    }
}
