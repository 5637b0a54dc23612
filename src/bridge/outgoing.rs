//! A line from the editor, and the little that the bridge needs to know about it.

use bytes::Bytes;

use crate::mcp::{Message, Object, Reply, RpcError, json, meta, response};

#[derive(Default)]
pub struct Outgoing {
    /// Exactly as it came.
    pub body: Bytes,
    /// The requests in it that wait for an answer. Only a batch has more than one.
    pub ids: Vec<String>,
    /// `None` for a batch, and for an answer to the server.
    pub method: Option<String>,
    pub params: Object,
    /// The protocol version that it names, as modern requests do.
    pub declared: Option<String>,
    is_batch: bool,
}

impl Outgoing {
    pub fn parse(line: &[u8]) -> Result<Outgoing, RpcError> {
        let text = str::from_utf8(line).map_err(RpcError::parse)?;
        let mut outgoing = Outgoing { body: Bytes::copy_from_slice(line), ..Outgoing::default() };
        if let Some(members) = json::elements(text).filter(|members| !members.is_empty()) {
            for member in members {
                if let Message::Request { id, .. } = Message::parse(member)? {
                    outgoing.ids.push(id.to_owned());
                }
            }
            return Ok(Outgoing { is_batch: true, ..outgoing });
        }
        let (method, params) = match Message::parse(text)? {
            Message::Request { id, method, params } => {
                outgoing.ids.push(id.to_owned());
                (method, params)
            }
            Message::Notification { method, params } => (method, params),
            Message::Response { .. } => return Ok(outgoing),
        };
        let params = params.and_then(Object::parse).unwrap_or_default();
        let declared = params.object("_meta").and_then(|found| found.text(meta::VERSION).map(String::from));
        Ok(Outgoing { method: Some(method.into()), params, declared, ..outgoing })
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The line that answers these of its requests with an error, which is JSON text.
    pub fn failed(&self, ids: &[String], error: &str) -> String {
        let mut answers = ids.iter().map(|id| response(id, &Reply::Error(error)));
        if self.is_batch { json::array(answers) } else { answers.next().unwrap_or_default() }
    }
}

/// Equal for two spellings of one id: a server may escape a string in its own way.
pub fn key(id: &str) -> String {
    json::unquote(id).map_or_else(|| id.to_owned(), |text| json::quote(&text))
}
