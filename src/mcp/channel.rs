//! The way back to the client whose call is running.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Reply, json};
use crate::secret;

/// How a client can be asked to open a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elicitation {
    NotOffered,
    /// The legacy era: a request down the call's stream.
    ByRequest,
    /// The modern era: an `input_required` result, after which the client repeats the call.
    InResult,
}

pub struct Channel {
    pub elicitation: Elicitation,
    pub cancelled: CancellationToken,
    /// `None` when the client takes no stream.
    pub events: Option<mpsc::Sender<String>>,
    pub questions: Arc<Questions>,
}

impl Channel {
    /// A client that falls behind loses notifications, and holds nothing up.
    pub fn notify(&self, method: &str, params: &str) {
        self.send(super::notification(method, params));
    }

    /// Sends a request at once. The future gives its answer, or `None` if it could not be sent.
    pub fn ask(&self, method: &str, params: &str) -> impl Future<Output = Option<Reply>> + use<> {
        let (answer, answered) = oneshot::channel();
        let question = Question { id: secret::new_id(), of: self.questions.clone() };
        self.questions.0.lock().insert(question.id.clone(), answer);
        let sent = self.send(super::request(&json::quote(&question.id), method, params));
        async move {
            let _open = question;
            if sent { answered.await.ok() } else { None }
        }
    }

    /// Returns when nobody is left to take the result.
    pub async fn closed(&self) {
        match &self.events {
            Some(events) => events.closed().await,
            None => std::future::pending().await,
        }
    }

    fn send(&self, message: String) -> bool {
        self.events.as_ref().is_some_and(|events| events.try_send(message).is_ok())
    }
}

/// Requests to clients whose answers come in a separate POST. Only the client asked knows the id.
#[derive(Default)]
pub struct Questions(Mutex<HashMap<String, oneshot::Sender<Reply>>>);

impl Questions {
    pub fn answer(&self, id: &str, reply: Reply) {
        if let Some(asker) = json::unquote(id).and_then(|id| self.0.lock().remove(id.as_ref())) {
            let _ = asker.send(reply);
        }
    }
}

struct Question {
    id: String,
    of: Arc<Questions>,
}

impl Drop for Question {
    fn drop(&mut self) {
        self.of.0.lock().remove(&self.id);
    }
}
