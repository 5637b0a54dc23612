//! Gets what a server says of its own accord to the caller that it belongs to, or to nobody.
//!
//! A message on a request's own event stream belongs to that request. One on stdio or on the
//! standalone stream names no request, and is delivered only while one caller has the session alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, mpsc, watch};

use super::{Session, id_of};
use crate::limits::{MemoryBudget, MemoryPermit};
use crate::mcp::{self, List, Message, Object, Reply, RpcError};
use crate::upstream::backend::rate::ByteRate;

/// For this long, a server may still be working on a call that was given up, and asking about it.
const ABANDONED_LINGERS: Duration = Duration::from_secs(30);
const LARGEST_UPDATE: usize = 16 << 10;

pub struct Demux {
    pub signals: Arc<Signals>,
    /// Whoever reads from the server keeps to this, for all but the replies that callers wait for.
    pub unasked: ByteRate,
    budget: Arc<MemoryBudget>,
    requests: Mutex<Requests>,
}

struct Requests {
    /// By request id.
    taken: BTreeMap<u64, InFlight>,
    /// By grant, when its last call was given up.
    abandoned: BTreeMap<String, Instant>,
    last_grant: String,
    last_used: Instant,
    /// It was closed for being idle, and has not failed.
    was_stopped: bool,
}

struct InFlight {
    grant: String,
    can_be_asked: bool,
    questions: u32,
    inbox: mpsc::UnboundedSender<Box<Inbound>>,
}

/// A request has an id; a notification has none.
pub struct Inbound {
    pub id: Option<String>,
    pub method: String,
    pub params: Object,
}

/// One call's slot on a session.
pub struct RequestSlot {
    pub session: Arc<Session>,
    pub id: u64,
    /// Read as fast as `unasked` lets it fill. Boxed, because a channel allocates 32 at a time.
    pub inbox: mpsc::UnboundedReceiver<Box<Inbound>>,
    pub is_abandoned: bool,
}

/// What passes between the sessions of one account and those who follow it.
pub struct Signals {
    pub upstream: Arc<str>,
    /// The user whose account it is, if it is not shared.
    pub owner: Option<Arc<str>>,
    pub notices: broadcast::Sender<Notice>,
    /// The listing, or the server's health, is worth a refresh.
    pub stale: Notify,
    /// The capabilities whose lists the server has said are changed.
    pub changed: Mutex<BTreeSet<&'static str>>,
    /// The URIs to subscribe to, each with the users who want it.
    pub wanted: watch::Sender<BTreeMap<String, Vec<String>>>,
    /// Those that the server has been told of.
    pub subscribed: watch::Sender<BTreeSet<String>>,
    pub acknowledged: Notify,
}

/// A change notification, for whoever listens and may see it.
#[derive(Clone)]
pub struct Notice {
    pub upstream: Arc<str>,
    pub owner: Option<Arc<str>>,
    pub about: Change,
}

#[derive(Clone)]
pub enum Change {
    /// The capability whose list has changed.
    List(&'static str),
    /// The params of a resource's update.
    Resource(Arc<Object>),
}

impl Signals {
    pub fn new(upstream: &str, owner: Option<&str>, notices: broadcast::Sender<Notice>) -> Signals {
        Signals {
            upstream: upstream.into(),
            owner: owner.map(Into::into),
            notices,
            stale: Notify::new(),
            changed: Mutex::default(),
            wanted: watch::Sender::default(),
            subscribed: watch::Sender::default(),
            acknowledged: Notify::new(),
        }
    }

    pub fn publish(&self, about: Change) {
        let _ = self.notices.send(Notice { upstream: self.upstream.clone(), owner: self.owner.clone(), about });
    }
}

impl Demux {
    pub fn new(signals: Arc<Signals>, budget: Arc<MemoryBudget>) -> Demux {
        let requests = Requests {
            taken: BTreeMap::new(),
            abandoned: BTreeMap::new(),
            last_grant: String::new(),
            last_used: Instant::now(),
            was_stopped: false,
        };
        Demux { signals, unasked: ByteRate::for_notifications(), budget, requests: Mutex::new(requests) }
    }

    /// For what is read on no one call's behalf.
    pub fn memory(&self) -> MemoryPermit {
        self.budget.permit(self.signals.owner.as_deref().unwrap_or_default(), Some(&self.signals.upstream))
    }

    pub fn was_stopped(&self) -> bool {
        self.requests.lock().was_stopped
    }

    /// `on` is the request whose stream carried the message. Returns an answer for the server.
    pub fn route(&self, on: Option<u64>, message: Message<'_>) -> Option<String> {
        let (id, method, params) = match message {
            Message::Request { id, method, params } => (Some(id), method, params),
            Message::Notification { method, params } => (None, method, params),
            Message::Response { .. } => return None,
        };
        // Updates are queued for every listener, and say no more than which resource has changed.
        if method == "notifications/resources/updated" && params.is_some_and(|params| params.len() > LARGEST_UPDATE) {
            return None;
        }
        let params = params.and_then(Object::open).unwrap_or_default();
        let changed = method.strip_prefix("notifications/").and_then(|rest| rest.strip_suffix("/list_changed"));
        if let Some(list) = List::ALL.into_iter().find(|list| Some(list.capability()) == changed) {
            self.signals.changed.lock().insert(list.capability());
            self.signals.stale.notify_one();
            return None;
        }
        let on = match &*method {
            "ping" => return Some(mcp::response(id?, &Reply::Result("{}"))),
            "notifications/resources/updated" => {
                self.signals.publish(Change::Resource(Arc::new(params)));
                return None;
            }
            "notifications/subscriptions/acknowledged" => {
                self.signals.acknowledged.notify_waiters();
                return None;
            }
            // The token that Postern gave is the request's id.
            "notifications/progress" => {
                Some(id_of(params.get("progressToken")?).filter(|token| on.is_none_or(|on| on == *token))?)
            }
            _ => on,
        };
        let inbound = Inbound { id: id.map(str::to_owned), method: method.into_owned(), params };
        if self.requests.lock().deliver(on, inbound).is_some() {
            return None;
        }
        let error = RpcError::new(RpcError::METHOD_NOT_FOUND, "there is no one caller to put this request to");
        Some(mcp::response(id?, &error.into()))
    }

    /// Whether `grant` can join without a question becoming ambiguous, for itself or for another.
    pub fn can_take(&self, grant: &str, can_be_asked: bool) -> bool {
        let requests = self.requests.lock();
        let mut others = requests.taken.values().filter(|request| request.grant != grant);
        if can_be_asked {
            others.next().is_none() && !requests.has_abandoned_call_besides(grant)
        } else {
            others.all(|other| !other.can_be_asked)
        }
    }

    pub fn was_last_used_by(&self, grant: &str) -> bool {
        self.requests.lock().last_grant == grant
    }

    pub fn last_abandoned(&self) -> Option<Instant> {
        self.requests.lock().abandoned.values().max().copied()
    }

    pub fn calls(&self) -> usize {
        self.requests.lock().taken.len()
    }

    /// Calls are running, and none has lately been given up.
    pub fn is_working(&self) -> bool {
        let requests = self.requests.lock();
        !requests.taken.is_empty() && !requests.has_abandoned_call_besides("")
    }

    pub fn idle_for(&self) -> Duration {
        let requests = self.requests.lock();
        if requests.taken.is_empty() { requests.last_used.elapsed() } else { Duration::ZERO }
    }
}

impl Session {
    /// Closes the session if it has had no call for `idle`. No call can join in between.
    pub fn stop_if_idle(&self, idle: Duration) -> bool {
        let mut requests = self.demux.requests.lock();
        let is_idle = requests.taken.is_empty() && requests.last_used.elapsed() >= idle && !self.closed.is_cancelled();
        if is_idle {
            requests.was_stopped = true;
            self.closed.cancel();
        }
        is_idle
    }
}

impl Requests {
    fn deliver(&mut self, on: Option<u64>, inbound: Inbound) -> Option<()> {
        let id = on.or_else(|| self.sole_caller())?;
        let request = self.taken.get_mut(&id)?;
        request.questions = request.questions.saturating_add(inbound.id.is_some().into());
        request.inbox.send(Box::new(inbound)).ok()
    }

    /// Among one caller's calls, the newest of those that have been asked least.
    fn sole_caller(&self) -> Option<u64> {
        let (id, chosen) = self.taken.iter().rev().min_by_key(|(_, request)| request.questions)?;
        (self.taken.values().all(|other| other.grant == chosen.grant)
            && !self.has_abandoned_call_besides(&chosen.grant))
        .then_some(*id)
    }

    fn has_abandoned_call_besides(&self, grant: &str) -> bool {
        self.abandoned.iter().any(|(other, since)| other != grant && since.elapsed() < ABANDONED_LINGERS)
    }
}

impl RequestSlot {
    /// `caller` is a grant, and whether its client can be asked for input. Postern's own requests
    /// have none: they hear nothing, and do not count as use. `None` if the session has just been stopped.
    pub fn take(session: &Arc<Session>, caller: Option<(&str, bool)>) -> Option<RequestSlot> {
        let (id, (sender, inbox)) = (session.next_id(), mpsc::unbounded_channel());
        let mut requests = session.demux.requests.lock();
        if requests.was_stopped {
            return None;
        }
        if let Some((grant, can_be_asked)) = caller {
            requests.taken.insert(id, InFlight { grant: grant.to_owned(), can_be_asked, questions: 0, inbox: sender });
            grant.clone_into(&mut requests.last_grant);
        }
        Some(RequestSlot { session: session.clone(), id, inbox, is_abandoned: false })
    }
}

impl Drop for RequestSlot {
    fn drop(&mut self) {
        let mut requests = self.session.demux.requests.lock();
        let Some(request) = requests.taken.remove(&self.id) else { return };
        requests.last_used = Instant::now();
        if self.is_abandoned {
            requests.abandoned.retain(|_, since| since.elapsed() < ABANDONED_LINGERS);
            requests.abandoned.insert(request.grant, Instant::now());
        }
    }
}
