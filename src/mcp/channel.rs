//! The way back to the client whose call is running, whichever era it speaks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Capabilities, LogLevel, Object, Reply, json};
use crate::secret;

const INPUT_KEY: &str = "input";

pub enum Event {
    Message(String),
    /// The params of a progress notification, to which the client's own token is added.
    Progress(Object),
    /// For a modern client: an `input_required` result, after which it repeats the call with answers.
    InputRequired {
        requests: String,
        answers: oneshot::Sender<String>,
    },
}

pub struct Channel {
    pub modern: bool,
    pub capabilities: Capabilities,
    /// The least severe log message that the client wants, if it wants any.
    pub log_level: Option<LogLevel>,
    pub cancelled: CancellationToken,
    pub events: mpsc::Sender<Event>,
    pub questions: Arc<Questions>,
    /// How long a client may take over an answer.
    pub patience: Duration,
}

impl Channel {
    /// A client that falls behind loses notifications, and holds nothing up.
    pub fn notify(&self, method: &str, params: &str) {
        let _ = self.events.try_send(Event::Message(super::notification(method, params)));
    }

    pub fn progress(&self, params: Object) {
        let _ = self.events.try_send(Event::Progress(params));
    }

    pub fn log(&self, params: &Object) {
        let level = params.text("level").and_then(|level| LogLevel::named(&level));
        if self.log_level.is_some() && level >= self.log_level {
            self.notify("notifications/message", &params.to_json());
        }
    }

    /// Puts one request to the client. `None` if it cannot take it, or gives no answer.
    pub async fn ask(&self, method: &str, mut params: Object) -> Option<Reply> {
        let needed = self.declared_for(method, &params)?;
        if self.modern {
            params.remove("elicitationId");
            let request =
                Object::default().with(&[("method", Some(&json::quote(method))), ("params", Some(&params.to_json()))]);
            let answers = self.ask_in_result(Object::default().with(&[(INPUT_KEY, Some(&request))])).await?;
            return Object::parse(&answers)?.remove(INPUT_KEY).map(Reply::Result);
        }
        if needed == Capabilities::URL && params.get("elicitationId").is_none() {
            params.set("elicitationId", json::quote(&secret::new_id()));
        }
        let (answer, answered) = oneshot::channel();
        let question = Question { id: secret::new_id(), of: self };
        self.questions.0.lock().insert(question.id.clone(), answer);
        let request = super::request(&json::quote(&question.id), method, &params.to_json());
        self.wait(Event::Message(request), answered).await
    }

    /// Takes a modern server's `inputRequests`, and gives its `inputResponses`.
    pub async fn ask_all(&self, requests: &Object) -> Option<String> {
        if self.modern {
            for (_, request) in requests.iter() {
                let request = Object::parse(request)?;
                self.declared_for(&request.text("method")?, &request.object("params").unwrap_or_default())?;
            }
            return self.ask_in_result(requests.to_json()).await;
        }
        let answers = requests.iter().map(|(_, request)| async {
            let request = Object::parse(request)?;
            self.ask(&request.text("method")?, request.object("params").unwrap_or_default()).await
        });
        let mut responses = Object::default();
        for ((key, _), answer) in requests.iter().zip(join_all(answers).await) {
            let Reply::Result(result) = answer? else { return None };
            responses.set(key, result);
        }
        Some(responses.to_json())
    }

    /// Returns when nobody is left to take the result.
    pub async fn closed(&self) {
        self.events.closed().await;
    }

    /// The capability that a request takes, if the client has it.
    fn declared_for(&self, method: &str, params: &Object) -> Option<Capabilities> {
        Capabilities::needed_for(method, params).filter(|needed| self.capabilities.has(*needed))
    }

    async fn ask_in_result(&self, requests: String) -> Option<String> {
        let (answers, answered) = oneshot::channel();
        self.wait(Event::InputRequired { requests, answers }, answered).await
    }

    async fn wait<T>(&self, question: Event, answered: oneshot::Receiver<T>) -> Option<T> {
        let exchange = async {
            self.events.send(question).await.ok()?;
            answered.await.ok()
        };
        tokio::select! {
            biased;
            answer = timeout(self.patience, exchange) => answer.ok()?,
            () = self.cancelled.cancelled() => None,
            () = self.closed() => None,
        }
    }
}

/// Requests to legacy clients, whose answers come in a separate POST. Only the client asked knows the id.
#[derive(Default)]
pub struct Questions(Mutex<HashMap<String, oneshot::Sender<Reply>>>);

impl Questions {
    pub fn answer(&self, id: &str, reply: Reply) {
        if let Some(asker) = json::unquote(id).and_then(|id| self.0.lock().remove(id.as_ref())) {
            let _ = asker.send(reply);
        }
    }
}

struct Question<'a> {
    id: String,
    of: &'a Channel,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        // Unanswered and no longer wanted, so the client can close its prompt.
        if self.of.questions.0.lock().remove(&self.id).is_some() {
            self.of.notify("notifications/cancelled", &serde_json::json!({ "requestId": self.id }).to_string());
        }
    }
}
