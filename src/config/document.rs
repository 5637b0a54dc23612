//! A TOML file whose mistakes are reported with their key and line.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(pub String);

/// A value as the file and the environment gave it, to tell whether it has changed. It may be a secret.
#[derive(Clone, Default, PartialEq)]
pub struct Written(pub(super) Option<toml::Value>);

impl std::fmt::Debug for Written {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Written")
    }
}

pub struct Document<'a> {
    name: &'a str,
    text: &'a str,
    pub table: Spanned<DeTable<'a>>,
    /// Where the values that are not from the file came from.
    added: Vec<&'a str>,
}

impl<'a> Document<'a> {
    pub fn parse(name: &'a str, text: &'a str) -> Result<Document<'a>, Mistake> {
        let mut document = Document { name, text, table: Spanned::new(0..0, DeTable::new()), added: Vec::new() };
        document.table = DeTable::parse(text).map_err(|error| document.explain(&error))?;
        Ok(document)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        T::deserialize(Deserializer::from(self.table.clone())).map_err(|error| self.explain(&error))
    }

    /// A span past the end of the file, which messages show as `source`.
    pub fn span_for(&mut self, source: &'a str) -> Range<usize> {
        self.added.push(source);
        let at = self.text.len() + self.added.len();
        at..at + 1
    }

    pub fn mistake(&self, span: Range<usize>, message: &str) -> Mistake {
        let added = span.start.checked_sub(self.text.len() + 1).and_then(|index| self.added.get(index));
        if let Some(source) = added {
            return Mistake(format!("{source}: {message}"));
        }
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        let key = path_in_table(self.table.get_ref(), &span).map(|path| format!("{path}: "));
        Mistake(format!("{}, line {line}: {}{message}", self.name, key.unwrap_or_default()))
    }

    /// A mistake in the value at `path`, where a number picks an array's element.
    pub fn mistake_at(&self, path: &[String], message: &str) -> Mistake {
        let mut steps = path.iter();
        let mut value = steps.next().and_then(|key| self.table.get_ref().get(key.as_str()));
        for step in steps {
            let inner = value.and_then(|value| match step.parse::<usize>() {
                Ok(index) if value.get_ref().is_array() => value.get_ref().get(index),
                _ => value.get_ref().get(step.as_str()),
            });
            value = inner.or(value);
        }
        self.mistake(value.map_or(0..0, Spanned::span), message)
    }

    fn explain(&self, error: &toml::de::Error) -> Mistake {
        let message = error.message();
        // Serde quotes a value of the wrong type, and the value may be a secret.
        let message = match message.rsplit_once(", expected ") {
            Some((found, expected)) if found.starts_with("invalid type") => format!("expected {expected}"),
            _ => message.replace("unknown field", "unknown key").replace('\n', " "),
        };
        self.mistake(error.span().unwrap_or(0..0), &message)
    }
}

fn path_in_table(table: &DeTable<'_>, span: &Range<usize>) -> Option<String> {
    table.iter().find_map(|(key, value)| {
        let rest = path_in_value(value, span).or_else(|| (key.span() == *span).then(String::new))?;
        Some(format!("{}{rest}", key.get_ref().escape_debug()))
    })
}

fn path_in_value(value: &Spanned<DeValue<'_>>, span: &Range<usize>) -> Option<String> {
    let deeper = match value.get_ref() {
        DeValue::Table(table) => path_in_table(table, span).map(|path| format!(".{path}")),
        DeValue::Array(items) => items.iter().find_map(|item| path_in_value(item, span)),
        _ => None,
    };
    deeper.or_else(|| (value.span() == *span).then(String::new))
}
