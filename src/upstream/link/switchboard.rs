//! Gets what a server says of its own accord to the caller that it belongs to, or to nobody.
//!
//! A message on a request's own event stream belongs to that request. One on stdio or on the
//! standalone stream names no request, and is delivered only while one caller has the link alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, mpsc, watch};

use super::rate::ByteRate;
use super::{Link, id_of};
use crate::limits::{MemoryBudget, MemoryPermit};
use crate::mcp::{self, List, Message, Object, Reply, RpcError};

/// For this long, a server may still be working on a call that was given up, and asking about it.
const ABANDONED_LINGERS: Duration = Duration::from_secs(30);
const LARGEST_UPDATE: usize = 16 << 10;

pub struct Switchboard {
    pub signals: Arc<Signals>,
    /// Whoever reads from the server keeps to this, for all but the replies that callers wait for.
    pub(super) unasked: ByteRate,
    budget: Arc<MemoryBudget>,
    seats: Mutex<Seats>,
}

struct Seats {
    /// By request id.
    taken: BTreeMap<u64, Occupant>,
    /// By grant, when its last call was given up.
    abandoned: BTreeMap<String, Instant>,
    last_grant: String,
    last_used: Instant,
    /// It was closed for being idle, and has not failed.
    was_stopped: bool,
}

struct Occupant {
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

/// One call's place on a link.
pub struct Seat {
    pub link: Arc<Link>,
    pub(super) id: u64,
    /// Read as fast as `unasked` lets it fill. Boxed, because each channel starts with room for 32.
    pub(super) inbox: mpsc::UnboundedReceiver<Box<Inbound>>,
    pub(super) is_abandoned: bool,
}

/// What passes between the links of one account and those who follow it.
pub struct Signals {
    pub upstream: Arc<str>,
    /// The user whose account it is, if it is not shared.
    pub owner: Option<Arc<str>>,
    pub notices: broadcast::Sender<Notice>,
    /// The listing, or the server's health, is worth a fresh look.
    pub stale: Notify,
    /// The capabilities whose lists the server has said are changed.
    pub changed: Mutex<BTreeSet<&'static str>>,
    /// The URIs to subscribe to, each with the users who want it.
    pub wanted: watch::Sender<BTreeMap<String, Vec<String>>>,
    /// Those that the server has been told of.
    pub subscribed: watch::Sender<BTreeSet<String>>,
    pub(super) acknowledged: Notify,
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

impl Switchboard {
    pub(super) fn new(signals: Arc<Signals>, budget: Arc<MemoryBudget>) -> Switchboard {
        let seats = Seats {
            taken: BTreeMap::new(),
            abandoned: BTreeMap::new(),
            last_grant: String::new(),
            last_used: Instant::now(),
            was_stopped: false,
        };
        Switchboard { signals, unasked: ByteRate::for_notifications(), budget, seats: Mutex::new(seats) }
    }

    /// For what is read on no one call's behalf.
    pub(super) fn memory(&self) -> MemoryPermit {
        self.budget.permit(self.signals.owner.as_deref().unwrap_or_default(), Some(&self.signals.upstream))
    }

    pub fn was_stopped(&self) -> bool {
        self.seats.lock().was_stopped
    }

    /// `on` is the request whose stream carried the message. Returns an answer for the server.
    pub(super) fn route(&self, on: Option<u64>, message: Message<'_>) -> Option<String> {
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
            "ping" => return Some(mcp::response(id?, &Reply::Result("{}".into()))),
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
        if self.seats.lock().deliver(on, inbound).is_some() {
            return None;
        }
        let error = RpcError::new(RpcError::METHOD_NOT_FOUND, "there is no one caller to put this request to");
        Some(mcp::response(id?, &error.into()))
    }

    /// Whether `grant` can join without a question becoming ambiguous, for itself or for another.
    pub fn has_room_for(&self, grant: &str, can_be_asked: bool) -> bool {
        let seats = self.seats.lock();
        let mut others = seats.taken.values().filter(|occupant| occupant.grant != grant);
        if can_be_asked {
            others.next().is_none() && !seats.has_abandoned_call_besides(grant)
        } else {
            others.all(|other| !other.can_be_asked)
        }
    }

    pub fn was_last_used_by(&self, grant: &str) -> bool {
        self.seats.lock().last_grant == grant
    }

    pub fn last_abandoned(&self) -> Option<Instant> {
        self.seats.lock().abandoned.values().max().copied()
    }

    pub fn calls(&self) -> usize {
        self.seats.lock().taken.len()
    }

    /// Calls are running, and none has lately been given up.
    pub fn is_working(&self) -> bool {
        let seats = self.seats.lock();
        !seats.taken.is_empty() && !seats.has_abandoned_call_besides("")
    }

    pub fn idle_for(&self) -> Duration {
        let seats = self.seats.lock();
        if seats.taken.is_empty() { seats.last_used.elapsed() } else { Duration::ZERO }
    }
}

impl Link {
    /// Closes the link if it has had no call for `idle`. No call can join in between.
    pub fn stop_if_idle(&self, idle: Duration) -> bool {
        let mut seats = self.switchboard.seats.lock();
        let is_idle = seats.taken.is_empty() && seats.last_used.elapsed() >= idle && !self.closed.is_cancelled();
        if is_idle {
            seats.was_stopped = true;
            self.closed.cancel();
        }
        is_idle
    }
}

impl Seats {
    fn deliver(&mut self, on: Option<u64>, inbound: Inbound) -> Option<()> {
        let id = on.or_else(|| self.sole_caller())?;
        let occupant = self.taken.get_mut(&id)?;
        occupant.questions = occupant.questions.saturating_add(inbound.id.is_some().into());
        occupant.inbox.send(Box::new(inbound)).ok()
    }

    /// Among one caller's calls, the newest of those that have been asked least.
    fn sole_caller(&self) -> Option<u64> {
        let (id, chosen) = self.taken.iter().rev().min_by_key(|(_, occupant)| occupant.questions)?;
        (self.taken.values().all(|other| other.grant == chosen.grant)
            && !self.has_abandoned_call_besides(&chosen.grant))
        .then_some(*id)
    }

    fn has_abandoned_call_besides(&self, grant: &str) -> bool {
        self.abandoned.iter().any(|(other, since)| other != grant && since.elapsed() < ABANDONED_LINGERS)
    }
}

impl Seat {
    /// `caller` is a grant, and whether its client can be asked for input. Postern's own requests
    /// have none: they hear nothing, and do not count as use. `None` if the link has just been stopped.
    pub fn take(link: &Arc<Link>, caller: Option<(&str, bool)>) -> Option<Seat> {
        let (id, (sender, inbox)) = (link.next_id(), mpsc::unbounded_channel());
        let mut seats = link.switchboard.seats.lock();
        if seats.was_stopped {
            return None;
        }
        if let Some((grant, can_be_asked)) = caller {
            seats.taken.insert(id, Occupant { grant: grant.to_owned(), can_be_asked, questions: 0, inbox: sender });
            grant.clone_into(&mut seats.last_grant);
        }
        Some(Seat { link: link.clone(), id, inbox, is_abandoned: false })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seats = self.link.switchboard.seats.lock();
        let Some(occupant) = seats.taken.remove(&self.id) else { return };
        seats.last_used = Instant::now();
        if self.is_abandoned {
            seats.abandoned.retain(|_, since| since.elapsed() < ABANDONED_LINGERS);
            seats.abandoned.insert(occupant.grant, Instant::now());
        }
    }
}
