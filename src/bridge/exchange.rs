//! One line's trip to the server, and all that comes back for it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use http::StatusCode;

use super::listen::listen;
use super::outgoing::{self, Outgoing};
use super::relay::Shared;
use super::remote::BOUNDS;
use crate::mcp::{Message, Object, Reply, RpcError, headers, json};
use crate::net::{self, Response};
use crate::upstream::mcp_client::{Events, Position, is_event_stream, read_whole};
use crate::util::output;

pub struct Exchange<'a> {
    shared: &'a Arc<Shared>,
    message: &'a Outgoing,
    /// The protocol version, in the modern era.
    modern: Option<String>,
    unanswered: Vec<String>,
}

impl<'a> Exchange<'a> {
    pub fn new(shared: &'a Arc<Shared>, message: &'a Outgoing, modern: Option<String>) -> Exchange<'a> {
        Exchange { shared, message, modern, unanswered: message.ids.clone() }
    }

    pub async fn run(&mut self) -> Result<()> {
        let Shared { remote, session, mirror, .. } = &**self.shared;
        let opens_session = self.message.is("initialize");
        let sent = match &self.modern {
            Some(version) => mirror.headers(version, self.message),
            None if opens_session => http::HeaderMap::new(),
            None => session.headers(),
        };
        let response = remote.post(&sent, &self.message.body).await?;

        let status = response.status();
        if status == StatusCode::NOT_FOUND && sent.contains_key(headers::SESSION) {
            bail!("the server has ended the session; reconnect the editor");
        } else if !status.is_success() {
            return self.read_rejection(response).await;
        } else if self.unanswered.is_empty() {
            return Ok(());
        }
        if opens_session {
            session.begin(response.headers().get(headers::SESSION).cloned());
        }
        if is_event_stream(&response) {
            return self.read_stream(Events::of(response, BOUNDS)).await;
        }
        let body = read_whole(response, &BOUNDS).await.context("the reply could not be read")?;
        self.deliver(str::from_utf8(&body).unwrap_or_default());
        ensure!(self.unanswered.is_empty(), "the server's reply (HTTP {status}) is not an answer to the request");
        Ok(())
    }

    /// Tells the editor why its requests will get no answer.
    pub fn fail(&mut self, cause: &anyhow::Error) {
        let cause = format!("postern bridge: {}", output::one_line(cause));
        output::note(&cause);
        self.answer_with(&serde_json::json!(RpcError::new(RpcError::INTERNAL, cause)).to_string());
    }

    async fn read_stream(&mut self, mut events: Events) -> Result<()> {
        while !self.unanswered.is_empty() {
            let message = events.next(&mut Position::default()).await.context("the event stream could not be read")?;
            self.deliver(&message.context("the server's event stream ended without an answer")?);
        }
        events.drain();
        Ok(())
    }

    async fn read_rejection(&mut self, response: Response) -> Result<()> {
        let status = response.status();
        let body = net::read(response.into_body(), net::SMALL_BODY).await.unwrap_or_default();
        if !self.unanswered.is_empty() {
            self.deliver(str::from_utf8(&body).unwrap_or_default());
            if self.unanswered.is_empty() {
                return Ok(());
            }
        }
        bail!("the server answered HTTP {status}")
    }

    /// Passes on what is protocol, and drops the rest.
    fn deliver(&mut self, text: &str) {
        let Some(messages) = messages(text) else { return };
        for message in messages {
            match message {
                Message::Response { id: Some(id), reply } => {
                    let waiting = self.unanswered.len();
                    self.unanswered.retain(|asked| outgoing::key(asked) != outgoing::key(id));
                    if self.unanswered.len() == waiting {
                        // Some servers make up an id for a request that they did not read.
                        return self.adopt(reply);
                    } else if let Reply::Result(result) = reply {
                        // Before the editor sees it, since its next request relies on this.
                        self.learn(result);
                    }
                }
                Message::Response { id: None, reply } => return self.adopt(reply),
                Message::Request { .. } | Message::Notification { .. } => {}
            }
        }
        self.shared.stdout.write(text);
    }

    /// Over stdio, only an id can tie an error to its request.
    fn adopt(&mut self, reply: Reply<&str>) {
        if let Reply::Error(error) = reply
            && serde_json::from_str::<RpcError>(error).is_ok()
        {
            self.answer_with(error);
        }
    }

    fn answer_with(&mut self, error: &str) {
        let ids = std::mem::take(&mut self.unanswered);
        if !ids.is_empty() {
            self.shared.stdout.write(&self.message.failed(&ids, error));
        }
    }

    fn learn(&self, result: &str) {
        let result = || Object::parse(result).unwrap_or_default();
        if self.message.is("initialize") {
            let ended = self.shared.session.agree(result().text("protocolVersion").as_deref());
            tokio::spawn(ended.run_until_cancelled_owned(listen(self.shared.clone())));
        } else if self.message.is("tools/list") && self.modern.is_some() {
            self.shared.mirror.learn(&result());
        }
    }
}

/// The one message or the batch that `text` holds, if it is JSON-RPC.
pub fn messages(text: &str) -> Option<Vec<Message<'_>>> {
    let members = json::elements(text).filter(|members| !members.is_empty()).unwrap_or_else(|| vec![text]);
    members.into_iter().map(|member| Message::parse(member).ok()).collect()
}
