//! The way back to the client whose call is running, whichever era it speaks.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::cluster::bus::Bus;
use crate::guard::Screen;
use crate::limits::MemoryPermit;
use crate::mcp::{self, Capabilities, LogLevel, Object, Reply, json};
use crate::{crypto, db};

const INPUT_KEY: &str = "input";
/// Smaller notifications skip the memory budget.
const SMALL_EVENT: usize = 256;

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

/// An event with the memory that it takes. Boxed, because a queue allocates 32 at a time, and most calls use none.
pub type Queued = Box<(Event, Option<MemoryPermit>)>;

pub struct Channel {
    pub modern: bool,
    pub capabilities: Capabilities,
    /// The least severe log message that the client wants, if it wants any.
    pub log_level: Option<LogLevel>,
    pub cancelled: CancellationToken,
    pub events: mpsc::Sender<Queued>,
    /// Holds the upstream's reply, until the client has it.
    pub memory: Arc<MemoryPermit>,
    /// A legacy client answers in a separate POST, addressed by the question's id.
    pub bus: Arc<Bus>,
    /// How long a client may take over an answer.
    pub max_wait: Duration,
    pub screen: Screen,
}

impl Channel {
    pub fn notify(&self, method: &str, params: &str) {
        self.offer(params.len(), || Event::Message(mcp::notification(method, params)));
    }

    pub fn progress(&self, params: Object) {
        let params = self.screened(params);
        self.offer(params.iter().map(|(key, value)| key.len() + value.len()).sum(), || Event::Progress(params));
    }

    /// A client that falls behind loses notifications, and holds nothing up.
    fn offer(&self, bytes: usize, event: impl FnOnce() -> Event) {
        let Ok(slot) = self.events.try_reserve() else { return };
        match bytes {
            ..SMALL_EVENT => slot.send(Box::new((event(), None))),
            _ if let Some(memory) = self.memory.try_another(bytes) => slot.send(Box::new((event(), Some(memory)))),
            _ => {}
        }
    }

    pub fn log(&self, params: &Object) {
        let level = params.text("level").and_then(|level| LogLevel::named(&level));
        if self.log_level.is_some() && level >= self.log_level {
            self.notify("notifications/message", &self.screened(params.clone()).to_json());
        }
    }

    fn screened(&self, params: Object) -> Object {
        self.screen.masked(|| params.to_json()).map_or(params, |masked| Object::open(masked).unwrap_or_default())
    }

    /// Puts one request to the client. `None` if it cannot take it, or gives no answer.
    pub async fn ask(&self, method: &str, params: Object) -> Option<Reply> {
        let needed = self.declared_for(method, &params)?;
        // A link is for the person's browser, and would not work without its token.
        let mut params = if needed == Capabilities::URL { params } else { self.screened(params) };
        if self.modern {
            params.remove("elicitationId");
            let request =
                Object::default().with(&[("method", Some(&json::quote(method))), ("params", Some(&params.to_json()))]);
            let answers = self.ask_in_result(Object::default().with(&[(INPUT_KEY, Some(&request))])).await?;
            return Object::parse(&answers)?.remove(INPUT_KEY).map(Reply::Result);
        }
        if needed == Capabilities::URL && params.get("elicitationId").is_none() {
            params.set("elicitationId", json::quote(&crypto::new_id()));
        }
        let id = crypto::new_id();
        let opened = self.bus.open(&address_of(&id), self.max_wait).await;
        let mut inbox = opened.inspect_err(|error| tracing::error!(%error, "a client could not be asked")).ok()?;
        let request = mcp::request(&json::quote(&id), method, &params.to_json());
        let mut question = Question { id, of: self, is_answered: false };
        let frame = self.wait(Event::Message(request), inbox.next()).await?;
        question.is_answered = true;
        let (kind, text) = frame.split_once(' ')?;
        Some(if kind == "result" { Reply::Result(text.into()) } else { Reply::Error(text.into()) })
    }

    /// Takes a legacy client's answer to the call that asked. Only that client knows the id.
    pub async fn answer(bus: &Bus, id: &str, reply: Reply<&str>) -> db::Result<()> {
        let Some(id) = json::unquote(id) else { return Ok(()) };
        let frame = match reply {
            Reply::Result(result) => format!("result {result}"),
            Reply::Error(error) => format!("error {error}"),
        };
        bus.send(&address_of(&id), 0, &frame).await.map(drop)
    }

    /// Takes a modern server's `inputRequests`, and gives its `inputResponses`.
    pub async fn ask_all(&self, requests: &Object) -> Option<String> {
        if self.modern {
            let mut screened = requests.clone();
            for (key, text) in requests.iter() {
                let request = Object::parse(text)?;
                let needed =
                    self.declared_for(&request.text("method")?, &request.object("params").unwrap_or_default())?;
                if let Some(masked) =
                    (needed != Capabilities::URL).then(|| self.screen.masked(|| text.into())).flatten()
                {
                    screened.set(key, masked);
                }
            }
            return self.ask_in_result(screened.to_json()).await;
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
        self.wait(Event::InputRequired { requests, answers }, async { answered.await.ok() }).await
    }

    async fn wait<T>(&self, question: Event, answered: impl Future<Output = Option<T>>) -> Option<T> {
        let exchange = async {
            self.events.send(Box::new((question, None))).await.ok()?;
            answered.await
        };
        tokio::select! {
            biased;
            answer = timeout(self.max_wait, exchange) => answer.ok()?,
            () = self.cancelled.cancelled() => None,
            () = self.closed() => None,
        }
    }
}

fn address_of(id: &str) -> String {
    format!("question {id}")
}

struct Question<'a> {
    id: String,
    of: &'a Channel,
    is_answered: bool,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        // Unanswered and no longer wanted, so the client can close its prompt.
        if !self.is_answered {
            self.of.notify("notifications/cancelled", &serde_json::json!({ "requestId": self.id }).to_string());
        }
    }
}
