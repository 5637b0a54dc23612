//! Writes tokens back out as JSON text.

use super::{Token, tokens};

/// Puts the commas and colons between them.
#[derive(Default)]
pub struct Writer {
    text: String,
    indented: bool,
    depth: usize,
    last: Last,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Key,
    Open,
    Value,
}

impl Writer {
    pub fn with_capacity(bytes: usize) -> Writer {
        Writer { text: String::with_capacity(bytes), ..Writer::default() }
    }

    pub fn push(&mut self, token: Token<'_>) {
        let (Token::Open(text) | Token::Close(text) | Token::Key(text) | Token::String(text) | Token::Literal(text)) =
            token;
        let closes = matches!(token, Token::Close(_));
        self.depth = self.depth.saturating_sub(closes.into());
        if self.last == Last::Value && !closes {
            self.text.push(',');
        }
        if self.indented && self.last != Last::Key && !(closes && self.last == Last::Open) {
            self.text.push('\n');
            // Capped, or deep nesting would multiply the size.
            self.text.extend(std::iter::repeat_n("  ", self.depth.min(12)));
        }
        self.text.push_str(text);
        self.last = match token {
            Token::Open(_) => {
                self.depth += 1;
                Last::Open
            }
            Token::Key(_) => {
                self.text.push_str(if self.indented { ": " } else { ":" });
                Last::Key
            }
            _ => Last::Value,
        };
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Laid out on lines, unless that would make it much larger, as it does a long list that is nested deeply.
pub fn indent(json: &str) -> String {
    let mut writer = Writer { indented: true, ..Writer::default() };
    for token in tokens(json) {
        writer.push(token);
        if writer.text.len() > 2 * json.len() + (16 << 10) {
            writer = Writer::default();
            tokens(json).for_each(|token| writer.push(token));
            break;
        }
    }
    writer.finish()
}
