//! Running calls: starting one, following it to its end, and cancelling, parking or resuming it.

mod parked;
mod remote;
mod running;
mod step;
mod task;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use step::{KEEP_ALIVE, Last, Step};

use crate::cluster::Cluster;
use crate::config::Config;
use crate::gate::{self, Gate, Refusal, Watch};
use crate::identity::Caller;
use crate::limits::{MemoryBudget, MemoryPermit};
use crate::mcp::{Call, Capabilities, Endpoint, Kind, LogLevel, Reply};
use crate::quota::Quotas;
use crate::upstream::{Channel, Queued};
use crate::{db, telemetry};
use parked::{Called, Parked};
use remote::RemoteCall;
use running::Running;
use task::CallTask;

const QUEUED_EVENTS: usize = 256;

pub struct Calls {
    gate: Arc<Gate>,
    cluster: Cluster,
    quotas: Arc<Quotas>,
    memory: Arc<MemoryBudget>,
    input_wait: Duration,
    shutdown: Shutdown,
    running: Running,
    parked: Parked,
}

#[derive(Clone, Default)]
pub struct Shutdown {
    /// No more requests are taken.
    pub stopping: CancellationToken,
    /// The server can wait no longer, and cancels the calls that are still running.
    pub cut_off: CancellationToken,
    /// The server waits for these before it ends: its connections, and calls that have outlived theirs.
    pub tasks: TaskTracker,
}

/// Where a message comes from.
#[derive(Clone)]
pub struct Source {
    pub caller: Arc<Caller>,
    pub endpoint: Endpoint,
    /// For a large body, held until the last call in it ends.
    pub memory: Option<Arc<MemoryPermit>>,
    /// From before the token was checked.
    pub watch: Watch,
}

pub struct Client<'a> {
    pub modern: bool,
    pub capabilities: Capabilities,
    pub log_level: Option<LogLevel>,
    /// A legacy client's session id, or empty.
    pub session: &'a str,
}

/// A hold on a running call, for the request that is waiting on it now.
pub enum CallHandle {
    Local(Attached),
    Remote(RemoteCall),
}

impl CallHandle {
    /// For a call that must go on while nobody waits for its next step.
    pub fn detach(&mut self) {
        if let CallHandle::Local(call) = self {
            call.task.detach();
        }
    }
}

pub struct Attached {
    id: String,
    progress_token: Option<String>,
    kind: Kind,
    modern: bool,
    events: mpsc::Receiver<Queued>,
    memory: Arc<MemoryPermit>,
    task: CallTask,
    /// In the modern era.
    called: Option<Called>,
    /// A modern client cancels by hanging up.
    _hang_up: Option<DropGuard>,
}

/// Why a repeat could not be joined to its call.
pub enum ResumeError {
    NoSuchCall,
    TooOften(Refusal),
    Db(db::Error),
}

impl Calls {
    pub fn new(
        config: &Config,
        gate: Arc<Gate>,
        cluster: Cluster,
        quotas: Arc<Quotas>,
        memory: Arc<MemoryBudget>,
        shutdown: Shutdown,
    ) -> Calls {
        let (running, parked) = Default::default();
        Calls { gate, cluster, quotas, memory, input_wait: config.limits.input_wait.0, shutdown, running, parked }
    }

    /// Starts the call, or takes up the parked one that it repeats. `id` is the request's.
    pub async fn attach(
        &self,
        source: &Source,
        id: &str,
        call: Call,
        client: Client<'_>,
    ) -> Result<CallHandle, ResumeError> {
        match parked::state_of(&call) {
            Some(state) => Box::pin(self.resume(source, id, &call, &state)).await,
            None => Ok(CallHandle::Local(self.start(source.clone(), id, call, client))),
        }
    }

    /// Takes a legacy client's answer to a question to the call that asked.
    pub async fn answer(&self, caller: &Caller, id: &str, reply: Reply<&str>) -> db::Result<()> {
        let _db_permit = self.quotas.of(&caller.email).db_permit().await;
        Channel::answer(&self.cluster.bus, id, reply).await
    }

    fn start(&self, source: Source, id: &str, call: Call, client: Client<'_>) -> Attached {
        let Client { modern, capabilities, log_level, session } = client;
        let (kind, progress_token) = (call.kind, call.progress_token().map(String::from));
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let cancelled = self.shutdown.cut_off.child_token();
        let called = modern.then(|| Called::of(&source, &call));
        let _hang_up = modern.then(|| cancelled.clone().drop_guard());
        let listed = (!modern).then(|| self.running.enter(&source.caller, session, id, cancelled.clone()));
        let memory = Arc::new(self.memory.permit(&source.caller.user_id, None));
        let channel = Channel {
            modern,
            capabilities,
            log_level,
            cancelled,
            events: sender,
            memory: memory.clone(),
            bus: self.cluster.bus.clone(),
            max_wait: self.input_wait,
            screen: Default::default(),
        };
        let gate = self.gate.clone();
        let passing = async move {
            let (_listed, Source { caller, endpoint, memory, watch }) = (listed, source);
            let request = gate::Request { caller: &caller, endpoint: &endpoint, call, watch, memory };
            gate.call(request, &channel).await
        };
        let passing = Box::pin(telemetry::in_request(telemetry::request_id(), passing));
        let task = CallTask::new(passing, self.shutdown.tasks.clone());
        Attached { id: id.to_owned(), progress_token, kind, modern, events, memory, task, called, _hang_up }
    }
}
